"""The command line: parsing and printing only."""

import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout

from vicinal.cli.parser import make_parser
from vicinal.errors import InputError
from vicinal.launcher import launched_rank

BAD_INPUT, INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(make_parser().parse_args(argv))
    log, handler = logging.getLogger("vicinal"), logging.StreamHandler(sys.stderr)
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.WARNING if arguments.pop("quiet", False) else logging.INFO)
    # Of the processes that share a job, only the first reports.
    follows = bool(launched_rank()) and "workers" not in arguments
    if follows:
        log.setLevel(logging.ERROR)
    try:
        from vicinal.cli import commands

        with redirect_stdout(io.TextIOWrapper(io.BytesIO())) if follows else nullcontext():
            getattr(commands, arguments.pop("command"))(**arguments)
        sys.stdout.flush()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError:
        print("error: This job needs more memory than there is.", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return 0
