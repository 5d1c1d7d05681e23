"""Decomposable scores, in natural logarithms and scaled as in bnlearn. Higher is better."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from bnframe.plugin import Array, Counts, option


@dataclass(frozen=True)
class LogLikelihood:
    """The log-likelihood alone, which every added arc improves."""

    def score(self, counts: Counts) -> Array:
        totals = np.einsum("fqr->fq", counts.table)
        fit: Array = _sum_x_log_x(counts.table) - _sum_x_log_x(totals)
        parameters: Array = (counts.table.shape[2] - 1) * counts.configurations
        return fit - self.penalty(counts.rows) * parameters

    def penalty(self, rows: float) -> float:
        """The price of one free parameter."""
        return 0


@dataclass(frozen=True)
class AIC(LogLikelihood):
    """Akaike's criterion: the log-likelihood less the number of parameters."""

    def penalty(self, rows: float) -> float:
        return 1


@dataclass(frozen=True)
class BIC(LogLikelihood):
    """Schwarz's criterion, or minimum description length: each parameter costs log(rows) / 2."""

    def penalty(self, rows: float) -> float:
        return math.log(max(rows, 1)) / 2


@dataclass(frozen=True)
class BDeu:
    """The marginal likelihood under a prior that gives equivalent graphs equal scores."""

    equivalent_sample_size: float = option(1.0, "How many rows the prior is worth", low=1e-9)

    def score(self, counts: Counts) -> Array:
        cells = counts.configurations * counts.table.shape[2]
        return _bayesian_dirichlet(counts.table, self.equivalent_sample_size / cells)


@dataclass(frozen=True)
class K2:
    """Cooper and Herskovits's marginal likelihood, with a uniform prior on every row."""

    def score(self, counts: Counts) -> Array:
        return _bayesian_dirichlet(counts.table, np.ones(len(counts.table)))


def _sum_x_log_x(counts: Array) -> Array:
    flat = counts.reshape(len(counts), -1)
    sums: Array = np.einsum("fc,fc->f", flat, np.log(np.maximum(flat, 1e-300)))
    return sums


def _bayesian_dirichlet(table: Array, pseudo_counts: Array) -> Array:
    """Heckerman, Geiger and Chickering (1995). A row with no counts adds exactly nothing."""
    from scipy.special import gammaln

    cell = pseudo_counts[:, None, None]
    row = pseudo_counts[:, None] * table.shape[2]
    cells = (gammaln(table + cell) - gammaln(cell)).sum((1, 2))
    scores: Array = cells - (gammaln(table.sum(2) + row) - gammaln(row)).sum(1)
    return scores
