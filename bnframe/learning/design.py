"""Settles the variables of a learning job, from its columns and any structure given."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from bnframe.errors import DataError, OptionError, listing, suggestion, unknown, warn
from bnframe.learning.arcs import Arc
from bnframe.learning.columns import Columns
from bnframe.learning.schema import Schema
from bnframe.learning.survey import survey
from bnframe.limits import MAX_HIDDEN_STATES
from bnframe.network import Network
from bnframe.rows.cells import loose
from bnframe.rows.coding import Coder, match_columns
from bnframe.rows.parts import Part
from bnframe.rows.runners import Local
from bnframe.variables import Variable


@dataclass(frozen=True)
class Design:
    """The variables, with their parents if a structure was given, and their columns."""

    variables: list[Variable]
    columns: Columns
    class_name: str | None
    notes: list[str]

    @property
    def hidden(self) -> list[str]:
        return [v.name for v in self.variables if v.name not in self.columns.names]

    def with_states(self, name: str, count: int) -> Design:
        """The same, with another number of states for a hidden variable."""
        variables = [
            replace(v, states=_numbered(count)) if v.name == name else v for v in self.variables
        ]
        return replace(self, variables=variables)


def design(
    parts: Sequence[Part],
    structure: Network | list[Arc] | None,
    hidden: Mapping[str, int | None],
    class_name: str | None,
    weight: str | None,
    ignore: Collection[str],
    schema: Schema,
    runner: Local,
) -> Design:
    origin, header = parts[0].origin, parts[0].columns()
    given = (
        list(structure)
        if isinstance(structure, Network)
        else [n for arc in structure or () for n in arc]
    )
    names = [column.strip() for column in header]
    for name, place in match_columns(list(dict.fromkeys(given)), header, origin).items():
        names[place] = name

    def column(name: str) -> str:
        if not (found := match_columns([name], names, origin)):
            raise unknown("column", name, names)
        return names[found[name]]

    class_name = class_name and column(class_name)
    weight = weight and column(weight)
    skipped = {"", weight, *map(column, ignore)}
    kept = [name for name in names if name not in skipped]
    if "" in names:
        schema.left_out[""] = "it has no name"
    for name, count in hidden.items():
        if name in kept:
            raise OptionError(
                f"{name} has a column, so it is not hidden; to hide it, --ignore it too"
            )
        if count is not None and not 2 <= count <= MAX_HIDDEN_STATES:
            raise OptionError(f"the hidden variable {name} needs 2 to {MAX_HIDDEN_STATES} states")

    if isinstance(structure, Network):
        variables = list(structure.values())
        for name in structure.keys() & hidden.keys():
            if hidden[name] not in (None, len(structure[name].states)):
                raise OptionError(
                    f"the structure gives {name} {len(structure[name].states)} states"
                )
        if extra := [name for name in kept if name not in structure]:
            schema.left_out[listing(extra)] = "not in the structure"
        kept = [name for name in kept if name in structure]
    else:
        variables = _surveyed(
            parts, Columns(kept, weight, schema.reading), class_name, schema, runner
        )
        kept = [variable.name for variable in variables]
        for name in [name for name in given if name in schema.left_out]:
            raise DataError(f"the structure needs the column {name}, but {schema.left_out[name]}")
    if not kept:
        reasons = listing(f"{name}: {why}" for name, why in schema.left_out.items())
        raise DataError(f"{origin} has no column to learn from ({reasons})")
    if class_name and class_name not in kept:
        raise DataError(
            f"{class_name} cannot be the class: {schema.left_out.get(class_name, 'it is left out')}"
        )

    present = {variable.name for variable in variables}
    added = [name for name in dict.fromkeys([*given, *hidden]) if name not in present]
    variables += [Variable(name, _numbered(hidden.get(name) or 2)) for name in added]
    if isinstance(structure, list):
        arcs = dict.fromkeys(structure)
        variables = [replace(v, parents=[p for p, c in arcs if c == v.name]) for v in variables]
    unused = [name for name in names if name and name not in given]
    for name in [v.name for v in variables if v.name not in kept and v.name not in hidden]:
        twins = [other for other in kept if loose(other) == loose(name)]
        if (hint := suggestion(name, twins or unused)).startswith("did you mean"):
            warn(f"{name} has no column, so it is taken to be hidden; {hint}")
    return Design(variables, Columns(kept, weight, schema.reading), class_name, schema.notes())


def _surveyed(
    parts: Sequence[Part], columns: Columns, class_name: str | None, schema: Schema, runner: Local
) -> list[Variable]:
    profiles = survey(parts, columns, class_name, runner)
    found = dict[str, Variable | None]()
    if class_name in profiles:
        found[class_name] = target = schema.variable(
            class_name, profiles[class_name], is_class=True
        )
        if target and target.edges is None:
            schema.class_of = Coder(target, schema.reading).code
    found |= {name: schema.variable(name, p) for name, p in profiles.items() if name not in found}
    return [variable for name in columns.names if (variable := found[name])]


def _numbered(count: int) -> list[str]:
    return [f"s{number}" for number in range(1, count + 1)]
