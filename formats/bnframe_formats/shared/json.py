"""JSON whose structure is checked as it is read."""

from __future__ import annotations

import json
from typing import Any, TypeVar

from bnframe import FormatError

T = TypeVar("T")

_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "text"}


def expect(value: Any, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        problem = "is missing" if value is None else f"must be {_KINDS[kind]}"
        raise FormatError(f"{what} {problem}")
    return value


def texts(value: Any, what: str) -> list[str]:
    return [expect(item, str, f"each of {what}") for item in expect(value, list, what)]


def text_map(value: Any, what: str) -> dict[str, str]:
    return {k: expect(v, str, f"each of {what}") for k, v in expect(value, dict, what).items()}


def inline(value: Any) -> str:
    """A value on one line, with names left readable."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
