"""The hooks that a plugin can implement: one for each role, which lists components by name."""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

API_VERSION = 1
"""The version of the plugin interface.

A plugin module states the version that it was written for as `BNFRAME_API`. It is accepted unless
that is newer than this one.
"""

REQUIRED = {
    "backend": ("capabilities", "prepare"),
    "solver": ("prepare",),
    "learner": ("capabilities", "learn"),
    "score": ("score",),
    "test": ("test",),
    "importer": ("extensions", "recognizes", "read"),
    "exporter": ("extensions", "write"),
    "command": (),
}
"""The roles, and the attributes that a component needs to play each."""

_METHODS = (
    "joint",
    "mpe",
    "posterior",
    "batch",
    "expected_counts",
    "derivatives",
    "with_tables",
    "clusters",
)
CAPABILITIES = frozenset({"exact", "trace", *_METHODS})
"""What a backend may declare. All but `exact` and `trace` are names of methods of its solver."""

hookspec = pluggy.HookspecMarker("bnframe")
hookimpl = pluggy.HookimplMarker("bnframe")

Components = Mapping[str, Callable[..., Any] | str]
"""Each name with its class, or with "module:Class" to import it only when it is used."""


@hookspec
def bnframe_backends() -> Components:
    """Inference backends, chosen with the keyword `backend`."""
    raise NotImplementedError


@hookspec
def bnframe_solvers() -> Components:
    """Solvers of influence diagrams, chosen with the keyword `solver`."""
    raise NotImplementedError


@hookspec
def bnframe_learners() -> Components:
    """Learners, chosen with the keyword `learner`."""
    raise NotImplementedError


@hookspec
def bnframe_scores() -> Components:
    """Scores for structure learning, chosen with the keyword `score`."""
    raise NotImplementedError


@hookspec
def bnframe_tests() -> Components:
    """Tests of conditional independence, chosen with the keyword `test`."""
    raise NotImplementedError


@hookspec
def bnframe_importers() -> Components:
    """Readers of network files, chosen by content or with `load(format=...)`."""
    raise NotImplementedError


@hookspec
def bnframe_exporters() -> Components:
    """Writers of network files, chosen by extension or with `save(format=...)`."""
    raise NotImplementedError


@hookspec
def bnframe_commands() -> Components:
    """Subcommands of `bnframe`, each a function that typer can run."""
    raise NotImplementedError
