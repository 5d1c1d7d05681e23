"""Matches the names in an equation's tree with a family, and leaves a tree of numbers only.

A state becomes its position. For a discrete variable the whole tree is made to give a position,
whether it was written to give a state's name, a truth value or a number within some interval.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bnframe.core.errors import NetworkError, listing, suggestion
from bnframe.core.expressions import (
    COMPARISONS,
    NUMBER,
    SELECTIONS,
    SIGNATURES,
    STATE,
    VARIABLE,
    Term,
    branch_places,
    located_error,
    number,
    shortened,
)
from bnframe.core.values import StateNames, exact_number, truth_of
from bnframe.core.variables import Variable

# Text that is copied from a document has these, which are read as parts of a name.
_TYPESET_SIGNS = {
    **dict.fromkeys("\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}", "*"),
    **dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}", "-"),
    **dict.fromkeys("“”", '"'),
    "²": "^2",
    "≤": "<=",
    "≥": ">=",
}
_CONSTANTS = {name.lower(): name for name, parameters in SIGNATURES.items() if not parameters}
TRUTH_VALUED = frozenset({*COMPARISONS, "And", "Or", "Not", "Xor", "True", "False", "Bernoulli"})


class Resolution:
    """What an equation's names stand for in a family, which is the parents and then the variable.

    Attributes:
        tree: The tree with no states in it, and no variables other than parents.
        constants: The constants that were written as bare names, by their places in the text.
        quoted: The variable and the position of each state in quotes, by its place in the text.
        implied: The variable and the position of each state that was found by name without being
            quoted, as `yes` is for a true comparison.
        by_position: The variables whose states could not be reordered without changing the meaning.
        doubts: Warnings, for wherever the names of states suggest other numbers than positions.
    """

    def __init__(self, tree: Term, family: Sequence[Variable]) -> None:
        self._child = family[-1]
        self._parents = {parent.name: parent for parent in family[:-1]}
        self._state_names: dict[str, StateNames] = {}
        self.constants: dict[int, Term] = {}
        self.quoted: dict[int, tuple[str, int]] = {}
        self.implied: list[tuple[str, int]] = []
        self.by_position: set[str] = set()
        self.doubts: dict[str, str] = {}
        self.tree = self._result(tree) if self._child.states else self._number(tree)

    def _number(self, term: Term) -> Term:
        """Resolve a term whose value is used as a number."""
        if term.symbol == STATE:
            raise self._error(
                f"the state {shortened(term.value)!r} is not a number; compare a discrete parent "
                'with it, as in Parent = "state"',
                term,
            )
        if term.symbol == VARIABLE:
            return self._name(term)
        if term.symbol in COMPARISONS:
            return self._comparison(term)
        if term.symbol in SELECTIONS:
            return self._selection(term, is_result=False)
        if not term.operands:
            return term
        return replace(term, operands=tuple([self._number(each) for each in term.operands]))

    def _name(self, term: Term) -> Term:
        name = term.value
        if name in self._parents:
            if self._parents[name].states:
                self._use_positions(self._parents[name])
            return term
        if name.lower() in _CONSTANTS and name != self._child.name:
            self.constants[term.start] = Term(_CONSTANTS[name.lower()], start=term.start)
            return self.constants[term.start]

        typed = shortened(name)
        if name == self._child.name:
            advice = "a variable cannot depend on itself"
        elif any(name in member.states for member in (*self._parents.values(), self._child)):
            advice = f'a state goes in quotes, as in "{typed}"'
        elif sign := next((each for each in name if each in _TYPESET_SIGNS), None):
            advice = f"write {_TYPESET_SIGNS[sign]} in place of {sign}"
        elif self._parents:
            advice = f"add it to the parents, or {suggestion(typed, self._parents)}"
        else:
            advice = "add it to the parents"
        raise self._error(f"{typed!r} is not a parent; {advice}", term)

    def _comparison(self, term: Term) -> Term:
        left, right = term.operands
        for subject, other in ((left, right), (right, left)):
            parent = self._discrete_parent(subject)
            if parent is not None and other.symbol == STATE:
                if term.symbol not in ("=", "<>"):
                    self.by_position.add(parent.name)
                position = self._state(other, parent)
                operands = (left, position) if other is right else (position, right)
                return replace(term, operands=operands)

        first, second = self._discrete_parent(left), self._discrete_parent(right)
        if first is None or second is None:
            return replace(term, operands=(self._number(left), self._number(right)))
        if term.symbol in ("=", "<>") and set(first.states) == set(second.states):
            return replace(term, operands=(left, self._same_state(right, second, first)))
        if first.states != second.states:
            self.doubts[f"{first.name} and {second.name}"] = (
                f"the equation of {self._child.name} compares {first.name} with {second.name} by "
                "the positions of their states, which have different names"
            )
        self.by_position |= {first.name, second.name}
        return term

    def _selection(self, term: Term, is_result: bool) -> Term:
        selector = term.operands[0]
        branches = set(branch_places(term))
        parent = None if term.symbol == "If" else self._discrete_parent(selector)
        if parent and term.symbol == "Choose":  # its branches plainly go in the order of the states
            self.by_position.add(parent.name)
        operands = [selector if parent else self._number(selector)]
        for place, operand in enumerate(term.operands[1:], start=1):
            if place in branches:
                operands.append(self._result(operand) if is_result else self._number(operand))
            elif parent and operand.symbol == STATE:
                operands.append(self._state(operand, parent))
            else:
                operands.append(self._number(operand))
                if parent:
                    self._use_positions(parent)
        if is_result and term.symbol == "Switch" and len(operands) % 2:
            # With no default, it gives the first state for any case that is left out.
            cases = {case.value for case in operands[1::2]}
            if parent is None or not cases.issuperset(range(len(parent.states))):
                self.by_position.add(self._child.name)
        return replace(term, operands=tuple(operands))

    def _result(self, term: Term) -> Term:
        """Resolve a term that gives the state of a discrete variable."""
        child = self._child
        if term.symbol in SELECTIONS:
            return self._selection(term, is_result=True)
        if term.symbol == STATE:
            return self._state(term, child)
        parent = self._discrete_parent(term)
        if parent is not None and set(parent.states) <= set(child.states):
            return self._same_state(term, parent, child)

        term = self._number(term)
        truths = [truth_of(state) for state in child.states]
        if term.symbol in TRUTH_VALUED and truths.count(True) == truths.count(False) == 1:
            false, true = truths.index(False), truths.index(True)
            self.implied += [(child.name, false), (child.name, true)]
            # As a shift and a scaling, this leaves a Bernoulli's probability in plain sight.
            scaled = Term("*", (number(true - false), term), start=term.start)
            return Term("+", (number(false), scaled), start=term.start)

        self.by_position.add(child.name)
        size = len(child.states)
        if term.symbol == "Categorical":
            if len(term.operands) != size:
                problem = f"Categorical needs a probability for each of the {size} states"
                raise self._error(f"{problem}, and has {len(term.operands)}", term)
        elif child.edges is not None and term.symbol != "Interval":
            return Term("Interval", (term, *map(number, child.edges)), start=term.start)
        elif term.symbol == NUMBER and not (term.value.is_integer() and term.value < size):
            problem = f"{term} is not the position of a state; give 0 to {size - 1}"
            raise self._error(f"{problem}, or a state's name in quotes", term)
        elif child.edges is None:
            self._use_positions(child)
        return term

    def _state(self, term: Term, owner: Variable) -> Term:
        if owner.name not in self._state_names:
            self._state_names[owner.name] = StateNames(owner.states)
        position = self._state_names[owner.name].loosely(term.value)
        if position is None:
            typed = shortened(term.value)
            problem = f"{owner.name} has no state {typed!r}; {suggestion(typed, owner.states)}"
            raise self._error(problem, term)
        self.quoted[term.start] = owner.name, position
        return number(position, term.start)

    def _same_state(self, term: Term, parent: Variable, other: Variable) -> Term:
        """The position, among another variable's states, of the one that a parent is in."""
        position_of = {state: position for position, state in enumerate(other.states)}
        for state in sorted(parent.states):
            self.implied += [(parent.name, parent.states.index(state))]
            self.implied += [(other.name, position_of[state])]
        if parent.states == other.states:
            return term
        positions = [number(position_of[state]) for state in parent.states]
        return Term("Choose", (term, *positions), start=term.start)

    def _use_positions(self, variable: Variable) -> None:
        self.by_position.add(variable.name)
        if variable.name not in self.doubts and _contradicts_positions(variable.states):
            numbering = [f"{state} is {place}" for place, state in enumerate(variable.states)]
            self.doubts[variable.name] = (
                f"the equation of {self._child.name} counts the states of {variable.name} by "
                f"position, so {listing(numbering, 3)}; to go by name, write a state in quotes"
            )

    def _discrete_parent(self, term: Term) -> Variable | None:
        parent = self._parents.get(term.value) if term.symbol == VARIABLE else None
        return parent if parent is not None and parent.states else None

    def _error(self, problem: str, term: Term) -> NetworkError:
        return located_error(problem, term.start, self._child.name)


def _contradicts_positions(states: Sequence[str]) -> bool:
    """Whether states are numbers other than 0, 1, 2 and so on, or have `yes` before `no`."""
    numbers = [exact_number(state) for state in states]
    if any(value is not None and value != place for place, value in enumerate(numbers)):
        return True
    truths = [truth_of(state) for state in states]
    return len(states) == 2 and (truths[0] is True or truths[1] is False)
