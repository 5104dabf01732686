"""`report.html`: one page with no scripts and no outside references."""

from vicinal.api.report.comparison import write_comparison
from vicinal.api.report.run import write_run
from vicinal.api.report.uncertainty import interval

__all__ = ["interval", "write_comparison", "write_run"]
