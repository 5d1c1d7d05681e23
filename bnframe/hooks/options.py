"""A component's options are its dataclass fields; this module sets them from users' text."""

from __future__ import annotations

import dataclasses
import math
import types
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from bnframe.core.errors import OptionError, listing, unknown, warn
from bnframe.core.limits import DEFAULT_MEMORY, parse_bytes

T = TypeVar("T")

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def option(default: T, help: str, *, low: float = -math.inf, high: float = math.inf) -> T:
    """A dataclass field with help for `bnframe plugins` and, for a number, its range."""
    return dataclasses.field(default=default, metadata={"help": help, "range": (low, high)})


def options_of(component: Any) -> dict[str, dataclasses.Field[Any]]:
    """A component's options by name."""
    if not dataclasses.is_dataclass(component):
        return {}
    return {field.name: field for field in dataclasses.fields(component) if field.init}


@dataclass(frozen=True)
class Settings:
    """Users' options for one job: the two that belong to the core, and the components'."""

    seed: int = 0
    max_memory: int = DEFAULT_MEMORY
    options: Mapping[str, object] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, options: Mapping[str, object] | None, seed: int, max_memory: int | str) -> Settings:
        """Check the core's settings, which may also be given among the options."""
        rest = dict(options or {})
        if "max-memory" in rest:
            rest["max_memory"] = rest.pop("max-memory")
        given = cls(_seed(seed), parse_bytes(max_memory))
        chosen = cls(
            _seed(rest.pop("seed", given.seed)),
            parse_bytes(str(rest.pop("max_memory", max_memory))),
            rest,
        )
        for name in ("seed", "max_memory"):
            if getattr(given, name) not in (getattr(chosen, name), getattr(cls(), name)):
                warn(f"{name} is given both as an argument and as an option; the option is used")
        return chosen

    @property
    def core(self) -> tuple[int, int]:
        """The seed and the memory budget."""
        return self.seed, self.max_memory

    def configure(self, components: Iterable[tuple[str, Any]]) -> list[Any]:
        """Make each (role, class), giving it the options named `key` or `role.key`."""
        parts = [(role, component, options_of(component)) for role, component in components]
        chosen: list[dict[str, Any]] = [{} for _ in parts]
        for name, value in self.options.items():
            wanted, _, key = name.replace("-", "_").rpartition(".")
            takers = [
                i for i, (role, _, own) in enumerate(parts) if key in own and wanted in ("", role)
            ]
            roles = sorted({parts[i][0] for i in takers})
            if not roles:
                raise unknown("option", name, dict.fromkeys(k for *_, own in parts for k in own))
            if len(roles) > 1:
                choices = " or ".join(f"{role}.{key}" for role in roles)
                raise OptionError(f"the option {key} is ambiguous; write {choices}")
            for i in takers:
                converted = _value(parts[i][1], parts[i][2][key], value)
                if chosen[i].get(key, converted) != converted:
                    warn(f"the option {key} is given twice; only the last, {value}, is used")
                chosen[i][key] = converted
        return [component(**values) for (_, component, _), values in zip(parts, chosen)]


def _seed(given: object) -> int:
    """A seed, which is drawn from a generator of numpy's if that is what was given."""
    if isinstance(given, int):
        seed = given
    elif hasattr(given, "bytes"):
        seed = int.from_bytes(given.bytes(4))
    else:
        seed = _convert("seed", given, int)
    if seed < 0:
        raise OptionError(f"seed must be at least 0, not {seed}")
    return seed


def _value(component: Any, field: dataclasses.Field[Any], given: object) -> Any:
    value = _convert(field.name, given, typing.get_type_hints(component)[field.name])
    low, high = field.metadata.get("range", (-math.inf, math.inf))
    if isinstance(value, int | float) and not (low <= value <= high and abs(value) != math.inf):
        bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise OptionError(f"the option {field.name} must be {bounds}, not {given}")
    return value


def _convert(name: str, value: Any, kind: Any) -> Any:
    origin = typing.get_origin(kind)
    arguments = typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        optional = type(None) in arguments and str(value).lower() == "none"
        return None if optional else _convert(name, value, arguments[0])
    if origin is Literal:
        expected = f"one of {listing(arguments)}"
        if value in arguments:
            return value
    elif kind is bool:
        expected = "true or false"
        if str(value).lower() in _TRUTH:
            return _TRUTH[str(value).lower()]
    elif kind in (int, float):
        expected = "a whole number" if kind is int else "a number"
        try:
            number = int(value) if str(value).isdecimal() else float(value)
            if kind is float or number == int(number):
                return kind(number)
        except (TypeError, ValueError, OverflowError):
            pass
    else:
        return value
    raise OptionError(f"the option {name} must be {expected}, not {value!r}")
