"""Rewrites an equation so that it keeps its meaning while its family changes.

The rewriting starts from the resolved tree, in which every state is a position and a discrete
variable's own result is one too. States are then put back by name, so that people can read it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bnframe.core.equations import Equation, resolution_of
from bnframe.core.errors import NetworkError
from bnframe.core.expressions import (
    NUMBER,
    SELECTIONS,
    STATE,
    VARIABLE,
    Term,
    branch_places,
    number,
    walk,
)
from bnframe.core.gaussians import Gaussian
from bnframe.core.resolution import TRUTH_VALUED
from bnframe.core.tables import Array, Table
from bnframe.core.variables import Variable
from bnframe.editing.families import Family, Mix, refusal, rows_of


def mentions(equation: Equation, name: str) -> int:
    """How often an equation uses one of its parents."""
    tree = resolution_of(equation).tree
    return sum(term.symbol == VARIABLE and term.value == name for term in walk(tree))


def rewritten(
    equation: Equation,
    family: Family,
    parents: Mapping[str, Term] = {},
    outcomes: Sequence[Mix] | None = None,
) -> Equation:
    """An equation for a new family.

    Args:
        equation: The old equation.
        family: The new parents and then the variable.
        parents: For some old parents, a term that gives their old value in the new family. That
            of a discrete parent is its position.
        outcomes: For each old state of the variable, the chances of the new states that it stands
            for. By default each state keeps its position.
    """
    *old_parents, old_child = equation.family
    child = family[-1]
    values = {parent.name: value_of(parent) for parent in old_parents} | dict(parents)
    tree = _with_defaults(resolution_of(equation).tree)
    if child.states:
        outcomes = outcomes or [{state: 1.0} for state in range(len(old_child.states))]
        states = [Term(STATE, value=state) for state in child.states]
        tree = _with_results(tree, [_chosen(mix, states) for mix in outcomes])

    result = Equation(str(_substituted(tree, values)), family)
    try:
        resolution_of(result)
    except NetworkError as error:
        raise refusal(child, f"needs a new equation: {error}") from None
    return result


def position_drawn(mix: Mix) -> Term:
    """A term for a position that is drawn by the weights of a mix."""
    return _chosen(mix, [number(state) for state in range(max(mix) + 1)])


def by_state(variable: Variable, branches: Sequence[Term]) -> Term:
    """A term that has one value for each state of a variable."""
    cases = []
    for state, branch in zip(variable.states, branches):
        cases += [Term(STATE, value=state), branch]
    return Term("Switch", (Term(VARIABLE, value=variable.name), *cases))


def as_term(distribution: Table | Gaussian | Equation) -> Term:
    """A term that draws a variable's number, or the position of its state, given its parents."""
    *parents, child = distribution.family
    if isinstance(distribution, Equation):
        values = {parent.name: value_of(parent) for parent in parents}
        return _substituted(_with_defaults(resolution_of(distribution).tree), values)

    discrete = [parent for parent in parents if parent.states]
    continuous = [Term(VARIABLE, value=parent.name) for parent in parents if parent.continuous]

    def term_for(rows: Array, depth: int) -> Term:
        if depth < len(discrete):
            return by_state(discrete[depth], [term_for(each, depth + 1) for each in rows])
        if child.states:
            chances = rows / rows.sum()
            return position_drawn({int(at): chances[at] for at in np.flatnonzero(chances)})
        intercept, *slopes, sd = map(number, rows)
        products = [Term("*", pair) for pair in zip(slopes, continuous)]
        mean = Term("+", (intercept, *products)) if products else intercept
        return Term("Normal", (mean, sd))

    return term_for(rows_of(distribution), 0)


def value_of(parent: Variable) -> Term:
    """A term for a parent's number, or for the position of its state, which goes by name."""
    if parent.continuous:
        return Term(VARIABLE, value=parent.name)
    return by_state(parent, [number(state) for state in range(len(parent.states))])


def _chosen(mix: Mix, choices: Sequence[Term]) -> Term:
    if len(mix) == 1:
        return choices[next(iter(mix))]
    draw = Term("Categorical", tuple(map(number, mix.values())))
    return Term("Choose", (draw, *[choices[place] for place in mix]))


def _with_defaults(term: Term) -> Term:
    """A tree in which each Switch spells out the 0 that it gives where no case matches."""
    operands = [_with_defaults(operand) for operand in term.operands]
    if term.symbol == "Switch" and len(operands) % 2:
        operands.append(number(0))
    return replace(term, operands=tuple(operands))


def _with_results(term: Term, results: Sequence[Term]) -> Term:
    """A tree that gives one of the `results` wherever the old one gave that one's position."""
    if term.symbol == NUMBER:
        return results[int(term.value)]
    if term.symbol in SELECTIONS:
        operands = list(term.operands)
        for place in branch_places(term):
            operands[place] = _with_results(operands[place], results)
        return replace(term, operands=tuple(operands))
    match term:
        # This is how a truth value is resolved: as false + (true - false) * condition.
        case Term("+", (Term("number") as false, Term("*", (Term("number") as step, condition)))):
            places = [false.value + step.value, false.value]
            if condition.symbol in TRUTH_VALUED and set(places) <= set(range(len(results))):
                return Term("If", (condition, *[results[int(place)] for place in places]))
    return Term("Choose", (term, *results))


def _substituted(term: Term, values: Mapping[str, Term]) -> Term:
    """A tree with each variable replaced by its value."""
    if term.symbol == VARIABLE:
        return values[term.value]
    operands = tuple(_substituted(operand, values) for operand in term.operands)
    return _simplified(replace(term, operands=operands))


def _simplified(term: Term) -> Term:
    """Say by the names of states what a test or a selection on `by_state` positions says."""
    if not term.operands or not _is_positions_by_state(term.operands[0]):
        return term
    selector, *others = term.operands
    variable, *cases = selector.operands
    positions = {state: int(position.value) for state, position in zip(cases[::2], cases[1::2])}

    if term.symbol in ("=", "<>") and others[0].symbol == NUMBER:
        states = [state for state, position in positions.items() if position == others[0].value]
        tests = tuple(Term(term.symbol, (variable, state)) for state in states)
        if not tests:
            return Term("False" if term.symbol == "=" else "True")
        return tests[0] if len(tests) == 1 else Term("Or" if term.symbol == "=" else "And", tests)

    if term.symbol == "Choose":
        branches, otherwise = dict(enumerate(others)), []
    elif term.symbol == "Switch" and all(case.symbol == NUMBER for case in others[:-1:2]):
        pairs = list(zip(others[::2], others[1::2]))
        branches = {case.value: branch for case, branch in reversed(pairs)}  # the first one counts
        otherwise = others[2 * len(pairs) :]
    else:
        return term
    named = []
    for state, position in positions.items():
        if position in branches:
            named += [state, branches[position]]
    if len(named) == 2 * len(positions):
        return Term("Switch", (variable, *named))
    return Term("Switch", (variable, *named, *otherwise)) if named and otherwise else term


def _is_positions_by_state(term: Term) -> bool:
    """Whether a term gives a whole number for each state. A Switch with no default has them all."""
    has_default = len(term.operands) % 2 == 0
    if term.symbol != "Switch" or term.operands[0].symbol != VARIABLE or has_default:
        return False
    states, values = term.operands[1::2], term.operands[2::2]
    are_whole = all(value.symbol == NUMBER and value.value.is_integer() for value in values)
    return are_whole and all(state.symbol == STATE for state in states)
