"""JSON whose structure is checked as it is read."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, TypeVar

from bnframe import FormatError
from bnframe.plugin import Source

T = TypeVar("T")

_KINDS: dict[type, str] = {dict: "an object", list: "a list", str: "text"}


def parse(source: Source) -> Any:
    try:
        return json.loads(source.text, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        raise FormatError(f"not valid JSON: {error.msg}", error.lineno) from None
    except (RecursionError, ValueError):
        raise FormatError("the JSON is nested too deeply or holds too long a number") from None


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


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise FormatError(f"the key {key!r} is given twice in one object")
    return content
