"""Reads arcs in the many forms that users give them: text, pairs, frames, graphs and files.

A text may also be one of bnlearn's model strings, such as "[A][B][C|A:B]", which lists each
variable with its parents.
"""

from __future__ import annotations

import csv
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from bnframe.core.errors import FormatError, OptionError, listing, warn
from bnframe.core.labelled import columns_of, is_frame
from bnframe.core.network import Network
from bnframe.core.values import is_null, text_of
from bnframe.files.formats import recognized
from bnframe.files.streams import PathLike, read_bytes
from bnframe.files.transfer import Incoming, located
from bnframe.hooks.documents import Source

Arc: TypeAlias = tuple[str, str]
Arcs: TypeAlias = Iterable[Sequence[str] | str]

_ARROW = re.compile(r"(?<!-)-+>|→")  # A run of dashes is tried once, from its start.
_HEADERS = (("from", "to"), ("parent", "child"), ("source", "target"), ("cause", "effect"))
_FAMILY = re.compile(r"\s*\[((?:[^\[\]]|\[\d+\])+)\]")  # A name may have a step, as in Rain[1].
_OTHER_LANGUAGES = re.compile(r"^\s*(dag|digraph)(\s++\w*)?\s*\{(\s|$|.*->)|<-+>")
_AS_R_PRINTS_IT = re.compile(r'\s*(?:\[1\] +(?="))?"(.*)"\s*', re.DOTALL)


class ModelString(list[Arc]):
    """The arcs of a model string. `names` has its variables, with those that have no arc."""

    def __init__(self) -> None:
        super().__init__()
        self.names: dict[str, None] = {}  # an ordered set


def is_network_file(path: str) -> bool:
    """Whether a structure is a file that an importer takes, and not one of arcs or arcs as text."""
    if not os.path.isfile(path):  # noqa: PTH113
        return not (is_model_string(path) or _ARROW.search(path))
    return recognized(Source(read_bytes(path), None), path) is not None


def read_structure(
    structure: Network | PathLike | Arcs | None, encoding: str | None
) -> Network | list[Arc] | None:
    """A network in any format, or a list of arcs, from a file or as given."""
    if structure is None or isinstance(structure, Network):
        return structure
    if not isinstance(structure, str | os.PathLike):
        return parse_arcs(structure)
    if not os.path.exists(structure):  # noqa: PTH110
        if is_model_string(str(structure)):
            return _arcs_in_model_string(str(structure))
        if _ARROW.search(str(structure)):
            return parse_arcs(re.split("[,;\n]", str(structure)))
    source = Source(read_bytes(structure), encoding)
    entry = recognized(source, structure)
    if entry:
        return Incoming(structure, source, entry).read(entry.component())
    with located(structure):
        if is_model_string(source.text):
            return _arcs_in_model_string(source.text)
        return list(_arcs_in_text(source.text))


def read_arcs(arcs: PathLike | Arcs, encoding: str | None) -> list[Arc]:
    """Arcs in any form that `parse_arcs` takes. The name of a file stands for its arcs."""
    found = []
    for item in [arcs] if isinstance(arcs, os.PathLike) else _as_chains(arcs):
        is_file = isinstance(item, os.PathLike) or (
            isinstance(item, str) and os.path.isfile(item)  # noqa: PTH113
        )
        in_file: Any = read_structure(item, encoding) if is_file else [item]
        found += parse_arcs(in_file)
    return found


def parse_arcs(arcs: Arcs) -> list[Arc]:
    """Pairs, texts such as `A -> B`, a table of arcs, or a directed graph of networkx."""
    found: list[Arc] = []
    for arc in _as_chains(arcs):
        if isinstance(arc, str) and is_model_string(arc):
            found += _arcs_in_model_string(arc)
            continue
        _refuse_other_languages(arc)
        names: Any = arc
        if isinstance(arc, str):
            separator = _ARROW if _ARROW.search(arc) else "[,:]"
            names = [name.strip() for name in re.split(separator, arc)]
        is_chain = isinstance(names, Sequence | np.ndarray) and len(names) >= 2
        if not (is_chain and all(map(_is_name, names))):
            raise OptionError(f"an arc is written 'Parent -> Child', not {arc!r}")
        found += itertools.pairwise(map(text_of, names))
    return found


def is_model_string(text: str) -> bool:
    """Whether a text begins as a model string does, and is no arc with brackets in a name."""
    text = _unquoted(text)
    first = _FAMILY.match(text)
    if first is None or _ARROW.search(text):
        return False
    return "|" in first[1] or text[first.end() :].lstrip()[:1] in ("", "[")


def _arcs_in_model_string(text: str) -> list[Arc]:
    text = _unquoted(text)
    arcs, position = ModelString(), 0
    while position < len(text):
        family = _FAMILY.match(text, position)
        child, bar, parents = (family[1] if family else "").partition("|")
        names = [name.strip() for name in [child, *(parents.split(":") if bar else ())]]
        if family is None or not all(names) or "|" in parents or "," in parents:
            raise OptionError(
                f"a model string is written as in [A][B][C|A:B], not {text[position:]!r:.50}"
            )
        if names[0] in arcs.names:
            raise OptionError(f"the model string lists {names[0]} twice")
        arcs.names[names[0]] = None
        arcs.extend((parent, names[0]) for parent in names[1:])
        position = family.end()
    return arcs


def _refuse_other_languages(text: object) -> None:
    """dagitty and Graphviz have arrows too, and their other marks would become parts of names."""
    if (
        isinstance(text, str)
        and _OTHER_LANGUAGES.search(text)
        and not text.lstrip().startswith("#")
    ):
        raise OptionError(
            f"arcs are written 'A -> B' or [A][B|A], not {text.strip()!r:.50}; for A <-> B, add "
            "a variable that has no column, with an arc to each"
        )


def _unquoted(text: str) -> str:
    printed = _AS_R_PRINTS_IT.fullmatch(text)
    return (printed[1] if printed else text).strip()


def _as_chains(arcs: Any) -> Iterable[Any]:
    """The items of any collection of arcs. Each is an arc, or a chain such as A -> B -> C."""
    if arcs is None or isinstance(arcs, str):
        return [arcs] if arcs else []
    if isinstance(arcs, Network):
        return arcs.arcs
    if hasattr(arcs, "is_directed"):
        if not arcs.is_directed():
            raise OptionError("a graph of arcs must be directed, such as a networkx.DiGraph")
        return list(arcs.edges())
    return _arcs_in_frame(arcs) if is_frame(arcs) else arcs


def _arcs_in_frame(frame: Any) -> list[tuple[Any, Any]]:
    """From columns such as `from` and `to`, or from a matrix with the parents down its side."""
    columns = columns_of(frame)
    by_name = {str(name).strip().lower(): values for name, values in columns}
    for parents, children in _HEADERS:
        if parents in by_name and children in by_name:
            return list(zip(by_name[parents], by_name[children]))

    labels = list(getattr(frame, "index", ()))
    names = [name for name, _ in columns]
    is_bare_pairs = names == [0, 1]  # as pandas names the columns of a list of pairs
    if set(labels) == set(names) and not is_bare_pairs:
        arcs = []
        for child, cells in columns:
            arcs += [(parent, child) for parent, is_arc in zip(labels, cells) if is_arc]
        return arcs
    if len(columns) != 2:
        raise OptionError(f"a table of arcs needs the columns from and to, not {listing(names)}")
    if not is_bare_pairs:
        warn(f"the arcs were taken to lead from the column {names[0]} to the column {names[1]}")
    return list(zip(columns[0][1], columns[1][1]))


def _is_name(value: Any) -> bool:
    """Text or a whole number. A third item such as 0.7 or {} is an arc's weight, not a variable."""
    if isinstance(value, float) and not is_null(value):
        return value.is_integer()
    return isinstance(value, str | int | np.integer) and value != ""


def _arcs_in_text(text: str) -> Iterator[Arc]:
    """One arc or chain a line, written with arrows or as two fields; or a table with a header."""
    lines = []
    for number, line in enumerate(text.splitlines(), 1):
        _refuse_other_languages(line)
        if line.strip(" \t;,") and not line.lstrip().startswith("#"):
            lines.append((number, line))
    if not lines:
        raise FormatError("the file is empty")

    # A header may stand below a title, but not below an arrow.
    for place, (_, line) in enumerate(lines):
        if _ARROW.search(line):
            break
        header = [name.lower() for name in _split_fields(line)]
        for parent_column, child_column in _HEADERS:
            if parent_column in header and child_column in header:
                ends = [header.index(parent_column), header.index(child_column)]
                yield from _arcs_under_header(lines[place + 1 :], line, ends)
                return

    for number, line in lines:
        yield from _arcs_in_line(number, line)


def _arcs_in_line(number: int, line: str) -> Iterator[Arc]:
    """Chains of arrows, with commas or semicolons between them, or else one pair of fields."""
    bare = line.strip().strip(";,")
    has_arrows = _ARROW.search(line) is not None
    if has_arrows:
        chains = [_ARROW.split(chain) for chain in re.split("[;,]", bare)]
    else:
        chains = [_split_fields(bare)]
    for chain in chains:
        names = [name.strip().strip('"') for name in chain]
        if len(names) < 2 or not all(names) or (len(names) > 2 and not has_arrows):
            raise FormatError(
                f"neither a network nor an arc such as 'A -> B': {line!r:.50}", number
            )
        yield from itertools.pairwise(names)


def _arcs_under_header(
    lines: Sequence[tuple[int, str]], header: str, ends: Sequence[int]
) -> Iterator[Arc]:
    """An arc from each numbered line. `ends` are the places of the parent and the child."""
    width = len(_split_fields(header))
    for number, line in lines:
        fields = _split_fields(line, header)
        if len(fields) != width or not all(fields[end] for end in ends):
            raise FormatError(f"not an arc under the header {header!r:.50}: {line!r:.50}", number)
        yield fields[ends[0]], fields[ends[1]]


def _split_fields(line: str, header: str = "") -> list[str]:
    """A line split at the separator that its header uses or, with no header, at its own."""
    if len(line) > csv.field_size_limit():
        return [line]
    marks_in_use = [mark for mark in "\t;,|" if mark in (header or line)]
    separator = marks_in_use[0] if marks_in_use else " "
    [fields] = csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True)
    return [field.strip() for field in fields]
