"""Finds plugins, loads each whole or not at all, and looks components up by name."""

from __future__ import annotations

import os
import pkgutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from typing import Any

import pluggy

from bnframe.core.errors import BnframeError, PluginError, UnknownNameError, listing, suggestion
from bnframe.hooks import specifications

REQUIRED = {
    "backend": ("capabilities", "prepare"),
    "learner": ("capabilities", "learn"),
    "score": ("score",),
    "importer": ("extensions", "recognizes", "read"),
    "exporter": ("extensions", "write"),
    "command": (),
}
"""The roles, and what a component needs to play each."""

_HOOKS = {f"bnframe_{role}s": role for role in REQUIRED}


@dataclass(frozen=True)
class Entry:
    """A registered component, which may not have been imported yet."""

    role: str
    name: str
    target: Callable[..., Any] | str
    package: str
    version: str

    @property
    def built_in(self) -> bool:
        return self.package == "bnframe"

    @cached_property
    def component(self) -> Any:
        """The class, or for a command the function."""
        with self.blamed():
            found = (
                pkgutil.resolve_name(self.target) if isinstance(self.target, str) else self.target
            )
        if lacking := [n for n in ("__call__", *REQUIRED[self.role]) if not hasattr(found, n)]:
            raise PluginError(f"{self} lacks {listing(lacking)}")
        return found

    @property
    def part(self) -> tuple[str, Any]:
        """The role and class, as `Settings.configure` takes them."""
        return self.role, self.component

    @contextmanager
    def blamed(self, sparing: tuple[type[BaseException], ...] = ()) -> Iterator[None]:
        """Turn a crash in an outside component into an error that names its package."""
        try:
            yield
        except (Exception, SystemExit) as error:
            if self.built_in or isinstance(error, (BnframeError, Warning, *sparing)):
                raise
            raise PluginError(f"{self} crashed: {_described(error)}") from error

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
    """All components. Outside plugins are imported only once a built-in will not do."""

    def __init__(self) -> None:
        self._manager = pluggy.PluginManager("bnframe")
        self._manager.add_hookspecs(specifications)
        self._entries: dict[str, dict[str, Entry]] = {role: {} for role in REQUIRED}
        self._faults: list[Fault] = []
        self._outside: list[tuple[metadata.EntryPoint, str, str]] = []
        self._lock = threading.RLock()
        for point in metadata.entry_points(group="bnframe"):
            about = point.dist.metadata if point.dist else {"Name": point.module, "Version": ""}
            if about["Name"] == "bnframe":
                self.register(point.load(), "bnframe", about["Version"])
            elif os.environ.get("BNFRAME_NO_PLUGINS", "0") in ("", "0"):
                self._outside.append((point, about["Name"], about["Version"]))
        self._outside.sort(key=lambda found: (found[1], found[0].name))

    def find(self, role: str, name: str) -> Entry:
        """The component of this name."""
        if name in self._entries[role] or name in [entry.name for entry in self.entries(role)]:
            return self._entries[role][name]
        names = [*self._entries[role], *(["auto"] if role == "backend" else [])]
        faults = "".join(f" ({fault})" for fault in self._faults)
        raise UnknownNameError(f"unknown {role} {name!r}; {suggestion(name, names)}{faults}")

    def entries(self, role: str) -> Iterator[Entry]:
        """Every component in a role, built-ins first."""
        loaded = dict(self._entries[role])
        yield from loaded.values()
        self._load_outside()
        yield from [entry for name, entry in self._entries[role].items() if name not in loaded]

    def built_ins(self, role: str) -> list[Entry]:
        """The built-in components in a role. No outside plugin is loaded to list them."""
        return [entry for entry in self._entries[role].values() if entry.built_in]

    def usable(self, role: str) -> Iterator[Entry]:
        """The components that can be imported. `bnframe plugins` names the faults of the others."""
        for entry in self.entries(role):
            try:
                _ = entry.component
            except PluginError:
                continue
            yield entry

    def shut_out(self) -> None:
        """Never load the outside plugins that are installed."""
        self._outside.clear()

    def faults(self) -> list[Fault]:
        """The plugins that failed to load."""
        self._load_outside()
        return list(self._faults)

    def register(self, plugin: object, package: str, version: str = "") -> None:
        """Add all of a plugin's components, or raise PluginError and add none.

        A package registered again replaces its own components, as a notebook cell run twice needs.
        """
        with self._lock:
            entries = [
                Entry(role, name, target, package, version)
                for role, components in self._listed(plugin)
                for name, target in components.items()
            ]
            for entry in entries:
                taken = self._entries[entry.role].get(entry.name)
                owner = taken.package if taken else "bnframe" if entry.name == "auto" else package
                if owner != package:
                    raise PluginError(f"the {entry.role} name {entry.name!r} belongs to {owner}")
                if not isinstance(entry.target, str):
                    _ = entry.component
            for entry in entries:
                self._entries[entry.role][entry.name] = entry

    def _listed(self, plugin: object) -> Iterator[tuple[str, specifications.Components]]:
        wanted = getattr(plugin, "BNFRAME_API", specifications.API_VERSION)
        if wanted != specifications.API_VERSION:
            raise PluginError(
                f"it was written for plugin interface version {wanted!r} and this bnframe has "
                f"version {specifications.API_VERSION}; upgrade whichever is older"
            )
        marked = {name for name in dir(plugin) if self._manager.parse_hookimpl_opts(plugin, name)}
        for name in sorted(marked - _HOOKS.keys()):
            raise PluginError(f"unknown hook {name!r}; {suggestion(name, _HOOKS)}")
        for name in sorted((_HOOKS.keys() & dir(plugin)) - marked):
            raise PluginError(f"{name} is not marked with @hookimpl")
        if not marked:
            raise PluginError(f"it implements none of the hooks {listing(_HOOKS)}")
        try:
            # Registered alone, so that whatever a hook returns or raises is this plugin's.
            self._manager.register(plugin, "candidate")
            for hook in sorted(marked):
                listed = (getattr(self._manager.hook, hook)() or [None])[0]
                if not isinstance(listed, Mapping) or not all(
                    isinstance(name, str) and (callable(target) or isinstance(target, str))
                    for name, target in listed.items()
                ):
                    raise PluginError(
                        f"{hook} returned {listed!r:.60}; it must return a dict from names to "
                        "classes or 'module:Class' strings"
                    )
                yield _HOOKS[hook], listed
        except pluggy.PluginValidationError as error:
            raise PluginError(_described(error)) from error
        finally:
            self._manager.unregister(name="candidate")

    def _load_outside(self) -> None:
        with self._lock:
            while self._outside:
                point, package, version = self._outside.pop(0)
                try:
                    self.register(point.load(), package, version)
                except (Exception, SystemExit) as error:
                    self._faults.append(Fault(package, _described(error)))


@cache
def registry() -> Registry:
    """The one registry of this process."""
    return Registry()


def register(plugin: object) -> None:
    """Add a plugin that is not installed: any module or object with `@hookimpl` functions."""
    registry().register(plugin, getattr(plugin, "__name__", type(plugin).__name__))


def names(role: str) -> list[str]:
    """The names of the components in a role, such as "backend" or "exporter"."""
    return [entry.name for entry in registry().entries(role)]


def _described(error: BaseException) -> str:
    message = " ".join(str(error).split())
    return message if isinstance(error, PluginError) else f"{type(error).__name__}: {message}"
