"""Imports a module that has moved under the name that it had in an earlier release.

A pickle names each class and function by its module, so those names must stay importable. If
you move or rename a module that defines something public, add its old name to `MOVED`.
"""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MOVED = {
    "bnframe.answers": "bnframe.core.answers",
    "bnframe.canonical": "bnframe.core.canonical",
    "bnframe.difference": "bnframe.comparison.networks",
    "bnframe.documents": "bnframe.hooks.documents",
    "bnframe.engine": "bnframe.querying.engine",
    "bnframe.equivalence": "bnframe.core.equivalence",
    "bnframe.errors": "bnframe.core.errors",
    "bnframe.jit": "bnframe.hooks.jit",
    "bnframe.limits": "bnframe.core.limits",
    "bnframe.losses": "bnframe.core.losses",
    "bnframe.model": "bnframe.core.model",
    "bnframe.network": "bnframe.core.network",
    "bnframe.options": "bnframe.hooks.options",
    "bnframe.protocols": "bnframe.hooks.protocols",
    "bnframe.queries": "bnframe.core.queries",
    "bnframe.registry": "bnframe.hooks.registry",
    "bnframe.sampling": "bnframe.querying.sampling",
    "bnframe.tables": "bnframe.core.tables",
    "bnframe.tasks": "bnframe.hooks.tasks",
    "bnframe.variables": "bnframe.core.variables",
}
"""Each old name, with the module that now holds what it defined."""


class MovedModules:
    """A finder and loader for `sys.meta_path`, which imports nothing until it is asked."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name in MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        """Let Python make an empty module, which `exec_module` then replaces."""

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever stands in `sys.modules` once the module has been executed.
        sys.modules[module.__name__] = import_module(MOVED[module.__name__])


def install() -> None:
    """Make the old names importable."""
    sys.meta_path.append(MovedModules())
