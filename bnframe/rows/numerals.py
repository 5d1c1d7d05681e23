"""Numbers as spreadsheets write them, with either decimal mark and perhaps thousands marks."""

from __future__ import annotations

from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bnframe.core.values import AMBIGUOUS_NUMBER, NUMBER

DOUBTFUL = "has a mark that could be for thousands or for decimals; say which with --decimal"

_PLAIN = f"{NUMBER}|[+-]?[Ii]nf"
_SPACES = " \u00a0\u202f'\u2019"  # and apostrophes, which only ever mark thousands


class Notation(NamedTuple):
    """The decimal mark if the user named it, and whether semicolons suggest a comma."""

    decimal: str | None = None
    semicolons: bool = False


def as_numbers(texts: Any, notation: Notation) -> Any:
    """A column's texts as numbers, with NaN for those that are none or cannot be settled."""
    texts = pc.utf8_trim_whitespace(texts)
    if notation.decimal:
        return _read(texts, notation.decimal)
    plain = _matches(texts, _PLAIN)
    others = texts.filter(pc.invert(plain))
    # Most columns have no mark to settle, and that takes several passes over every text.
    if notation.semicolons or pc.any(pc.match_substring_regex(others, f"[,.{_SPACES}]")).as_py():
        return _read_with_either_mark(texts, notation.semicolons)
    return pc.if_else(plain, texts, "nan").cast(pa.float64())


def _read(texts: Any, decimal: str) -> Any:
    """The numbers that texts are if this is the decimal mark."""
    other = "," if decimal == "." else "."
    grouped = _is_grouped(texts, other + _SPACES, decimal)
    texts = pc.if_else(grouped, pc.replace_substring_regex(texts, f"[{other}{_SPACES}]", ""), texts)
    dotted = pc.replace_substring(texts, decimal, ".")
    valid = pc.and_not(_matches(dotted, _PLAIN), pc.match_substring(texts, other))
    return pc.if_else(valid, dotted, "nan").cast(pa.float64())


def _read_with_either_mark(texts: Any, semicolons: bool) -> Any:
    """A text like 1,250 follows the other cells of its column, where they show what its mark is."""
    readings = {mark: _read(texts, mark) for mark in ".,"}
    numbers = pc.if_else(pc.is_nan(readings["."]), readings[","], readings["."])
    ambiguous = _matches(texts, AMBIGUOUS_NUMBER)
    clear = texts.filter(pc.and_not(pc.invert(pc.is_nan(numbers)), ambiguous))

    def shown(pattern: str) -> bool:
        return bool(pc.any(pc.match_substring_regex(clear, pattern)).as_py())

    for mark, other in (".,", ",."):
        if shown(f"[{mark}][0-9]{{3}}[.,]"):  # as in 1,234.5 or 2,000,000
            meaning = readings[other]
        elif shown(f"[{mark}][0-9]*$"):
            meaning = readings[mark]
        elif mark == ",":
            meaning = readings[","] if semicolons else float("nan")
        else:  # Beside 2,5, or beside 987 among semicolons, 1.250 may well be over a thousand.
            in_doubt = shown(",") or (semicolons and shown("^[+-]?[0-9]{3}$"))
            meaning = float("nan") if in_doubt else readings["."]
        numbers = pc.if_else(pc.and_(ambiguous, pc.match_substring(texts, mark)), meaning, numbers)
    return numbers


def _is_grouped(texts: Any, thousands: str, decimal: str) -> Any:
    groups = f"[1-9][0-9]{{0,2}}(?:[{thousands}][0-9]{{3}})+"
    return _matches(texts, f"[+-]?{groups}(?:[{decimal}][0-9]+)?")


def _matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")
