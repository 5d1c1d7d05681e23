"""Arcs as users give them: a structure to keep, and constraints on one to be learnt."""

from __future__ import annotations

import csv
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from bnframe.core.errors import FormatError, OptionError, listing, unknown, warn
from bnframe.core.graphs import topological_order
from bnframe.core.labelled import columns_of, is_frame
from bnframe.core.network import Network
from bnframe.core.values import StateNames, is_null, text_of
from bnframe.files.formats import recognized
from bnframe.files.streams import PathLike, read_bytes
from bnframe.files.transfer import Incoming, located
from bnframe.hooks.documents import Source
from bnframe.hooks.tasks import Constraints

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
    """Pairs, texts such as `A -> B`, a table of arcs, or a directed graph of networkx."""
    found: list[Arc] = []
    for arc in _chains(arcs):
        names: Any = arc
        if isinstance(arc, str):
            names = re.split(_ARROW if _ARROW.search(arc) else r"\s*[,:]\s*", arc.strip())
        is_chain = isinstance(names, Sequence | np.ndarray) and len(names) >= 2
        if not (is_chain and all(map(_is_name, names))):
            raise OptionError(f"an arc is written 'Parent -> Child', not {arc!r}")
        found += itertools.pairwise(map(text_of, names))
    return found


def _chains(arcs: Any) -> Iterable[Any]:
    if arcs is None or isinstance(arcs, str):
        return [arcs] if arcs else []
    if isinstance(arcs, Network):
        return arcs.arcs
    if hasattr(arcs, "is_directed"):
        if not arcs.is_directed():
            raise OptionError("a graph of arcs must be directed, such as a networkx.DiGraph")
        return list(arcs.edges())
    return _from_frame(arcs) if is_frame(arcs) else arcs


def _from_frame(frame: Any) -> list[tuple[Any, Any]]:
    """From columns such as `from` and `to`, or from a matrix with the parents down its side."""
    columns = columns_of(frame)
    by_name = {str(name).strip().lower(): values for name, values in columns}
    for parents, children in _HEADERS:
        if parents in by_name and children in by_name:
            return list(zip(by_name[parents], by_name[children]))

    labels, names = list(getattr(frame, "index", ())), [name for name, _ in columns]
    if set(labels) == set(names) and names != [0, 1]:
        return [
            (parent, child)
            for child, own in columns
            for parent, is_arc in zip(labels, own)
            if is_arc
        ]
    if len(columns) != 2:
        raise OptionError(f"a table of arcs needs the columns from and to, not {listing(names)}")
    if names != [0, 1]:
        warn(f"the arcs were taken to lead from the column {names[0]} to the column {names[1]}")
    return list(zip(columns[0][1], columns[1][1]))


def _is_name(value: Any) -> bool:
    """Text or a whole number. A third item such as 0.7 or {} is an arc's weight, not a variable."""
    if isinstance(value, float) and not is_null(value):
        return value.is_integer()
    return isinstance(value, str | int | np.integer) and value != ""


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
    required: Sequence[Arc],
    forbidden: Sequence[Arc],
    tiers: Sequence[Sequence[str]],
    max_parents: int | None,
) -> Constraints:
    """The graphs that users allow. No arc may lead from a tier to an earlier one."""
    spellings = StateNames(names)

    def at(name: str) -> int:
        if (position := spellings.loosely(name)) is None:
            raise unknown("variable", name, names)
        return position

    allowed = ~np.eye(len(names), dtype=bool)
    needed = np.zeros((len(names),) * 2, bool)
    for parent, child in forbidden:
        allowed[at(parent), at(child)] = False
    earlier: list[int] = []
    for tier in tiers:
        members = [at(name) for name in tier]
        for twice in set(members) & set(earlier):
            raise OptionError(f"{names[twice]} is in two tiers")
        allowed[np.ix_(members, earlier)] = False
        earlier += members
    for parent, child in required:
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
