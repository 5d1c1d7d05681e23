"""Which importer or exporter a file calls for."""

from __future__ import annotations

import os

from bnframe.core.errors import FormatError, PluginError, listing
from bnframe.files.streams import PathLike, extension
from bnframe.hooks.documents import Source
from bnframe.hooks.registry import Entry, registry


def importer_for(source: Source, path: PathLike, format: str | None) -> Entry:
    """The format named, or else the one the content shows, with the extension to break ties."""
    if format:
        return registry().find("importer", format.lower())
    if entry := recognized(source, path):
        return entry
    if extension(path) == ".neta":
        raise FormatError(
            "Netica's binary .neta format cannot be read; open the file in Netica, "
            "choose File > Save As, and save it as text, with the extension .dne"
        )
    names = listing((entry.name for entry in registry().usable("importer")), 20)
    raise FormatError(f"the content is in no known format; name one with --from: {names}")


def recognized(source: Source, path: PathLike) -> Entry | None:
    """The importer that the content or else the extension points to, if any."""
    suffix = extension(path)
    by_extension, others = [], []
    for entry in registry().usable("importer"):
        if suffix not in entry.component.extensions:
            others.append(entry)
        elif _recognizes(entry, source):
            return entry
        else:
            by_extension.append(entry)
    for entry in others:
        if _recognizes(entry, source):
            return entry
    return next(iter(by_extension), None)  # whose own error will say what is wrong, and where


def exporter_for(path: PathLike, format: str | None) -> Entry:
    """The format named, or else the one the extension stands for."""
    if format:
        return registry().find("exporter", format.lower())
    known = []
    for entry in registry().usable("exporter"):
        if extension(path) in entry.component.extensions:
            return entry
        known += entry.component.extensions[:1]
    raise FormatError(
        f"cannot tell which format to write to {os.fspath(path)}; name one with --to, "
        f"or use an extension: {listing(dict.fromkeys(known), 20)}"
    )


def _recognizes(entry: Entry, source: Source) -> bool:
    try:
        with entry.blamed():
            return bool(entry.component().recognizes(source))
    except PluginError:
        return False  # someone else's broken format must not keep this file from being read
