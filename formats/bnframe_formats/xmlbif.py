"""XMLBIF 0.3, and for reading JavaBayes' 0.2, whose tables are in another order."""

from __future__ import annotations

import re

from lxml import etree

from bnframe import FormatError, Network
from bnframe.plugin import Export, Source
from bnframe_formats.shared import numbers, xml
from bnframe_formats.shared.adapting import (
    RESERVED_PROPERTY_KEYS,
    Capabilities,
    adapt,
    property_texts,
)
from bnframe_formats.shared.agrum import parse_descriptor
from bnframe_formats.shared.draft import Draft, Node, unsupported_node
from bnframe_formats.shared.naming import LINE, PORTABLE_NAME, PORTABLE_STATE, NameRules

_EXTENSIONS = (".xml", ".xmlbif", ".bifxml", ".xbif", ".xml03")


class Reader:
    """XMLBIF 0.2 and 0.3."""

    extensions = _EXTENSIONS

    def recognizes(self, source: Source) -> bool:
        return re.search(r"<(\w{1,20}:)?bif[\s>]", source.head) is not None

    def read(self, source: Source) -> Network:
        if re.search(r"<(\w{1,20}:)?xmlbif[\s>]", source.head):
            raise FormatError(
                'this is UnBBayes\' own XML, not XMLBIF; read it with `load(format="unbbayes")`'
            )
        if re.search(r"<\w{1,20}:bif[\s>]", source.head):
            raise FormatError(
                "this is UnBBayes' XML from before version 0.5, which is not supported; "
                "open it in UnBBayes and save it again, as .xml or .net"
            )
        root = xml.parse(source, "bif")
        version = xml.attribute(root, "version", "0.3")
        networks = list(xml.children(root, "network"))
        if version not in ("0.2", "0.3", "0.30"):
            raise FormatError(f"XMLBIF {version} is not supported; 0.2 and 0.3 are", xml.line(root))
        if len(networks) != 1:
            raise FormatError(f"expected one <NETWORK> and found {len(networks)}", xml.line(root))
        draft = Draft(source)
        draft.network.name = xml.child_text(networks[0], "name")
        _read_properties(networks[0], draft.network)
        for element in xml.children(networks[0]):
            with draft.errors_at(xml.line(element)):
                if xml.tag(element) == "variable":
                    _read_variable(element, draft)
                elif xml.tag(element) in ("definition", "probability"):
                    declared = xml.attribute(root, "version")
                    old = declared == "0.2" or (not declared and xml.tag(element) == "probability")
                    _read_table(element, draft, "child-first" if old else "child-last")
                elif xml.tag(element) not in ("name", "property"):
                    draft.report_dropped("element", None, xml.tag(element))
        return draft.build()


def _read_properties(element: xml.Element, node: Node) -> None:
    for child in xml.children(element, "property"):
        node.read_property(xml.text(child))


def _read_variable(element: xml.Element, draft: Draft) -> None:
    name = xml.child_text(element, "name")
    kind = xml.attribute(element, "type") or xml.child_text(element, "type")
    if kind.lower() not in ("", "nature", "chance", "discrete"):
        raise unsupported_node(name, kind)
    states = [xml.text(child) for child in xml.children(element, "outcome", "value")]
    node = draft.add_variable(name, states, xml.line(element))
    _read_properties(element, node)
    # aGrUM's descriptor repeats the states, and only it has the edges in full.
    descriptor = node.properties.get("fast", "")
    if descriptor.startswith((f"{name}[", f"{name}+[", f"{name}{{")):
        del node.properties["fast"]
        if edges := parse_descriptor(descriptor)[2]:
            draft.set_edges(node, edges)
    for child in xml.children(element):
        if xml.tag(child) not in ("name", "type", "outcome", "value", "property"):
            draft.report_dropped("element", name, xml.tag(child))


def _read_table(element: xml.Element, draft: Draft, order: numbers.Order) -> None:
    name = xml.child_text(element, "for")
    for child in xml.children(element):
        if xml.tag(child) in ("entry", "default"):
            raise FormatError(f"{name} uses <{xml.tag(child).upper()}>; only <TABLE> is supported")
        if xml.tag(child) not in ("for", "given", "table") and xml.text(child):
            draft.report_dropped("table property", name, xml.text(child)[:40])
    parents = [xml.text(child) for child in xml.children(element, "given")]
    table = numbers.flat_table(xml.child_text(element, "table"), order)
    draft.add_table(name, parents, table, xml.line(element))


_FIELDS = ("label", "description", "position", "properties")
_TEXT = rf'(?!".*"$){LINE}'
_KEYS = NameRules(rf"(?!.*=){LINE}", RESERVED_PROPERTY_KEYS)
_FULL = Capabilities(NameRules(LINE), NameRules(LINE), _FIELDS, _TEXT, _KEYS, NameRules(LINE))
_PORTABLE = Capabilities(PORTABLE_NAME, PORTABLE_STATE, _FIELDS, _TEXT, _KEYS, PORTABLE_NAME)


class Writer:
    """XMLBIF 0.3."""

    extensions = _EXTENSIONS

    def write(self, export: Export) -> bytes:
        network = adapt(export, _PORTABLE if export.portable else _FULL)
        root = etree.Element("BIF", VERSION="0.3")
        body = xml.add(root, "NETWORK")
        xml.add(body, "NAME", network.name or "unknown")
        for note in property_texts(network):
            xml.add(body, "PROPERTY", note)
        for variable, _ in network:
            element = xml.add(body, "VARIABLE", TYPE="nature")
            xml.add(element, "NAME", variable.name)
            for state in variable.states:
                xml.add(element, "OUTCOME", state)
            for note in property_texts(variable):
                xml.add(element, "PROPERTY", note)
        for variable, table in network:
            element = xml.add(body, "DEFINITION")
            xml.add(element, "FOR", variable.name)
            for parent in variable.parents:
                xml.add(element, "GIVEN", parent)
            xml.add(element, "TABLE", "\n             ".join(numbers.row_texts(table)))
        return xml.serialize(root)
