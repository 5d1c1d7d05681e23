"""Reads a table of scenarios, which has a row for each, and a column for each variable."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence

from bnframe.core.errors import DataError, TooLargeError, listing, note, suggestion, warn
from bnframe.core.limits import MAX_SCENARIOS
from bnframe.core.network import Network
from bnframe.core.values import StateNames, is_ambiguous, normalize_spelling
from bnframe.inference.conditions import intervention_key, name_in_key
from bnframe.rows.coding import match_columns, no_variable_error
from bnframe.rows.notes import Tally, messages_of
from bnframe.rows.parts import Block, parts_of
from bnframe.rows.reading import ReadOptions

_NAME_COLUMNS = ("scenario", "scenarios", "name", "case")


def read_scenarios(
    table: object, network: Network, reading: ReadOptions
) -> dict[str, dict[str, str]]:
    """The filled cells of each scenario, by the variable or the intervention that they are for."""
    keys = [*network, *(key for key in map(intervention_key, network) if key not in network)]
    scenarios: dict[str, dict[str, str]] = {}
    tally = Tally()
    for part in parts_of(table, reading, keys):
        header, index = part.header()
        places = match_columns(keys, header, part.origin)
        if not places:
            raise no_variable_error(part.origin, header, network)
        for block in part.blocks():
            if block.first_row + block.batch.num_rows > MAX_SCENARIOS:
                raise TooLargeError(
                    f"{part.origin} has over {MAX_SCENARIOS:,} scenarios; predict takes any number"
                )
            tally += block.tally
            _add_rows(block, places, header, index, network, scenarios)
    for message in messages_of(tally):
        note(message)
    if not scenarios:
        raise DataError("the table of scenarios has no rows")
    return scenarios


def _add_rows(
    block: Block,
    places: dict[str, int],
    header: Sequence[str],
    index: Sequence[str],
    network: Network,
    scenarios: dict[str, dict[str, str]],
) -> None:
    columns = [_texts(block, place) for place in range(len(header))]
    _check_is_not_transposed(block, places, columns[0], network)
    others = [place for place, texts in enumerate(columns) if any(texts)]
    others = [place for place in others if place not in places.values()]
    name_place = _name_column(block.origin, header, others, index, network)

    for row in range(block.batch.num_rows):
        cells = {key: columns[place][row] for key, place in places.items() if columns[place][row]}
        name = "" if name_place is None else columns[name_place][row]
        if not name and not cells:
            continue
        name = name or f"row {block.first_row + row + 1}"
        if name in scenarios:
            raise DataError(f"{block.origin} has two scenarios named {name!r}")
        for key, text in cells.items():
            # A file with semicolons comes from where a point may be the mark for thousands.
            if block.notation.semicolons and _has_ambiguous_number(text, network, key):
                where = block.cell(row, places[key])
                raise DataError(f"{where}: {text} could be two numbers; add a 0, or drop the mark")
        scenarios[name] = cells


def _has_ambiguous_number(text: str, network: Network, key: str) -> bool:
    variable = network[key if key in network else name_in_key(key)]
    return text not in variable.states and any(map(is_ambiguous, re.findall(r"\d[\d.,]*\d", text)))


def _texts(block: Block, place: int) -> list[str]:
    column = block.column(place)
    texts = [*column.texts(), ""]  # A null cell comes after all the values.
    return [texts[each].strip() for each in column.places.tolist()]


def _check_is_not_transposed(
    block: Block, places: dict[str, int], first_column: Sequence[str], network: Network
) -> None:
    variables = StateNames(list(network))
    if list(places.values()) == [0] and any(
        variables.loosely(text) is not None for text in first_column
    ):
        raise DataError(
            f"{block.origin} has the variables down its first column; give each variable a "
            "column, and each scenario a row"
        )


def _name_column(
    origin: str, header: Sequence[str], others: list[int], index: Sequence[str], network: Network
) -> int | None:
    """Which of the filled columns that are no variable has the names. The rest are not read."""
    named = [place for place in others if normalize_spelling(header[place]) in _NAME_COLUMNS]
    labels = [place for place in others if place == 0 or header[place] in index]
    name_place = next(iter(named + labels), None)

    for place in others:
        if place not in named:
            _check_is_not_misspelt(header[place], origin, network)
    if name_place is not None and not named and header[name_place] not in (*index, ""):
        note(f"the column {header[name_place]} was taken for the scenarios' names")
    unread = [header[place] for place in others if place != name_place]
    if unread:
        warn(f"the network has no variable for {listing(unread)}: passed over")
    return name_place


def _check_is_not_misspelt(column: str, origin: str, network: Network) -> None:
    """Refuse a column that seems meant for a finding, since the answers would lack that."""
    spellings = {normalize_spelling(name): name for name in network}
    if re.match(r"(?i)\s*do\s*\(", column):
        hint = suggestion(column, map(intervention_key, network))
    elif near := difflib.get_close_matches(normalize_spelling(column), spellings, 1, 0.8):
        hint = f"did you mean {spellings[near[0]]!r}?"
    else:
        return
    raise DataError(f"{origin}: the column {column!r} is no variable; {hint}")
