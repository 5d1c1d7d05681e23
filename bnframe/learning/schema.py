"""Decides from a column's profile what variable it is, if any."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from bnframe.errors import listing, warn
from bnframe.learning.binning import edges_at, mdl_cuts, quantile_cuts
from bnframe.learning.survey import MAX_CLASSES, MAX_TEXTS, Profile
from bnframe.rows.cells import Column, Reading, loose
from bnframe.rows.numerals import DOUBTFUL, is_ambiguous
from bnframe.tables import Array
from bnframe.variables import Variable, interval_names

_FEW = 10  # a numeric column with more distinct values is binned
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|key|index|row|no|nr))\.?$|[a-z](Id|ID)$|^Unnamed")


@dataclass
class Schema:
    """Makes variables, and keeps the reason for each column that it leaves out.

    `class_of` gives the class state that a text stands for, once there is a class.
    """

    reading: Reading
    bins: int
    class_of: Callable[[str], int] | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    binned: list[str] = field(default_factory=list)
    marked: list[str] = field(default_factory=list)

    def variable(self, name: str, profile: Profile, is_class: bool = False) -> Variable | None:
        values = np.unique(np.concatenate([[], *(own for own, _ in profile.numbers.values())]))
        numeric = len(values) > 0 and profile.words <= (
            {"NA"} if self.reading.missing is None else set()
        )
        many = numeric and len(values) > _FEW and not profile.declared
        whole = bool((values == values.round()).all())
        if not numeric and not profile.declared:
            _warn_of_words(name, profile, len(values))
            _warn_of_totals(name, profile)
        if reason := _unusable(name, profile, values if numeric else None, is_class):
            self.left_out[name] = reason
            return None
        if many and not (is_class and whole and len(values) <= MAX_CLASSES):
            return self._binned(name, profile, values)
        texts = [*profile.declared, *sorted((profile.texts or set()) - profile.declared.keys())]
        states = _states(name, [text for text in texts if not (numeric and text.strip() == "NA")])
        if not profile.declared:
            numbers = np.nan_to_num(Column.of_texts(states).numbers(), nan=np.inf)
            states = [state for _, state in sorted(zip(numbers.tolist(), states))]
        if self._doubtful_mark in states:
            self.marked.append(name)
        return Variable(name, states)

    def notes(self) -> list[str]:
        """What was decided, for the report."""
        if self.marked:
            mark, names = self._doubtful_mark, listing(self.marked)
            flag = "--missing NA" if mark == "NA" else "--missing '?' as well"
            warn(f"{mark} is a state of {names}; if it means missing, use {flag}")
        notes = [f"left out {name or 'a column'}: {why}" for name, why in self.left_out.items()]
        method = "against the class (MDL)" if self.class_of else "at quantiles"
        return notes + ([f"binned {method}: {listing(self.binned)}"] if self.binned else [])

    @property
    def _doubtful_mark(self) -> str | None:
        """The text that is taken for a state here, though it often means a missing cell."""
        return "NA" if self.reading.missing is None else "?" if self.reading.missing else None

    def _binned(self, name: str, profile: Profile, values: Array) -> Variable:
        codes = {
            t: -1 if t is None or not self.class_of else self.class_of(t) for t in profile.numbers
        }
        counts = np.zeros((len(values), max(*codes.values(), 0) + 2))
        for label, (own, weights) in profile.numbers.items():
            counts[np.searchsorted(values, own), max(codes[label], -1)] += weights
        if (classified := counts[:, :-1]).any():
            # With no cut that tells the class, the median still says something.
            cuts = mdl_cuts(classified) or quantile_cuts(counts.sum(1), 2)
        else:
            cuts = quantile_cuts(counts.sum(1), self.bins)
        edges = edges_at(values, cuts)
        self.binned.append(name)
        return Variable(name, interval_names(edges), edges=edges)


def _unusable(name: str, profile: Profile, values: Array | None, is_class: bool) -> str | None:
    """Why a column, with these distinct values if it is numeric, is no variable."""
    rows = profile.rows
    named = bool(_IDENTIFIER.search(name))
    if not rows and not profile.declared:
        return "it is empty"
    if values is not None:
        whole = bool((values == values.round()).all())
        unique = whole and rows > 4 and (len(values) == rows or profile.lost_bits > 0)
        serial = rows > _FEW and 0.99 * rows <= values[-1] - values[0] + 1 <= 1.1 * rows
        identifier = unique and (named or (serial and not profile.floating))
        return "it numbers the rows" if identifier and not is_class else None
    if profile.texts is None:
        return f"it has over {MAX_TEXTS:,} different values, like an identifier or free text"
    distinct = len(profile.texts)
    if not is_class and (_FEW <= distinct > rows / 2 or (named and distinct == rows > 4)):
        return f"it has {distinct:,} values in {rows:,} rows, like an identifier or free text"
    return None


def _warn_of_words(name: str, profile: Profile, numbers: int) -> None:
    """Name the texts that keep a column of many numbers from being binned."""
    words = sorted(profile.words)
    varied = profile.texts is None or len(profile.texts) > _FEW
    if varied and words and is_ambiguous(words[0]):
        warn(f"{name} is not binned, since {words[0]!r} {DOUBTFUL}")
    elif numbers > _FEW:
        warn(
            f"{name} is not binned, since among its numbers it has {listing(map(repr, words), 3)}; "
            "if that means missing, use --missing"
        )


def _warn_of_totals(name: str, profile: Profile) -> None:
    """A label that several rows share is more likely a state, as in partial or total."""
    if labels := sorted(text for text, rows in profile.totals.items() if rows == 1):
        warn(
            f"one row has {listing(map(repr, labels))} under {name}, and was learnt from; "
            "if it sums up the others, remove it"
        )


def _states(name: str, texts: Sequence[str]) -> list[str]:
    """One state for all spellings of a value, unless only spelling tells the values apart."""
    groups: dict[str, dict[str, None]] = {}
    for text in texts:
        groups.setdefault(loose(text), {})[text.strip()] = None
    cased = [own for own in groups.values() if len({text.casefold() for text in own}) < len(own)]
    if cased and len(groups) == 1:  # such as the genotypes AA, Aa and aa
        warn(
            f"the values of {name} differ only in letter case, and were kept apart: "
            f"{listing(cased[0])}"
        )
        return list(cased[0])
    if cased:
        warn(
            f"values of {name} that differ only in letter case were taken as one: "
            f"{listing(cased[0])}"
        )
    return [min(reversed(own), key=len) for own in groups.values()]
