"""Finds the examples that come with the package, so that the manual's commands need no clone."""

from __future__ import annotations

import os
from importlib.util import find_spec
from pathlib import Path

from bnframe.core.errors import note

_FOLDER, _PACKAGE = "examples", "bnframe_examples"


def or_example(path: str) -> str:
    """The path itself or, for a name in a folder `examples` that is not there, that example's."""
    given = Path(path)
    if given.parent != Path(_FOLDER) or os.path.lexists(_FOLDER):
        return path
    package = find_spec(_PACKAGE)
    for folder in (package and package.submodule_search_locations) or ():
        example = Path(folder, given.name)
        # Path.is_file would raise for a text that is too long to be a file's name.
        if os.path.isfile(example):  # noqa: PTH113
            note(f"{path} is read from bnframe's own examples, in {folder}")
            return str(example)
    return path
