"""Turns a gate or an equation into a table or a Gaussian, for an edit that needs its rows."""

from __future__ import annotations

from collections.abc import Sequence

from bnframe.core.distributions import full_table
from bnframe.core.equations import Equation
from bnframe.core.errors import note
from bnframe.core.gates import NoisyMax
from bnframe.core.gaussians import Gaussian
from bnframe.core.relabelling import Labelled
from bnframe.core.tables import Table, labelled_table
from bnframe.core.variables import Variable
from bnframe.editing.equations import mentions
from bnframe.editing.families import Mix, refusal
from bnframe.editing.interval_equations import exact_table
from bnframe.equations.linear import as_gaussian


def expanded(gate: NoisyMax) -> Table:
    """A gate's full table, for an edit whose result is no longer a gate."""
    name = gate.family[-1].name
    table = labelled_table(full_table(name, gate), gate.family)
    note(f"{name} now has a full table, since the result is not a noisy-MAX gate")
    return table


def table_or_gaussian(distribution: Labelled) -> Table | Gaussian:
    """A chance variable's distribution as a table or a Gaussian, with a note if it was neither."""
    if isinstance(distribution, NoisyMax):
        return expanded(distribution)
    if not isinstance(distribution, Equation):
        assert isinstance(distribution, Table | Gaussian)
        return distribution
    child = distribution.family[-1]
    lowered = exact_table(distribution) if child.states else as_gaussian(distribution)
    if lowered is None:
        raise refusal(
            child,
            "has an equation that is neither a table nor linear and Gaussian, so the result "
            "cannot be held exactly",
        )
    note(
        f"{child.name} now has a {'table' if child.states else 'Gaussian'} in place of its equation"
    )
    return lowered


def for_mean(distribution: Labelled, parent: Variable, mixes: Sequence[Mix]) -> Labelled:
    """A distribution in a form of which means over a parent's states can be taken.

    In an equation, a draw of the state stands for the mean. That needs the parent to be used once.
    """
    if not isinstance(distribution, Equation) or all(len(mix) == 1 for mix in mixes):
        return distribution
    return (
        table_or_gaussian(distribution) if mentions(distribution, parent.name) > 1 else distribution
    )
