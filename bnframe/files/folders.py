"""Finds the network files among the paths that a user gave, some of which may be folders."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from bnframe.core.errors import BnframeError, FormatError, counted, file_problem, listing, note
from bnframe.files.formats import recognizes_content
from bnframe.files.streams import extension, is_same_file, read_bytes
from bnframe.hooks.documents import Source
from bnframe.hooks.registry import registry

# Most files with these extensions are not networks, so their content must show that they are.
_GENERAL_EXTENSIONS = (".json", ".xml", ".xlsx")


class NetworkPath(NamedTuple):
    """A file, and its place within the folder that was given. One named alone has just its name."""

    path: str
    relative: Path


def network_paths(
    paths: Iterable[str], format: str | None, excluded: Path | None = None
) -> list[NetworkPath]:
    """Each file that is named, and the networks in each folder and in all folders below it.

    Hidden files and folders are left out, and so is the folder `excluded`. A note names the other
    files that were passed over.
    """
    found: dict[str, NetworkPath] = {}
    for given in paths:
        if given == "-" or not Path(given).is_dir():
            found.setdefault(given, NetworkPath(given, Path(Path(given).name)))
            continue
        extensions = _extensions(format)
        files = [path.relative_to(given) for path in _files_below(Path(given), excluded)]
        networks = [path for path in files if _may_be_network(given / path, extensions)]
        others = sorted(set(files).difference(networks))
        if not networks:
            raise FormatError(f"{given} holds no network file")
        if others:
            note(
                f"passed over {counted(len(others), 'other file')} in {given}: {listing(others, 4)}"
            )
        for relative in networks:
            found.setdefault(str(given / relative), NetworkPath(str(given / relative), relative))
    return list(found.values())


def _extensions(format: str | None) -> set[str]:
    importers = (
        [registry().find("importer", format.lower())] if format else registry().usable("importer")
    )
    return {each for entry in importers for each in entry.component.extensions}


def _files_below(folder: Path, excluded: Path | None) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise FormatError(file_problem("read", error.filename, error))

    # Excel's lock files start with ~$. Links to folders are not followed, so the walk ends.
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        if excluded is not None:
            folders[:] = [
                name for name in folders if not is_same_file(Path(parent, name), excluded)
            ]
        yield from (
            Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$"))
        )


def _may_be_network(path: Path, extensions: set[str]) -> bool:
    suffix = extension(path)
    if suffix not in extensions.intersection(_GENERAL_EXTENSIONS):
        return suffix in extensions or suffix == ".neta"  # which is refused, with advice
    try:
        content = read_bytes(path)
        return not content.strip() or recognizes_content(Source(content))
    except BnframeError:
        return True  # so that it is reported as a failure, and not passed over
