"""Reads the sheet of variables, and the sheet with the network's details and the properties."""

from __future__ import annotations

import graphlib
import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

from bnframe import FormatError, Loss, Variable
from bnframe.plugin import Decision, Equation
from bnframe_formats.workbook import layout, quoting
from bnframe_formats.workbook.sheets import Cell, Row, Sheet, Value
from bnframe_formats.workbook.values import Labels, folded, mistakes_at, shown, text_of

_HEADINGS = {folded(each): each for each in (*layout.COMMON_HEADINGS, *layout.KIND_WITH_HEADING)}
_HEADINGS |= {"variable": layout.NAME, "parent": layout.PARENTS, "bounds": layout.BOUNDS}
_DETAILS_HEADINGS = {folded(each): each for each in layout.DETAILS_HEADINGS}

_KINDS = Labels([layout.TABLE, "noisy-max", "gaussian", "equation", "decision", "utility"])
_OTHER_WORDS_FOR_KINDS = {"dense": layout.TABLE, "chance": layout.TABLE, "noisy-or": "noisy-max"}
_YES_AND_NO = Labels(["yes", "no"])
_FIELDS = Labels(["name", "description", "property"])


@dataclass(frozen=True)
class Record:
    """A row below a header, whose cells are found by their headings."""

    sheet: Sheet
    number: int
    columns: Mapping[str, int]

    def value(self, heading: str) -> Value | None:
        return self.sheet.rows[self.number].get(self.columns.get(heading, 0))

    def cell(self, heading: str) -> Cell:
        """The cell below a heading or, if the sheet lacks that column, the first of the row."""
        return self.sheet.cell(self.number, self.columns.get(heading, min(self.columns.values())))

    def mistakes_at(self, heading: str) -> AbstractContextManager[None]:
        return mistakes_at(self.cell(heading))

    def text(self, heading: str) -> str:
        value = self.value(heading)
        with self.mistakes_at(heading):
            return "" if value is None else text_of(value)

    def items(self, heading: str) -> list[str]:
        """The list in a cell."""
        value = self.value(heading)
        if value is None:
            return []
        with self.mistakes_at(heading):
            content = shown(value)
            if not isinstance(value, str):  # in many countries, 0,1 is typed as a number
                raise FormatError(
                    f"the spreadsheet took this list for the one value {content}; format the "
                    "cell as text, and type the list again"
                )
            return quoting.list_from_cell(content)


@dataclass(frozen=True)
class Declaration:
    """What the sheet of variables says of one variable.

    Attributes:
        kind: The word in the column of kinds.
        order: For a gate, the positions of its states from the strongest to the absent one.
        distribution: An equation or a decision, which need no sheet of their own.
    """

    variable: Variable
    kind: str
    record: Record
    order: tuple[int, ...] = ()
    distribution: Equation | Decision | None = None


@dataclass
class Details:
    """The network's name and description, and the properties of each variable or of None."""

    name: str = ""
    description: str = ""
    properties: dict[str | None, dict[str, str]] = field(default_factory=dict)


def header_of_variables(sheet: Sheet) -> int | None:
    """The number of the header row, if this is a sheet of variables."""
    return _find_header(sheet, _HEADINGS, needed=(layout.NAME, layout.STATES))


def header_of_details(sheet: Sheet) -> int | None:
    """The number of the header row, if this is a sheet of the network's details."""
    header = _find_header(sheet, _DETAILS_HEADINGS, needed=layout.DETAILS_HEADINGS)
    # A table may have parents with the names of these headings, and is told by its sums.
    if header is None or layout.SUM in sheet.rows[header].values():
        return None
    return header


def read_variables(sheet: Sheet, header: int, losses: list[Loss]) -> dict[str, Declaration]:
    """The variables by name, once they are seen to make a directed acyclic graph."""
    records: dict[str, Record] = {}
    for record in _records(sheet, header, _HEADINGS, losses):
        name, cell = record.text(layout.NAME), record.cell(layout.NAME)
        if not name:
            raise cell.mistake("the variable in this row has no name; type one, or delete the row")
        if name in records:
            first = records[name].cell(layout.NAME).address
            raise cell.mistake(f"the variable {name} is in {first} already; give each one row")
        records[name] = record
    if not records:
        raise sheet.cell(header + 1, 1).mistake("there are no variables; give each one a row")

    names = Labels(list(records))
    declarations = {name: _declaration(name, record, names) for name, record in records.items()}
    _check_for_cycles(declarations)
    for declaration in declarations.values():
        _check_kinds_of_parents(declaration, declarations)
    return declarations


def read_details(sheet: Sheet, header: int, names: Labels, losses: list[Loss]) -> Details:
    details = Details()
    seen: dict[tuple[str, str | None, str], Cell] = {}
    for record in _records(sheet, header, _DETAILS_HEADINGS, losses):
        which = _choice(record, "Field", _FIELDS, "there is no field")
        key, value = record.text("Key"), record.text("Value")
        owner = None
        if record.value("Variable") is not None:
            owner = _choice(record, "Variable", names, "there is no variable")

        cell = record.cell("Field")
        first = seen.setdefault((which, owner, key), cell)
        if first != cell:
            raise cell.mistake(f"this {which} is in row {first.row} already; give it once")
        if which == "property":
            details.properties.setdefault(owner, {})[key] = value
        elif owner is not None or key:
            raise cell.mistake(f"the network's {which} takes no key or variable; a property does")
        elif which == "name":
            details.name = value
        else:
            details.description = value
    return details


def unread_column(sheet: Sheet, column: int, variable: str | None = None) -> Loss:
    """The loss of a column of notes."""
    letters = sheet.cell(1, column).address.removesuffix("1")
    return Loss("dropped", "column", variable, f"{letters} of sheet {sheet.title!r} was not read")


def _headings_in(row: Row, headings: Mapping[str, str]) -> dict[int, str]:
    """The known headings in a row, by column."""
    found = {}
    for column, value in row.items():
        if isinstance(value, str) and (text := folded(value.replace("_", " "))) in headings:
            found[column] = headings[text]
    return found


def _find_header(sheet: Sheet, headings: Mapping[str, str], needed: Iterable[str]) -> int | None:
    for number, row in sheet.top_rows():
        if set(needed) <= set(_headings_in(row, headings).values()):
            return number
    return None


def _records(
    sheet: Sheet, header: int, headings: Mapping[str, str], losses: list[Loss]
) -> list[Record]:
    """The rows that have something below a known heading. Other columns are reported."""
    columns: dict[str, int] = {}
    for column, heading in _headings_in(sheet.rows[header], headings).items():
        if heading in columns:
            first = sheet.cell(header, columns[heading]).address
            raise sheet.cell(header, column).mistake(
                f"this heading and that in {first} both mean {heading}; rename or delete one"
            )
        columns[heading] = column

    known_columns = set(columns.values())
    for column in sorted(sheet.columns_below(header) - known_columns):
        losses.append(unread_column(sheet, column))

    records = []
    for number, row in sheet.rows_below(header):
        if not known_columns.isdisjoint(row):
            records.append(Record(sheet, number, columns))
    return records


def _choice(record: Record, heading: str, labels: Labels, unknown: str) -> str:
    """The one of some names that a cell stands for."""
    value = record.value(heading)
    with record.mistakes_at(heading):
        return labels.names[labels.position("" if value is None else value, unknown)]


def _declaration(name: str, record: Record, names: Labels) -> Declaration:
    kind = _kind(name, record)
    variable = _variable(name, kind, record, names)
    declaration = Declaration(variable, kind, record)
    if kind == "noisy-max":
        return replace(declaration, order=_order(variable, record))
    if kind == "equation":
        text = record.text(layout.EQUATION)
        if not text:
            raise record.cell(layout.EQUATION).mistake(
                f"{name} has no equation; type one such as Normal(0, 1), with no = before it, "
                f"below the heading {layout.EQUATION}"
            )
        return replace(declaration, distribution=Equation(text, quiet=True))
    if kind == "decision":
        answer = "yes"
        if record.value(layout.REMEMBERS) is not None:
            answer = _choice(record, layout.REMEMBERS, _YES_AND_NO, "there is no answer")
        return replace(declaration, distribution=Decision(answer == "yes"))
    return declaration


def _kind(name: str, record: Record) -> str:
    word = folded(record.text(layout.KIND))
    if not word:
        kind = layout.TABLE if record.value(layout.EQUATION) is None else "equation"
    elif word in _OTHER_WORDS_FOR_KINDS:
        kind = _OTHER_WORDS_FOR_KINDS[word]
    else:
        kind = _choice(record, layout.KIND, _KINDS, "there is no kind")

    for heading, its_kind in layout.KIND_WITH_HEADING.items():
        if kind != its_kind and record.value(heading) is not None:
            raise record.cell(heading).mistake(
                f"{name} has the kind {kind}, and this column is for the kind {its_kind}; change "
                "the kind, or empty this cell"
            )
    return kind


def _variable(name: str, kind: str, record: Record, names: Labels) -> Variable:
    """The variable, built a field at a time so that each mistake has its own cell."""
    states = record.items(layout.STATES)
    with record.mistakes_at(layout.STATES):
        if states and kind in ("gaussian", "utility"):
            raise FormatError(f"{name} is a {kind}, which has no states; empty this cell")
        if not states and kind in (layout.TABLE, "noisy-max", "decision"):
            raise FormatError(f"{name} has no states; list them with commas, as in: yes, no")
        variable = Variable(name, states)

    parents = _parents(name, record, names)
    with record.mistakes_at(layout.PARENTS):
        variable = replace(variable, parents=parents)

    if position := record.items(layout.POSITION):
        with record.mistakes_at(layout.POSITION):
            x, y = _numbers(position, 2, f"the position of {name}")
            variable = replace(variable, position=(x, y))

    if items := record.items(layout.BOUNDS):
        with record.mistakes_at(layout.BOUNDS):
            if not states:
                raise FormatError(f"{name} has no states to be intervals; empty this cell")
            bounds = _numbers(items, len(states) + 1, f"the interval bounds of {name}")
            if not all(low < high for low, high in itertools.pairwise(bounds)):
                raise FormatError(f"the interval bounds of {name} must increase")
            variable = replace(variable, edges=bounds)

    label, description = record.text(layout.LABEL), record.text(layout.DESCRIPTION)
    return replace(variable, label=label, description=description)


def _parents(name: str, record: Record, names: Labels) -> list[str]:
    value = record.value(layout.PARENTS)
    typed: list[Value]
    if value is not None and not isinstance(value, str) and names.matches(value):
        typed = [value]  # one parent, whose name looks like a number or a date
    else:
        typed = [quoting.as_cell(item) for item in record.items(layout.PARENTS)]
    unknown = f"{name} has the unknown parent"
    with record.mistakes_at(layout.PARENTS):
        return [names.names[names.position(parent, unknown)] for parent in typed]


def _numbers(items: Sequence[str], count: int, what: str) -> list[float]:
    try:
        numbers = [float(item.replace("\N{MINUS SIGN}", "-")) for item in items]
    except ValueError:
        numbers = []
    if len(numbers) != count:
        raise FormatError(
            f"{what} must be {count} numbers, with decimal points, and with commas between them"
        )
    return numbers


def _order(variable: Variable, record: Record) -> tuple[int, ...]:
    """The order of a gate's states, which by default is the one in which they are listed."""
    typed = record.items(layout.ORDER) or variable.states
    states, unknown = Labels(variable.states), f"{variable.name} has no state"
    with record.mistakes_at(layout.ORDER):
        order = [states.position(quoting.as_cell(state), unknown) for state in typed]
        if sorted(order) != list(range(len(variable.states))):
            raise FormatError(f"list each state of {variable.name} once, the strongest first")
    return tuple(order)


def _check_for_cycles(declarations: Mapping[str, Declaration]) -> None:
    """`Network` checks this too, but only after the tables, whose parents would be at odds."""
    graph = {name: declaration.variable.parents for name, declaration in declarations.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        cell = declarations[cycle[-1]].record.cell(layout.PARENTS)
        if len(cycle) > 12:
            cycle = [*cycle[:10], "...", cycle[-1]]
        raise cell.mistake(
            f"the arcs form a cycle: {' -> '.join(cycle)}; remove one of those parents"
        ) from None


def _check_kinds_of_parents(child: Declaration, declarations: Mapping[str, Declaration]) -> None:
    name, cell = child.variable.name, child.record.cell(layout.PARENTS)
    needs_states = child.kind in (layout.TABLE, "noisy-max", "utility")
    for parent in child.variable.parents:
        if declarations[parent].kind == "utility":
            raise cell.mistake(f"{name} has the parent {parent}, but a utility has no children")
        if needs_states and declarations[parent].variable.continuous:
            raise cell.mistake(
                f"{name} has the continuous parent {parent}, but the kind {child.kind} takes only "
                "parents with states; a gaussian or an equation takes any"
            )
