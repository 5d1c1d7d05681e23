"""An Excel workbook, in which an expert can read a network and type its numbers.

The first sheet lists the variables, and each variable with numbers has a sheet of its own.
docs/reference/formats.md describes them, and `layout` has the words and limits that both
directions share.

`writer` lays the sheets out. `reader` takes the cells from `sheets`, the graph from `variables`
and the numbers from `tables`, once `finding` has told which sheet is whose. `values` says what a
typed cell means, and `quoting` keeps awkward text whole.

Those modules are imported on use, since every command asks every format if it knows a file.
"""

from __future__ import annotations

from dataclasses import dataclass

from bnframe import Network
from bnframe.plugin import Export, Source, option


@dataclass(frozen=True)
class Reader:
    """An Excel workbook with a sheet of variables, and a sheet for each table."""

    extensions = (".xlsx",)

    blank: bool = option(False, "Take empty rows and missing tables as uniform")

    def recognizes(self, source: Source) -> bool:
        # A workbook is a zip file, in which the names of the members are not compressed.
        if not source.data.startswith(b"PK\x03\x04") or b"xl/workbook.xml" not in source.data:
            return False
        from bnframe_formats.workbook.finding import may_hold_network

        return may_hold_network(source.data)

    def read(self, source: Source) -> Network:
        from bnframe_formats.workbook.reader import read_network

        return read_network(source, self.blank)


@dataclass(frozen=True)
class Writer:
    """An Excel workbook with a sheet of variables, and a sheet for each table."""

    extensions = (".xlsx",)
    kinds = frozenset({"dense", "noisy-max", "gaussian", "equation", "decision", "utility"})

    blank: bool = option(False, "Leave the tables empty, to be filled in")

    def write(self, export: Export) -> bytes:
        from bnframe_formats.workbook.writer import write_network

        return write_network(export, self.blank)
