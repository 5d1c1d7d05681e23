"""The two sorts of factor with which a formula is worked out from rows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bnframe.core.errors import TooLargeError
from bnframe.core.limits import MAX_STRATA
from bnframe.core.tables import Array


def check_strata(sizes: Sequence[int]) -> None:
    """Refuse more combinations of states than any table of rows could fill."""
    if math.prod(sizes) > MAX_STRATA:
        raise TooLargeError(
            f"an estimate from the rows needs over {MAX_STRATA:,} combinations of states, the "
            "limit; leave out `data`, and use the network's own tables"
        )


@dataclass(frozen=True)
class Table:
    """A number for each combination of some discrete variables, which are in increasing order."""

    variables: Sequence[int]
    values: Array

    def __mul__(self, other: Table) -> Table:
        sizes = dict(zip(self.variables, self.values.shape))
        sizes.update(zip(other.variables, other.values.shape))
        check_strata(list(sizes.values()))
        variables = sorted(sizes)
        return Table(variables, self.over(variables) * other.over(variables))

    def reciprocal(self) -> Table:
        """That of 0 is taken as 0, so that what no row shows adds nothing to a sum."""
        zeros = np.zeros(self.values.shape)
        return Table(self.variables, np.divide(1, self.values, out=zeros, where=self.values > 0))

    def summed(self, variable: int) -> Table:
        rest = [each for each in self.variables if each != variable]
        return Table(rest, self.values.sum(axis=self.variables.index(variable)))

    def over(self, variables: Sequence[int]) -> Array:
        """The values with an axis of length 1 for each further variable."""
        sizes = dict(zip(self.variables, self.values.shape))
        return self.values.reshape([sizes.get(variable, 1) for variable in variables])

    def at(self, states: Mapping[int, int]) -> Table:
        """The table over the other variables, once some are in these states."""
        rest = [each for each in self.variables if each not in states]
        place = tuple(states.get(variable, slice(None)) for variable in self.variables)
        return Table(rest, np.asarray(self.values[place]))


@dataclass(frozen=True)
class Potential:
    """exp(−xᵀ K x / 2) over some continuous variables, where K is the `precision`.

    That is a Gaussian factor in canonical form, without the terms that no slope depends on.
    """

    variables: Sequence[int]
    precision: Array

    def __mul__(self, other: Potential) -> Potential:
        variables = sorted({*self.variables, *other.variables})
        return Potential(variables, self.over(variables) + other.over(variables))

    def reciprocal(self) -> Potential:
        return Potential(self.variables, -self.precision)

    def summed(self, variable: int) -> Potential:
        """Integrating a variable out leaves the Schur complement."""
        place = self.variables.index(variable)
        column = self.precision[place]
        complement = self.precision - np.outer(column, column) / column[place]
        rest = [each for each in self.variables if each != variable]
        return Potential(rest, np.delete(np.delete(complement, place, 0), place, 1))

    def over(self, variables: Sequence[int]) -> Array:
        """The precision with zeros for each further variable."""
        places = np.array([variables.index(variable) for variable in self.variables], int)
        precision = np.zeros((len(variables), len(variables)))
        precision[np.ix_(places, places)] = self.precision
        return precision
