"""Writes Netica's DNET-1 text format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from bnframe import Variable
from bnframe.plugin import Array, Export
from bnframe_formats.netica import levels
from bnframe_formats.netica.syntax import EXTENSIONS
from bnframe_formats.shared import numbers
from bnframe_formats.shared.adapting import AdaptedNetwork, Capabilities, adapt
from bnframe_formats.shared.blocks import quoted
from bnframe_formats.shared.naming import IDENTIFIER, LINES, NameRules

_ID = NameRules(IDENTIFIER, max_length=30)
_CAPABILITIES = Capabilities(
    _ID,
    _ID,
    ("label", "description", "position", "edges", "properties"),
    LINES,
    _ID,
    _ID,
    parents_first=True,
    whole_positions=True,
)


class Writer:
    """Netica DNE."""

    extensions = EXTENSIONS

    def write(self, export: Export) -> str:
        network = adapt(export, _CAPABILITIES)
        lines = ["// ~->[DNET-1]->~", "", f"bnet {network.name or 'unknown'} {{"]
        lines += [*_annotations(network), "visual V1 {", "\t};"]
        for variable, table in network:
            body = "\n\t".join(_node(variable, table))
            lines += ["", f"node {variable.name} {{\n\t{body}\n\t}};"]
        return "\n".join(lines) + "\n};\n"


def _node(variable: Variable, table: Array) -> Iterator[str]:
    yield "kind = NATURE;"
    yield f"discrete = {'FALSE' if variable.edges else 'TRUE'};"
    yield f"states = {_list(variable.states)};"
    if variable.edges:
        texts = map(numbers.number_text, levels.from_edges(variable.edges))
        yield f"levels = {_list(texts).replace('inf', 'INFINITY')};"
    yield f"parents = {_list(variable.parents)};"
    yield "probs =\n\t\t" + ",\n\t\t".join(numbers.nested_rows(table, ", ")) + ";"
    if variable.label:
        yield f"title = {quoted(variable.label)};"
    yield from _annotations(variable)
    if variable.position:
        yield f"visual V1 {{center = {_list(str(int(x)) for x in variable.position)};}};"


def _annotations(holder: AdaptedNetwork | Variable) -> Iterator[str]:
    if holder.description:
        yield f"comment = {quoted(holder.description)};"
    if holder.properties:
        yield "user U1 {"
        yield from (f"\t{key} = {quoted(value)};" for key, value in holder.properties.items())
        yield "\t};"


def _list(items: Iterable[str]) -> str:
    return f"({', '.join(items)})"
