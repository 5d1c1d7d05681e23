"""The arguments and flags that several commands share.

Flags that go together are the fields of a dataclass, whose methods turn them into what the Python
interface takes. `command` lets a command have such a group as one parameter.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from bnframe.cli.messages import keep_verbatim
from bnframe.core.errors import QueryError, UnknownNameError, warn
from bnframe.core.network import Network
from bnframe.core.slices import DYNAMIC, slice_count
from bnframe.core.variables import Variable, number_for
from bnframe.files.streams import is_same_file
from bnframe.files.transfer import load
from bnframe.hooks.options import Settings
from bnframe.inference.conditions import OPERATOR, is_list, states_meeting, warn_if_also_list
from bnframe.kinds.unrolling import as_dynamic, taken_as_dynamic

Json = Annotated[bool, Option("--json", help="Print JSON, for scripts.")]
Seed = Annotated[int, Option(help="The seed of whatever is random.")]
MaxMemory = Annotated[str, Option(metavar="SIZE", help="Refuse work that needs more.")]
Options = Annotated[
    list[str] | None,
    Option(
        "--option", "-o", metavar="KEY=VALUE", help="Set an option; `bnframe plugins` lists them."
    ),
]
From = Annotated[str | None, Option("--from", metavar="FORMAT", help="Read as this format.")]
To = Annotated[str | None, Option("--to", metavar="FORMAT", help="Write this format.")]
Normalize = Annotated[bool, Option("--normalize", help="Scale rows that do not sum to 1.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The text's encoding, if not guessed.")
]
Delimiter = Annotated[
    str | None, Option(metavar="CHAR", help="What separates cells: a character, tab or space.")
]
HeaderRow = Annotated[
    int | None, Option(metavar="N", help="The header's line, from 1; 0 if there is none.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook to read.")]
Allow = Annotated[
    list[str] | None,
    Option(
        metavar="KIND",
        help="With --strict, pass this kind of loss, such as order.",
        show_default=False,
    ),
]
Steps = Annotated[
    int | None, Option(metavar="N", help="For a dynamic network, the number of steps, from step 0.")
]
Time = Annotated[
    str | None, Option(metavar="COLUMN", help="The column of times, where each row is a step.")
]
SequenceColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="The column that tells several sequences apart.")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Variables = Annotated[list[str] | None, Argument(metavar="VAR", help="By default, all.")]
Data = Annotated[
    str, Argument(metavar="DATA", help="CSV, TSV, ARFF, Parquet, xlsx, or a folder of them.")
]


def repeated(*flags: str, metavar: str, help: str) -> Any:
    """An option that may be given several times."""
    return Option(*flags, metavar=metavar, help=help, show_default=False)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass as a parameter, which typer then sees as its fields."""
    parameters = []  # what typer sees
    groups: dict[str, tuple[Any, list[str]]] = {}  # each dataclass, and the names of its fields
    for name, parameter in inspect.signature(function, eval_str=True).parameters.items():
        annotation: Any = parameter.annotation
        if dataclasses.is_dataclass(parameter.annotation):
            fields = inspect.signature(annotation, eval_str=True).parameters
            groups[name] = (annotation, list(fields))
            parameters += list(fields.values())
        else:
            parameters.append(parameter)

    @functools.wraps(function)
    def run(**arguments: Any) -> None:
        instances = {}
        for name, (group, field_names) in groups.items():
            values = {field: arguments.pop(field) for field in field_names}
            instances[name] = group(**values)
        function(**arguments, **instances)

    # Only keyword parameters may have defaults in any order.
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def assignment(text: str, form: str, names: Collection[str] = ()) -> tuple[str, str]:
    """Split at the first `=` that ends a known name, since names and states may hold one too."""
    equals_signs = [position for position in range(1, len(text)) if text[position] == "="]
    if not equals_signs:
        raise BadParameter(f"expected {form}, not {text!r}")

    for position in equals_signs:
        name, value = text[:position], text[position + 1 :]
        if name in names:
            return name, value

    # No known name matches, so split at the first sign and allow spaces around it.
    first = equals_signs[0]
    return text[:first].strip(), text[first + 1 :].strip()


def listed(texts: Iterable[str] | None, names: Collection[str] = ()) -> list[str]:
    """Names given one by one, or several at once with commas. A known name is never split."""
    result = []
    for text in texts or ():
        if text in names:
            result.append(text)
        else:
            result += [part.strip() for part in text.split(",")]
    return result


def assignments(
    texts: Iterable[str] | None, form: str, names: Collection[str] = ()
) -> dict[str, str]:
    """The values of a repeated flag such as `-o KEY=VALUE`, by name."""
    values: dict[str, str] = {}
    for text in texts or ():
        name, value = assignment(text, form, names)
        if values.get(name, value) != value:
            warn(f"{form.split()[0]} {name} is given twice; only the last, {value}, is used")
        values[name] = value
    return values


def options_from(texts: Iterable[str] | None) -> dict[str, object]:
    """The options given with `-o`, by name."""
    return dict(assignments(texts, "-o KEY=VALUE"))


def check_is_another_file(out: str, given: str) -> None:
    """Refuse to write a network over rows, or rows over a network. A workbook can hold either."""
    if is_same_file(out, given):
        raise BadParameter(f"{out} is an input too, and would be lost; name another file for OUT")


def keep_names_verbatim(network: Network) -> None:
    """Keep messages from rewriting a variable or state whose name looks like a keyword."""
    for name, variable in network.items():
        keep_verbatim((name, *variable.states))


@dataclass
class NetworkFile:
    """The network that a command is about."""

    path: Annotated[str, Argument(metavar="NET", help="A network file, in any format.")]
    source_format: From = None
    normalize: Normalize = False
    encoding: Encoding = None
    steps: Steps = None

    def take_steps(self) -> int | None:
        """The number of steps, for a command that runs them itself and needs no unrolling."""
        steps, self.steps = self.steps, None
        return steps

    def load(self, options: dict[str, object] | None = None, **strictness: Any) -> Network:
        """Read it, taking the importer's options out of `options`. With --steps, unroll it."""
        options = {} if options is None else options
        importer_keys = [key for key in options if key.startswith("importer.")]
        importer_options = {key: options.pop(key) for key in importer_keys}
        network = load(
            self.path,
            format=self.source_format,
            options=importer_options,
            normalize=self.normalize,
            encoding=self.encoding,
            **strictness,
        )
        keep_names_verbatim(network)
        return network if self.steps is None else network.unroll(self.steps)


@dataclass
class FindingFlags:
    """The findings of a query: observations, likelihoods, fixed posteriors and interventions."""

    evidence: Annotated[
        list[str] | None,
        repeated(
            "--evidence",
            "-e",
            metavar="VAR=STATE",
            help="A state or number seen. Also VAR=A,B for one of several, VAR!=A, and VAR>40.",
        ),
    ] = None
    likelihood: Annotated[
        list[str] | None,
        repeated(metavar="VAR=W,W", help="Weigh VAR's states (Pearl's virtual evidence)."),
    ] = None
    fixed: Annotated[
        list[str] | None, repeated(metavar="VAR=P,P", help="Fix VAR's posterior (Jeffrey's rule).")
    ] = None
    do: Annotated[list[str] | None, repeated(metavar="VAR=STATE", help="Intervene on VAR.")] = None
    case: Annotated[
        list[str] | None, repeated(metavar="FILE", help="Findings, as JSON or UAI evidence.")
    ] = None

    observations: Annotated[
        str | None,
        Option(metavar="FILE", help="For a dynamic network, a table with a row for each step."),
    ] = None
    time: Time = None

    def read(self, given: Network) -> Any:
        """The findings, as keyword arguments."""
        from bnframe.files.cases import FINDING_KEYWORDS, read_case

        network = at_any_step(given)

        findings: dict[str, dict[str, Any]] = {kind: {} for kind in FINDING_KEYWORDS}

        def add(kind: str, name: str, value: Any) -> None:
            earlier = findings[kind].setdefault(name, value)
            if earlier is value:
                return
            if kind == "evidence" and any(isinstance(each, list) for each in (earlier, value)):
                findings[kind][name] = _meeting_both(network[name], earlier, value)
            elif earlier != value:
                raise QueryError(f"{name} is given twice, as {earlier} and as {value}")

        for path in self.case or ():
            for kind, values in read_case(path, given).items():
                for name, value in values.items():
                    add(kind, name, value)
        for text in self.evidence or ():
            add("evidence", *_observation(text, network))
        for text in self.do or ():
            name, value = assignment(text, "--do VAR=STATE", network)
            add("do", name, _one_value(network[name], value))
        for kind in ("likelihood", "fixed"):
            for text in getattr(self, kind) or ():
                name, value = assignment(text, f"--{kind} VAR=0.8,0.2", network)
                add(kind, name, value.split(","))
        for name, value in self._in_table(given).items():
            if value is not None or name not in findings["evidence"]:
                add("evidence", name, value)
        return findings

    def _in_table(self, network: Network) -> dict[str, Any]:
        if self.observations is None:
            if self.time is not None:
                raise BadParameter("--time names a column of --observations")
            return {}
        if not slice_count(network):
            raise BadParameter(
                "--observations is for a dynamic network; if the names are as in Rain0 and Raint, "
                "give --steps too"
            )
        from bnframe.querying.temporal.names import StepNames
        from bnframe.querying.temporal.tables import evidence_in_table

        names = StepNames(as_dynamic(network))  # which may have been unrolled by --steps
        return evidence_in_table(self.observations, names, self.time)


def at_any_step(network: Network) -> Mapping[str, Variable]:
    """The variables by name. Those of a dynamic network may be named at any step."""
    if DYNAMIC not in network.kinds:
        return network
    from bnframe.querying.temporal.names import StepNames

    return StepNames(network)


def _observation(text: str, network: Mapping[str, Variable]) -> tuple[str, Any]:
    """The variable of an `-e`, with its state, its number, or a list of the states left open."""
    at = _operator_position(text, network)
    if at is not None:
        variable = network[text[:at].strip()]
        return variable.name, _names(variable, states_meeting(variable, text[at:]) or ())

    name, value = assignment(text, "--evidence VAR=STATE", network)
    variable = network[name]
    try:
        found = _one_value(variable, value)
    except UnknownNameError as error:
        if is_list(variable, value) or not OPERATOR.match(value.strip()):
            states = states_meeting(variable, value)
            if states is not None:
                return name, _names(variable, states)
        elif value.startswith((">", "<")) and variable.edges:
            raise UnknownNameError(f"{error}, or write {name}{value} for a threshold") from None
        raise
    if variable.states and not variable.edges:  # With intervals, the text itself is passed on.
        warn_if_also_list(variable, value, variable.states.index(found))
    return name, found


def _operator_position(text: str, network: Mapping[str, Variable]) -> int | None:
    """Where the operator is in a text such as `Age>40`, or None if it is to be VAR=STATE."""
    if "=" in text and assignment(text, "--evidence VAR=STATE", network)[0] in network:
        return None
    positions = [sign.start() for sign in OPERATOR.finditer(text) if sign.start()]
    for position in positions:
        if text[:position].strip() in network:
            return position
    # The name is misspelt. In `Agee=>40`, it ends at the equals sign.
    return positions[0] if positions and "=" not in text[: positions[0]] else None


def _meeting_both(variable: Variable, first: Any, second: Any) -> list[str]:
    """The states that two findings on one variable both leave open."""
    lists = [each if isinstance(each, list) else [each] for each in (first, second)]
    first_states, second_states = ({variable.index(state) for state in each} for each in lists)
    if first_states.isdisjoint(second_states):
        raise QueryError(f"the findings on {variable.name} together rule out all its states")
    return _names(variable, first_states & second_states)


def _one_value(variable: Variable, value: str) -> Any:
    if variable.continuous:
        return number_for(variable, value)
    # This refuses a blank. In a row of data that means a missing value, but here it is a mistake,
    # such as an unset $STATE.
    state = variable.states[variable.index(value)]
    return value if variable.edges else state


def _names(variable: Variable, states: Iterable[int]) -> list[str]:
    return [variable.states[state] for state in sorted(states)]


@dataclass
class ScenarioFlags:
    """A table of scenarios, and how to read it."""

    scenarios: Annotated[
        str | None,
        Option(metavar="FILE", help="A table with a row of findings for each named scenario."),
    ] = None
    delimiter: Delimiter = None
    header_row: HeaderRow = None
    sheet: Sheet = None

    def read(self, file: NetworkFile) -> dict[str, Any]:
        """The keywords for reading the table. If there is one, --encoding is for that."""
        keywords = {key: value for key, value in vars(self).items() if key != "scenarios"}
        if self.scenarios is None:
            if any(value is not None for value in keywords.values()):
                raise BadParameter("--delimiter, --header-row and --sheet are for --scenarios")
            return {}
        keywords["encoding"], file.encoding = file.encoding, None
        return keywords


@dataclass
class Tuning:
    """Options, the seed and the memory budget."""

    option: Options = None
    seed: Seed = 0
    max_memory: MaxMemory = "4GiB"

    def open(self, file: NetworkFile, over_time: bool = False) -> tuple[Network, Settings]:
        """A network, which is dynamic if it is `over_time`, and the settings that are left."""
        options = options_from(self.option)
        network = file.load(options)
        if over_time:
            network = taken_as_dynamic(network)
        return network, Settings.of(options, self.seed, self.max_memory)


@dataclass
class BackendFlags(Tuning):
    """Options, the seed and the memory budget, with the choice of a backend."""

    backend: Annotated[
        str, Option("--backend", "-b", metavar="NAME", help="The inference backend.")
    ] = "auto"

    def engine(self, file: NetworkFile, queries: int = 1, over_time: bool = False) -> Any:
        """Load the network, and prepare it for about so many queries."""
        from bnframe.querying.engine import engine_for

        network, settings = self.open(file, over_time)
        return engine_for(network, self.backend, settings, queries)


@dataclass
class TableFlags:
    """How to read a table."""

    delimiter: Delimiter = None
    header_row: HeaderRow = None
    decimal: Annotated[
        str | None, Option(metavar="MARK", help="The decimal mark: a point or a comma.")
    ] = None
    sheet: Sheet = None
    categorical: Annotated[
        list[str] | None,
        repeated(metavar="COLUMN", help="A column of codes: each text is a state, as written."),
    ] = None
    numeric: Annotated[
        list[str] | None, repeated(metavar="COLUMN", help="A column of numbers, for intervals.")
    ] = None
    missing: Annotated[
        list[str] | None,
        repeated(metavar="TEXT", help="Cells that are missing, in place of ? and NA."),
    ] = None
    unknown: Annotated[
        Literal["error", "missing"], Option(help="What a cell that is no state is.")
    ] = "error"

    def read(self) -> dict[str, Any]:
        """The flags, as keyword arguments."""
        return vars(self) | {
            "categorical": self.categorical or (),
            "numeric": self.numeric or (),
            "missing": listed(self.missing) if self.missing else None,
        }
