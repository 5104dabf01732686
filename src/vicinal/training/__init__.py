"""The one training loop, and what it optimises."""

from vicinal.training.loop import History, Objective, Validation, train
from vicinal.training.schedule import Schedule
from vicinal.training.supervised import Supervised

__all__ = ["History", "Objective", "Schedule", "Supervised", "Validation", "train"]
