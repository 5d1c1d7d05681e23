"""Numbers as the emissions of a hidden Markov model: weights on the states of their parents.

That is exact wherever an observed number's continuous parents are observed too, as in a model with
Gaussian or autoregressive emissions. A blank number then has no observed descendant, and is barren.
Otherwise the belief is a mixture with a component for each path of states, and grows at each step.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from bnframe.core.errors import DeclinedError
from bnframe.core.tables import Array
from bnframe.dynamic.kalman import gaussian_of
from bnframe.dynamic.sequences import Mixtures, Sequences
from bnframe.dynamic.template import Node, Template


class Emission:
    """One continuous node, in the rows of its slice. Its arrays are rows by regressions."""

    def __init__(
        self, template: Template, number: int, node: Node, sequences: Sequences, is_target: bool
    ) -> None:
        self.node = node
        self.rows = rows = sequences.rows_of_slice(template, number)
        self._values = sequences.values[rows, node.process]
        self._is_blank = np.isnan(self._values)
        self._is_seen = ~self._is_blank & ~sequences.is_set[rows, node.process]
        parents = [parent for parent in node.parents if not template.sizes[parent.process]]
        self._parents = np.empty((len(rows), len(parents)))
        for column, parent in enumerate(parents):
            self._parents[:, column] = sequences.values_of(parent, rows)

        name, gaussian = template.names[node.process], gaussian_of(node)
        is_needed = self._is_seen | (self._is_blank & is_target)
        if np.isnan(self._parents[is_needed]).any():
            raise growing_mixture(name)
        self._sds = gaussian.sds.ravel()
        if self._is_seen.any() and not self._sds.all():
            raise DeclinedError(f"{name} is observed, and in some states has no noise")
        slopes = gaussian.coefficients.reshape(len(self._sds), len(parents))
        self._means = gaussian.intercepts.ravel() + np.nan_to_num(self._parents) @ slopes.T

    @property
    def regressions(self) -> int:
        return len(self._sds)

    def log_weights(self) -> Array:
        """The log density of the observed number, or 0 where there is none."""
        with np.errstate(all="ignore"):
            scores = (self._values[:, None] - self._means) / self._sds
            logs: Array = -scores * scores / 2 - np.log(self._sds * math.sqrt(math.tau))
        logs[~self._is_seen] = 0
        return logs

    def write_posterior(self, posterior: Array, mixtures: Mixtures) -> None:
        """Fill in its rows of the process's mixtures, given the posterior of each regression."""
        cells: Any = self.rows, slice(self.regressions)
        is_blank = self._is_blank[:, None]
        mixtures.weights[cells] = np.where(is_blank, posterior, np.arange(self.regressions) == 0)
        mixtures.means[cells] = np.where(is_blank, self._means, self._values[:, None])
        mixtures.sds[cells] = np.where(is_blank, self._sds, 0)

    def sums(self, posterior: Array) -> Array:
        """For each regression the expected sum of z zᵀ, for z = (1, parents, node)."""
        z = np.column_stack([np.ones(len(self.rows)), self._parents, self._values])[self._is_seen]
        products = (z[:, :, None] * z[:, None, :]).reshape(len(z), z.shape[1] ** 2)
        sums: Array = posterior[self._is_seen].T @ products
        return sums


def growing_mixture(name: str) -> DeclinedError:
    return DeclinedError(
        f"the belief about {name} is a mixture that grows with each step, since it depends both "
        "on unobserved states and on unobserved numbers"
    )
