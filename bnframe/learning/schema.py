"""Settles the variables of a learning job, from its columns and any structure given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bnframe.core.errors import DataError, OptionError, listing, suggestion, warn
from bnframe.core.limits import MAX_HIDDEN_STATES
from bnframe.core.network import Network
from bnframe.core.values import exact_number, normalize_spelling
from bnframe.core.variables import Variable
from bnframe.learning.column_types import VariableBuilder
from bnframe.learning.columns import Columns
from bnframe.learning.defaults import DEFAULT_BINS
from bnframe.learning.job import Job, VariableOptions
from bnframe.learning.profiles import ColumnProfile, profile_columns
from bnframe.learning.weights import weight_scale
from bnframe.rows.coding import NO_HEADER, column_names
from bnframe.rows.parts import Part, is_index_name
from bnframe.rows.reading import find_columns, one_column
from bnframe.rows.runners import LocalRunner

_COUNT_COLUMNS = ("Freq", "count")  # as R and pandas name the last column of a table of counts


@dataclass(frozen=True)
class Schema:
    """The variables, with their parents if a structure was given, and the columns that hold them.

    `binned` names the variables whose states are intervals. `notes` are for the user's report.
    """

    variables: list[Variable]
    columns: Columns
    class_name: str | None
    binned: list[str]
    notes: list[str]

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def hidden(self) -> list[str]:
        """The variables that have no column."""
        return [name for name in self.names if name not in self.columns.names]

    def with_hidden_states(self, name: str, count: int) -> Schema:
        """The same schema, with another number of states for a hidden variable."""
        variables = list(self.variables)
        position = self.names.index(name)
        variables[position] = replace(variables[position], states=_numbered_states(count))
        return replace(self, variables=variables)


def infer_schema(
    parts: Sequence[Part], job: Job, runner: LocalRunner, quiet: bool = False
) -> Schema:
    """Decide which columns become variables, and what their states are.

    With `quiet`, there is no warning whose remedy is an argument that only `learn` has.
    """
    options = job.variables
    header, index = parts[0].header()
    names = column_names(header, options.names_in_structure, parts[0].origin)
    reading = job.reading.match_names(names)
    class_name = options.class_name and one_column(options.class_name, names)
    weight = options.weight_column and one_column(options.weight_column, names)
    intervened = options.intervention_column and one_column(options.intervention_column, names)

    mentioned = [*options.names_in_structure, *job.graph.names, class_name or ""]
    spellings = set(map(normalize_spelling, [*mentioned, *reading.categorical, *reading.numeric]))
    wanted = [name for name in names if normalize_spelling(name) in spellings]
    builder = VariableBuilder(
        reading, options.bins, wanted, fine=job.wants_fine_intervals, continuous=options.continuous
    )

    skipped = {weight, intervened, *find_columns(options.ignore, names)}
    row_labels = [name for name, column in zip(names, header) if column in index]
    if weight:  # `groupby` leaves the variables of a table of counts in its named index
        row_labels = [name for name in row_labels if _is_default_index_name(name)]
    kept = _candidate_columns([name for name in names if name not in skipped], row_labels, builder)
    _check_hidden(options, kept)
    scale = weight_scale(parts, weight, reading, runner) if weight else 1.0
    columns = Columns(kept, weight, reading, scale, interventions=intervened)

    if options.network is None:
        variables = _variables_from_cells(parts, columns, class_name, builder, runner)
        _check_structure_has_columns(options, builder.left_out)
    else:
        variables = list(options.network.values())
        extra = [name for name in kept if name not in options.network]
        if extra:
            builder.left_out[listing(extra)] = "not in the structure"
    variable_names = {variable.name for variable in variables}
    kept = [name for name in kept if name in variable_names]
    _check_enough_is_kept(kept, class_name, builder.left_out, parts[0])
    _warn_of_unused_bins(builder)
    if not quiet:
        _warn_if_none_is_continuous(variables, options)
        _warn_of_misspellings(options, names)
    variables = _with_hidden_variables_and_arcs(variables, options)

    notes = builder.notes()
    for name in _COUNT_COLUMNS:
        if name in kept and name not in wanted and not weight:
            notes.append(f"{name} was learnt as a variable; if it counts cases, use `weights`")
    columns = replace(columns, names=kept, with_stray_words=builder.with_stray_words)
    if len(parts) > 1 and options.network is None:
        columns = replace(columns, header=[*header, *options.ignore])
    return Schema(variables, columns, class_name, builder.binned, notes)


def _is_default_index_name(name: str) -> bool:
    return name.rstrip("_") == "index" or is_index_name(name)


def _candidate_columns(
    names: Sequence[str], row_labels: Sequence[str], builder: VariableBuilder
) -> list[str]:
    """The columns that may be variables: not the unnamed, nor those that only label the rows."""
    if "" in names:
        builder.left_out[""] = "it has no name"
    names = [name for name in names if name]
    has_other_columns = any(name not in row_labels for name in names)
    for name in names:
        if has_other_columns and name in row_labels and name not in builder.wanted:
            builder.left_out[name] = (
                "it is the index that labels the rows; to keep it, use `categorical` or `numeric`"
            )
    return [name for name in names if name not in builder.left_out]


def _check_hidden(options: VariableOptions, kept: Sequence[str]) -> None:
    for name, count in options.hidden.items():
        if name in kept:
            raise OptionError(
                f"{name} has a column, so it is not hidden; to hide it, name it in `ignore` too"
            )
        if count is not None and count not in range(2, MAX_HIDDEN_STATES + 1):
            raise OptionError(f"the hidden variable {name} needs 2 to {MAX_HIDDEN_STATES} states")
        if isinstance(options.structure, Network) and name in options.structure:
            states = len(options.structure[name].states)
            if count is not None and not states:
                raise OptionError(f"the structure makes {name} continuous, so it has no states")
            if count not in (None, states):
                raise OptionError(f"the structure gives {name} {states} states")


def _variables_from_cells(
    parts: Sequence[Part],
    columns: Columns,
    class_name: str | None,
    builder: VariableBuilder,
    runner: LocalRunner,
) -> list[Variable]:
    """A variable for each column that is not left out, from a first pass over the rows."""
    profiles = profile_columns(
        parts, columns, class_name, builder.wanted, runner, builder.continuous
    )
    if parts[0].kind in ("text", "xlsx") and builder.reading.header_row is None:
        _warn_of_data_as_header(profiles)
    built: dict[str, Variable | None] = {}
    if class_name in profiles:  # first, since it decides the others' intervals
        class_variable = builder.build(class_name, profiles[class_name], is_class=True)
        built[class_name] = class_variable
        if class_variable and class_variable.continuous:
            builder.regression = True
        elif class_variable and class_variable.edges is None:
            builder.class_of = columns.coder(class_variable).code
    for name, profile in profiles.items():
        if name not in built:
            built[name] = builder.build(name, profile)
    in_column_order = [built[name] for name in columns.names]
    return [variable for variable in in_column_order if variable is not None]


def _check_structure_has_columns(options: VariableOptions, left_out: Mapping[str, str]) -> None:
    for name in options.names_in_structure:
        if name in left_out:
            raise DataError(f"the structure needs the column {name}, but {left_out[name]}")


def _check_enough_is_kept(
    kept: Sequence[str], class_name: str | None, left_out: Mapping[str, str], part: Part
) -> None:
    if not kept:
        reasons = listing(f"{name}: {reason}" for name, reason in left_out.items())
        hint = ""
        if part.kind == "text":
            hint = "; if it was split wrongly, use `delimiter` or `header_row`"
        raise DataError(f"{part.origin} has no column to learn from ({reasons}){hint}")
    if class_name and class_name not in kept:
        reason = left_out.get(class_name, "it is left out")
        raise DataError(f"{class_name} cannot be the class: {reason}")


def _warn_of_unused_bins(builder: VariableBuilder) -> None:
    if builder.bins == DEFAULT_BINS:
        return
    if not builder.binned:
        warn("`bins` has no effect, since no column is binned")
    elif builder.class_of and not builder.fine:
        warn("`bins` has no effect, since the class decides the intervals")


def _warn_if_none_is_continuous(variables: Sequence[Variable], options: VariableOptions) -> None:
    if not options.continuous or any(variable.continuous for variable in variables):
        return
    if options.network is None:
        warn("`continuous` has no effect, since no column was taken as `numeric`")
    else:
        warn(
            "`continuous` has no effect, since the structure gives every variable states; "
            "give only its arcs"
        )


def _with_hidden_variables_and_arcs(
    variables: Sequence[Variable], options: VariableOptions
) -> list[Variable]:
    """Add the variables that the user named but that have no column, and any list of arcs."""
    by_name = {variable.name: variable for variable in variables}
    for name in [*options.names_in_structure, *options.hidden]:
        if name not in by_name:
            by_name[name] = Variable(name, _numbered_states(options.hidden.get(name) or 2))
    if isinstance(options.structure, list):
        arcs = dict.fromkeys(options.structure)
        for name, variable in by_name.items():
            parents = [parent for parent, child in arcs if child == name]
            by_name[name] = replace(variable, parents=parents)
    return list(by_name.values())


def _warn_of_data_as_header(profiles: Mapping[str, ColumnProfile]) -> None:
    """Warn if half of the columns' names look like the cells below them."""
    if len(profiles) > 2 and list(profiles) == [str(place) for place in range(len(profiles))]:
        return  # as pandas names columns that have no names
    like_data = []
    for name, profile in profiles.items():
        number = exact_number(name)
        if name in {text.strip() for text in profile.texts or ()}:
            like_data.append(name)
        elif number is not None and profile.numbers:
            values = profile.values
            if not len(values):
                continue
            low, high = float(values[0]), float(values[-1])
            if 2 * low - high <= float(number) <= 2 * high - low:
                like_data.append(name)
    if like_data and 2 * len(like_data) >= len(profiles):
        warn(
            f"the header has {listing(like_data, 4)}, like the cells below it; {NO_HEADER}, and "
            "if the header is repeated among the rows, remove those lines"
        )


def _warn_of_misspellings(options: VariableOptions, columns: Sequence[str]) -> None:
    """Warn of a name in the structure that has no column, if it looks like a misspelling."""
    columns = [name for name in columns if name]
    given = options.names_in_structure
    for name in given:
        if name in columns or name in options.hidden:
            continue
        if isinstance(options.structure, Network):
            # A network declares each variable on purpose, so one is no misspelling of another.
            others = [
                other
                for other in columns
                if other not in given or normalize_spelling(other) == normalize_spelling(name)
            ]
        else:
            others = [other for other in [*columns, *options.hidden, *given] if other != name]
        hint = suggestion(name, others)
        if hint.startswith("did you mean"):
            warn(
                f"{name} has no column, so it is taken to be hidden; {hint} "
                f"If it is meant to be hidden, say so with `hidden={{{name!r}: None}}`"
            )


def _numbered_states(count: int) -> list[str]:
    return [f"s{number}" for number in range(1, int(count) + 1)]
