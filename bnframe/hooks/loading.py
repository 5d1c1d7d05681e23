"""Checks one plugin against the plugin interface, and asks it for its components."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

from bnframe.core.errors import PluginError, listing, suggestion
from bnframe.hooks import specifications
from bnframe.hooks.specifications import REQUIRED, Components

_ROLE_OF_HOOK = {f"bnframe_{role}s": role for role in REQUIRED}


def new_manager() -> pluggy.PluginManager:
    """A manager of pluggy's that knows bnframe's hooks."""
    manager = pluggy.PluginManager("bnframe")
    manager.add_hookspecs(specifications)
    return manager


def components_of(plugin: object, manager: pluggy.PluginManager) -> dict[str, Components]:
    """A plugin's components by role. Raises PluginError if it does not keep to the interface."""
    _check_api_version(plugin)
    hooks = _implemented_hooks(plugin, manager)
    try:
        # The plugin is registered alone, so whatever a hook returns or raises comes from it.
        manager.register(plugin, "candidate")
        return {_ROLE_OF_HOOK[hook]: _call_hook(getattr(manager.hook, hook)) for hook in hooks}
    except pluggy.PluginValidationError as error:
        raise PluginError(describe_error(error)) from error
    finally:
        manager.unregister(name="candidate")


def describe_error(error: BaseException) -> str:
    """An error on one line, with its type unless it is a PluginError."""
    message = " ".join(str(error).split())
    if isinstance(error, PluginError):
        return message
    return f"{type(error).__name__}: {message}"


def _check_api_version(plugin: object) -> None:
    """The interface only grows, so a plugin that was written for an earlier version still works."""
    ours = specifications.API_VERSION
    wanted = getattr(plugin, "BNFRAME_API", ours)
    is_number = isinstance(wanted, int | float) and not isinstance(wanted, bool)
    if not is_number or wanted < 1 or wanted % 1 != 0:
        raise PluginError(
            f"its BNFRAME_API is {wanted!r:.60}, and must be the version of the plugin interface "
            f"that it was written for, a whole number such as {ours}"
        )
    if wanted > ours:
        raise PluginError(
            f"it was written for plugin interface version {wanted} and this bnframe has "
            f"version {ours}; upgrade bnframe"
        )


def _implemented_hooks(plugin: object, manager: pluggy.PluginManager) -> list[str]:
    """The names of the hooks that a plugin implements, leaving out optional ones that we lack."""
    hooks = set()
    unmarked = []
    has_marked_function = False
    for attribute in dir(plugin):
        marks = manager.parse_hookimpl_opts(plugin, attribute)
        if marks is None:
            if attribute in _ROLE_OF_HOOK:
                unmarked.append(attribute)
            continue
        has_marked_function = True
        hook = marks.get("specname") or attribute  # as in pluggy's `PluginManager.register`
        if hook in _ROLE_OF_HOOK:
            hooks.add(hook)
        elif not marks.get("optionalhook"):
            raise PluginError(f"unknown hook {hook!r}; {suggestion(hook, _ROLE_OF_HOOK)}")

    if unmarked:
        raise PluginError(f"{unmarked[0]} is not marked with @hookimpl")
    if not has_marked_function:
        raise PluginError(f"it implements none of the hooks {listing(_ROLE_OF_HOOK)}")
    return sorted(hooks)


def _call_hook(hook: pluggy.HookCaller) -> Components:
    """The components that all of a plugin's functions for one hook return, taken together."""
    results = list(hook() or ())
    functions = [each for each in hook.get_hookimpls() if not (each.wrapper or each.hookwrapper)]
    if len(results) < len(functions):
        results.append(None)  # pluggy leaves out a None, which here means a forgotten `return`

    components: dict[str, Callable[..., Any] | str] = {}
    for result in reversed(results):  # pluggy calls the last function first
        if not _is_table_of_components(result):
            raise PluginError(
                f"{hook.name} returned {result!r:.60}; it must return a dict from names to "
                "classes or 'module:Class' strings"
            )
        for name, target in result.items():
            if name in components and components[name] != target:
                raise PluginError(f"{hook.name} gives the name {name!r} to two components")
            components[name] = target
    return components


def _is_table_of_components(result: object) -> bool:
    if not isinstance(result, Mapping):
        return False
    return all(
        isinstance(name, str) and (callable(target) or isinstance(target, str))
        for name, target in result.items()
    )
