"""Tells what each sheet of a workbook holds, by its cells and not by its place or its title."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

from bnframe import BnframeError, FormatError
from bnframe_formats.workbook import layout
from bnframe_formats.workbook.sheets import Cell, Row, Sheet, Workbook
from bnframe_formats.workbook.tables import Form, TableSheet
from bnframe_formats.workbook.values import Labels, folded, is_number, listing, mistakes_at
from bnframe_formats.workbook.variables import header_of_variables


def may_hold_network(data: bytes) -> bool:
    """Whether a workbook has a sheet of variables, as most do not, or is too damaged to tell."""
    try:
        book = Workbook(data)
        tops = (book.sheet(title, only_top=True) for title in book.titles)
        return bool(_usual_titles(book)) or any(map(header_of_variables, tops))
    except BnframeError:
        return True


def _usual_titles(book: Workbook) -> list[str]:
    return [title for title in book.titles if folded(title) == folded(layout.VARIABLES_TITLE)]


def find_variables(book: Workbook) -> tuple[Sheet, int]:
    """The sheet of variables, and the number of its header row.

    If several sheets have its headings, as a copy would, it is the one with the usual title.
    """
    usual_titles = _usual_titles(book)
    for titles in (usual_titles, book.titles):
        headers = {}
        for title in titles:
            if header := header_of_variables(book.sheet(title, only_top=True)):
                headers[title] = header
        if len(headers) > 1:
            raise FormatError(
                f"the sheets {listing(map(repr, headers))} all seem to list the variables; give "
                f"the title {layout.VARIABLES_TITLE} to the one that counts"
            )
        if headers:
            title, header = headers.popitem()
            return book.sheet(title), header

    headings = f"a header row with the headings {layout.NAME} and {layout.STATES}"
    if usual_titles:
        raise Cell(usual_titles[0], 1, 1).mistake(f"the sheet of variables needs {headings}")
    raise FormatError(
        f"the workbook seems to hold rows of data, and not a network, since no sheet has "
        f"{headings}; to make a network from rows, use the command learn"
    )


def find_tables(
    sheets: Iterable[Sheet], forms: Mapping[str, Form], variables: Labels
) -> tuple[dict[str, TableSheet], list[Sheet]]:
    """The sheet of each variable that has one, and the sheets of notes that are left over."""
    tables: dict[str, TableSheet] = {}
    others = []
    for sheet in sheets:
        name, name_row = _owner(sheet, variables)
        header = _find_header(sheet, forms[name], name_row) if name and name in forms else None
        if name is None or header is None:
            others.append(sheet)
            continue

        # Notes may begin with a variable's name and mention a state, but have no more of a header.
        found, form = TableSheet(sheet, header), forms[name]
        if name not in tables:
            tables[name] = found
        elif not _has_most_headings(found, form):
            others.append(sheet)
        elif not _has_most_headings(tables[name], form):
            others.append(tables[name].sheet)
            tables[name] = found
        else:
            raise _first_cell(sheet, name_row or header).mistake(
                f"{name} has a table in sheet {tables[name].sheet.title!r} already; delete one of "
                "the two, or change the name at its top"
            )

    without_table = [form for name, form in forms.items() if name not in tables]
    for sheet in others:
        _check_is_not_a_table(sheet, without_table, forms, variables)
    return tables, others


def _owner(sheet: Sheet, variables: Labels) -> tuple[str | None, int]:
    """The variable that a sheet is about, and the row that names it, or 0 if only its title does.

    The name stands above the numbers, and apart from any other variable's.
    """
    top_rows = sheet.top_rows()
    for number, row in top_rows:
        names = []
        for value in row.values():
            matches = variables.matches(value)
            if len(matches) == 1:
                names.append(variables.names[matches[0]])
        if len(names) == 1 and not _is_above_numbers(sheet, number, row):
            return names[0], number
        if names:  # these are the parents in a header, so the name should have come before
            break

    # A sheet that begins with its header has only its title to go by.
    matches = variables.matches(sheet.title)
    if len(matches) == 1 and top_rows and len(top_rows[0][1]) > 1:
        return variables.names[matches[0]], 0
    return None, 0


def _is_above_numbers(sheet: Sheet, number: int, row: Row) -> bool:
    """Whether a row that names a variable is a header, in which that variable is a parent."""
    if len(row) == 1:
        return False
    has_sum = any(_is_sum(value) for value in row.values())
    return has_sum or any(map(is_number, sheet.rows.get(number + 1, {}).values()))


def _find_header(sheet: Sheet, form: Form, name_row: int) -> int | None:
    """The first of the rows below the name that have the most headings, if any has one."""
    header, most = None, 0
    for number, row in sheet.top_rows():
        count = form.count_headings(row) if number > name_row else 0
        if count > most:
            header, most = number, count
        if count == form.needed:
            break
    return header


def _has_most_headings(found: TableSheet, form: Form) -> bool:
    return form.count_headings(found.sheet.rows[found.header]) > form.needed / 2


def _check_is_not_a_table(
    sheet: Sheet, without_table: Sequence[Form], forms: Mapping[str, Form], variables: Labels
) -> None:
    """Refuse a sheet that was meant as a table, so that its numbers are not passed over."""
    if not sheet.rows:
        return
    name, name_row = _owner(sheet, variables)
    if name is None:
        if _has_sums(sheet) or any(_has_header(sheet, form) for form in without_table):
            raise _unknown_variable(sheet, variables)
        return

    cell = _first_cell(sheet, name_row or min(sheet.rows))
    has_numbers = any(is_number(value) for _, row in sheet.top_rows() for value in row.values())
    if name not in forms and _has_sums(sheet):
        raise cell.mistake(f"{name} is of a kind that has no table; change that, or delete this")
    if has_numbers and name in forms and forms[name] in without_table:
        headings = listing([*forms[name].keys, *forms[name].columns])
        raise cell.mistake(f"below the name of {name} there must be a header row with {headings}")


def _unknown_variable(sheet: Sheet, variables: Labels) -> FormatError:
    number, row = sheet.top_rows()[0]
    cell = _first_cell(sheet, number)
    if len(row) == 1:
        with mistakes_at(cell):
            variables.position(row[cell.column], "this is a table, but there is no variable")
    return cell.mistake("this table does not say whose it is; put the variable's name above it")


def _has_header(sheet: Sheet, form: Form) -> bool:
    return any(form.count_headings(row) == form.needed for _, row in sheet.top_rows())


def _has_sums(sheet: Sheet) -> bool:
    """Whether a sheet has a column of sums that begins with 1, as a table does."""
    for number, row in sheet.top_rows():
        for column, value in row.items():
            below = sheet.rows.get(number + 1, {}).get(column)
            if _is_sum(value) and isinstance(below, float) and math.isclose(below, 1, abs_tol=0.02):
                return True
    return False


def _is_sum(value: object) -> bool:
    return isinstance(value, str) and folded(value) == folded(layout.SUM)


def _first_cell(sheet: Sheet, row: int) -> Cell:
    return sheet.cell(row, min(sheet.rows[row]))
