"""Sums a variable out of a network.

In general its arcs are reversed until it has no children, and it is then dropped (Shachter, 1986).
Two shortcuts come first, since they keep a gate a gate and an equation an equation.
"""

from __future__ import annotations

import numpy as np

from bnframe.core.decisions import Decision, Utility
from bnframe.core.distributions import full_table
from bnframe.core.equations import Equation
from bnframe.core.errors import OptionError
from bnframe.core.expressions import is_random
from bnframe.core.gates import NoisyMax, gate_of, normalised
from bnframe.core.gaussians import Gaussian
from bnframe.core.graphs import check_graph, topological_order
from bnframe.core.network import Network
from bnframe.core.relabelling import Labelled
from bnframe.core.tables import Table
from bnframe.editing.arcs import (
    averaged_over,
    depends_on,
    without_parent,
)
from bnframe.editing.equations import as_term, mentions, rewritten
from bnframe.editing.families import (
    distributions_of,
    family_of,
    joined,
    parents_without,
    rebuilt,
    refusal,
    rows_over,
)
from bnframe.editing.lowering import table_or_gaussian
from bnframe.editing.memory import check_knowledge_is_kept
from bnframe.editing.reversal import reversed_pair

_MAX_SPELT_OUT = 4096  # cells of a table that is written into an equation


def remove(network: Network, name: str) -> Network:
    """See `Network.remove`."""
    if not isinstance(name, str):
        raise OptionError(f"remove takes the name of one variable, not {name!r:.60}")
    variable = network[name]
    distributions = distributions_of(network)
    removed = distributions.pop(name)

    # In a topological order, no other path leads to the next child, so its arc can be reversed.
    children = []
    names = list(network)
    for child in (names[position] for position in topological_order(check_graph(network))):
        if name not in network[child].parents:
            continue
        if isinstance(distributions[child], Decision):
            raise refusal(variable, f"is seen by the decision {child}; remove that arc first")
        if depends_on(distributions[child], variable):
            children.append(distributions[child])
        else:
            distributions[child] = without_parent(distributions[child], variable)

    if children and isinstance(removed, Decision):
        raise refusal(
            variable, "is a decision, and has no distribution to sum over; remove its arcs first"
        )
    for summed in _summed_out(removed, children):
        distributions[summed.family[-1].name] = summed
    edited = rebuilt(network, distributions)
    if not isinstance(removed, Decision):
        check_knowledge_is_kept(network, edited)
    return edited


def _summed_out(removed: Labelled, children: list[Labelled]) -> list[Labelled]:
    """The children's distributions without the variable."""
    if not children:
        return []
    if shorter := _into_gate(removed, children) or _into_equations(removed, children):
        return shorter

    summed = []
    for child in children:
        if not isinstance(child, Utility):
            _check_is_no_mixture(removed, child)
            removed, marginal = reversed_pair(removed, child)
            summed.append(marginal)
    # By now the variable is conditioned on all its chance children, as an expected value must be.
    utilities = [child for child in children if isinstance(child, Utility)]
    if utilities:
        table = table_or_gaussian(removed)
        summed += [_expected_utility(utility, table) for utility in utilities]
    return summed


def _check_is_no_mixture(removed: Labelled, child: Labelled) -> None:
    variable, other = removed.family[-1], child.family[-1]
    if variable.states and other.continuous:
        raise refusal(
            variable,
            f"cannot be summed out, since {other.name} would become a mixture, which a Gaussian "
            "cannot hold",
        )
    if variable.continuous and other.states:
        raise refusal(variable, f"cannot be integrated out of the equation of {other.name} exactly")


def _into_gate(removed: Labelled, children: list[Labelled]) -> list[Labelled] | None:
    """A lone cause of one gate joins its leak. A cause with one parent gives way to that parent."""
    gate = children[0]
    *grandparents, variable = removed.family
    *causes, child = gate.family
    if (
        len(children) > 1
        or not isinstance(gate, NoisyMax)
        or not isinstance(removed, Table | NoisyMax)
    ):
        return None
    if len(grandparents) > 1 or any(each.name in child.parents for each in grandparents):
        return None
    table = normalised(full_table(variable.name, removed))
    if not grandparents:
        return [averaged_over(gate, variable, dict(enumerate(table.tolist())))]
    place, effects = child.parents.index(variable.name), gate.effects
    effects[place] = table @ normalised(effects[place])
    causes[place] = grandparents[0]
    return [gate_of(effects, gate.leak, gate.order, family_of(child, causes))]


def _into_equations(removed: Labelled, children: list[Labelled]) -> list[Labelled] | None:
    """Write the variable's distribution into its children's equations, if it is drawn only once."""
    equations = [child for child in children if isinstance(child, Equation)]
    is_small_table = isinstance(removed, Table) and removed.size <= _MAX_SPELT_OUT
    if len(equations) < len(children) or not (
        is_small_table or isinstance(removed, Gaussian | Equation)
    ):
        return None
    assert isinstance(removed, Table | Gaussian | Equation)
    name, term = removed.family[-1].name, as_term(removed)
    if is_random(term) and sum(mentions(equation, name) for equation in equations) > 1:
        return None

    summed: list[Labelled] = []
    for equation in equations:
        parents = joined(parents_without(equation, name), removed.family[:-1])
        summed.append(rewritten(equation, family_of(equation.family[-1], parents), {name: term}))
    return summed


def _expected_utility(utility: Utility, removed: Table | Gaussian) -> Utility:
    variable = removed.family[-1]
    parents = joined(parents_without(utility, variable.name), removed.family[:-1])
    chances = normalised(rows_over(removed, parents))
    values = rows_over(utility, [*parents, variable])[..., 0]
    # What is barred counts only if it can happen.
    expected = (chances * np.where(chances > 0, values, 0)).sum(axis=-1)
    return Utility(expected, family_of(utility.family[-1], parents))
