"""Numbers as spreadsheets write them, with either decimal mark and perhaps thousands marks."""

from __future__ import annotations

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
DOUBTFUL = "has a mark that could be for thousands or for decimals; save it with no thousands mark"

_PLAIN = f"{NUMBER}|[+-]?[Ii]nf"
_LEAD = "[+-]?[1-9][0-9]{0,2}"
_AMBIGUOUS = _LEAD + "[,.][0-9]{3}"
_THOUSANDS_AND_DECIMAL_MARKS = (("[,]", "[.]"), ("[.]", "[,]"), ("[ \u00a0\u202f'\u2019]", "[.,]"))
_MARK = "|".join(thousands for thousands, _ in _THOUSANDS_AND_DECIMAL_MARKS)


def is_ambiguous(text: str) -> bool:
    """Whether a text, like `1,250`, is two numbers a thousand times apart."""
    return re.fullmatch(_AMBIGUOUS, text.strip()) is not None


def as_numbers(texts: Any, decimal_comma: bool) -> Any:
    """A column's texts as numbers, with NaN for those that are none or cannot be settled.

    An ambiguous text follows the notation of the others in its column or, failing that, of its
    file, in which `decimal_comma` says that commas are expected.
    """
    texts = pc.utf8_trim_whitespace(texts)
    plain = _matches(texts, _PLAIN)
    others = texts.filter(pc.invert(plain))
    # Most columns have no mark to settle, and that takes several passes over every text.
    if decimal_comma or pc.any(pc.match_substring_regex(others, _MARK)).as_py():
        texts = _with_marks_settled(texts, decimal_comma)
        plain = _matches(texts, _PLAIN)
    return pc.if_else(plain, texts, "nan").cast(pa.float64())


def _with_marks_settled(texts: Any, decimal_comma: bool) -> Any:
    for thousands, decimal in _THOUSANDS_AND_DECIMAL_MARKS:
        grouped = _matches(texts, f"{_LEAD}(?:{thousands}[0-9]{{3}})+(?:{decimal}[0-9]+)?")
        if not _all_ambiguous(texts.filter(grouped)):
            texts = pc.if_else(grouped, pc.replace_substring_regex(texts, thousands, ""), texts)
    pointed, commas = pc.match_substring(texts, "."), pc.match_substring(texts, ",")
    # Beside 987 or 2,5 in such a file, 1.250 may well be over a thousand.
    if decimal_comma and _all_ambiguous(texts.filter(pointed)):
        rivals = _matches(texts, "[+-]?(?:[0-9]{3}|[0-9]+,[0-9]+)")
        texts = pc.if_else(pointed, "nan", texts) if pc.any(rivals).as_py() else texts
    if decimal_comma or not _all_ambiguous(texts.filter(commas)):
        texts = pc.replace_substring(texts, ",", ".")
    return texts


def _all_ambiguous(texts: Any) -> bool:
    return bool(pc.all(_matches(texts, _AMBIGUOUS), min_count=0).as_py())


def _matches(texts: Any, pattern: str) -> Any:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")
