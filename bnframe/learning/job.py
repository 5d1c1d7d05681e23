"""The arguments of `learn` and `evaluate`, checked and grouped into a few small values."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bnframe.core.errors import OptionError
from bnframe.core.gates import NoisyMax
from bnframe.core.network import Network
from bnframe.files.streams import PathLike
from bnframe.hooks.options import Settings, options_of
from bnframe.hooks.registry import registry
from bnframe.inference.backends import AUTO, configure_backends, default_sampler
from bnframe.learning.arcs import Arc, Arcs, ModelString, read_arcs
from bnframe.learning.defaults import DEFAULT_BINS
from bnframe.rows.reading import ReadOptions, as_names


@dataclass(frozen=True)
class VariableOptions:
    """Which columns become which variables.

    `hidden` has each hidden variable's number of states, or None where that is to be chosen.
    With `continuous`, numeric columns are not binned.
    """

    structure: Network | list[Arc] | None = None
    hidden: Mapping[str, int | None] = field(default_factory=dict)
    class_name: str | None = None
    ignore: Sequence[str] = ()
    bins: int = DEFAULT_BINS
    weight_column: str | None = None
    continuous: bool = False
    intervention_column: str | None = None

    @classmethod
    def of(
        cls,
        structure: Network | list[Arc] | None,
        hidden: Any,
        class_variable: object,
        ignore: Collection[str],
        bins: int,
        continuous: bool = False,
    ) -> VariableOptions:
        """Bring the user's values to one form. Names become text, as a frame's may be numbers."""
        if hasattr(hidden, "items"):
            hidden_states = {str(name): states for name, states in hidden.items()}
        else:
            hidden_states = dict.fromkeys(as_names(hidden))
        class_name = None if class_variable is None else str(class_variable)
        return cls(structure, hidden_states, class_name, as_names(ignore), bins, None, continuous)

    @property
    def network(self) -> Network | None:
        """The structure, if it is a whole network and not only arcs."""
        return self.structure if isinstance(self.structure, Network) else None

    @property
    def has_gates(self) -> bool:
        return self.network is not None and NoisyMax.kind in self.network.kinds

    @property
    def names_in_structure(self) -> list[str]:
        if isinstance(self.structure, Network):
            return list(self.structure)
        names = list(self.structure.names) if isinstance(self.structure, ModelString) else []
        for arc in self.structure or ():
            names += arc
        return list(dict.fromkeys(names))

    @property
    def expected_columns(self) -> Collection[str]:
        """The names by which the table's header can be recognised."""
        if isinstance(self.structure, Network):
            return self.structure
        others = self.class_name, self.weight_column, self.intervention_column
        return [*self.names_in_structure, *filter(None, others)]


@dataclass(frozen=True)
class GraphOptions:
    """The constraints on the graph, by name. If `allowed` is None, any arc is."""

    required: Sequence[Arc] = ()
    forbidden: Sequence[Arc] = ()
    tiers: Sequence[Sequence[str]] = ()
    max_parents: int | None = None
    allowed: Sequence[Arc] | None = None

    @classmethod
    def of(
        cls,
        require: Arcs,
        forbid: Arcs,
        tiers: Iterable[Iterable[str]] | None,
        max_parents: int | None,
        only: PathLike | Arcs | None,
        encoding: str | None,
    ) -> GraphOptions:
        """Read arcs and tiers, in any of the forms in which users write them."""
        tier_names = [] if tiers is None else [as_names(tier) for tier in tiers]
        required, forbidden = read_arcs(require, encoding), read_arcs(forbid, encoding)
        allowed = None if only is None else read_arcs(only, encoding)
        return cls(required, forbidden, tier_names, max_parents, allowed)

    @property
    def names(self) -> list[str]:
        """The variables in a tier or a wanted arc, whose columns the user must want kept."""
        names: list[str] = []
        for group in (*self.required, *self.tiers, *(self.allowed or ())):
            names += group
        return names


@dataclass(frozen=True)
class TableOptions:
    """What becomes of the numbers and the gates of a network that is given as the structure.

    With `keep_counts`, the result remembers the cases behind its numbers.
    """

    update: float | None = None
    freeze: Sequence[str] = ()
    compact: bool = False
    keep_counts: bool = False


@dataclass(frozen=True)
class BackendOptions:
    """The backend for any inference. `settings` holds only the options that are for it."""

    name: str
    settings: Settings


@dataclass(frozen=True)
class LearnerOptions:
    """The learner, the score and the test, or None for a default. `settings` has their options."""

    name: str | None
    score: str
    settings: Settings
    test: str | None = None


@dataclass(frozen=True)
class RunOptions:
    """How long and where the job runs, and how many bootstrap samples follow it.

    `average` is the confidence that an arc needs to be in the averaged network, if that is wanted.
    """

    time_limit: float | None = None
    checkpoint: PathLike | None = None
    client: Any = None
    bootstrap: int = 0
    average: float | None = None


@dataclass(frozen=True)
class Job:
    """Everything that the user has said about one network to be learnt, apart from the rows."""

    reading: ReadOptions
    variables: VariableOptions
    graph: GraphOptions
    learner: LearnerOptions
    backend: BackendOptions
    tables: TableOptions = field(default_factory=TableOptions)
    run: RunOptions = field(default_factory=RunOptions)

    def __post_init__(self) -> None:
        _check_at_least("update", self.tables.update, 0)
        _check_at_least("max_parents", self.graph.max_parents, 0)
        _check_at_least("bootstrap", self.run.bootstrap, 0)
        _check_at_least("bins", self.variables.bins, 2)
        _check_at_least("time_limit", self.run.time_limit, 0)
        needs_tables = self.tables.update is not None or self.tables.freeze
        if needs_tables and self.variables.network is None:
            raise OptionError("to update or freeze tables, give a network with `structure`")
        if self.run.bootstrap and not self.learns_structure:
            raise OptionError("`bootstrap` is for learnt arcs, and the structure is given")
        if self.run.average is not None and not self.run.bootstrap:
            raise OptionError("`average` needs samples to average, such as `bootstrap=100`")

    @property
    def learns_structure(self) -> bool:
        """Whether the arcs are searched for, which the learner decides if one is named."""
        if not self.learner.name:
            return self.variables.structure is None
        learner = registry().find("learner", self.learner.name).component
        return "structure" in learner.capabilities

    @property
    def wants_fine_intervals(self) -> bool:
        """Whether the learner smooths over neighbouring intervals, and so can use many."""
        if not self.learner.name:
            return False
        learner = registry().find("learner", self.learner.name).component
        return "fine_intervals" in learner.capabilities


def take_backend_options(
    backend: str, settings: Settings, is_learning: bool = True
) -> tuple[BackendOptions, Settings]:
    """Split the user's options into the backend's, which are checked here, and all the others.

    An option is the backend's if it is written `backend.key`, or if it is a bare key that the
    backend has. But `auto` takes no bare key while learning, since the user has not named a
    backend and so must mean the learner or the score.
    """
    bare_keys: set[str] = set()
    if settings.options and (backend != AUTO or not is_learning):
        backends = list(configure_backends(backend, Settings()))
        if backend == AUTO:
            backends.append(default_sampler(backends))
        for _, component in backends:
            bare_keys.update(options_of(component))

    for_backend, for_others = settings.split("backend", bare_keys)
    if backend != AUTO or for_backend.options:
        configure_backends(backend, for_backend)  # finds a mistake before any row is read
    return BackendOptions(backend, for_backend), for_others


def _check_at_least(keyword: str, value: float | None, least: int) -> None:
    if value is None:
        return
    if isinstance(value, str) or not least <= value < math.inf:
        raise OptionError(f"`{keyword}` must be at least {least}, not {value!r}")
