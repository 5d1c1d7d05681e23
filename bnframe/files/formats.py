"""Chooses the importer or exporter for a file, by name, by content or by extension.

A built-in format or extension that was added after release 1.0 gives way to an outside plugin that
claims the same file, so that upgrading bnframe does not take a plugin's files from it.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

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
    raise FormatError(
        f"the content is in no known format; name one with `load(format=...)`: {names}"
    )


def recognized(source: Source, path: PathLike) -> Entry | None:
    """The importer that the content or else the extension points to, if any."""
    suffix = extension(path)
    entry = _best_importer(registry().usable("importer"), source, suffix)
    if entry is None or not _gives_way(entry, suffix):
        return entry

    outside = _best_importer(_outside_entries("importer"), source, suffix)
    if outside is None:
        return entry
    # An extension such as .xml was never the plugin's alone, so there it must know the content.
    if registry().is_reserved_extension("importer", suffix) and not _recognizes(outside, source):
        return entry
    return outside


def recognizes_content(source: Source) -> bool:
    """Whether any importer knows a file by its content alone."""
    return any(_recognizes(entry, source) for entry in registry().usable("importer"))


def exporter_for(path: PathLike, format: str | None) -> Entry:
    """The format named, or else the one the extension stands for."""
    if format:
        return registry().find("exporter", format.lower())
    suffix = extension(path)
    entry = _first_with_extension(registry().usable("exporter"), suffix)
    if entry is None:
        known = []
        for exporter in registry().usable("exporter"):
            known += exporter.component.extensions[:1]
        raise FormatError(
            f"cannot tell which format to write to {os.fspath(path)}; name one with "
            f"`save(format=...)`, or use an extension: {listing(dict.fromkeys(known), 20)}"
        )
    if _gives_way(entry, suffix):
        return _first_with_extension(_outside_entries("exporter"), suffix) or entry
    return entry


def extension_of(format: str) -> str:
    """Give the usual extension of the files that an exporter writes.

    Args:
        format: The exporter's name.

    Returns:
        Its first extension, with the dot. If it has none, its name serves as one.

    Raises:
        UnknownNameError: There is no such exporter.

    Example:
        >>> from bnframe.plugin import extension_of
        >>> extension_of("pgmpy")
        '.json'
    """
    entry = exporter_for("", format)
    return next(iter(entry.component.extensions), f".{entry.short_name}")


def _best_importer(importers: Iterable[Entry], source: Source, suffix: str) -> Entry | None:
    """The first that fits both content and extension, or else the content, or the extension."""
    with_extension, others = [], []
    for entry in importers:
        if suffix not in entry.component.extensions:
            others.append(entry)
        elif _recognizes(entry, source):
            return entry
        else:
            with_extension.append(entry)
    for entry in others:
        if _recognizes(entry, source):
            return entry
    # No importer knows the content. The one for the extension will say what is wrong, and where.
    return with_extension[0] if with_extension else None


def _first_with_extension(entries: Iterable[Entry], suffix: str) -> Entry | None:
    for entry in entries:
        if suffix in entry.component.extensions:
            return entry
    return None


def _gives_way(entry: Entry, suffix: str) -> bool:
    """Whether this is a built-in that came after release 1.0, or gained this extension after it."""
    if not entry.built_in:
        return False
    if not entry.reserved:
        return True
    has_extension = suffix in entry.component.extensions
    return has_extension and not registry().is_reserved_extension(entry.role, suffix)


def _outside_entries(role: str) -> list[Entry]:
    return [entry for entry in registry().usable(role) if not entry.built_in]


def _recognizes(entry: Entry, source: Source) -> bool:
    try:
        with entry.catching_crashes():
            return bool(entry.component().recognizes(source))
    except PluginError:
        return False  # someone else's broken format must not keep this file from being read
