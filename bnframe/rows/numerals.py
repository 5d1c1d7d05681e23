"""Reads numbers as spreadsheets write them, with either decimal mark and with thousands marks.

Most texts can be read in only one way: `1,5` and `1.234,5` have a decimal comma. A text such as
`1,250` is ambiguous, so the other cells of its column decide. If they cannot, it is not a number.
All functions work on whole Arrow arrays of text.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bnframe.core.values import AMBIGUOUS_NUMBER, NUMBER

AMBIGUOUS_MARK_ADVICE = (
    "has a mark that could be for thousands or for decimals; say which with `decimal`"
)

_PLAIN = f"{NUMBER}|[+-]?[Ii]nf"
_ONLY_THOUSANDS = " \u00a0\u202f'\u2019"  # spaces and apostrophes, which never mark decimals

# Arrow compiles a pattern anew at each call, so Python sees sooner that a few texts are words.
_FEW_TEXTS = 64
_PART_OF_NUMBER = re.compile("[0-9]|[Ii]nf")


class Notation(NamedTuple):
    """The decimal mark if the user named it, and whether semicolons suggest a comma."""

    decimal: str | None = None
    semicolons: bool = False


def as_numbers(texts: Any, notation: Notation) -> Any:
    """A column's texts as floats, with NaN for those that are not numbers or stay ambiguous."""
    if len(texts) <= _FEW_TEXTS and all(map(_is_word, texts.to_pylist())):
        return pa.array(np.full(len(texts), np.nan))
    texts = pc.utf8_trim_whitespace(texts)
    if notation.decimal:
        return _read_with_mark(texts, notation.decimal)

    # Settling the marks takes several passes over every text, and most columns do not need it.
    is_plain = _matches(texts, _PLAIN)
    not_plain = texts.filter(pc.invert(is_plain))
    if notation.semicolons or _any_contains(not_plain, f"[,.{_ONLY_THOUSANDS}]"):
        return _read_with_either_mark(texts, notation.semicolons)
    return pc.if_else(is_plain, texts, "nan").cast(pa.float64())


def has_decimal_comma(values: Any, notation: Notation) -> bool:
    """Whether any of a column's values is a text that is read with a comma as its decimal mark."""
    if values.type != pa.string() or not _any_contains(values, ","):
        return False
    texts = pc.utf8_trim_whitespace(values)
    is_read_so = pc.equal(as_numbers(texts, notation), _read_with_mark(texts, ","))
    return _any_contains(texts.filter(is_read_so), ",")


def _is_word(text: str | None) -> bool:
    return text is not None and not _PART_OF_NUMBER.search(text)


def _read_with_mark(texts: Any, decimal: str) -> Any:
    """The texts as floats, given the decimal mark. The other mark may only group thousands."""
    other = _other_mark(decimal)
    thousands = other + _ONLY_THOUSANDS
    is_grouped = _is_grouped(texts, thousands, decimal)
    without_thousands = pc.replace_substring_regex(texts, f"[{thousands}]", "")
    texts = pc.if_else(is_grouped, without_thousands, texts)

    with_point = pc.replace_substring(texts, decimal, ".")
    is_number = pc.and_not(_matches(with_point, _PLAIN), pc.match_substring(texts, other))
    return pc.if_else(is_number, with_point, "nan").cast(pa.float64())


def _read_with_either_mark(texts: Any, semicolons: bool) -> Any:
    """The texts as floats, where each may have either decimal mark."""
    read_with = {mark: _read_with_mark(texts, mark) for mark in ".,"}
    numbers = pc.if_else(pc.is_nan(read_with["."]), read_with[","], read_with["."])

    is_ambiguous = _matches(texts, AMBIGUOUS_NUMBER)
    is_number = pc.invert(pc.is_nan(numbers))
    clear_texts = texts.filter(pc.and_not(is_number, is_ambiguous))
    for mark in ".,":
        decimal = _infer_decimal_mark(mark, clear_texts, semicolons)
        settled = float("nan") if decimal is None else read_with[decimal]
        is_ambiguous_with_mark = pc.and_(is_ambiguous, pc.match_substring(texts, mark))
        numbers = pc.if_else(is_ambiguous_with_mark, settled, numbers)
    return numbers


def _infer_decimal_mark(mark: str, clear_texts: Any, semicolons: bool) -> str | None:
    """The decimal mark with which to read the ambiguous texts that hold `mark`, or None.

    `clear_texts` are the numbers of the same column that can be read in only one way.
    """
    if _any_contains(clear_texts, f"[{mark}][0-9]{{3}}[.,]"):  # as in 1,234.5 or 2,000,000
        return _other_mark(mark)
    if _any_contains(clear_texts, f"[{mark}][0-9]*$"):  # as in 2,5
        return mark
    if mark == ",":
        return "," if semicolons else None

    # Beside 2,5, or beside 987 among semicolons, 1.250 may well be over a thousand.
    if _any_contains(clear_texts, ","):
        return None
    if semicolons and _any_contains(clear_texts, "^[+-]?[0-9]{3}$"):
        return None
    return "."


def _other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def _is_grouped(texts: Any, thousands: str, decimal: str) -> Any:
    """For each text, whether it is a number with a `thousands` mark every three digits."""
    groups = f"[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+"
    return _matches(texts, f"[+-]?{groups}(?:[{decimal}][0-9]+)?")


def _matches(texts: Any, pattern: str) -> Any:
    """For each text, whether the whole of it matches a pattern."""
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")


def _any_contains(texts: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())
