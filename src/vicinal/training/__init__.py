"""The one training loop, and what it optimises."""

from vicinal.training.loop import History, Objective, Validation, train
from vicinal.training.schedule import Schedule

__all__ = ["History", "Objective", "Schedule", "Validation", "train"]
