"""A component's options are its dataclass fields; this module sets them from users' text."""

from __future__ import annotations

import dataclasses
import math
import types
import typing
from collections.abc import Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from bnframe.core.errors import OptionError, listing, unknown, warn
from bnframe.core.limits import DEFAULT_MEMORY, parse_bytes

T = TypeVar("T")

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def option(default: T, help: str, *, low: float = -math.inf, high: float = math.inf) -> T:
    """Declare an option of a component, as a field of its dataclass.

    Users set it with `options={"name": value}`, or with `-o name=value` on the command line. Their
    value is converted to the field's type, which may be int, float, bool, str, a Literal, or one
    of these or None. A value that does not fit is refused with OptionError.

    Args:
        default: The value if the user gives none.
        help: A short description, which `bnframe plugins` shows.
        low: For a number, the smallest value allowed.
        high: For a number, the largest value allowed.

    Returns:
        A dataclass field. It is typed as its default, so that type checkers accept the assignment.

    Example:
        >>> from dataclasses import dataclass
        >>> from bnframe.plugin import option
        >>> @dataclass(frozen=True)
        ... class Sampler:
        ...     samples: int = option(1000, "How many rows to draw", low=1)
        >>> Sampler().samples
        1000
    """
    return dataclasses.field(default=default, metadata={"help": help, "range": (low, high)})


def options_of(component: Any) -> dict[str, dataclasses.Field[Any]]:
    """A component's options by name."""
    if not dataclasses.is_dataclass(component):
        return {}
    return {field.name: field for field in dataclasses.fields(component) if field.init}


@dataclass(frozen=True)
class Settings:
    """What the user chose for one job: the seed, the memory budget and the components' options."""

    seed: int = 0
    max_memory: int = DEFAULT_MEMORY
    options: Mapping[str, object] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, options: Mapping[str, object] | None, seed: int, max_memory: int | str) -> Settings:
        """Check the seed and the budget. Either may also be among the options, which then win."""
        seed_argument = _checked_seed(seed)
        memory_argument = parse_bytes(max_memory)

        remaining = dict(options or {})
        if "max-memory" in remaining:
            remaining["max_memory"] = remaining.pop("max-memory")
        chosen_seed = _checked_seed(remaining.pop("seed", seed_argument))
        chosen_memory = parse_bytes(str(remaining.pop("max_memory", max_memory)))

        # An argument that has its default value was probably not given at all.
        if seed_argument not in (chosen_seed, cls.seed):
            warn("`seed` is given both as an argument and as an option; the option is used")
        if memory_argument not in (chosen_memory, cls.max_memory):
            warn("`max_memory` is given both as an argument and as an option; the option is used")
        return cls(chosen_seed, chosen_memory, remaining)

    @property
    def core(self) -> tuple[int, int]:
        """The seed and the memory budget."""
        return self.seed, self.max_memory

    def split(self, role: str, bare_keys: Container[str]) -> tuple[Settings, Settings]:
        """These settings with one role's options, and with all the others.

        An option is that role's if it is written `role.key`, or if it is one of the bare keys.
        """
        its_own, others = {}, {}
        for name, value in self.options.items():
            if name.startswith(f"{role}.") or name.replace("-", "_") in bare_keys:
                its_own[name] = value
            else:
                others[name] = value
        return Settings(*self.core, its_own), Settings(*self.core, others)

    def configure(self, components: Iterable[tuple[str, Any]]) -> list[Any]:
        """Make an instance of each (role, class), giving it the options named `key` or `role.key`.

        An option goes to every component that has it, as long as those all play one role.
        """
        builders = [_Builder(role, component) for role, component in components]
        for name, value in self.options.items():
            role, _, key = name.replace("-", "_").rpartition(".")
            recipients = [builder for builder in builders if builder.accepts(role, key)]
            if not recipients:
                valid = []
                for builder in builders:
                    valid += list(builder.fields)
                raise unknown("option", name, dict.fromkeys(valid))
            roles = sorted({builder.role for builder in recipients})
            if len(roles) > 1:
                choices = " or ".join(f"{each}.{key}" for each in roles)
                raise OptionError(f"the option {key} is ambiguous; write {choices}")
            for builder in recipients:
                builder.set(key, value)
        return [builder.component(**builder.values) for builder in builders]


class _Builder:
    """Collects the checked values of one component's options."""

    def __init__(self, role: str, component: Any) -> None:
        self.role = role
        self.component = component
        self.fields = options_of(component)
        self.values: dict[str, Any] = {}

    def accepts(self, role: str, key: str) -> bool:
        """Whether the option is for this component. An empty role stands for any."""
        return key in self.fields and role in ("", self.role)

    def set(self, key: str, given: object) -> None:
        """Convert a value to the option's type, check its range, and keep it."""
        value = _convert(f"the option {key}", given, typing.get_type_hints(self.component)[key])
        low, high = self.fields[key].metadata.get("range", (-math.inf, math.inf))
        if isinstance(value, int | float) and not (low <= value <= high and abs(value) != math.inf):
            bounds = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
            raise OptionError(f"the option {key} must be {bounds}, not {given}")
        if self.values.get(key, value) != value:
            warn(f"the option {key} is given twice; only the last, {given}, is used")
        self.values[key] = value


def read_share(keyword: str, given: Any, default: float, may_be_all: bool = False) -> float | None:
    """An argument that is a share, or True for its default. False and None give None."""
    if given is None or isinstance(given, bool):
        return default if given else None
    share: float = _convert(f"`{keyword}`", given, float)
    if not (0 < share < 1 or (may_be_all and share == 1)):
        raise OptionError(f"`{keyword}` must be between 0 and 1, such as {default}, not {given}")
    return share


def _checked_seed(given: object) -> int:
    """A seed as a whole number. Given a random generator of numpy's, draw one from it."""
    if isinstance(given, int):
        seed = given
    elif hasattr(given, "bytes"):
        seed = int.from_bytes(given.bytes(4))
    else:
        seed = _convert("`seed`", given, int)
    if seed < 0:
        raise OptionError(f"`seed` must be at least 0, not {seed}")
    return seed


def _convert(subject: str, value: Any, annotation: Any) -> Any:
    """A value, which may be text, as the annotated type. An error begins with `subject`."""
    origin = typing.get_origin(annotation)
    arguments = typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        if type(None) in arguments and str(value).lower() == "none":
            return None
        return _convert(subject, value, arguments[0])

    if origin is Literal:
        if value not in arguments:
            raise OptionError(f"{subject} must be one of {listing(arguments)}, not {value!r}")
        return value

    if annotation is bool:
        if str(value).lower() not in _BOOLEANS:
            raise OptionError(f"{subject} must be true or false, not {value!r}")
        return _BOOLEANS[str(value).lower()]

    if annotation in (int, float):
        with suppress(TypeError, ValueError, OverflowError):
            # Digits are read as an int to keep all of them, and the rest as a float to allow 1e6.
            number = int(value) if str(value).isdecimal() else float(value)
            if annotation is float or number == int(number):
                return annotation(number)
        expected = "a whole number" if annotation is int else "a number"
        raise OptionError(f"{subject} must be {expected}, not {value!r}")

    return value
