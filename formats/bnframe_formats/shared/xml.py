"""Reads and writes XML. No entity is expanded, and nothing outside the file is loaded."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TypeAlias

from lxml import etree

from bnframe import FormatError
from bnframe.plugin import Source

Element: TypeAlias = etree._Element

# What parsers reject at the start of a file: JavaBayes' upper-case declaration, and the blank
# lines that editors leave above a correct one.
_BAD_START = rb"\A\s*<\?XML[^>]*>|\A\s+(?=<\?xml)"
_NO_ENTITIES = "the file declares XML entities, which no network needs and bnframe never expands"


def parse(source: Source, root_tag: str) -> Element:
    """The root element, which must have this tag."""
    data = source.text.encode() if source.encoding else source.data
    if b"<!ENTITY" in data.replace(b"\0", b""):  # without zero bytes, UTF-16 reads as ASCII
        raise FormatError(_NO_ENTITIES)
    data = re.sub(_BAD_START, b"", data)
    parser = etree.XMLParser(
        encoding="utf-8" if source.encoding else None,
        resolve_entities=False,
        no_network=True,
        huge_tree=True,  # a table may be longer than libxml2's 10 MB limit on one text
    )
    try:
        root = etree.fromstring(data, parser)
    except etree.XMLSyntaxError as error:
        problem = " ".join(error.msg.split()).partition(", line ")[0]
        hint = "; name the real one with `encoding`" if "encoding" in problem.lower() else ""
        raise FormatError(f"not well-formed XML: {problem}{hint}", error.lineno) from None
    if next(root.iter(etree.Entity), None) is not None:
        raise FormatError(_NO_ENTITIES)
    if tag(root) != root_tag:
        raise FormatError(f"the root element is <{tag(root)}>, not <{root_tag}>", line(root))
    return root


def tag(element: Element) -> str:
    """The tag in lower case, without its namespace."""
    return str(element.tag).rpartition("}")[2].lower()


def line(element: Element) -> int:
    return element.sourceline or 0


def children(element: Element, *tags: str) -> Iterator[Element]:
    """The child elements that have one of these tags, or all of them if no tag is given."""
    for child in element.iterchildren(etree.Element):
        if not tags or tag(child) in tags:
            yield child


def attribute(element: Element, name: str, default: str = "") -> str:
    """The value of an attribute. `name` is in lower case, and matches any case in the file."""
    for key, value in element.items():
        if key.lower() == name:
            return value
    return default


def text(element: Element) -> str:
    """An element's text, across any comments inside it."""
    pieces = [element.text]
    pieces += [child.tail for child in element]
    return " ".join(piece for piece in pieces if piece).strip()


def child_text(element: Element, name: str) -> str:
    """The text of the one child with this tag, or an empty string if there is none."""
    found = list(children(element, name))
    if len(found) > 1:
        raise FormatError(f"<{name}> is given twice", line(found[1]))
    return text(found[0]) if found else ""


def add(parent: Element, name: str, content: str | None = None, /, **attributes: str) -> Element:
    """Append a child element."""
    element = etree.SubElement(parent, name, attributes)
    element.text = content
    return element


def serialize(root: Element) -> bytes:
    """The whole file. It has no DOCTYPE, on which pyAgrum fails."""
    body = etree.tostring(root, encoding="UTF-8", pretty_print=True, xml_declaration=False)
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + body
