"""The one training loop, and what it optimises."""

from vicinal.training.history import History, Validation
from vicinal.training.loop import Objective, train
from vicinal.training.samplers import Sampler
from vicinal.training.schedule import Schedule

__all__ = ["History", "Objective", "Sampler", "Schedule", "Validation", "train"]
