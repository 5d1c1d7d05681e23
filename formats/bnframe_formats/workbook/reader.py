"""Reads a network from a workbook: first the variables, and then the table of each."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from bnframe import BnframeWarning, Loss, Network, NetworkError, TooLargeError
from bnframe.plugin import Source, check_table_size
from bnframe_formats.workbook import layout
from bnframe_formats.workbook.finding import find_tables, find_variables
from bnframe_formats.workbook.sheets import Sheet, Workbook
from bnframe_formats.workbook.tables import Form, TableReader
from bnframe_formats.workbook.values import Labels
from bnframe_formats.workbook.variables import (
    Declaration,
    Details,
    header_of_details,
    read_details,
    read_variables,
)

# What `Form.default_rows` gives for the kinds whose rows are not uniform.
_DEFAULTS = {"gaussian": "standard normal", "utility": "0"}


def read_network(source: Source, blank: bool) -> Network:
    """With `blank`, what is not filled in is reported, and is not a mistake."""
    book = Workbook(source.data)
    first, header = find_variables(book)
    declarations = read_variables(first, header, source.losses)
    names = Labels(list(declarations))
    forms = _forms(declarations)

    sheets = [book.sheet(title) for title in book.titles if title != first.title]
    details, sheets = _take_details(sheets, names, source.losses)
    found, notes = find_tables(sheets, forms, names)
    for sheet in notes:
        if sheet.rows:
            source.losses.append(Loss("dropped", "sheet", None, f"{sheet.title!r} was not read"))

    if book.has_comments:
        source.losses.append(Loss("dropped", "comments on cells"))

    tables = {}
    for name, form in forms.items():
        if name in found:
            tables[name] = TableReader(form, found[name], names, source.normalize)
            tables[name].read(may_lack_rows=blank)
            source.losses += tables[name].losses

    unfilled = _count_unfilled_rows(forms, tables)
    if not blank:
        _refuse_unfilled_rows(unfilled, forms, tables)
    for name, count in unfilled.items():
        detail = f"{_rows(count)} taken as {_DEFAULTS.get(forms[name].kind, 'uniform')}"
        source.losses.append(Loss("expanded", "blank table", name, detail))
    _tell_of_percentages(tables)
    return _build(source, declarations, forms, tables, details)


def _forms(declarations: Mapping[str, Declaration]) -> dict[str, Form]:
    """The form of each variable that has numbers, once they are seen to be within the limits."""
    forms = {}
    cells = 0
    for name, declaration in declarations.items():
        if declaration.distribution is not None:
            continue
        parents = [declarations[parent].variable for parent in declaration.variable.parents]
        form = forms[name] = Form(declaration, parents)
        rows = (form.row_count,) if form.is_gate else form.sizes
        try:
            check_table_size(name, (*rows, len(form.columns)), cells)
        except TooLargeError as error:
            raise TooLargeError(f"{declaration.record.cell(layout.PARENTS)}: {error}") from None
        cells += form.row_count * len(form.columns)
    return forms


def _take_details(
    sheets: list[Sheet], names: Labels, losses: list[Loss]
) -> tuple[Details, list[Sheet]]:
    """The network's details, if a sheet has them, and all the other sheets."""
    for sheet in sheets:
        if header := header_of_details(sheet):
            others = [other for other in sheets if other is not sheet]
            return read_details(sheet, header, names, losses), others
    return Details(), sheets


def _count_unfilled_rows(
    forms: Mapping[str, Form], tables: Mapping[str, TableReader]
) -> dict[str, int]:
    """The number of rows that are left to fill in, for each variable that has some."""
    counts = {}
    for name, form in forms.items():
        filled = int(tables[name].is_filled.sum()) if name in tables else 0
        if filled < form.row_count:
            counts[name] = form.row_count - filled
    return counts


def _refuse_unfilled_rows(
    unfilled: Mapping[str, int], forms: Mapping[str, Form], tables: Mapping[str, TableReader]
) -> None:
    if not unfilled:
        return
    name = next(iter(unfilled))
    if name in tables:
        index = int(tables[name].is_filled.argmin())
        cell = tables[name].first_cell(index)
        problem = f"{forms[name].row_name(index)} is not filled in"
    else:
        cell = forms[name].declaration.record.cell(layout.NAME)
        problem = f"no sheet has the name {name} at its top and a table below"
    raise cell.mistake(
        f"{problem}; fill in the {_rows(sum(unfilled.values()))} left in the workbook, or take "
        'what is blank as uniform with `options={"importer.blank": True}`'
    )


def _tell_of_percentages(tables: Mapping[str, TableReader]) -> None:
    cells = [cell for table in tables.values() for cell in table.percent_rows]
    if cells:
        warnings.warn(
            f"numbers that sum to 100 were taken as percentages in {_rows(len(cells))}, first in "
            f"{cells[0]}",
            BnframeWarning,
            stacklevel=2,
        )


def _build(
    source: Source,
    declarations: Mapping[str, Declaration],
    forms: Mapping[str, Form],
    tables: Mapping[str, TableReader],
    details: Details,
) -> Network:
    """Make the network, and give a cell to whatever mistake it finds, such as a bad sum."""
    variables = []
    distributions: dict[str, Any] = {}
    for name, declaration in declarations.items():
        properties = details.properties.get(name, {})
        variables.append(replace(declaration.variable, properties=properties))
        if name in forms:
            rows = tables[name].numbers if name in tables else forms[name].default_rows()
            distributions[name] = forms[name].distribution(rows)
        else:
            distributions[name] = declaration.distribution
    try:
        return source.network(
            variables,
            distributions,
            name=details.name,
            description=details.description,
            properties=details.properties.get(None),
        )
    except NetworkError as error:
        if error.variable is None:
            raise
        if error.variable in tables:
            raise tables[error.variable].most_suspect_cell().mistake(error) from None
        raise declarations[error.variable].record.cell(layout.EQUATION).mistake(error) from None


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"
