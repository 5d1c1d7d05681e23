"""Turns results into plain data, which is what `to_dict` returns and `--json` prints."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any


class Result:
    """The base of whatever bnframe returns to describe its work."""

    __slots__ = ()

    def to_dict(self) -> dict[str, Any]:
        """Give the result as plain data, with the keys that its command prints for `--json`.

        Returns:
            Dicts, lists, text and numbers. A number that is not finite is None, as JSON has none.

        Example:
            >>> answer = bf.query(bf.load("examples/burglary.bif"), "Burglary")
            >>> round(answer.to_dict()["marginals"]["Burglary"]["yes"], 3)
            0.001
        """
        content: dict[str, Any] = plain(self._content())
        return content

    def _content(self) -> Mapping[str, Any]:
        """What `to_dict` holds. By default, that is every field of a dataclass."""
        return fields_of(self)


def fields_of(record: Any) -> dict[str, Any]:
    """The fields of a dataclass, by name."""
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}


def plain(content: Any) -> Any:
    """The content as plain dicts, lists and numbers, with None for NaN and infinity."""
    if isinstance(content, Result):
        return content.to_dict()
    if dataclasses.is_dataclass(content):
        content = fields_of(content)
    if isinstance(content, Mapping):
        return {key: plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [plain(item) for item in content]
    if hasattr(content, "item"):
        content = content.item()
    if isinstance(content, float) and not math.isfinite(content):
        return None
    return content
