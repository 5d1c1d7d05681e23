"""All that a plugin needs beyond `bnframe` itself. docs/plugin-reference.md describes each name."""

from bnframe.documents import Export, Source
from bnframe.drawing.graphviz import layout
from bnframe.equivalence import Pattern
from bnframe.errors import suggestion
from bnframe.hooks import API_VERSION, Components, hookimpl
from bnframe.jit import kernel
from bnframe.limits import MAX_STATES, check_memory, check_table_size, magnitude
from bnframe.model import Model
from bnframe.options import option
from bnframe.protocols import Backend, Exporter, Importer, Learner, Score, Solver
from bnframe.queries import (
    MISSING,
    Assignment,
    Batch,
    BatchBeliefs,
    Beliefs,
    Cost,
    Derivatives,
    ExpectedCounts,
    Preparation,
    Query,
)
from bnframe.registry import names, register
from bnframe.tables import Array, TableRule, thresholds
from bnframe.tasks import Constraints, Counts, Families, Fit, Monitor, Rows, Task
from bnframe.variables import interval_names

__all__ = [
    "API_VERSION",
    "MAX_STATES",
    "MISSING",
    "Array",
    "Assignment",
    "Backend",
    "Batch",
    "BatchBeliefs",
    "Beliefs",
    "Components",
    "Constraints",
    "Cost",
    "Counts",
    "Derivatives",
    "ExpectedCounts",
    "Export",
    "Exporter",
    "Families",
    "Fit",
    "Importer",
    "Learner",
    "Model",
    "Monitor",
    "Pattern",
    "Preparation",
    "Query",
    "Rows",
    "Score",
    "Solver",
    "Source",
    "TableRule",
    "Task",
    "check_memory",
    "check_table_size",
    "hookimpl",
    "interval_names",
    "kernel",
    "layout",
    "magnitude",
    "names",
    "option",
    "register",
    "suggestion",
    "thresholds",
]
