"""What drove one prediction, found by taking parts of the data away and asking the model again."""

from vicinal.api.explaining.explainer import explain
from vicinal.api.explaining.result import Explanation

__all__ = ["Explanation", "explain"]
