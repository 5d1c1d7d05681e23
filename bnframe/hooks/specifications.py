"""The six hooks. Each only lists components, by name."""

from collections.abc import Callable, Mapping
from typing import Any

import pluggy

API_VERSION = 1
"""A plugin module states the version that it was written for as `BNFRAME_API`."""

hookspec = pluggy.HookspecMarker("bnframe")
hookimpl = pluggy.HookimplMarker("bnframe")

Components = Mapping[str, Callable[..., Any] | str]
"""Each name with its class, or with "module:Class" to import it only when it is used."""


@hookspec
def bnframe_backends() -> Components:
    """Inference backends, chosen with `--backend`."""
    raise NotImplementedError


@hookspec
def bnframe_learners() -> Components:
    """Learners, chosen with `--learner`."""
    raise NotImplementedError


@hookspec
def bnframe_scores() -> Components:
    """Scores for structure learning, chosen with `--score`."""
    raise NotImplementedError


@hookspec
def bnframe_importers() -> Components:
    """Readers of network files, chosen by content or with `--from`."""
    raise NotImplementedError


@hookspec
def bnframe_exporters() -> Components:
    """Writers of network files, chosen by extension or with `--to`."""
    raise NotImplementedError


@hookspec
def bnframe_commands() -> Components:
    """Subcommands of `bnframe`, each a function that typer can run."""
    raise NotImplementedError
