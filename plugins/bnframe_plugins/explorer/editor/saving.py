"""Writes the one file that the command line named, and never loses anything without asking."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bnframe
from bnframe import BnframeError, FormatError, Network, OptionError
from bnframe.plugin import names
from bnframe_plugins.explorer.listening import heard_warnings
from bnframe_plugins.explorer.session import exported

_SHARED_EXTENSIONS = (".json", ".xml")  # each of which several formats have


@dataclass(frozen=True)
class Outcome:
    """What came of a request to save.

    Attributes:
        is_written: Whether the file was written.
        conflict: What has happened to the file behind the editor's back, or nothing.
        losses: What the file does not hold.
        receipt: Stands for this conflict and these losses. Sent back, it confirms just those.
    """

    is_written: bool
    conflict: str
    losses: Sequence[str]
    receipt: str


@dataclass
class Destination:
    """The file that the editor saves to.

    Attributes:
        path: The file, as the command line named it.
        format: Its format, or None to go by its extension.
        seen: Its fingerprint when the editor last read or wrote it, or None if it never has.
        unread: What reading the file left out, and what replacing it therefore loses for good.
        accepted: The losses that the user has agreed to already.
    """

    path: str
    format: str | None
    seen: str | None = None
    unread: Sequence[str] = ()
    accepted: set[str] = field(default_factory=set)

    @classmethod
    def of(
        cls,
        source: str | None,
        out: str | None,
        format: str | None,
        reading: Mapping[str, Any],
        seen: str | None,
        notes: Sequence[str],
    ) -> Destination | None:
        """The destination that the flags name, if a network can be saved there."""
        path = out or source
        if path is None or path == "-":
            return None
        destination = cls(path, format)
        if source and seen and Path(path).resolve() == Path(source).resolve():
            format = format or reading["format"] or _format_of(path, reading)
            unread = [note for note in notes if note.startswith(("dropped", "expanded", "changed"))]
            destination = cls(path, format, seen, unread)
        _check_can_be_written(Path(path))
        try:
            exported(
                Network().add("A", ["a", "b"], [0.5, 0.5]), Path(path).name, destination.format
            )
        except BnframeError:
            raise OptionError(
                f"bnframe cannot write the format of {path}; name another file with --out, or a "
                f"format with --to: {', '.join(names('exporter'))}"
            ) from None
        return destination

    def save(self, network: Network, confirmed: str) -> Outcome:
        """Write the file, unless that needs the user's consent and `confirmed` does not give it."""
        if not network:
            raise FormatError("there is nothing to save yet; add a variable")
        _, losses = exported(network, Path(self.path).name, self.format)
        losses = [*(f"on reading, {loss}" for loss in self.unread), *losses]
        on_disk, conflict = fingerprint(self.path), ""
        if on_disk not in (None, self.seen):
            conflict = (
                "has changed on disk since the editor read it" if self.seen else "exists already"
            )
        receipt = hashlib.sha256(ascii((on_disk, losses)).encode()).hexdigest()
        if (conflict or not self.accepted.issuperset(losses)) and confirmed != receipt:
            return Outcome(False, conflict, losses, receipt)

        with heard_warnings():
            bnframe.save(network, self.path, format=self.format)
        self.seen, self.unread = fingerprint(self.path), ()
        self.accepted.update(losses)
        return Outcome(True, "", losses, receipt)


def fingerprint(path: str) -> str | None:
    """A hash of a file's content, or None if there is no such file."""
    if not Path(path).is_file():
        return None
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise FormatError(f"cannot read {path}: {error.strerror}") from None


def _check_can_be_written(path: Path) -> None:
    """Say so before an hour's editing, and not after."""
    if path.is_dir() or not path.parent.is_dir():
        raise OptionError(f"cannot save to {path}: it must be a file in a folder that exists")
    is_read_only = path.exists() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))
    if is_read_only or not os.access(path.parent, os.W_OK):
        raise OptionError(f"cannot save to {path}: it is read-only; name another file with --out")


def _format_of(path: str, reading: Mapping[str, Any]) -> str | None:
    """The format that a file is in, where its extension alone would not say."""
    if not path.lower().removesuffix(".gz").endswith(_SHARED_EXTENSIONS):
        return None
    for format in names("importer"):
        try:
            with heard_warnings():
                bnframe.load(path, **{**reading, "format": format})
        except BnframeError:
            continue
        return format
    return None
