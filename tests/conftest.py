import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from vicinal.cli import main

if not torch.cuda.is_available():
    # Triton reads this when it is first imported.
    os.environ.setdefault("TRITON_INTERPRET", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test starts from the same seed, in an empty folder."""
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VICINAL_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("VICINAL_DATA")
    if not folder:
        pytest.skip("VICINAL_DATA is not set")
    return Path(folder)


@pytest.fixture
def cli(capsys):
    """Run a command in this process, check its exit status, and give what it printed."""

    def run(*arguments, status=0):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run
