"""Reads GeNIe's temporal plate, by rewriting it as an ordinary node for each slice.

A node with `dynamic="plate"` repeats, and its table under <nodes> serves slice 0. Under <dynamic>
it may have a table for each `order`, which serves from that slice on. Such a table lists only the
parents that lie so many steps back, but spans the ordinary parents first, and then those of each
order up to its own. An anchor is a node outside time that touches only slice 0.
"""

from __future__ import annotations

import copy
import warnings
from collections.abc import Mapping, Sequence

import numpy as np

from bnframe import BnframeWarning, FormatError, Network
from bnframe.plugin import split_step
from bnframe_formats.shared import xml

ORDER_OF_LAGS = (
    "A temporal table spans the ordinary parents, then those of order 1, then of order 2."
)
"""The comment by which our own files say what no file of GeNIe's has confirmed."""

_MAX_ORDER = 1000
_TABLE_TAGS = ("cpt", "deterministic", "noisymax")
_NUMBER_TAGS = ("parents", "probabilities", "resultingstates", "strengths", "parameters")


class Plate:
    """The nodes of a file that has a temporal plate."""

    def __init__(self, root: xml.Element, nodes: Sequence[xml.Element]) -> None:
        self._roles: dict[str, str] = {}
        self._outside: list[xml.Element] = []
        self._inside: list[xml.Element] = []
        for node in nodes:
            role = self._roles[xml.attribute(node, "id")] = _role_of(node)
            (self._inside if role == "plate" else self._outside).append(node)
        self._tables: dict[str, dict[int, xml.Element]] = {}
        for section in xml.children(root, "dynamic"):
            for table in xml.children(section):
                self._add_table(table)
        least = 1 if "anchor" in self._roles.values() else 0
        self._slices = 1 + max((max(orders) for orders in self._tables.values()), default=least)

    @property
    def is_empty(self) -> bool:
        return not self._inside

    def elements(self) -> list[xml.Element]:
        """The nodes outside time, and then a node for each of the others in each slice."""
        if self.is_empty:
            return self._outside
        for node in self._outside:
            self._check_is_outside_time(node)
        in_slices = [self._in_slice(node, s) for s in range(self._slices) for node in self._inside]
        return self._outside + in_slices

    def names_of(self, name: str) -> list[str]:
        """The variables that a node's id stands for."""
        if self._roles.get(name) != "plate":
            return [name]
        return [f"{name}[{step}]" for step in range(self._slices)]

    def _add_table(self, table: xml.Element) -> None:
        name, order = xml.attribute(table, "id"), xml.attribute(table, "order").strip()
        if self._roles.get(name) != "plate":
            problem = "has a temporal table, but is not a node on the plate"
        elif xml.tag(table) not in _TABLE_TAGS:
            problem = f"has a temporal <{xml.tag(table)}>, which bnframe does not read"
        elif not (order.isdecimal() and len(order) < 5 and 1 <= int(order) <= _MAX_ORDER):
            problem = f"needs an order from 1 to {_MAX_ORDER:,} for its temporal table"
        elif int(order) in self._tables.get(name, ()):
            problem = f"has two tables of order {order}"
        else:
            self._tables.setdefault(name, {})[int(order)] = table
            return
        raise FormatError(f"{name} {problem}", xml.line(table))

    def _check_is_outside_time(self, node: xml.Element) -> None:
        for parent in _parents_of(node):
            if self._roles.get(parent) == "plate":
                raise FormatError(
                    f"{xml.attribute(node, 'id')} is outside the plate, and so cannot have the "
                    f"parent {parent}, which is on it",
                    xml.line(node),
                )

    def _in_slice(self, node: xml.Element, step: int) -> xml.Element:
        name = xml.attribute(node, "id")
        tables = {
            order: each for order, each in self._tables.get(name, {}).items() if order <= step
        }
        element = _with_numbers_of(tables[max(tables)], node) if tables else copy.deepcopy(node)
        for key in list(element.keys()):
            if key.lower() in ("id", "dynamic"):
                del element.attrib[key]
        element.set("id", f"{name}[{step}]")
        for old in list(xml.children(element, "parents")):
            element.remove(old)
        xml.add(element, "parents", " ".join(self._parents_in_slice(node, tables, step)))
        return element

    def _parents_in_slice(
        self, node: xml.Element, tables: Mapping[int, xml.Element], step: int
    ) -> list[str]:
        name, parents = xml.attribute(node, "id"), []
        for parent in _parents_of(node):
            role = self._roles.get(parent)
            if role == "anchor" and step and not tables:
                raise FormatError(
                    f"{name} has the anchor {parent} as a parent, and no table for step {step}",
                    xml.line(node),
                )
            if role == "plate":
                parents.append(f"{parent}[{step}]")
            elif role != "anchor" or not step:
                parents.append(parent)
        for order, table in sorted(tables.items()):
            for parent in _parents_of(table):
                if self._roles.get(parent) != "plate":
                    problem = f"has the earlier parent {parent}, which is not a node on the plate"
                    raise FormatError(f"{name} {problem}", xml.line(table))
                parents.append(f"{parent}[{step - order}]")
        return parents


def warn_if_order_of_lags_matters(network: Network) -> None:
    """Say how a table over several earlier steps was read, unless the other way is the same."""
    for name, variable in network.items():
        step = split_step(name)[1] or 0
        lags = []
        for _, parent_step in map(split_step, variable.parents):
            lags.append(0 if parent_step is None else step - parent_step)
        if len(set(lags) - {0}) < 2:
            continue
        table = np.asarray(network.table(name))
        oldest_first = sorted(range(len(lags)), key=lambda axis: (lags[axis] > 0, -lags[axis]))
        if not np.array_equal(table.ravel(), table.transpose(*oldest_first, -1).ravel()):
            message = (
                f"the table of {name} was read with its parents in the order "
                f"{', '.join(variable.parents)}; no file of GeNIe's confirms that the later step "
                "comes first, so check one of its rows"
            )
            warnings.warn(message, BnframeWarning, stacklevel=2)
            return


def _role_of(node: xml.Element) -> str:
    name, role = xml.attribute(node, "id"), xml.attribute(node, "dynamic").strip().lower()
    if role == "terminal":
        problem = (
            "is a terminal node, which follows the last step; bnframe's runs have no last step"
        )
    elif role not in ("", "plate", "anchor"):
        problem = f"has dynamic={role!r:.40}, where plate or anchor was expected"
    elif role == "plate" and xml.tag(node) not in _TABLE_TAGS:
        problem = f"is on the plate and is a <{xml.tag(node)}>, which bnframe does not read there"
    else:
        return role
    raise FormatError(f"{name} {problem}", xml.line(node))


def _parents_of(node: xml.Element) -> list[str]:
    return xml.child_text(node, "parents").split()


def _with_numbers_of(table: xml.Element, node: xml.Element) -> xml.Element:
    """A node with its own states and properties, and the kind and numbers of a temporal table."""
    element = copy.deepcopy(node)
    element.tag, element.sourceline = table.tag, table.sourceline  # type: ignore[misc]
    for old in list(xml.children(element, *_NUMBER_TAGS)):
        element.remove(old)
    element.extend(copy.deepcopy(child) for child in xml.children(table, *_NUMBER_TAGS))
    return element
