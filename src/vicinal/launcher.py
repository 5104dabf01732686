"""What `torchrun` tells the processes that it starts."""

import os


def launched_rank() -> int | None:
    """This process's rank, if it was started as one of several."""
    told = {"RANK", "MASTER_ADDR"} <= os.environ.keys() and os.environ.get("WORLD_SIZE", "1") != "1"
    return int(os.environ["RANK"]) if told else None
