"""Questions about a network, by name."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Unpack

from bnframe.core.answers import Answer, Explanation
from bnframe.core.errors import OptionError, QueryError, warn
from bnframe.core.limits import DEFAULT_MEMORY, MAX_TOP
from bnframe.core.network import Network, check_is_network
from bnframe.hooks.options import Settings
from bnframe.inference.choice import AUTO, Choice
from bnframe.inference.findings import Case, Findings, Index
from bnframe.inference.reasoner import Reasoner
from bnframe.inference.situation import Situation, doubts_about_directions, mutilated

if TYPE_CHECKING:
    from bnframe.diagnosis.impact import Account
    from bnframe.diagnosis.information import Test
    from bnframe.diagnosis.sensitivity import Sensitivity
    from bnframe.files.streams import PathLike

Targets: TypeAlias = str | Iterable[str]

MANY = 10_000
"""The number of queries that `prepare` plans for."""


class Engine:
    """A network made ready for questions, by `prepare`. Threads may share one.

    Each method takes the findings `evidence` and `do`, which map variables to states, and
    `likelihood` and `fixed`, which map variables to a number for each state. A pickled engine
    keeps its network and settings, and is prepared again when it is first used.
    """

    def __init__(self, network: Network, reasoner: Reasoner) -> None:
        self._network = network
        self._index = Index(network)
        self._reasoner = reasoner
        self._intervened = lru_cache(maxsize=4)(
            lambda variables: reasoner.with_model(mutilated(reasoner.model, variables))
        )

    @property
    def network(self) -> Network:
        """The network that was prepared."""
        return self._network

    @property
    def backend(self) -> str:
        """The backend in use, or `auto` if it is chosen for each query."""
        prepared = self._reasoner.general()
        return prepared.name if prepared else AUTO

    def query(self, *targets: Targets, joint: bool = False, **findings: Unpack[Findings]) -> Answer:
        """The posterior of each target, or of every variable; with `joint`, of them together."""
        named = self._index.targets(targets) if targets else self._index.positions
        situation = self._situate(self._index.case(**findings))
        beliefs, prepared = situation.ask(situation.reasoner.marginals, named.values())
        if situation.case.do and (doubts := self._doubts(situation.case)):
            beliefs = replace(beliefs, warnings=[*doubts, *beliefs.warnings])
        for warning in beliefs.warnings:
            warn(warning)
        together, backend = self._joint(situation, named) if joint else (None, prepared.name)
        return Answer(
            self._network,
            named,
            situation.case.evidence,
            beliefs,
            beliefs.log_evidence + situation.case.log_scale,
            backend,
            "exact" in prepared.capabilities,
            together,
        )

    def mpe(
        self, *targets: Targets, top: int = 1, **findings: Unpack[Findings]
    ) -> list[Explanation]:
        """The `top` likeliest joint states of the targets, or of every unobserved variable."""
        if not 1 <= top <= MAX_TOP:
            raise OptionError(f"top must be from 1 to {MAX_TOP:,}, not {top}")
        named = self._index.targets(targets)
        situation = self._situation(findings)
        reasoner, case = situation.reasoner, situation.case
        named = named or {n: v for n, v in self._index.positions.items() if v not in case.evidence}
        best, _ = situation.ask(partial(reasoner.ask, "mpe"), named.values(), top)
        total = situation.ask(partial(reasoner.exact_marginals, purpose="mpe")).log_evidence
        free = [v for v in named.values() if v not in case.evidence]
        explanations = []
        for found in best:
            states = case.evidence | dict(zip(free, found.states))
            assignment = {name: self._network[name].states[states[v]] for name, v in named.items()}
            probability = min(math.exp(found.log_joint - total), 1.0)
            explanations.append(
                Explanation(assignment, found.log_joint + case.log_scale, probability)
            )
        return explanations

    def explain(self, target: str, **findings: Unpack[Findings]) -> Account:
        """How far each finding moved the target, which are irrelevant, and any conflict."""
        from bnframe.diagnosis.impact import account

        return account(self._situate, self._index.position(target), self._case(findings))

    def next_test(
        self,
        target: str,
        *,
        tests: Iterable[str] | None = None,
        costs: Mapping[str, float] | None = None,
        **findings: Unpack[Findings],
    ) -> list[Test]:
        """Unobserved variables by their expected information about the target, per unit of cost."""
        from bnframe.diagnosis.information import ranked_tests

        allowed = None if tests is None else self._index.targets([tests])
        situation = self._situation(findings)
        prices = {} if costs is None else {str(name): cost for name, cost in costs.items()}
        return ranked_tests(situation, self._index.position(target), allowed, prices)

    def sensitivity(
        self, target: str, state: str, *, top: int = 10, **findings: Unpack[Findings]
    ) -> Sensitivity:
        """The entries that P(target = state) depends on most, and the least change to flip it."""
        from bnframe.diagnosis.sensitivity import analyse

        case = self._case(findings)
        if case.fixed:
            raise QueryError(
                "sensitivity cannot take a fixed distribution, whose fit depends on the tables"
            )
        variable = self._index.position(target)
        position = self._network[str(target)].index(state)
        return analyse(self._situate(case), variable, position, top)

    def predict(
        self,
        rows: Any,
        *targets: Targets,
        out: PathLike | None = None,
        missing: Sequence[str] | None = None,
        unknown: Literal["error", "missing"] = "error",
        encoding: str | None = None,
        delimiter: str | None = None,
        header_row: int | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        categorical: Iterable[str] = (),
        numeric: Iterable[str] = (),
        client: Any = None,
    ) -> Any:
        """The rows with each target's posterior and likeliest state, and their `log_evidence`.

        Returns an Arrow table or, having streamed it to the file or folder `out`, None.
        docs/rows.md has the arguments that say how the rows are read.
        """
        from bnframe.querying.prediction import predict
        from bnframe.rows.reading import Reading

        variables = list(self._index.targets(targets).values())
        reading = Reading.of(
            missing=missing,
            unknown=unknown,
            encoding=encoding,
            delimiter=delimiter,
            header_row=header_row,
            decimal=decimal,
            sheet=sheet,
            categorical=categorical,
            numeric=numeric,
        )
        return predict(self._network, self._reasoner, rows, variables, reading, out, client)

    def __repr__(self) -> str:
        return f"<Engine for {self._network!r} with {self.backend}>"

    def __reduce__(self) -> tuple[Any, ...]:
        choice, queries = self._reasoner.choice, self._reasoner.request.queries
        options = dict(choice.settings.options)
        return _unpickled, (self._network, choice.name, options, *choice.settings.core, queries)

    def _situation(self, findings: Findings) -> Situation:
        return self._situate(self._case(findings))

    def _case(self, findings: Findings) -> Case:
        case = self._index.case(**findings)
        for doubt in self._doubts(case):
            warn(doubt)
        return case

    def _doubts(self, case: Case) -> list[str]:
        return doubts_about_directions(self._network[self._index.names[v]] for v in case.do)

    def _situate(self, case: Case) -> Situation:
        reasoner = self._intervened(frozenset(case.do)) if case.do else self._reasoner
        return Situation.of(self._network, reasoner, case)

    def _joint(
        self, situation: Situation, named: Mapping[str, int]
    ) -> tuple[dict[tuple[str, ...], float], str]:
        """An observed target appears in its observed state alone."""
        table, backend = situation.ask(situation.reasoner.joint, named.values())
        evidence = situation.case.evidence
        states = {v: self._network[name].states for name, v in named.items()}
        axes = [[own[evidence[v]]] if v in evidence else own for v, own in states.items()]
        return dict(zip(itertools.product(*axes), table.ravel().tolist())), backend


def prepare(
    network: Network,
    backend: str = AUTO,
    *,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
) -> Engine:
    """Do once the work that many queries share."""
    engine = engine_for(network, backend, Settings.of(options, seed, max_memory), MANY)
    _ = engine.backend
    return engine


def query(
    network: Network,
    *targets: Targets,
    joint: bool = False,
    backend: str = AUTO,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    **findings: Unpack[Findings],
) -> Answer:
    """Answer one query, as `Engine.query` does, from only the part of the network it needs."""
    engine = engine_for(network, backend, Settings.of(options, seed, max_memory), 1)
    return engine.query(*targets, joint=joint, **findings)


def engine_for(network: Network, backend: str, settings: Settings, queries: int) -> Engine:
    """An engine that will prepare, when first asked, for about this many queries."""
    check_is_network(network)
    return Engine(network, Reasoner(network.model, Choice(backend, settings), queries))


def _unpickled(
    network: Network,
    backend: str,
    options: dict[str, object],
    seed: int,
    max_memory: int,
    queries: int,
) -> Engine:
    return engine_for(network, backend, Settings(seed, max_memory, options), queries)
