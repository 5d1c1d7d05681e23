"""Settles the variables of a learning job, from its columns and any structure given."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bnframe.core.errors import DataError, OptionError, listing, suggestion, warn
from bnframe.core.limits import MAX_HIDDEN_STATES
from bnframe.core.network import Network
from bnframe.core.values import exact_number, normalize_spelling
from bnframe.core.variables import Variable
from bnframe.learning.arcs import Arc
from bnframe.learning.columns import Columns
from bnframe.learning.schema import Schema
from bnframe.learning.survey import Profile, survey
from bnframe.learning.weights import weight_scale
from bnframe.rows.coding import NO_HEADER, column_names
from bnframe.rows.parts import Part, is_index_name
from bnframe.rows.reading import ReadOptions, as_names, find_columns
from bnframe.rows.runners import LocalRunner

DEFAULT_BINS = 5


@dataclass(frozen=True)
class Roles:
    """What the user has said about the variables. `constrained` are named in tiers or arcs."""

    structure: Network | list[Arc] | None = None
    hidden: Mapping[str, int | None] = field(default_factory=dict)
    class_name: str | None = None
    weight: str | None = None
    ignore: Sequence[str] = ()
    constrained: Sequence[str] = ()

    @property
    def in_structure(self) -> list[str]:
        if isinstance(self.structure, Network):
            return list(self.structure)
        return list(dict.fromkeys(name for arc in self.structure or () for name in arc))

    @property
    def expected(self) -> Collection[str]:
        """The names that the header can be found by."""
        if isinstance(self.structure, Network):
            return self.structure
        return [*self.in_structure, *filter(None, [self.class_name, self.weight])]


@dataclass(frozen=True)
class Design:
    """The variables, with their parents if a structure was given, and their columns."""

    variables: list[Variable]
    columns: Columns
    class_name: str | None
    binned: list[str]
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


def hidden_states(hidden: Any) -> dict[str, int | None]:
    """The `hidden` argument, in which names alone leave the number of states to be chosen."""
    if hasattr(hidden, "items"):
        return {str(name): count for name, count in hidden.items()}
    return dict.fromkeys(as_names(hidden))


def design(
    parts: Sequence[Part], roles: Roles, reading: ReadOptions, bins: int, runner: LocalRunner
) -> Design:
    origin, (header, index) = parts[0].origin, parts[0].header()
    names = column_names(header, roles.in_structure, origin)
    reading = reading.match_names(names)
    class_name = roles.class_name and _one_column(roles.class_name, names)
    weight = roles.weight and _one_column(roles.weight, names)
    named = [*roles.in_structure, *roles.constrained, *reading.categorical, *reading.numeric]
    spellings = {normalize_spelling(name) for name in [*named, class_name or ""]}
    schema = Schema(
        reading, bins, [name for name in names if normalize_spelling(name) in spellings]
    )

    skipped = {weight, *find_columns(roles.ignore, names)}
    labels = [name for name, column in zip(names, header) if column in index]
    if weight:  # `groupby` leaves the variables of a table of counts in its named index
        labels = [name for name in labels if name.rstrip("_") == "index" or is_index_name(name)]
    kept = _candidates([name for name in names if name not in skipped], labels, schema)
    _check_hidden(roles, kept)
    scale = weight_scale(parts, weight, reading, runner) if weight else 1.0
    columns = Columns(kept, weight, reading, scale)

    if isinstance(roles.structure, Network):
        variables = list(roles.structure.values())
        if extra := [name for name in kept if name not in roles.structure]:
            schema.left_out[listing(extra)] = "not in the structure"
    else:
        variables = _surveyed(parts, columns, class_name, schema, runner)
        for name in [name for name in roles.in_structure if name in schema.left_out]:
            raise DataError(f"the structure needs the column {name}, but {schema.left_out[name]}")
    present = {variable.name for variable in variables}
    kept = [name for name in kept if name in present]
    if not kept:
        reasons = listing(f"{name}: {why}" for name, why in schema.left_out.items())
        raise DataError(f"{origin} has no column to learn from ({reasons}){_layout_hint(parts)}")
    if class_name and class_name not in kept:
        why = schema.left_out.get(class_name, "it is left out")
        raise DataError(f"{class_name} cannot be the class: {why}")
    if bins != DEFAULT_BINS and (schema.class_of or not schema.binned):
        why = "the class decides the intervals" if schema.binned else "no column is binned"
        warn(f"--bins has no effect, since {why}")

    for name in dict.fromkeys([*roles.in_structure, *roles.hidden]):
        if name not in present:
            variables.append(Variable(name, _numbered(roles.hidden.get(name) or 2)))
    if isinstance(roles.structure, list):
        arcs = dict.fromkeys(roles.structure)
        variables = [replace(v, parents=[p for p, c in arcs if c == v.name]) for v in variables]
    _warn_of_misspellings(roles, names)
    notes = schema.notes()
    for name in ("Freq", "count"):  # as R and pandas call the column of a table of counts
        if name in kept and name not in schema.wanted and not weight:
            notes.append(f"{name} was learnt as a variable; if it counts cases, use --weights")
    columns = replace(columns, names=kept, with_stray_words=schema.with_stray_words)
    if len(parts) > 1 and not isinstance(roles.structure, Network):
        columns = replace(columns, header=[*header, *roles.ignore])
    return Design(variables, columns, class_name, schema.binned, notes)


def _one_column(name: str, names: Sequence[str]) -> str:
    found = find_columns([name], names)
    if len(found) > 1:
        raise OptionError(f"expected one column, not {listing(found)}")
    return found[0]


def _candidates(names: Sequence[str], index: Sequence[str], schema: Schema) -> list[str]:
    """The columns that may be variables: not the unnamed, nor those that only label the rows."""
    if "" in names:
        schema.left_out[""] = "it has no name"
    names = [name for name in names if name]
    if any(name not in index for name in names):
        for name in [name for name in names if name in index and name not in schema.wanted]:
            schema.left_out[name] = (
                "it is the index that labels the rows; to keep it, use --categorical or --numeric"
            )
    return [name for name in names if name not in schema.left_out]


def _check_hidden(roles: Roles, kept: Sequence[str]) -> None:
    for name, count in roles.hidden.items():
        if name in kept:
            raise OptionError(
                f"{name} has a column, so it is not hidden; to hide it, --ignore it too"
            )
        if count is not None and count not in range(2, MAX_HIDDEN_STATES + 1):
            raise OptionError(f"the hidden variable {name} needs 2 to {MAX_HIDDEN_STATES} states")
        if isinstance(roles.structure, Network) and name in roles.structure:
            states = len(roles.structure[name].states)
            if count not in (None, states):
                raise OptionError(f"the structure gives {name} {states} states")


def _surveyed(
    parts: Sequence[Part],
    columns: Columns,
    class_name: str | None,
    schema: Schema,
    runner: LocalRunner,
) -> list[Variable]:
    profiles = survey(parts, columns, class_name, schema.wanted, runner)
    if parts[0].kind in ("text", "xlsx") and schema.reading.header_row is None:
        _warn_of_data_as_header(profiles)
    found: dict[str, Variable | None] = {}
    if class_name in profiles:  # first, since it decides the others' intervals
        found[class_name] = target = schema.variable(class_name, profiles[class_name], True)
        if target and target.edges is None:
            schema.class_of = columns.coder(target).code
    for name, profile in profiles.items():
        if name not in found:
            found[name] = schema.variable(name, profile)
    return [variable for name in columns.names if (variable := found[name])]


def _warn_of_data_as_header(profiles: Mapping[str, Profile]) -> None:
    if len(profiles) > 2 and list(profiles) == [str(k) for k in range(len(profiles))]:
        return  # as pandas names columns that have no names
    like_data = []
    for name, profile in profiles.items():
        number = exact_number(name)
        if name in {text.strip() for text in profile.texts or ()}:
            like_data.append(name)
        elif number is not None and len(values := profile.values):
            low, high = float(values[0]), float(values[-1])
            if 2 * low - high <= number <= 2 * high - low:
                like_data.append(name)
    if like_data and 2 * len(like_data) >= len(profiles):
        warn(
            f"the header has {listing(like_data, 4)}, like the cells below it; {NO_HEADER}, and "
            "if the header is repeated among the rows, remove those lines"
        )


def _layout_hint(parts: Sequence[Part]) -> str:
    if parts[0].kind != "text":
        return ""
    return "; if it was split wrongly, use --delimiter or --header-row"


def _warn_of_misspellings(roles: Roles, columns: Sequence[str]) -> None:
    """A name in the structure that has no column is hidden, which a slip must not pass for."""
    columns = [name for name in columns if name]
    given = roles.in_structure
    for name in given:
        if name in columns or name in roles.hidden:
            continue
        if isinstance(roles.structure, Network):  # whose variables were each declared on purpose
            others = [
                other
                for other in columns
                if other not in given or normalize_spelling(other) == normalize_spelling(name)
            ]
        else:
            others = [other for other in [*columns, *roles.hidden, *given] if other != name]
        if (hint := suggestion(name, others)).startswith("did you mean"):
            warn(
                f"{name} has no column, so it is taken to be hidden; {hint} "
                f"If it is meant to be hidden, say so with --hidden {name}"
            )


def _numbered(count: int) -> list[str]:
    return [f"s{number}" for number in range(1, int(count) + 1)]
