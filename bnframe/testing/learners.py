"""Checks of a learner, on rows sampled from a known network."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

import bnframe
from bnframe.core.errors import DeclinedError
from bnframe.core.gaussians import Gaussian, gaussian
from bnframe.core.network import Network
from bnframe.hooks.registry import Entry
from bnframe.kinds.admission import declared_kinds
from bnframe.learning.constraints import BrokenConstraintError
from bnframe.testing.truth import Checks, expect, run_all

_ROWS = 2000
_CONSTRAINTS = ("forbid", "require", "tiers", "max_parents")
_HIDDEN_A = {"hidden": {"A": 2}, "class_variable": "B"}
_TRUTH = (
    Network()
    .add("A", ["a0", "a1"], [0.4, 0.6])
    .add("B", ["b0", "b1"], [[0.9, 0.1], [0.2, 0.8]], parents=["A"])
    .add("C", ["c0", "c1", "c2"], [[0.7, 0.2, 0.1], [0.1, 0.1, 0.8]], parents=["A"])
    .add("D", ["d0", "d1"], [[0.15, 0.85], [0.8, 0.2]], parents=["A"])
    .add("Noise", ["n0", "n1"], [0.5, 0.5])
    .add("Constant", ["only"], [1])
)
_WITH_COLLIDER = _TRUTH.add(
    "E",
    ["e0", "e1"],
    [[[0.95, 0.05], [0.5, 0.5]], [[0.5, 0.5], [0.05, 0.95]]],
    parents=["B", "D"],
)
"""E has two parents, so that a limit of one changes what is learnt."""
_WITH_NUMBERS = _TRUTH.add("X", (), gaussian(5, sd=2)).add(
    "Y",
    (),
    {"a0": gaussian(0, {"X": 1.5}, sd=1), "a1": gaussian(3, {"X": 1.5}, sd=1)},
    parents=["A", "X"],
)


def checks(entry: Entry) -> Checks:
    """The checks that apply to a learner, given the capabilities that it declares."""
    capabilities = entry.component.capabilities
    settings: dict[str, Any] = {"learner": entry.name}  # the keywords of `learn`
    if "regressor" in capabilities:
        yield from _checks_of_regressor(settings, gaps="missing" in capabilities)
        return
    if "classifier" in capabilities:
        settings["class_variable"] = "A"
    if "structure" not in capabilities:
        settings["structure"] = _TRUTH

    yield "fit", partial(_fits, settings, gaps=False)
    yield "seeding", partial(_is_repeatable, settings, hidden="hidden" in capabilities)
    if "structure" in capabilities:
        yield "constraints", partial(_keeps_to_constraints, settings)
    if "missing" in capabilities:
        yield "blank cells", partial(_fits, settings, gaps=True)
    if "hidden" in capabilities:
        yield "hidden variables", partial(_finds_hidden, settings)
    if Gaussian.kind in declared_kinds(entry.component):
        yield "numbers", partial(_fits_numbers, settings)


def _checks_of_regressor(settings: dict[str, Any], gaps: bool) -> Checks:
    settings = settings | {"class_variable": "Y", "continuous": True}
    rows, apart = _sample_rows(truth=_WITH_NUMBERS), {"forbid": [("X", "Y"), ("Y", "X")]}
    yield "fit", partial(_predicts, settings, gaps=False)
    yield "seeding", partial(_expect_same_network, rows, settings)
    yield "constraints", partial(run_all, [partial(_learn, rows, settings | apart)])
    if gaps:
        yield "blank cells", partial(_predicts, settings, gaps=True)


def _sample_rows(gaps: bool = False, truth: Network = _TRUTH) -> Any:
    """Rows sampled from the true network. With `gaps`, a fifth of the cells are blank."""
    import pyarrow.compute as pc

    rows = bnframe.sample(truth, _ROWS)
    if not gaps:
        return rows
    generator = np.random.default_rng(0)
    for position, name in enumerate(truth):
        is_blank = generator.random(_ROWS) < 0.2
        rows = rows.set_column(position, name, pc.if_else(is_blank, None, rows[name]))
    return rows


def _expect_near_truth(network: Network, rows: Any) -> None:
    """The network explains the rows almost as well as the one that they were sampled from."""
    found = bnframe.evaluate(rows, network=network).log_likelihood
    best = bnframe.evaluate(rows, network=_TRUTH).log_likelihood
    expect(
        found > best - 0.05,
        f"on {_ROWS:,} rows from A -> B, C, D, its log-likelihood a row is {found:.3f}, "
        f"and the truth's {best:.3f}; it learnt the arcs {network.arcs}",
    )


def _learn(rows: Any, settings: dict[str, Any]) -> Network:
    """The learnt network. If `learn` refuses the graph, that is a failure and not a skip."""
    try:
        return bnframe.learn(rows, **settings).network
    except BrokenConstraintError as fault:
        given = ", ".join(f"{key}={settings[key]}" for key in _CONSTRAINTS if key in settings)
        raise AssertionError(
            f"with {given or 'no constraints'}, {fault}; a learner must keep to "
            "task.constraints, or raise DeclinedError"
        ) from None


def _fits(settings: dict[str, Any], gaps: bool) -> None:
    network = _learn(_sample_rows(gaps), settings)
    if "structure" in settings:
        expect(
            set(network.arcs) == set(_TRUTH.arcs),
            f"it was given the arcs {_TRUTH.arcs} and returned {network.arcs}",
        )
    _expect_near_truth(network, _sample_rows())


def _fits_numbers(settings: dict[str, Any]) -> None:
    """Y rests mostly on X, so even a tree or a classifier must do better than no arcs."""
    given = {"structure": _WITH_NUMBERS} if "structure" in settings else {"continuous": True}
    rows = _sample_rows(truth=_WITH_NUMBERS)
    network = _learn(rows, settings | given)
    found, unlinked = (
        bnframe.evaluate(rows.select(["A", "X", "Y"]), network=each).log_likelihood
        for each in (network, _learn(rows, {"structure": [], "continuous": True}))
    )
    expect(
        found > unlinked + 0.05,
        f"on {_ROWS:,} rows in which Y is linear in A and X, their log-likelihood a row is "
        f"{found:.3f}, and {unlinked:.3f} with no arcs; it learnt the arcs {network.arcs}",
    )


def _predicts(settings: dict[str, Any], gaps: bool) -> None:
    network = _learn(_sample_rows(gaps, _WITH_NUMBERS), settings)
    rows = _sample_rows(truth=_WITH_NUMBERS)
    found = bnframe.evaluate(rows, network=network, class_variable="Y").rmse
    expect(
        found is not None and found < 1.05,
        f"on {_ROWS:,} rows in which Y is linear in A and X, with noise of sd 1, its RMSE is "
        f"{found:.3f}; it learnt the arcs {network.arcs}",
    )


def _expect_same_network(rows: Any, settings: dict[str, Any]) -> None:
    first, *others = (_learn(rows, settings | {"seed": 7}) for _ in range(3))
    expect(
        all(first == other for other in others), "the same rows and seed gave different networks"
    )


def _is_repeatable(settings: dict[str, Any], hidden: bool) -> None:
    _expect_same_network(_sample_rows(), settings)
    if hidden:
        # A learner of tables needs a random start only for a hidden variable. If it declines,
        # the check of hidden variables reports that.
        with suppress(DeclinedError):
            _expect_same_network(_sample_rows().drop_columns("A"), settings | _HIDDEN_A)


def _keeps_to_constraints(settings: dict[str, Any]) -> None:
    """It keeps to constraints that bind, and loses nothing by those that the truth meets."""

    def still_fits() -> None:
        harmless = {"forbid": [("B", "C"), ("C", "B"), ("D", "A")]}
        _expect_near_truth(_learn(_sample_rows(), settings | harmless), _sample_rows())

    rows = bnframe.sample(_WITH_COLLIDER, _ROWS)
    unconstrained = _learn(rows, settings)
    parts: list[Callable[[], object]] = [still_fits]
    for constraints in _binding_constraints(unconstrained, settings.get("class_variable")):
        parts.append(partial(_learn, rows, settings | constraints))
    run_all(parts)


def _binding_constraints(
    unconstrained: Network, class_variable: str | None
) -> Iterator[dict[str, Any]]:
    """Constraints that a learner's own unconstrained graph breaks, so it cannot meet them by luck.

    A tree can meet each of them. A classifier is asked only for what its shape allows: its class
    stays first and may be a parent, and it needs arcs between features only if it draws some.
    """
    for arc in unconstrained.arcs:
        yield {"forbid": [arc]}

    parents_first = [list(unconstrained)[variable] for variable in unconstrained.model.order]
    features = [name for name in parents_first if name != class_variable]
    first_tiers = [[class_variable]] if class_variable else []
    yield {"tiers": first_tiers + [[name] for name in reversed(features)]}

    joins_features = any(class_variable not in arc for arc in unconstrained.arcs)
    if class_variable is None or joins_features:
        for arc in [("B", "Noise"), ("Noise", "B"), ("Noise", "C"), ("C", "Noise")]:
            if arc not in unconstrained.arcs:
                yield {"require": [arc]}
    if class_variable is None:
        yield {"require": [("Noise", "E")], "max_parents": 1}  # a required parent counts too
    elif (class_variable, "Noise") not in unconstrained.arcs:
        yield {"require": [(class_variable, "Noise")]}

    most_parents = max(len(variable.parents) for variable in unconstrained.values())
    fewest_parents = 1 if class_variable else 0
    for limit in range(fewest_parents, most_parents):
        yield {"max_parents": limit}


def _finds_hidden(settings: dict[str, Any]) -> None:
    rows = _sample_rows().drop_columns("A")
    _expect_near_truth(_learn(rows, settings | _HIDDEN_A), rows)
