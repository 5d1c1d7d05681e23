"""Bayesian networks: convert, query, learn and extend.

The public interface is `__all__`, `bnframe.plugin`, `bnframe.testing` and `bnframe.sklearn`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from bnframe.compatibility import moved_modules as _moved_modules
from bnframe.core import edits as _edits
from bnframe.core import notebook as _notebook
from bnframe.core.errors import (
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

if TYPE_CHECKING:
    from bnframe.causes.effects import effect
    from bnframe.checking.checks import check
    from bnframe.comparison.networks import diff
    from bnframe.core.answers import Answer, Explanation
    from bnframe.core.canonical import deterministic, noisy_max, noisy_or
    from bnframe.core.decisions import decision, utility
    from bnframe.core.equations import equation
    from bnframe.core.gaussians import gaussian
    from bnframe.core.losses import Loss
    from bnframe.core.network import Network
    from bnframe.core.variables import Variable
    from bnframe.diagnosis.separation import independent
    from bnframe.drawing.picture import draw
    from bnframe.drawing.plots import plot
    from bnframe.drawing.report import report
    from bnframe.editing.interval_equations import equation_table
    from bnframe.editing.ranked import ranked
    from bnframe.files.transfer import load, save
    from bnframe.learning.evaluation import evaluate
    from bnframe.learning.workflow import learn
    from bnframe.querying.engine import Engine, prepare, query
    from bnframe.querying.sampling import sample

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
    "check",
    "decision",
    "deterministic",
    "diff",
    "draw",
    "effect",
    "equation",
    "equation_table",
    "evaluate",
    "gaussian",
    "independent",
    "learn",
    "load",
    "noisy_max",
    "noisy_or",
    "plot",
    "prepare",
    "query",
    "ranked",
    "report",
    "sample",
    "save",
    "utility",
]

# These are imported on first use, so that a small job starts quickly, and so that the command line
# can tune the process before numpy is loaded.
_HOMES = {
    "Answer": "core.answers",
    "Engine": "querying.engine",
    "Explanation": "core.answers",
    "Loss": "core.losses",
    "Network": "core.network",
    "Variable": "core.variables",
    "check": "checking.checks",
    "decision": "core.decisions",
    "deterministic": "core.canonical",
    "diff": "comparison.networks",
    "draw": "drawing.picture",
    "effect": "causes.effects",
    "equation": "core.equations",
    "equation_table": "editing.interval_equations",
    "evaluate": "learning.evaluation",
    "gaussian": "core.gaussians",
    "independent": "diagnosis.separation",
    "learn": "learning.workflow",
    "load": "files.transfer",
    "noisy_max": "core.canonical",
    "noisy_or": "core.canonical",
    "plot": "drawing.plots",
    "prepare": "querying.engine",
    "query": "querying.engine",
    "ranked": "editing.ranked",
    "report": "drawing.report",
    "sample": "querying.sampling",
    "save": "files.transfer",
    "utility": "core.decisions",
}


def _render_in_notebook(thing: object) -> str | None:
    from bnframe.drawing.notebook import render

    return render(thing)


_notebook.set_renderer(_render_in_notebook)
_edits.set_editing(lambda: import_module("bnframe.editing"))
_moved_modules.install()

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'bnframe' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"bnframe.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__():
        return __all__
