"""Reading, writing and converting network files.

Reading finds the importer for a file's content, runs it, and reports its losses. Writing goes
through `render`, which admits the network to the exporter, runs that, and reads the result back
to check it. Only then are the losses reported and the file replaced.
"""

from __future__ import annotations

import gc
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bnframe.core.distributions import stored_numbers
from bnframe.core.errors import (
    BnframeError,
    FormatError,
    NetworkError,
    PluginError,
    TooLargeError,
    collected_warnings,
    listing,
    muted,
    warn,
)
from bnframe.core.limits import MAX_FILE_BYTES, format_bytes
from bnframe.core.losses import Loss
from bnframe.core.network import Network, check_is_network
from bnframe.files.fidelity import expanded_gates, unreported_changes
from bnframe.files.formats import exporter_for, importer_for
from bnframe.files.streams import PathLike, check_writable, read_bytes, writing
from bnframe.files.strictness import Strictness
from bnframe.hooks.documents import Export, Source
from bnframe.hooks.options import Settings, options_of
from bnframe.hooks.registry import Entry, registry
from bnframe.kinds.admission import admit_network


def load(
    path: PathLike,
    *,
    format: str | None = None,
    options: Mapping[str, object] | None = None,
    strict: bool = False,
    allow: Iterable[str] = (),
    normalize: bool = False,
    encoding: str | None = None,
) -> Network:
    """Read a network from a file in any format.

    Whatever the file holds that a network cannot is reported as a `LossWarning`.

    Args:
        path: The file, which may be compressed with gzip. "-" is standard input.
        format: The name of its format, such as "bif". By default the content decides.
        options: The importer's options, such as {"order": "agrum"}.
        strict: Make any loss an error.
        allow: The kinds of loss that `strict` lets pass, as `save` describes.
        normalize: Scale rows that are far from summing to 1, instead of refusing them.
        encoding: The encoding of the text. By default it is UTF-8, UTF-16 or Windows-1252,
            whichever fits.

    Returns:
        The `Network`.

    Raises:
        FormatError: The file is in no known format, or does not hold a valid network. The
            message gives the line where it can.
        LossError: Something was lost, and `strict` is set.
        TooLargeError: The file or the network is past the limits of docs/reference/limits.md.
        UnknownNameError: No format or option has a name that was given.
        OSError: The file cannot be opened.

    Example:
        >>> network = bf.load("examples/burglary.bif")
        >>> network["Alarm"].parents
        ('Burglary', 'Earthquake')
    """
    strictness = Strictness.of(strict, allow)
    incoming = Incoming.open(path, format, normalize, encoding)
    [importer] = Settings(options=options or {}).configure([incoming.entry.role_and_class])
    network = incoming.read(importer)
    strictness.report(incoming.source.losses, f"reading {os.fspath(path)}")
    return network


def save(
    network: Network,
    path: PathLike,
    *,
    format: str | None = None,
    options: Mapping[str, object] | None = None,
    strict: bool = False,
    allow: Iterable[str] = (),
    portable: bool = False,
    bins: int | None = None,
) -> list[Loss]:
    """Write a network to a file.

    The content is read back and compared with the network before it replaces `path`, so a
    failure leaves an old file whole. Whatever the format cannot hold is reported as a
    `LossWarning`. A format that has no gates gets their full tables, which is no loss.

    Args:
        network: The network.
        path: The file. A name that ends in ".gz" is compressed, and "-" is standard output.
        format: The name of the format, such as "bif". By default the extension decides.
        options: The exporter's options, such as {"order": "agrum"}.
        strict: Make any loss an error, and write nothing then.
        allow: The kinds of loss that `strict` lets pass. Each is a `Loss`'s `kind`, its `what`, or
            both, such as "renamed", "order" or "dropped position".
        portable: Rename variables and states to what other tools accept, and leave out what
            they cannot read.
        bins: Cut each continuous variable into this many intervals, and turn every Gaussian and
            equation into a table. That is a loss, but every format can hold the result.

    Returns:
        A `Loss` for each thing that was dropped, renamed or changed.

    Raises:
        DeclinedError: The format cannot hold a Gaussian or an equation, and `bins` is not set;
            or it has no time, and the network is dynamic.
        FormatError: The extension names no format, or the format cannot hold the network.
        LossError: Something would be lost, and `strict` is set.
        TooLargeError: The format needs the full table of a gate that is too wide for one, the
            tables for `bins` are too large, or the file would be too large to read again.
        UnknownNameError: No format or option has a name that was given.
        OSError: The file cannot be written.

    Example:
        >>> network = bf.load("examples/burglary.bif")
        >>> bf.save(network, "burglary.json")
        []
        >>> bf.load("burglary.json") == network
        True
    """
    check_is_network(network)
    strictness = Strictness.of(strict, allow)
    entry = exporter_for(path, format)
    [exporter] = Settings(options=options or {}).configure([entry.role_and_class])
    return _write(_export_of(network, portable, bins), entry, exporter, path, strictness)


def convert(
    incoming: Incoming,
    path: PathLike,
    entry: Entry,
    options: Mapping[str, object],
    strictness: Strictness,
    portable: bool,
    bins: int | None,
    steps: int | None = None,
) -> tuple[Network, list[Loss]]:
    """Load and save with one set of options, and return what was saved and the losses of both."""
    importer, exporter = Settings(options=options).configure(
        [incoming.entry.role_and_class, entry.role_and_class]
    )
    network = incoming.read(importer)
    strictness.report(incoming.source.losses, f"reading {os.fspath(incoming.path)}")
    export = _export_of(network if steps is None else network.unroll(steps), portable, bins)
    written = _write(export, entry, exporter, path, strictness)
    return export.network, incoming.source.losses + written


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
        """Fetch a file's content, and find the importer for it."""
        source = Source(read_bytes(path), encoding, normalize)
        with located(path):
            # `head` covers only the first 2**17 bytes, so a longer file may have more to it.
            if not source.head.strip() and len(source.data) < 2**17:
                raise FormatError("the file is empty")
            return cls(path, source, importer_for(source, path, format))

    def read(self, importer: Any) -> Network:
        """Parse the content with an instance of the importer."""
        with located(self.path), self.entry.catching_crashes(), _garbage_collection_paused():
            network = importer.read(self.source)
        if not isinstance(network, Network):
            raise PluginError(f"{self.entry} returned {type(network).__name__}, not a Network")
        return network


@dataclass(frozen=True)
class Rendered:
    """A file's content, and the notes to give the user once it has been written."""

    data: bytes
    notes: list[str]


def render(export: Export, entry: Entry, exporter: Any) -> Rendered:
    """Run an exporter, and check that it changed nothing without adding to `export.losses`."""
    with collected_warnings() as notes:
        network = admit_network(export.network, entry, exporter)
    admitted = Export(network, export.portable)
    data = _run_exporter(admitted, entry, exporter)
    export.losses += admitted.losses

    importer_entry = registry().counterpart(entry, "importer")
    if importer_entry is None:
        return Rendered(data, notes)
    _check_file_size(data, network, entry)
    copy = _read_back(data, importer_entry, entry, exporter)
    changes = unreported_changes(network, copy, export.losses)
    if changes:
        raise FormatError(f"{entry} changed, without reporting it, {listing(changes)}")
    expanded = expanded_gates(network, copy, export.losses)
    if expanded:
        notes.append(
            f"{entry.name} has a full table in place of the gate of {listing(expanded, 4)}"
        )
    return Rendered(data, notes)


def _run_exporter(export: Export, entry: Entry, exporter: Any) -> bytes:
    try:
        with entry.catching_crashes():
            content = exporter.write(export)
            return content.encode() if isinstance(content, str) else bytes(content)
    except UnicodeEncodeError as error:
        raise FormatError(f"the network holds text that is not valid Unicode: {error}") from None


def _check_file_size(data: bytes, network: Network, entry: Entry) -> None:
    """Refuse to write a file that `load` would refuse for its size."""
    if len(data) <= MAX_FILE_BYTES:
        return
    cells = {name: stored_numbers(network.distribution(name)).size for name in network}
    largest = max(cells, key=cells.__getitem__)
    raise TooLargeError(
        f"as {entry.name} the network takes {format_bytes(len(data))}, past the limit of "
        f"{format_bytes(MAX_FILE_BYTES)} on what bnframe reads; its largest table, of "
        f"{largest}, has {cells[largest]:,} cells"
    )


def _read_back(data: bytes, importer_entry: Entry, entry: Entry, exporter: Any) -> Network:
    """Read what an exporter wrote, with those of its options that the importer has too."""
    shared = options_of(importer_entry.component).keys() & options_of(exporter).keys()
    importer = importer_entry.component(**{key: getattr(exporter, key) for key in shared})
    try:
        with muted(), importer_entry.catching_crashes(), _garbage_collection_paused():
            copy: Network = importer.read(Source(data))
    except BnframeError as error:
        raise FormatError(f"{entry} wrote a file that does not read back: {error}") from error
    return copy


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


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Keep Python from searching for cycles while a file is parsed.

    Parsing a large JSON file makes millions of lists and dicts, none of them garbage yet. To
    search them again and again takes more than a third of the time.
    """
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _export_of(network: Network, portable: bool, bins: int | None) -> Export:
    if bins is None:
        return Export(network, portable)
    from bnframe.kinds.discretisation import discretise  # which few commands need

    discrete, losses = discretise(network, bins)
    return Export(discrete, portable, losses)


def _write(
    export: Export, entry: Entry, exporter: Any, path: PathLike, strictness: Strictness
) -> list[Loss]:
    check_writable(path)
    rendered = render(export, entry, exporter)
    strictness.report(export.losses, f"writing {os.fspath(path)}")
    with writing(path) as file:
        file.write(rendered.data)
    for note in rendered.notes:
        warn(note)
    return export.losses
