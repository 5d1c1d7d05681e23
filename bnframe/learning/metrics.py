"""Measures of predictions that are added up a block of rows at a time."""

from __future__ import annotations

import math

import numpy as np
import numpy.typing as npt

from bnframe.core.queries import Codes
from bnframe.core.tables import Array
from bnframe.hooks.moments import Moments

# Log odds that are closer than this are tied. Rounding must not break a tie, or backends would
# disagree.
_TIE = 1e-10
_MAX_RANKS = 2**21  # for all the classes together
_ROC_STRETCHES = 100  # of a curve, of each of which only the ends are kept
_BANDS = 10  # of probability
_CERTAIN = 1e4  # stands for infinite log odds, and is past those of any two floats


def squared_error(posterior: Array, truth: Codes) -> float:
    """The Brier score of some rows, summed, from a posterior of shape (classes, rows).

    With two classes both have the same error, and by convention it is counted only once.
    """
    is_true = np.arange(len(posterior))[:, None] == truth
    total = float(np.square(posterior - is_true).sum())
    return total / 2 if len(posterior) == 2 else total


class RegressionErrors:
    """The errors of predicted numbers, beside those of guessing the mean of the same rows."""

    def __init__(self) -> None:
        self.rows = 0
        self._squared_error = 0.0
        self._truth = Moments(np.zeros(1), np.zeros((1, 1)), np.zeros((1, 1, 1)))

    def add(self, predictions: Array, truth: Array) -> None:
        if not len(truth):
            return
        self.rows += len(truth)
        self._squared_error += float(np.square(predictions - truth).sum())
        mean = truth[0] + (truth - truth[0]).mean()  # which is exact for a constant
        squares = np.square(truth - mean).sum()
        weights = np.array([float(len(truth))])
        self._truth += Moments(weights, np.full((1, 1), mean), np.full((1, 1, 1), squares))

    def rmse(self) -> float:
        return math.sqrt(self._squared_error / self.rows)

    def rmse_of_the_mean(self) -> float:
        return math.sqrt(self._truth.products.item() / self.rows)

    def r2(self) -> float | None:
        """The share of the variance that the predictions explain, or None if there is none."""
        squares = self._truth.products.item()
        return 1 - self._squared_error / squares if squares else None


class AreaUnderCurve:
    """The area under the ROC curve of each class against the rest, as a plain mean."""

    def __init__(self) -> None:
        self.rankings: list[Ranking] = []

    def add(self, posterior: Array, truth: Codes) -> None:
        """Take in some rows, with a posterior of shape (classes, rows)."""
        classes = len(posterior)
        if not self.rankings:
            self.rankings = [Ranking(_MAX_RANKS // classes) for _ in range(classes)]
        for state, log_odds in enumerate(_log_odds(posterior)):
            self.rankings[state].add(log_odds, truth == state)

    def mean(self) -> float | None:
        """The mean over the classes that have rows, or None unless at least two do."""
        areas = [ranking.area() for ranking in self.rankings]
        defined = [area for area in areas if area is not None]
        return float(np.mean(defined)) if defined else None


def _log_odds(posterior: Array) -> Array:
    """The log odds of each class. They keep apart the probabilities that would round to 1."""
    is_best = np.arange(len(posterior))[:, None] == posterior.argmax(axis=0)
    others = np.where(is_best, posterior.sum(axis=0, where=~is_best), 1 - posterior)
    with np.errstate(divide="ignore"):
        log_odds: Array = np.log(posterior) - np.log(others)
    return log_odds.clip(-_CERTAIN, _CERTAIN)


class Ranking:
    """How many rows of one class, and how many of the others, got each score.

    Past `max_ranks` distinct scores, close ones are merged, so that memory does not grow with
    the rows.
    """

    def __init__(self, max_ranks: int) -> None:
        self._max_ranks = max_ranks
        self._step = 0.0  # scores are rounded to multiples of this, unless it is 0
        self._scores = np.empty(0)
        self._positives = np.empty(0)
        self._negatives = np.empty(0)

    def add(self, scores: Array, is_positive: npt.NDArray[np.bool_]) -> None:
        self._scores = np.append(self._scores, scores)
        self._positives = np.append(self._positives, is_positive)
        self._negatives = np.append(self._negatives, ~is_positive)
        if len(self._scores) > 2 * self._max_ranks:
            self._merge_ties()
            while len(self._scores) > self._max_ranks:
                self._step = max(4 * self._step, 1e-6)
                self._merge_ties()

    def area(self) -> float | None:
        """The chance that a positive row outranks a negative one. A tie counts as a half."""
        self._merge_ties()
        pairs = self._positives.sum() * self._negatives.sum()
        if not pairs:
            return None
        outranked = self._negatives.cumsum() - self._negatives / 2
        return float(self._positives @ outranked / pairs)

    def roc(self) -> list[tuple[float, float]]:
        """The false and the true positive rate as the threshold falls, thinned to some hundreds."""
        self._merge_ties()
        highest_first = np.array([self._negatives, self._positives])[:, ::-1]
        rates = np.pad(highest_first, [(0, 0), (1, 0)]).cumsum(axis=1)
        rates /= rates[:, -1:]
        # A long step, which many tied rows make, keeps both its ends.
        stretch = np.floor(rates.sum(axis=0) * _ROC_STRETCHES / 2)
        is_kept = (np.diff(stretch, prepend=-1) > 0) | (np.diff(stretch, append=np.inf) > 0)
        return list(zip(*rates[:, is_kept].tolist()))

    def calibration(self) -> list[tuple[float, float, int]]:
        """For each band that has rows: their mean probability, the positive share, and how many."""
        self._merge_ties()
        probabilities = np.exp(-np.logaddexp(0, -self._scores))
        bands = np.minimum(np.floor(probabilities * _BANDS + _TIE), _BANDS - 1)
        rows, points = self._positives + self._negatives, []
        for band in np.unique(bands):
            inside = bands == band
            total = float(rows[inside].sum())
            mean = float(probabilities[inside] @ rows[inside]) / total
            points.append((mean, float(self._positives[inside].sum()) / total, round(total)))
        return points

    def _merge_ties(self) -> None:
        """Sort the scores, and keep one entry for each run of tied ones."""
        scores = np.round(self._scores / self._step) * self._step if self._step else self._scores
        order = np.argsort(scores, kind="stable")
        starts = np.flatnonzero(np.diff(scores[order], prepend=-np.inf) > _TIE)
        self._scores = scores[order[starts]]
        self._positives = np.add.reduceat(self._positives[order], starts)
        self._negatives = np.add.reduceat(self._negatives[order], starts)
