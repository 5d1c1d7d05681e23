"""Arcs as users give them: a structure to keep, and constraints on one to be learnt."""

from __future__ import annotations

import csv
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from bnframe.documents import Source
from bnframe.errors import FormatError, OptionError, unknown
from bnframe.files.formats import recognized
from bnframe.files.transfer import Incoming, located
from bnframe.model import topological_order
from bnframe.network import Network
from bnframe.streams import PathLike, read_bytes
from bnframe.tasks import Constraints

Arc: TypeAlias = tuple[str, str]
Arcs: TypeAlias = Iterable[Sequence[str] | str]

_ARROW = re.compile(r"\s*(?:-+>|→)\s*")
_HEADERS = (("from", "to"), ("parent", "child"), ("source", "target"), ("cause", "effect"))


def read_structure(
    structure: Network | PathLike | Arcs, encoding: str | None
) -> Network | list[Arc]:
    """A network in any format, or a list of arcs, from a file or as given."""
    if isinstance(structure, Network):
        return structure
    if not isinstance(structure, str | os.PathLike):
        return parse_arcs(structure)
    if _ARROW.search(str(structure)) and not os.path.exists(structure):  # noqa: PTH110
        return parse_arcs(re.split("[,;\n]", str(structure)))
    source = Source(read_bytes(structure), encoding)
    if entry := recognized(source, structure):
        return Incoming(structure, source, entry).read(entry.component())
    with located(structure):
        return list(_listed(source.text))


def parse_arcs(arcs: Arcs) -> list[Arc]:
    """Pairs, or texts such as `A -> B`."""
    found: list[Arc] = []
    for arc in [arcs] if isinstance(arcs, str) else arcs:
        names = (
            re.split(_ARROW if _ARROW.search(arc) else r"\s*[,:]\s*", arc.strip())
            if isinstance(arc, str)
            else arc
        )
        if len(names) < 2 or not all(names):
            raise OptionError(f"an arc is written 'Parent -> Child', not {arc!r}")
        found += itertools.pairwise(map(str, names))
    return found


def _listed(text: str) -> Iterator[Arc]:
    """One arc or chain a line, written with arrows or as two fields; or a table with a header."""
    lines = [
        (number, line)
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip(" \t;,") and not line.lstrip().startswith("#")
    ]
    if not lines:
        raise FormatError("the file is empty")
    arrowless = itertools.takewhile(lambda pair: not _ARROW.search(pair[1]), lines)
    for place, (_, line) in enumerate(arrowless):
        header = [name.lower() for name in _fields(line)]
        if ends := next(filter(set(header).issuperset, _HEADERS), None):
            yield from _tabulated(lines[place + 1 :], line, [header.index(end) for end in ends])
            return
    for number, line in lines:
        bare = line.strip().strip(";,")
        arrows = _ARROW.search(line)
        chains = map(_ARROW.split, re.split("[;,]", bare)) if arrows else [_fields(bare)]
        for chain in chains:
            names = [name.strip().strip('"') for name in chain]
            if len(names) < 2 or not all(names) or (len(names) > 2 and not arrows):
                raise FormatError(
                    f"neither a network nor an arc such as 'A -> B': {line!r:.50}", number
                )
            yield from itertools.pairwise(names)


def _tabulated(lines: Sequence[tuple[int, str]], header: str, ends: Sequence[int]) -> Iterator[Arc]:
    width = len(_fields(header))
    for number, line in lines:
        fields = _fields(line, header)
        if len(fields) != width or not all(fields[end] for end in ends):
            raise FormatError(f"not an arc under the header {header!r:.50}: {line!r:.50}", number)
        yield fields[ends[0]], fields[ends[1]]


def _fields(line: str, header: str = "") -> list[str]:
    """A line split at the separator that its header uses or, with no header, at its own."""
    if len(line) > csv.field_size_limit():
        return [line]
    separator = next((mark for mark in "\t;,|" if mark in (header or line)), " ")
    [fields] = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
    return [field.strip() for field in fields]


def constraints(
    names: Sequence[str],
    required: Arcs,
    forbidden: Arcs,
    tiers: Iterable[Iterable[str]],
    max_parents: int | None,
) -> Constraints:
    """The graphs that users allow. No arc may lead from a tier to an earlier one."""
    positions = {name: position for position, name in enumerate(names)}

    def at(name: Any) -> int:
        if name not in positions:
            raise unknown("variable", name, names)
        return positions[name]

    allowed = ~np.eye(len(names), dtype=bool)
    needed = np.zeros((len(names),) * 2, bool)
    for parent, child in parse_arcs(forbidden):
        allowed[at(parent), at(child)] = False
    earlier: list[int] = []
    for tier in tiers:
        members = [at(name) for name in ([tier] if isinstance(tier, str) else tier)]
        for twice in set(members) & set(earlier):
            raise OptionError(f"{names[twice]} is in two tiers")
        allowed[np.ix_(members, earlier)] = False
        earlier += members
    for parent, child in parse_arcs(required):
        if not allowed[at(parent), at(child)]:
            raise OptionError(f"the arc {parent} -> {child} is both required and ruled out")
        needed[at(parent), at(child)] = True
    cap = len(names) if max_parents is None else max_parents
    if needed.sum(0).max() > cap:
        raise OptionError(f"max_parents is {cap}, and {names[needed.sum(0).argmax()]} needs more")
    if len(topological_order([np.flatnonzero(own).tolist() for own in needed.T])) < len(names):
        raise OptionError("the required arcs form a cycle")
    return Constraints(allowed & ~needed.T, needed, cap)


def violation(
    limits: Constraints, parents: Sequence[Sequence[int]], names: Sequence[str]
) -> str | None:
    """A way in which a graph breaks the constraints, if it does."""
    for child, own in enumerate(parents):
        for parent in [parent for parent in own if not limits.allowed[parent, child]]:
            return f"has the arc {names[parent]} -> {names[child]}, which is ruled out"
        for parent in set(np.flatnonzero(limits.required[:, child]).tolist()) - set(own):
            return f"lacks the required arc {names[parent]} -> {names[child]}"
        if len(own) > limits.max_parents:
            return f"gives {names[child]} more than {limits.max_parents} parents"
    return None
