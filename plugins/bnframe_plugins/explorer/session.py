"""The answers to the page's questions about one network."""

from __future__ import annotations

import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import bnframe
from bnframe import BnframeError, Engine, Network
from bnframe.plugin import density_plots, extension_of, layout, names
from bnframe_plugins.explorer import decisions
from bnframe_plugins.explorer.engines import Engines, names_on_cards, unmoved
from bnframe_plugins.explorer.explanations import why_for_page
from bnframe_plugins.explorer.listening import heard_warnings
from bnframe_plugins.explorer.requests import Message, card_sizes, field
from bnframe_plugins.explorer.tables import table_for_page
from bnframe_plugins.explorer.wording import Wording

PICTURES = ("svg", "png", "pdf")


class StaleError(Exception):
    """A request is about another version of the network than the one that is served."""


class Session:
    """Each public method takes the JSON of a request and returns that of its reply.

    A request may hold `evidence`, `do`, a `backend` and a `target`, with variables by name. If it
    sets `labels`, the text of the reply calls each variable what its card does.

    Attributes:
        version: Differs from that of any other session, so that a page that was made for another
            network is never sent numbers for this one.
    """

    def __init__(
        self,
        network: Network,
        title: str,
        backend: str,
        max_memory: str,
        notes: Sequence[str] = (),
        is_edited: bool = False,
    ) -> None:
        self.version = secrets.token_hex(8)
        self.wording = Wording(_texts_of(network))
        self._network = network
        self._title = title
        self._notes = notes
        self._backend = backend
        self._max_memory = max_memory
        self._is_edited = is_edited
        self._utilities = decisions.names_of_kind(network, "utility")
        self._labels = names_on_cards(network)
        self._by_name = Engines(network, max_memory, keeps=not is_edited)

    def prepare(self) -> None:
        """Prepare the page's first engine, so that a backend that declines does so at the start."""
        self._engine({"labels": True})

    def check_version(self, request: Message) -> None:
        """Refuse a request that names the `version` of another session."""
        if request.get("version", self.version) != self.version:
            raise StaleError

    def network(self, _: Message) -> dict[str, Any]:
        """The variables, what reading the file left out, and the choices for the page's menus."""
        variables = []
        for variable in self._network.values():
            variables.append(
                {
                    "name": variable.name,
                    "label": variable.label,
                    "description": variable.description,
                    "states": variable.states,
                    "kind": self._network.distribution(variable.name).kind,
                }
            )
        extensions = {format: f".{format}" for format in PICTURES}
        extensions |= {format: _extension(format) for format in names("exporter")}
        return {
            "version": self.version,
            "title": self._title,
            "notes": self._worded(self._notes),
            "variables": variables,
            "backend": self._backend,
            "backends": ["auto", *names("backend")],
            "formats": list(extensions),
            "extensions": extensions,
        }

    def layout(self, request: Message) -> Message:
        """Where to put cards of the `sizes` that the page measured, and the arcs between them."""
        placed = layout(self._network, card_sizes(request, self._network))
        arcs = [{"child": child, "points": points} for (_, child), points in placed.arcs.items()]
        return {"centres": list(placed.centres.values()), "arcs": arcs}

    def query(self, request: Message) -> Message:
        """Every variable's posterior, in the network's order.

        That of a continuous variable is a plot, with one of its prior on the same axis. That
        of a utility is its expected value, and a diagram also has `utilities` for the whole.
        """
        engines, backend = self._engines(request), self._backend_name(request)
        findings, utilities = self._findings(request), None
        with heard_warnings() as messages:
            answer = engines.query(backend, **findings)
            if self._utilities:
                utilities = decisions.utilities(engines.prepared(backend), answer, findings)
        for options in utilities["options"] if utilities else ():
            options["decision"] = self._name_of(options["decision"], request)

        beliefs: list[Any] = []
        for name, (key, posterior) in zip(self._network, answer.items()):
            if name in self._utilities:
                beliefs.append(posterior.mean)
            elif self._network[name].continuous:
                plot, prior = density_plots(posterior, engines.prior(backend)[key])
                beliefs.append({"posterior": vars(plot), "prior": vars(prior)})
            else:
                beliefs.append(list(posterior.values()))
        errors = answer.standard_errors
        return {
            "beliefs": beliefs,
            "errors": [list(each.values()) for each in errors.values()] if errors else None,
            "unmoved": None
            if answer.exact
            else unmoved(engines.network, findings["evidence"], findings["do"]),
            "backend": answer.backend,
            "exact": answer.exact,
            "logEvidence": answer.log_evidence,
            "utilities": utilities,
            "warnings": self._worded(messages),
        }

    def table(self, request: Message) -> Message:
        """The target's table or, if it has none, its parameters, its equation or its policy."""
        network, target = self._engines(request).network, self._target(request)
        if network.distribution(target).kind != "decision":
            return table_for_page(network, target)
        with heard_warnings():
            return decisions.policy_for_page(self._engine(request), target, self._findings(request))

    def why(self, request: Message) -> Message:
        """Why the target moved, and what to test next."""
        with heard_warnings() as messages:
            reply = why_for_page(
                self._engine(request), self._target(request), self._findings(request)
            )
        reply["sentences"] += self._worded(messages)
        return reply

    def explanation(self, request: Message) -> Message:
        """The most probable explanation."""
        with heard_warnings():
            [best] = self._engine(request).mpe(**self._findings(request))
        states = [(self._name_of(key, request), state) for key, state in best.assignment.items()]
        return {"assignment": states, "probability": best.probability}

    def download(self, request: Message) -> tuple[bytes, list[str]]:
        """The content of a file in some `format`, and what was lost in it."""
        format = field(request, "format", str)
        if format not in PICTURES:
            content, messages = exported(self._network, "network", format)
            return content, self._worded(messages)
        with heard_warnings() as messages:
            picture = bnframe.draw(
                self._network,
                style="cards",
                backend=self._backend_name(request),
                max_memory=self._max_memory,
                **self._findings({**request, "labels": False}),
            )
        return picture.render(format), self._worded(messages)

    def refusal(self, error: BnframeError, request: Message) -> Message:
        """The reply for an error. Impossible evidence comes with the variables in `conflict`."""
        conflict = [self._name_of(key, request) for key in getattr(error, "conflict", ())]
        return {"error": self.wording.for_page(str(error)), "conflict": conflict}

    @cached_property
    def _by_label(self) -> Engines:
        """The engines of a copy whose names are the labels, and which so speaks in those."""
        if all(name == label for name, label in self._labels.items()):
            return self._by_name
        labelled = self._network.rename(self._labels)
        return Engines(labelled, self._max_memory, keeps=not self._is_edited)

    @cached_property
    def _names(self) -> Mapping[str, str]:
        return {label: name for name, label in self._labels.items()}

    def _engines(self, request: Message) -> Engines:
        return self._by_label if request.get("labels") else self._by_name

    def _engine(self, request: Message) -> Engine:
        return self._engines(request).prepared(self._backend_name(request))

    def _key_of(self, name: str, request: Message) -> str:
        """What a variable is called in the network of the request's engines."""
        return self._labels[self._network[name].name] if request.get("labels") else name

    def _name_of(self, key: str, request: Message) -> str:
        return self._names.get(key, key) if request.get("labels") else key

    def _target(self, request: Message) -> str:
        return self._key_of(field(request, "target", str), request)

    def _findings(self, request: Message) -> Any:
        # Text such as "NA" in a number's field is a mistake, and must not pass for a missing value.
        findings: dict[str, Any] = {"missing": ()}
        for keyword in ("evidence", "do"):
            given = field(request, keyword, dict)
            findings[keyword] = {self._key_of(name, request): given[name] for name in given}
        return findings

    def _backend_name(self, request: Message) -> str:
        return field(request, "backend", str) or self._backend

    def _worded(self, messages: Sequence[str]) -> list[str]:
        return [self.wording.for_page(message) for message in messages]


def exported(network: Network, file_name: str, format: str | None) -> tuple[bytes, list[str]]:
    """The content that a file of the network would have, and a line for each sort of loss."""
    with tempfile.TemporaryDirectory() as folder, heard_warnings() as messages:
        path = Path(folder, file_name)
        bnframe.save(network, path, format=format)
        return path.read_bytes(), [each.removeprefix(f"writing {path} ") for each in messages]


def _texts_of(network: Network) -> Iterator[str]:
    for name, variable in network.items():
        yield from (name, variable.label, *variable.states)


def _extension(format: str) -> str:
    try:
        return extension_of(format)
    except bnframe.PluginError:  # A broken exporter says so when it is chosen, and not before.
        return ""
