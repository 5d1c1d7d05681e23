"""Small networks with findings, each built to expose one kind of fault, and how to shrink them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bnframe.core.errors import DeclinedError
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.queries import Query
from bnframe.core.tables import Array
from bnframe.core.variables import Variable

_NAMES = "ABCDEFGH"

Parents = Sequence[tuple[int, ...]]


@dataclass(frozen=True)
class Scenario:
    model: Model
    evidence: dict[int, int] = field(default_factory=dict)
    likelihood: dict[int, Array] = field(default_factory=dict)

    @property
    def query(self) -> Query:
        targets = [variable for variable in range(len(self.model)) if variable not in self.evidence]
        return Query(targets, self.evidence, self.likelihood)

    @property
    def has_findings(self) -> bool:
        return bool(self.evidence or self.likelihood)

    def smaller(self) -> Iterator[Scenario]:
        """The same with one childless variable, finding or arc fewer."""
        model = self.model
        for gone in [v for v in range(len(model)) if not model.children[v] and len(model) > 1]:
            new = {v: v - (v > gone) for v in range(len(model)) if v != gone}
            parents = [tuple(new[p] for p in model.parents[v]) for v in new]
            yield Scenario(
                Model([model.names[v] for v in new], parents, [model.tables[v] for v in new]),
                {new[v]: state for v, state in self.evidence.items() if v != gone},
                {new[v]: weights for v, weights in self.likelihood.items() if v != gone},
            )
        for gone in [*self.evidence, *self.likelihood]:
            evidence = {v: state for v, state in self.evidence.items() if v != gone}
            yield Scenario(model, evidence, {v: w for v, w in self.likelihood.items() if v != gone})
        for child, own in enumerate(model.parents):
            for axis in range(len(own)):
                parents = list(model.parents)
                tables = list(model.tables)
                parents[child] = own[:axis] + own[axis + 1 :]
                tables[child] = np.moveaxis(tables[child], axis, 0)[0]
                yield replace(self, model=Model(model.names, parents, tables))

    def __str__(self) -> str:
        names = self.model.names
        lines = [
            f"{name} with parents {[names[p] for p in own]}: {table.tolist()}"
            for name, own, table in zip(names, self.model.parents, self.model.tables)
        ]
        lines += [f"evidence: {names[v]} is in state {state}" for v, state in self.evidence.items()]
        lines += [f"likelihood of {names[v]}: {w.tolist()}" for v, w in self.likelihood.items()]
        return "\n".join(lines)


def over(scenarios: Iterable[Scenario], test: Callable[[Scenario], None]) -> None:
    """Run a test on each scenario that is not declined, and shrink the first that fails.

    If there are scenarios with findings, the check passes only if one of those was answered.
    """
    everything = list(scenarios)
    telling = [each for each in everything if each.has_findings] or everything
    refusals = []
    for scenario in everything:
        error = _error_of(test, scenario)
        if _is_fault(error):
            smallest = _shrunk(test, scenario)
            complaint = str(_error_of(test, smallest) or error) or "it failed, and gave no reason"
            raise AssertionError(f"{complaint}\nThe smallest network that shows it:\n{smallest}")
        if error and any(scenario is each for each in telling):
            refusals.append(error)
    if len(refusals) == len(telling):
        raise refusals[0]


def _error_of(test: Callable[[Scenario], None], scenario: Scenario) -> Exception | None:
    try:
        test(scenario)
    except Exception as error:
        return error
    return None


def _is_fault(error: Exception | None) -> bool:
    """Every error is one, except a refusal that gives its reason."""
    if isinstance(error, DeclinedError):
        return not str(error)
    return error is not None


def _shrunk(test: Callable[[Scenario], None], scenario: Scenario) -> Scenario:
    for smaller in scenario.smaller():
        if _is_fault(_error_of(test, smaller)):
            return _shrunk(test, smaller)
    return scenario


def random_model(parents: Parents, sizes: Sequence[int], seed: int, zeros: float = 0) -> Model:
    """Tables with no symmetry, in tenths or so, that a person can read."""
    generator, tables = np.random.default_rng(seed), []
    for child, own in enumerate(parents):
        weights = generator.integers(1, 10, [sizes[v] for v in (*own, child)]).astype(float) ** 2
        weights *= (generator.random(weights.shape) >= zeros) | (
            weights == weights.max(-1, keepdims=True)
        )
        rows = np.round(weights / weights.sum(-1, keepdims=True) * 64).clip(weights > 0)
        tables.append(rows / rows.sum(-1, keepdims=True))
    return Model(_NAMES[: len(parents)], list(parents), tables)


def network_of(model: Model) -> Network:
    variables = [
        Variable(name, [f"s{k}" for k in range(size)], [model.names[parent] for parent in own])
        for name, size, own in zip(model.names, model.cardinalities, model.parents)
    ]
    return Network(variables, dict(zip(model.names, model.tables)))


CHAIN: Parents = [(), (0,), (1,)]
UNSORTED: Parents = [(), (3, 0, 2), (), ()]
LOOPS: Parents = [(), (0,), (0,), (2, 1), (3, 0), (4, 2)]
ISLANDS: Parents = [(), (0,), (), (2,), ()]


def observed(parents: Parents, sizes: Sequence[int], zeros: float = 0) -> Iterator[Scenario]:
    """One shape with no findings, with each variable observed in turn, and with two."""
    for seed in range(2):
        model = random_model(parents, sizes, seed, zeros)
        last = len(parents) - 1
        yield Scenario(model)
        yield from (Scenario(model, {v: (v + seed) % sizes[v]}) for v in range(len(parents)))
        yield Scenario(model, {1: sizes[1] - 1, last: 0})


def weighted() -> Iterator[Scenario]:
    model = random_model(CHAIN, [2, 3, 2], 0)
    yield Scenario(model, {}, {2: np.array([1, 0.2])})
    yield Scenario(model, {2: 1}, {1: np.array([0.3, 0, 1]), 0: np.array([0.5, 1])})


def separated() -> Iterator[Scenario]:
    """Posteriors with two modes, between which no path changes one variable at a time.

    A Gibbs sampler stays in the mode where it starts, and its own spread does not show that.
    """
    coin, sign = np.array([0.375, 0.625]), np.array([[0.75, 0.25], [0.5, 0.5]])
    for noise in (0, 1e-6):
        copy = np.array([[1 - noise, noise], [noise, 1 - noise]])
        copies = Model("ABC", CHAIN, [coin, copy, sign])
        yield Scenario(copies)
        yield Scenario(copies, {2: 0})
        exclusive_or = np.array([copy, copy[::-1]])
        yield Scenario(Model("ABC", [(), (), (0, 1)], [coin, coin, exclusive_or]), {2: 1})


def impossible() -> Iterator[Scenario]:
    copy, coin = np.eye(2), np.array([0.5, 0.5])
    yield Scenario(Model("AB", [(), ()], [np.array([1.0, 0]), coin]), {0: 1})
    chain = Model("ABCD", [(), (0,), (1,), ()], [coin, copy, copy, coin])
    yield Scenario(chain, {0: 0, 1: 1})
    yield Scenario(chain, {0: 0, 2: 1})
    yield Scenario(chain, {2: 1}, {0: np.array([1.0, 0])})
    yield Scenario(Model("AB", [(), (0,)], [coin, copy]), {0: 0, 1: 1})


def improbable() -> Iterator[Scenario]:
    """Evidence below the smallest double, and a state driven below it and back again."""
    tiny = 1e-200
    prior = np.array([0.25, 0.75])
    star = [(), (0,), (0,), (0,), (0,)]
    rare = np.array([[tiny, 1], [3 * tiny, 1]])
    yield Scenario(Model("ABCDE", star, [prior, *[rare] * 4]), dict.fromkeys(range(1, 5), 0))
    down = np.array([[tiny, 1], [0.5, 0.5]])
    tables = [prior, down, down, down[::-1].copy(), down[::-1].copy()]
    yield Scenario(Model("ABCDE", star, tables), dict.fromkeys(range(1, 5), 0))
