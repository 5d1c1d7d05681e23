"""Checks the structure of parsed JSON. In each check, `what` names the value for the error."""

from __future__ import annotations

import json
from typing import Any, TypeVar

from bnframe import FormatError

T = TypeVar("T")

_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "text"}


def expect(value: Any, kind: type[T], what: str) -> T:
    """Return the value, which must be of this type."""
    if not isinstance(value, kind):
        problem = "is missing" if value is None else f"must be {_TYPE_NAMES[kind]}"
        raise FormatError(f"{what} {problem}")
    return value


def expect_texts(value: Any, what: str) -> list[str]:
    """Return the value, which must be a list of strings."""
    items = expect(value, list, what)
    each = f"each of {what}"
    return [expect(item, str, each) for item in items]


def expect_text_map(value: Any, what: str) -> dict[str, str]:
    """Return the value, which must be an object whose values are strings."""
    items = expect(value, dict, what).items()
    return {key: expect(item, str, f"each of {what}") for key, item in items}


def inline(value: Any) -> str:
    """A value as JSON on one line. Characters outside ASCII are not escaped."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
