"""The flags that give findings, and the reading of their texts."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from typer import BadParameter, Option

from bnframe.cli.arguments import Time, assignment, repeated
from bnframe.core.errors import DataError, QueryError, UnknownNameError
from bnframe.core.network import Network
from bnframe.core.slices import DYNAMIC, slice_count
from bnframe.core.variables import Variable, number_for
from bnframe.files.streams import extension
from bnframe.inference.conditions import OPERATOR, is_list, states_meeting, warn_if_also_list
from bnframe.kinds.unrolling import as_dynamic

_TABLES = (".csv", ".tsv", ".xlsx", ".parquet", ".pq", ".arff")

Evidence = Annotated[
    list[str] | None,
    repeated(
        "--evidence",
        "-e",
        metavar="VAR=STATE",
        help="A state or number seen. Also VAR=A,B for one of several, VAR!=A, and VAR>40.",
    ),
]


@dataclass
class FindingFlags:
    """The findings of a query: observations, likelihoods, fixed posteriors and interventions."""

    evidence: Evidence = None
    likelihood: Annotated[
        list[str] | None,
        repeated(metavar="VAR=W,W", help="Weigh VAR's states (Pearl's virtual evidence)."),
    ] = None
    fixed: Annotated[
        list[str] | None, repeated(metavar="VAR=P,P", help="Fix VAR's posterior (Jeffrey's rule).")
    ] = None
    do: Annotated[list[str] | None, repeated(metavar="VAR=STATE", help="Intervene on VAR.")] = None
    case: Annotated[
        list[str] | None,
        repeated(metavar="FILE", help="Findings, as JSON, one row, or UAI evidence."),
    ] = None
    observations: Annotated[
        str | None,
        Option(metavar="FILE", help="For a dynamic network, a table with a row for each step."),
    ] = None
    time: Time = None

    def read(self, given: Network) -> Any:
        """The findings, as keyword arguments."""
        from bnframe.files.cases import FINDING_KEYWORDS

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
            for kind, values in _case_in(path, given).items():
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
                "--observations is for a dynamic network; give one row of findings with --case. If "
                "the names of this network end in 0 and t for its slices, give --steps too"
            )
        from bnframe.querying.temporal.names import StepNames
        from bnframe.querying.temporal.tables import evidence_in_table

        names = StepNames(as_dynamic(network))  # which may have been unrolled by --steps
        return evidence_in_table(self.observations, names, self.time)


def _case_in(path: str, network: Network) -> dict[str, dict[str, Any]]:
    """The findings in a file of --case. A table is read as one of scenarios is."""
    from bnframe.files.cases import read_case

    if extension(path) not in _TABLES:
        return read_case(path, network)
    from bnframe.querying.scenarios import evidence_and_interventions
    from bnframe.rows.reading import ReadOptions
    from bnframe.rows.scenarios import read_scenarios

    rows = list(read_scenarios(path, network, ReadOptions.of()).values())
    if len(rows) > 1:
        raise DataError(
            f"a case is one row, and {path} has {len(rows):,}; query --scenarios and predict take "
            "more"
        )
    return evidence_and_interventions(network, rows[0])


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
