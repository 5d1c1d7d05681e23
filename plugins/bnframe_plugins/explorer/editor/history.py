"""The network that is being edited, with its earlier and later versions.

All of this is kept by the server, so a page that is closed or reloaded loses no edit.
"""

from __future__ import annotations

import secrets
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bnframe import Network, OptionError
from bnframe.plugin import names, suggestion
from bnframe_plugins.explorer.editor.edits import EDITS
from bnframe_plugins.explorer.editor.grids import grid_for_page
from bnframe_plugins.explorer.editor.positions import Placement, without_positions
from bnframe_plugins.explorer.editor.saving import Destination
from bnframe_plugins.explorer.listening import heard_warnings
from bnframe_plugins.explorer.requests import Message, card_sizes, field
from bnframe_plugins.explorer.session import Session

MAX_UNDO = 200  # edits


@dataclass(frozen=True)
class _Step:
    """The network after an edit. Until it `is_arranged`, its positions are only for the page."""

    network: Network
    is_arranged: bool


class Editor:
    """Each public method takes the JSON of a request and returns that of its reply.

    Attributes:
        token: The secret that every request must carry.
        session: Answers questions about the network as it now is.
    """

    def __init__(
        self,
        network: Network,
        title: str,
        backend: str,
        max_memory: str,
        notes: Sequence[str],
        destination: Destination | None,
    ) -> None:
        if backend not in (backends := ["auto", *names("backend")]):
            raise OptionError(f"unknown backend {backend!r}; {suggestion(backend, backends)}")
        self.token = secrets.token_urlsafe(24)
        self._settings = title, backend, max_memory, notes
        self._destination = destination
        self._placement, placed = Placement.of(network)
        has_positions = any(variable.position for variable in network.values())
        self._steps = [_Step(placed, has_positions)]
        self._saved = self._steps[0]
        self._objected: _Step | None = None
        self._lock = threading.RLock()
        self._go_to(0)

    def network(self, request: Message) -> Message:
        """What `Session.network` has, with the arcs, the places and the state of the editor."""
        with self._lock:
            reply, step = self.session.network(request), self._step
            for entry, variable in zip(reply["variables"], step.network.values()):
                entry["parents"] = variable.parents
                entry["centre"] = self._placement.on_page(variable)
                entry["bounds"] = ", ".join(f"{edge:.15g}" for edge in variable.edges or ())
            reply["editor"] = {
                "file": self._destination and self._destination.path,
                "isSaved": step is self._saved,
                "canUndo": self._place > 0,
                "canRedo": step is not self._steps[-1],
            }
        return reply

    def grid(self, request: Message) -> Message:
        """The numbers of the `target`, or its equation, with every digit."""
        with self._current(request) as network:
            return grid_for_page(network, field(request, "target", str))

    def edit(self, request: Message) -> Message:
        """Make one of the `EDITS`. The reply is that of `network`, with any `remarks`."""
        name = field(request, "edit", str)
        if name not in EDITS:
            raise OptionError(f"unknown edit {name!r}; {suggestion(name, EDITS)}")
        has_centre = "centre" in request
        if has_centre:
            request = {**request, "position": self._placement.in_file(request["centre"])}
        with self._current(request) as network:
            with heard_warnings() as messages:
                edited = EDITS[name](network, request)
            if edited is not network:
                self._add_step(_Step(edited, self._step.is_arranged or has_centre))
            remarks = [self.session.wording.for_page(message) for message in messages]
            return {**self.network(request), "remarks": remarks}

    def arrange(self, request: Message) -> Message:
        """Lay all the cards out anew, so that none overlap."""
        with self._current(request) as network:
            arranged = self._placement.arranged(network, card_sizes(request, network))
            self._add_step(_Step(arranged, is_arranged=True))
            return self.network(request)

    def undo(self, request: Message) -> Message:
        """Go back by one edit."""
        with self._current(request):
            self._go_to(max(self._place - 1, 0))
            return self.network(request)

    def redo(self, request: Message) -> Message:
        """Go forward by one edit."""
        with self._current(request):
            self._go_to(min(self._place + 1, len(self._steps) - 1))
            return self.network(request)

    def save(self, request: Message) -> Message:
        """Write the file that the command line named, or say what must be `confirmed` first."""
        if self._destination is None:
            raise OptionError("no file was named when the editor started; use Download")
        with self._current(request):
            outcome = self._destination.save(self._stored(), field(request, "confirmed", str))
            if outcome.is_written:
                self._saved = self._step
            saving: dict[str, Any] = {
                "isWritten": outcome.is_written,
                "conflict": outcome.conflict,
                "losses": [self.session.wording.for_page(loss) for loss in outcome.losses],
                "receipt": outcome.receipt,
            }
            return {**self.network(request), "saving": saving}

    def objects_to_stopping(self) -> bool:
        """Whether there are unsaved changes that have not been pointed out yet."""
        step = self._step
        objects = step is not self._saved and step is not self._objected
        self._objected = step
        return objects

    @contextmanager
    def _current(self, request: Message) -> Iterator[Network]:
        """Hold the network for one request, which must have been made for this version of it."""
        with self._lock:
            self.session.check_version(request)
            yield self._step.network

    def _add_step(self, step: _Step) -> None:
        """Whatever had been undone can no longer be redone."""
        self._steps = [*self._steps[: self._place + 1], step][-MAX_UNDO - 1 :]
        self._go_to(len(self._steps) - 1)

    def _go_to(self, place: int) -> None:
        self._place, self._step = place, self._steps[place]
        self.session = Session(self._stored(), *self._settings, is_edited=True)

    def _stored(self) -> Network:
        """The network as a file is to have it."""
        step = self._step
        return step.network if step.is_arranged else without_positions(step.network)
