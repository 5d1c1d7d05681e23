"""Reading, writing and converting network files."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bnframe.core.errors import (
    BnframeError,
    FormatError,
    LossError,
    LossWarning,
    NetworkError,
    PluginError,
    TooLargeError,
    listing,
    muted,
    warn,
)
from bnframe.core.limits import MAX_FILE_BYTES, format_bytes
from bnframe.core.losses import Loss, summary
from bnframe.core.network import Network
from bnframe.files.fidelity import unreported_changes
from bnframe.files.formats import exporter_for, importer_for
from bnframe.files.streams import PathLike, check_writable, read_bytes, writing
from bnframe.hooks.documents import Export, Source
from bnframe.hooks.options import Settings, options_of
from bnframe.hooks.registry import Entry, registry


def load(
    path: PathLike,
    *,
    format: str | None = None,
    options: Mapping[str, object] | None = None,
    strict: bool = False,
    normalize: bool = False,
    encoding: str | None = None,
) -> Network:
    """Read a network in any format. Each kind of loss is a LossWarning, or with `strict` an error.

    `normalize` scales rows that are far from summing to 1 instead of refusing them.
    """
    incoming = Incoming.open(path, format, normalize, encoding)
    [importer] = Settings(options=options or {}).configure([incoming.entry.role_and_class])
    network = incoming.read(importer)
    report(incoming.source.losses, strict, f"reading {os.fspath(path)}")
    return network


def save(
    network: Network,
    path: PathLike,
    *,
    format: str | None = None,
    options: Mapping[str, object] | None = None,
    strict: bool = False,
    portable: bool = False,
) -> list[Loss]:
    """Write a network and return what was lost. The file is checked before it replaces `path`.

    `strict` makes any loss an error. `portable` renames to what every other tool accepts.
    """
    entry = exporter_for(path, format)
    [exporter] = Settings(options=options or {}).configure([entry.role_and_class])
    return _write(Export(network, portable), entry, exporter, path, strict)


def convert(
    incoming: Incoming,
    path: PathLike,
    entry: Entry,
    options: Mapping[str, object],
    strict: bool,
    portable: bool,
) -> tuple[Network, list[Loss]]:
    """Load and save with one set of options, and return the losses of both."""
    importer, exporter = Settings(options=options).configure(
        [incoming.entry.role_and_class, entry.role_and_class]
    )
    network = incoming.read(importer)
    report(incoming.source.losses, strict, f"reading {os.fspath(incoming.path)}")
    written = _write(Export(network, portable), entry, exporter, path, strict)
    return network, incoming.source.losses + written


@dataclass(frozen=True)
class Incoming:
    """A file whose format is known but which is not yet parsed."""

    path: PathLike
    source: Source
    entry: Entry

    @classmethod
    def open(
        cls, path: PathLike, format: str | None, normalize: bool, encoding: str | None
    ) -> Incoming:
        source = Source(read_bytes(path), encoding, normalize)
        with located(path):
            if not source.head.strip() and len(source.data) < 2**17:
                raise FormatError("the file is empty")
            return cls(path, source, importer_for(source, path, format))

    def read(self, importer: Any) -> Network:
        with located(self.path), self.entry.catching_crashes():
            network = importer.read(self.source)
        if not isinstance(network, Network):
            raise PluginError(f"{self.entry} returned {type(network).__name__}, not a Network")
        return network


def render(export: Export, entry: Entry, exporter: Any) -> bytes:
    """A file's content, once reading it back has shown no change that was not reported."""
    try:
        with entry.catching_crashes():
            content = exporter.write(export)
            data = content.encode() if isinstance(content, str) else bytes(content)
    except UnicodeEncodeError as error:
        raise FormatError(f"the network holds text that is not valid Unicode: {error}") from None
    twin = registry().counterpart(entry, "importer")
    if twin is None:
        return data
    if len(data) > MAX_FILE_BYTES:
        largest = max(export.network, key=lambda name: export.network.table(name).size)
        raise TooLargeError(
            f"as {entry.name} the network takes {format_bytes(len(data))}, past the limit of "
            f"{format_bytes(MAX_FILE_BYTES)} on what bnframe reads; its largest table, of "
            f"{largest}, has {export.network.table(largest).size:,} cells"
        )
    shared = options_of(twin.component).keys() & options_of(exporter).keys()
    importer = twin.component(**{key: getattr(exporter, key) for key in shared})
    try:
        with muted(), twin.catching_crashes():
            copy = importer.read(Source(data))
    except BnframeError as error:
        raise FormatError(f"{entry} wrote a file that does not read back: {error}") from error
    if changes := unreported_changes(export.network, copy, export.losses):
        raise FormatError(f"{entry} changed, without reporting it, {listing(changes)}")
    return data


def report(losses: Sequence[Loss], strict: bool, doing: str) -> None:
    """Warn of losses or, if `strict`, refuse them."""
    if strict and losses:
        raise LossError(f"{doing} is not lossless, so --strict stops: {'; '.join(summary(losses))}")
    for line in summary(losses):
        warn(f"{doing} {line}", LossWarning)


@contextmanager
def located(path: PathLike) -> Iterator[None]:
    """Begin errors about a file's content with its name and line."""
    name = "standard input" if path == "-" else os.fspath(path)
    try:
        yield
    except (FormatError, NetworkError) as error:
        line = getattr(error, "line", None)
        where = f"{name}, line {line}" if line else name
        raise FormatError(f"{where}: {error}", line) from None
    except TooLargeError as error:
        raise TooLargeError(f"{name}: {error}") from None


def _write(export: Export, entry: Entry, exporter: Any, path: PathLike, strict: bool) -> list[Loss]:
    check_writable(path)
    data = render(export, entry, exporter)
    report(export.losses, strict, f"writing {os.fspath(path)}")
    with writing(path) as file:
        file.write(data)
    return export.losses
