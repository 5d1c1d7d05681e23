"""Finds plugins, loads each whole or not at all, and looks components up by name.

A name can have three sorts of owner, which come in this order:

1. A *reserved* built-in, which is one that release 1.0 had. No other plugin may take its name, so
   it is found without importing any outside plugin. Each built-in plugin lists these names by role
   in `BNFRAME_RESERVED`, and their file extensions in `BNFRAME_RESERVED_EXTENSIONS`.
2. A component of an outside plugin, installed or registered.
3. A later built-in. It gives way so that upgrading bnframe never changes what a name means to
   someone whose plugin already has it.

Every built-in can also be reached as `bnframe.NAME`.
"""

from __future__ import annotations

import os
import pkgutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import metadata
from typing import Any

from bnframe.core.errors import BnframeError, PluginError, UnknownNameError, listing, suggestion
from bnframe.hooks.loading import components_of, describe_error, new_manager
from bnframe.hooks.specifications import REQUIRED

__all__ = ["REQUIRED", "Entry", "Fault", "Registry", "names", "register", "registry"]

_OUR_PACKAGE = "bnframe"
_BUILT_IN_PREFIX = "bnframe."


@dataclass(frozen=True)
class Entry:
    """A registered component, which may not have been imported yet.

    `target` is the class itself, or "module:Class". `reserved` marks a built-in whose name no
    outside plugin may take.
    """

    role: str
    name: str
    target: Callable[..., Any] | str
    package: str
    version: str
    reserved: bool = False

    @property
    def built_in(self) -> bool:
        """Whether it comes with bnframe."""
        return self.package == _OUR_PACKAGE

    @property
    def short_name(self) -> str:
        """The name without `bnframe.` before it."""
        return self.name.removeprefix(_BUILT_IN_PREFIX)

    @cached_property
    def component(self) -> Any:
        """The class, or for a command the function. It is imported on first use."""
        component: Any = self.target
        if isinstance(component, str):
            with self.catching_crashes():
                component = pkgutil.resolve_name(component)
        required = ("__call__", *REQUIRED[self.role])
        lacking = [attribute for attribute in required if not hasattr(component, attribute)]
        if lacking:
            raise PluginError(f"{self} lacks {listing(lacking)}")
        return component

    @property
    def role_and_class(self) -> tuple[str, Any]:
        """The pair that `Settings.configure` takes."""
        return self.role, self.component

    @contextmanager
    def catching_crashes(self, sparing: tuple[type[BaseException], ...] = ()) -> Iterator[None]:
        """Turn a crash in an outside component into an error that names its package.

        bnframe's own errors, warnings raised as errors, and the types in `sparing` pass unchanged.
        """
        try:
            yield
        except (Exception, SystemExit) as error:
            if self.built_in or isinstance(error, (BnframeError, Warning, *sparing)):
                raise
            raise PluginError(f"{self} crashed: {describe_error(error)}") from error

    def __str__(self) -> str:
        return f"the {self.role} {self.name!r} of the package {self.package}"


@dataclass(frozen=True)
class Fault:
    """Why a plugin was not loaded."""

    package: str
    reason: str

    def __str__(self) -> str:
        return f"{self.package} failed to load: {self.reason}"


class Registry:
    """All components. Outside plugins are imported only once a reserved built-in will not do."""

    def __init__(self) -> None:
        self._manager = new_manager()
        self._built_in: dict[str, dict[str, Entry]] = {role: {} for role in REQUIRED}
        self._outside: dict[str, dict[str, Entry]] = {role: {} for role in REQUIRED}
        self._reserved_extensions: dict[str, set[str]] = {role: set() for role in REQUIRED}
        self._faults: list[Fault] = []
        self._lock = threading.RLock()
        # The installed plugins that have not been imported yet, as (package, version, point).
        self._pending: list[tuple[str, str, metadata.EntryPoint]] = []

        use_outside_plugins = os.environ.get("BNFRAME_NO_PLUGINS", "0") in ("", "0")
        for point in metadata.entry_points(group="bnframe"):
            about = point.dist.metadata if point.dist else {"Name": point.module, "Version": ""}
            if about["Name"] == _OUR_PACKAGE:
                self.register(point.load(), _OUR_PACKAGE, about["Version"])
            elif use_outside_plugins:
                self._pending.append((about["Name"], about["Version"], point))
        self._pending.sort(key=lambda pending: (pending[0], pending[2].name))

    def find(self, role: str, name: str) -> Entry:
        """The component of this name. Raises UnknownNameError, with a suggestion, if none is."""
        entry = self.get(role, name)
        if entry is not None:
            return entry
        valid = [entry.name for entry in self.entries(role)]
        if role == "backend":
            valid.append("auto")
        hint = suggestion(name, valid)
        raise UnknownNameError(f"unknown {role} {name!r}; {hint}{self.describe_faults()}")

    def get(self, role: str, name: str) -> Entry | None:
        """The component of this name, or None."""
        if isinstance(name, str) and name.startswith(_BUILT_IN_PREFIX):
            built_in = self._built_in[role].get(name.removeprefix(_BUILT_IN_PREFIX))
            if built_in is None or built_in.reserved:
                return built_in
            return replace(built_in, name=name)

        built_in = self._built_in[role].get(name)
        if built_in is not None and built_in.reserved:
            return built_in
        if name not in self._outside[role]:
            self._load_pending()
        return self._outside[role].get(name, built_in)

    def entries(self, role: str) -> Iterator[Entry]:
        """Every component in a role, built-ins first, each under a name that `find` leads to it.

        Outside plugins are imported only if the caller goes on past the reserved built-ins.
        """
        built_ins = self.built_ins(role)
        yield from (entry for entry in built_ins if entry.reserved)
        self._load_pending()
        for entry in built_ins:
            if entry.name in self._outside[role]:
                yield replace(entry, name=_BUILT_IN_PREFIX + entry.name)
            elif not entry.reserved:
                yield entry
        yield from list(self._outside[role].values())

    def built_ins(self, role: str) -> list[Entry]:
        """The built-in components in a role. No outside plugin is imported to list them.

        Each has its short name, even if an outside plugin has taken that name. So use the entry
        itself, and do not pass its name to `find`.
        """
        return list(self._built_in[role].values())

    def usable(self, role: str) -> Iterator[Entry]:
        """The components that can be imported. `bnframe plugins` names the faults of the others."""
        for entry in self.entries(role):
            try:
                _ = entry.component
            except PluginError:
                continue
            yield entry

    def counterpart(self, entry: Entry, role: str) -> Entry | None:
        """The importer that reads what an exporter writes, or the reverse, if there is one.

        The two have the same name. A later built-in may share its name with an outside component
        by chance, though, so it is only ever paired with another built-in.
        """
        if entry.built_in and entry.short_name in self._built_in[role]:
            return self._built_in[role][entry.short_name]
        other = self.get(role, entry.short_name)
        if other is None or any(each.built_in and not each.reserved for each in (entry, other)):
            return None
        return other

    def is_reserved_extension(self, role: str, extension: str) -> bool:
        """Whether a built-in importer or exporter had this extension in release 1.0."""
        return extension in self._reserved_extensions[role]

    def ignore_installed_plugins(self) -> None:
        """Never load the outside plugins that are installed."""
        self._pending.clear()

    def faults(self) -> list[Fault]:
        """The plugins that failed to load."""
        self._load_pending()
        return list(self._faults)

    def describe_faults(self) -> str:
        """The end of a message about an unknown name, which a failed plugin may have had."""
        return "".join(f" ({fault})" for fault in self.faults())

    def register(self, plugin: object, package: str, version: str = "") -> None:
        """Add all of a plugin's components, or raise PluginError and add none.

        A package registered again replaces its own components, as a notebook cell run twice needs.
        """
        is_built_in = package == _OUR_PACKAGE
        reserved_names = getattr(plugin, "BNFRAME_RESERVED", {}) if is_built_in else {}
        with self._lock:
            entries = []
            for role, components in components_of(plugin, self._manager).items():
                for name, target in components.items():
                    reserved = name in reserved_names.get(role, ())
                    entries.append(Entry(role, name, target, package, version, reserved))

            for entry in entries:
                owner = self._owner(entry.role, entry.name)
                if owner not in (None, package):
                    raise PluginError(f"the {entry.role} name {entry.name!r} belongs to {owner}")
                if not isinstance(entry.target, str):
                    _ = entry.component  # it is already imported, so check it at once

            table = self._built_in if is_built_in else self._outside
            for entry in entries:
                table[entry.role][entry.name] = entry
            if is_built_in:
                for role, extensions in getattr(plugin, "BNFRAME_RESERVED_EXTENSIONS", {}).items():
                    self._reserved_extensions[role].update(extensions)

    def _owner(self, role: str, name: str) -> str | None:
        """The package that holds a name against all others, if any does."""
        if name == "auto" or name.startswith(_BUILT_IN_PREFIX):
            return _OUR_PACKAGE
        if name in self._built_in[role] and self._built_in[role][name].reserved:
            return _OUR_PACKAGE
        if name in self._outside[role]:
            return self._outside[role][name].package
        return None

    def _load_pending(self) -> None:
        with self._lock:
            while self._pending:
                package, version, point = self._pending.pop(0)
                try:
                    self.register(point.load(), package, version)
                except (Exception, SystemExit) as error:
                    self._faults.append(Fault(package, describe_error(error)))


@cache
def registry() -> Registry:
    """The one registry of this process."""
    return Registry()


def register(plugin: object) -> None:
    """Add a plugin that is not installed to the running process, as a notebook or a test needs.

    The plugin is added whole or not at all. Registering it again replaces its components.

    Args:
        plugin: Any module or object with `@hookimpl` functions. Messages call it by its
            `__name__`, or else by the name of its class.

    Raises:
        PluginError: The plugin does not keep to the interface, was written for a newer bnframe,
            or uses a name that belongs to another plugin or to a built-in of release 1.0.

    Example:
        >>> from bnframe.plugin import hookimpl, names, register
        >>> def greet():
        ...     '''Say hello.'''
        ...     print("hello")
        >>> class Greetings:
        ...     @hookimpl
        ...     def bnframe_commands(self):
        ...         return {"greet": greet}
        >>> register(Greetings())
        >>> "greet" in names("command")
        True
    """
    registry().register(plugin, getattr(plugin, "__name__", type(plugin).__name__))


def names(role: str) -> list[str]:
    """List the components that play a role. This imports every installed plugin.

    Args:
        role: "backend", "solver", "learner", "score", "test", "importer", "exporter" or
            "command".

    Returns:
        The names, built-ins first. A built-in whose name an outside plugin has taken is listed
        as "bnframe.NAME".

    Raises:
        UnknownNameError: There is no such role.

    Example:
        >>> from bnframe.plugin import names
        >>> names("score")
        ['bic', 'aic', 'bdeu', 'k2', 'loglik'...]
    """
    if role not in REQUIRED:
        raise UnknownNameError(f"unknown role {role!r}; {suggestion(role, REQUIRED)}")
    return [entry.name for entry in registry().entries(role)]
