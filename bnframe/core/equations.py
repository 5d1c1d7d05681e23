"""The equation: a variable's value as an expression in its parents and in random draws.

`parsing.py` turns its text into the tree of `expressions.py`, and `resolution.py` matches the
names in that tree with the variable's family. docs/reference/equations.md has the language.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

from bnframe.core.errors import NetworkError, listing, warn
from bnframe.core.expressions import (
    STATE,
    VARIABLE,
    Term,
    located_error,
    shortened,
    substituted,
    walk,
)
from bnframe.core.parsing import head_of, parse
from bnframe.core.resolution import Resolution
from bnframe.core.tabulation import Tabular, Tabulation
from bnframe.core.variables import Variable


@dataclass(frozen=True, eq=False)
class Equation(Tabular):
    """A distribution of the kind `equation`.

    Users make one with `equation`. An importer or a learner can give one wherever it would give a
    table. Two are equal if their trees are, whatever their spaces and the case of their functions.

    Args:
        text: The expression, in the language of docs/reference/equations.md.
        family: The parents and then the variable. It is set in every equation that comes from a
            network or a model.
        quiet: Do not warn if the states that the equation counts by position have names that
            suggest other numbers. An importer sets it, since that is what its file means.

    Example:
        >>> network = bf.Network().add("Side", (), bf.equation("Side = Uniform(1, 2)"))
        >>> network = network.add("Area", (), bf.equation("Side ** 2"), parents=["Side"])
        >>> area = network.distribution("Area")
        >>> area.text, area.tree, area.shape
        ('Side ** 2', <Term Side^2>, (0, 0))
    """

    kind: ClassVar[str] = "equation"

    text: str
    family: tuple[Variable, ...] = field(default=(), repr=False)
    quiet: bool = field(default=False, repr=False)

    @cached_property
    def tree(self) -> Term:
        """The parsed text, without the `Name =` that may lead it.

        With no `family` to tell that from a comparison, any such start is left out.
        """
        name = self.family[-1].name if self.family else None
        head = head_of(self.text)
        if head is None or any(parent.name == head.name for parent in self.family[:-1]):
            return parse(self.text, 0, name)
        if name is not None and head.name != name:
            problem = f"{shortened(head.name)!r} is neither this variable nor one of its parents"
            raise located_error(problem, len(self.text) - len(self.text.lstrip()), name)
        return parse(self.text, head.end, name)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of states of each member of the family, which is 0 if it is continuous."""
        return tuple(len(member.states) for member in self.family)

    @property
    def parent_sizes(self) -> tuple[int, ...]:
        """The number of states of each parent, which is 0 if it is continuous."""
        return self.shape[:-1]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Equation) and self.tree == other.tree

    def __hash__(self) -> int:
        return hash(self.tree)

    def __reduce__(self) -> tuple[Any, ...]:
        return Equation, (self.text, self.family, self.quiet)

    def _tabulate(self) -> Tabulation:
        # An equation may count states by position, so its reader needs to know their order.
        discrete = [member for member in self.family if member.states]
        note = " ".join(f"{each.name} has the states {listing(each.states)}." for each in discrete)
        return Tabulation("Equation", note, formula=f"{self.family[-1].name} = {self.tree}")

    def _details(self) -> dict[str, Any]:
        return {"equation": str(self.tree)}

    @cached_property
    def _resolution(self) -> Resolution:
        if not self.family:
            raise NetworkError("this equation has no family yet; take it from a network")
        return Resolution(self.tree, self.family)


def equation(text: str) -> Equation:
    """Define a variable by an expression in its parents, which may draw random numbers.

    The text is parsed, and is never run as Python. docs/reference/equations.md has the language.

    Args:
        text: An expression such as "Normal(2*A + B, 0.5)". For a discrete variable, it gives a
            state's name in quotes, a truth value, or a state's position.

    Returns:
        An equation to give in place of a table. Its names are checked when it is given.

    Raises:
        NetworkError: The text is malformed or past a limit. The message says at which character.

    Example:
        >>> network = bf.Network().add("Height", (), bf.equation("Lognormal(0.55, 0.06)"))
        >>> tall = bf.equation("Height > 1.9")
        >>> network.add("Tall", ["yes", "no"], tall, parents=["Height"]).distribution("Tall")
        Equation(text='Height > 1.9')
    """
    _check_is_text(text, None)
    written = Equation(text)
    _ = written.tree  # so that a mistake of syntax is reported by the line that made it
    return written


def checked_equation(given: Equation, child: Variable, parents: Sequence[Variable]) -> Equation:
    """The equation with its family, once all its names are known to be in that."""
    _check_is_text(given.text, child.name)
    family = (*parents, child)
    checked = given if given.family == family else Equation(given.text, family)
    if given.family and given.family[-1].name != child.name:
        checked = Equation(str(given.tree), family)  # whose text may start with the other's name
    doubts = checked._resolution.doubts
    # An equation that was taken from a network has been warned of already.
    if not given.quiet and not given.family:
        for doubt in doubts.values():
            warn(doubt)
    return checked


def resolution_of(equation: Equation) -> Resolution:
    """What the names of an equation stand for in its family."""
    return equation._resolution


def renamed_tree(equation: Equation, renamed: Mapping[str, Variable]) -> Term:
    """An equation's tree in other names.

    `renamed` gives, for each old name, a variable that has its new name, and the new names of its
    states in their old order.
    """
    resolution = resolution_of(equation)
    # A constant gets its brackets, in case a parent now has its name.
    replacements = dict(resolution.constants)
    for term in walk(equation.tree):
        if term.symbol == VARIABLE and term.start not in replacements:
            replacements[term.start] = Term(VARIABLE, value=renamed[term.value].name)
    for start, (owner, position) in resolution.quoted.items():
        replacements[start] = Term(STATE, value=renamed[owner].states[position])
    return substituted(equation.tree, replacements)


def _check_is_text(text: object, name: str | None) -> None:
    if not isinstance(text, str):
        raise NetworkError(
            f'an equation must be text, such as "Normal(0, 1)", not {text!r:.60}', name
        )
