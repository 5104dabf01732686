"""A task says what a batch is, and owns the loss, the metrics and the decoding."""

from vicinal.tasks.levels import TASKS, Batch, Task, task_for

__all__ = ["TASKS", "Batch", "Task", "task_for"]
