"""All that a plugin needs beyond `bnframe` itself. docs/reference/plugins.md has each name."""

from importlib import import_module
from typing import TYPE_CHECKING

from bnframe.hooks.specifications import API_VERSION, Components, hookimpl

if TYPE_CHECKING:
    from bnframe.core.canonical import TableRule
    from bnframe.core.decisions import Decision, Utility
    from bnframe.core.diagrams import InfluenceDiagram, Policy, Solution
    from bnframe.core.equations import Equation
    from bnframe.core.equivalence import Pattern
    from bnframe.core.errors import suggestion
    from bnframe.core.expressions import Term
    from bnframe.core.gates import NoisyMax
    from bnframe.core.gaussians import Gaussian
    from bnframe.core.limits import MAX_STATES, check_memory, check_table_size, magnitude
    from bnframe.core.mixtures import Mixture
    from bnframe.core.model import Model
    from bnframe.core.queries import (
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
        StateVector,
    )
    from bnframe.core.slices import split_step
    from bnframe.core.tables import Array, thresholds
    from bnframe.core.tabulation import tabulate
    from bnframe.core.traces import Trace
    from bnframe.core.variables import interval_names
    from bnframe.drawing.densities import density_plots
    from bnframe.drawing.graphviz import layout
    from bnframe.equations.genie import from_genie, to_genie
    from bnframe.equations.linear import as_gaussian
    from bnframe.equations.simulation import Simulation
    from bnframe.files.formats import extension_of
    from bnframe.hooks.documents import Export, Source
    from bnframe.hooks.jit import kernel
    from bnframe.hooks.moments import Moments
    from bnframe.hooks.options import option
    from bnframe.hooks.protocols import Backend, DecisionSolver, Exporter, Importer, Learner, Solver
    from bnframe.hooks.registry import names, register
    from bnframe.hooks.tasks import (
        Constraints,
        Counts,
        Families,
        Fit,
        IndependenceTest,
        Monitor,
        Rows,
        Score,
        Task,
    )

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
    "Decision",
    "DecisionSolver",
    "Derivatives",
    "Equation",
    "ExpectedCounts",
    "Export",
    "Exporter",
    "Families",
    "Fit",
    "Gaussian",
    "Importer",
    "IndependenceTest",
    "InfluenceDiagram",
    "Learner",
    "Mixture",
    "Model",
    "Moments",
    "Monitor",
    "NoisyMax",
    "Pattern",
    "Policy",
    "Preparation",
    "Query",
    "Rows",
    "Score",
    "Simulation",
    "Solution",
    "Solver",
    "Source",
    "StateVector",
    "TableRule",
    "Task",
    "Term",
    "Trace",
    "Utility",
    "as_gaussian",
    "check_memory",
    "check_table_size",
    "density_plots",
    "extension_of",
    "from_genie",
    "hookimpl",
    "interval_names",
    "kernel",
    "layout",
    "magnitude",
    "names",
    "option",
    "register",
    "split_step",
    "suggestion",
    "tabulate",
    "thresholds",
    "to_genie",
]

# These are imported on first use, so that a small command does not wait for what it never needs.
_HOMES = {
    "Array": "core.tables",
    "Assignment": "core.queries",
    "Backend": "hooks.protocols",
    "Batch": "core.queries",
    "BatchBeliefs": "core.queries",
    "Beliefs": "core.queries",
    "Constraints": "hooks.tasks",
    "Cost": "core.queries",
    "Counts": "hooks.tasks",
    "Decision": "core.decisions",
    "DecisionSolver": "hooks.protocols",
    "Derivatives": "core.queries",
    "Equation": "core.equations",
    "ExpectedCounts": "core.queries",
    "Export": "hooks.documents",
    "Exporter": "hooks.protocols",
    "Families": "hooks.tasks",
    "Fit": "hooks.tasks",
    "Gaussian": "core.gaussians",
    "Importer": "hooks.protocols",
    "IndependenceTest": "hooks.tasks",
    "InfluenceDiagram": "core.diagrams",
    "Learner": "hooks.protocols",
    "MAX_STATES": "core.limits",
    "MISSING": "core.queries",
    "Mixture": "core.mixtures",
    "Model": "core.model",
    "Moments": "hooks.moments",
    "Monitor": "hooks.tasks",
    "NoisyMax": "core.gates",
    "Pattern": "core.equivalence",
    "Policy": "core.diagrams",
    "Preparation": "core.queries",
    "Query": "core.queries",
    "Rows": "hooks.tasks",
    "Score": "hooks.tasks",
    "Simulation": "equations.simulation",
    "Solution": "core.diagrams",
    "Solver": "hooks.protocols",
    "Source": "hooks.documents",
    "StateVector": "core.queries",
    "TableRule": "core.canonical",
    "Task": "hooks.tasks",
    "Term": "core.expressions",
    "Trace": "core.traces",
    "Utility": "core.decisions",
    "as_gaussian": "equations.linear",
    "check_memory": "core.limits",
    "check_table_size": "core.limits",
    "density_plots": "drawing.densities",
    "extension_of": "files.formats",
    "from_genie": "equations.genie",
    "interval_names": "core.variables",
    "kernel": "hooks.jit",
    "layout": "drawing.graphviz",
    "magnitude": "core.limits",
    "names": "hooks.registry",
    "option": "hooks.options",
    "register": "hooks.registry",
    "split_step": "core.slices",
    "suggestion": "core.errors",
    "tabulate": "core.tabulation",
    "thresholds": "core.tables",
    "to_genie": "equations.genie",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'bnframe.plugin' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"bnframe.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__():
        return __all__
