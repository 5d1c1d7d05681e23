"""Makes one model from another, by replacing variables and appending auxiliary ones."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

import numpy as np

from bnframe.core.distributions import Distribution
from bnframe.core.model import Model, model_of
from bnframe.core.traces import AUXILIARY_MARK


class ModelBuilder:
    """A copy of a model, in which variables can be replaced and auxiliary ones appended."""

    def __init__(self, model: Model) -> None:
        self.names = list(model.names)
        self.parents = list(model.parents)
        self.distributions = list(model.distributions)

    def replace(self, variable: int, parents: Sequence[int], distribution: Distribution) -> None:
        self.parents[variable] = tuple(parents)
        self.distributions[variable] = distribution

    def make_uniform_root(self, variable: int) -> None:
        """Cut the arcs into a variable. This also drops a barren one, and renumbers no other."""
        states = self.distributions[variable].shape[-1]
        self.replace(variable, (), np.full(states, 1 / states))

    def add(self, name: str, parents: Sequence[int], distribution: Distribution) -> int:
        """Add a variable, and return its number."""
        self.names.append(name)
        self.parents.append(tuple(parents))
        self.distributions.append(distribution)
        return len(self.names) - 1

    def append(self, owner: int, parents: Sequence[int], distribution: Distribution) -> int:
        """Add an auxiliary variable that serves the variable `owner`, and return its number."""
        return self.add(
            f"{self.names[owner]}{AUXILIARY_MARK}{len(self.names)}", parents, distribution
        )

    def build(self) -> Model:
        return model_of(tuple(self.names), tuple(self.parents), self.distributions)


def without_auxiliary_names(message: str) -> str:
    """A backend's message, with each auxiliary variable called by the name of its gate."""
    if AUXILIARY_MARK not in message:
        return message
    steps = re.sub(rf"{AUXILIARY_MARK}\d+", "", message).split(" - ")
    # A path through a chain would now name its gate several times over.
    return " - ".join(step for step, _ in itertools.groupby(steps))
