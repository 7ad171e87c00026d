"""Evaluates video models from Python, by driving the `reelmark` program on the PATH."""

from ._callback import Callback
from ._errors import ReelmarkError, ReelmarkWarning
from ._evaluate import evaluate
from ._export import export
from ._features import Features, load_features
from ._outcomes import load_outcomes
from ._results import load_results
from ._spec import ModuleSpec

__all__ = [
    "Callback",
    "Features",
    "ModuleSpec",
    "ReelmarkError",
    "ReelmarkWarning",
    "evaluate",
    "export",
    "load_features",
    "load_outcomes",
    "load_results",
]
