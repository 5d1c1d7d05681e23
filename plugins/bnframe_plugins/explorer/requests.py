"""The JSON that the page sends, whose fields are checked as they are read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from bnframe import Network, OptionError

Message: TypeAlias = Mapping[str, Any]

_FARTHEST = 1e7  # pixels


def field(request: Message, key: str, expected_type: type) -> Any:
    """One field of a request, which is empty if it was left out."""
    value = request.get(key, expected_type())
    if not isinstance(value, expected_type):
        raise OptionError(f"{key} must be a {expected_type.__name__}")
    return value


def is_pair(value: Any, least: float = -_FARTHEST) -> bool:
    """Whether a value is two numbers of pixels, as a point or a size is."""
    if not isinstance(value, list) or len(value) != 2:
        return False
    return all(isinstance(each, int | float) and least < each < _FARTHEST for each in value)


def card_sizes(request: Message, network: Network) -> dict[str, list[float]]:
    """The width and the height that the page measured for each variable's card."""
    sizes = field(request, "sizes", list)
    if len(sizes) != len(network) or not all(is_pair(size, least=0) for size in sizes):
        raise OptionError("sizes must be a width and a height for each variable")
    return dict(zip(network, sizes))
