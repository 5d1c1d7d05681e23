"""Discrete Bayesian networks: convert, query, learn and extend.

The public interface is `__all__`, `bnframe.plugin`, `bnframe.testing` and `bnframe.sklearn`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bnframe.answers import Answer, Explanation
from bnframe.canonical import deterministic, noisy_max, noisy_or
from bnframe.errors import (
    BnframeError,
    BnframeWarning,
    DataError,
    DeclinedError,
    FormatError,
    ImpossibleEvidenceError,
    LossError,
    LossWarning,
    NetworkError,
    OptionError,
    PluginError,
    QueryError,
    TooLargeError,
    UnknownNameError,
)
from bnframe.losses import Loss
from bnframe.network import Network
from bnframe.variables import Variable

if TYPE_CHECKING:
    from bnframe.diagnosis.separation import independent
    from bnframe.difference import diff
    from bnframe.drawing.picture import draw
    from bnframe.engine import Engine, prepare, query
    from bnframe.files.transfer import load, save
    from bnframe.learning.evaluation import evaluate
    from bnframe.learning.workflow import learn
    from bnframe.sampling import sample

__all__ = [
    "Answer",
    "BnframeError",
    "BnframeWarning",
    "DataError",
    "DeclinedError",
    "Engine",
    "Explanation",
    "FormatError",
    "ImpossibleEvidenceError",
    "Loss",
    "LossError",
    "LossWarning",
    "Network",
    "NetworkError",
    "OptionError",
    "PluginError",
    "QueryError",
    "TooLargeError",
    "UnknownNameError",
    "Variable",
    "deterministic",
    "diff",
    "draw",
    "evaluate",
    "independent",
    "learn",
    "load",
    "noisy_max",
    "noisy_or",
    "prepare",
    "query",
    "sample",
    "save",
]

# The layers above the core are imported on first use, so that a small job starts quickly.
_HOMES = {
    "Engine": "engine",
    "diff": "difference",
    "draw": "drawing.picture",
    "evaluate": "learning.evaluation",
    "independent": "diagnosis.separation",
    "learn": "learning.workflow",
    "load": "files.transfer",
    "prepare": "engine",
    "query": "engine",
    "sample": "sampling",
    "save": "files.transfer",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'bnframe' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"bnframe.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__():
        return __all__
