"""Answers one question under each of several named sets of findings."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from bnframe.core import notebook
from bnframe.core.answers import Answer
from bnframe.core.errors import (
    BnframeError,
    ImpossibleEvidenceError,
    QueryError,
    UnknownNameError,
    collected_warnings,
    listing,
    unknown,
    warn,
    warn_again,
)
from bnframe.core.network import Network
from bnframe.core.results import Result
from bnframe.inference.conditions import intervention_key, name_in_key
from bnframe.inference.findings import Findings, describe_findings, read_findings
from bnframe.rows.reading import ReadOptions


@dataclass(frozen=True, eq=False, repr=False)
class Scenarios(Result, Mapping[str, Answer]):
    """A mapping from the name of each scenario that is possible to its `Answer`.

    Attributes:
        findings: For every scenario, in the order given, each of its findings as text.
        errors: For each scenario that has probability 0, the message that says why.
    """

    _answers: Mapping[str, Answer]
    findings: Mapping[str, list[str]]
    errors: Mapping[str, str]

    def __getitem__(self, name: str) -> Answer:
        if name in self.errors:
            raise UnknownNameError(f"the scenario {name} has no answer, since {self.errors[name]}")
        if name not in self._answers:
            raise unknown("scenario", name, self.findings)
        return self._answers[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._answers)

    def __len__(self) -> int:
        return len(self._answers)

    def __repr__(self) -> str:
        return f"<Scenarios {listing(self.findings)}>"

    def to_pandas(self) -> Any:
        """Give the answers side by side, as a pandas data frame.

        Returns:
            A row for each state of each target, and a column for each scenario that is possible.
            A continuous target has the rows "mean" and "sd".
        """
        import pandas

        frame = pandas.DataFrame({name: _figures(answer) for name, answer in self.items()})
        return frame.rename_axis(["variable", "state"]) if self else frame

    def _content(self) -> Mapping[str, Any]:
        scenarios = {}
        for name, findings in self.findings.items():
            outcome = self[name].to_dict() if name in self else {"error": self.errors[name]}
            scenarios[name] = {"findings": findings, **outcome}
        return {"scenarios": scenarios}

    def _repr_html_(self) -> str | None:
        return notebook.render(self)


def side_by_side(
    scenarios: Scenarios, write: Callable[[float, float | None], str]
) -> list[list[str]]:
    """Rows of text: a variable, a state, and a cell for each scenario.

    `write` is given each figure and, if it is the mean or the sd of a number, that sd.
    """
    columns = {name: _figures(answer) for name, answer in scenarios.items()}
    errors = {name: answer.standard_errors for name, answer in scenarios.items()}
    moments = {name: answer.moments for name, answer in scenarios.items()}
    rows, last = [], None
    for variable, key in next(iter(columns.values()), ()):
        row = [variable if variable != last else "", key]
        for name in scenarios.findings:
            if name not in columns:
                row.append("impossible")
                continue
            text = write(columns[name][variable, key], moments[name].get(variable, {}).get("sd"))
            error = (errors[name] or {}).get(variable, {}).get(key)
            row.append(f"{text} ± {error:.2g}" if error else text)
        rows.append(row)
        last = variable
    return rows


def answer_scenarios(
    network: Network,
    table: Any,
    reading: ReadOptions,
    common: Findings,
    answer: Callable[[Findings], Answer],
) -> Scenarios:
    """Read all the scenarios, and only then answer each."""
    if not _is_by_name(table):
        from bnframe.rows.scenarios import read_scenarios  # which needs pyarrow

        table = read_scenarios(table, network, reading)
    findings = {}
    for name, row in table.items():
        with _errors_naming(name):
            findings[str(name)] = _findings(network, row, common)

    answers, errors, warnings = {}, {}, {}
    for name, known in findings.items():
        with _errors_naming(name), collected_warnings() as warnings[name]:
            try:
                answers[name] = answer(known)
            except ImpossibleEvidenceError as error:
                errors[name] = str(error)
                warn(str(error))
    _warn_once_each(warnings)
    texts = {name: describe_findings(network, known) for name, known in findings.items()}
    return Scenarios(answers, texts, errors)


def names_in_scenarios(table: Any, reading: ReadOptions) -> list[str]:
    """The keys or the columns of some scenarios, with each intervention as its variable."""
    if _is_by_name(table):
        keys = [str(key) for row in table.values() for key in row]
    else:
        from bnframe.rows.parts import parts_of  # which needs pyarrow

        keys = parts_of(table, reading)[0].header()[0]
    return [name_in_key(key.strip()) for key in keys]


def _is_by_name(table: Any) -> bool:
    return isinstance(table, Mapping) and all(isinstance(each, Mapping) for each in table.values())


def evidence_and_interventions(network: Network, row: Mapping[str, object]) -> dict[str, Any]:
    """A scenario's cells, under the keywords `evidence` and `do`."""
    evidence, do = {}, {}
    for key, value in row.items():
        name = name_in_key(str(key))
        if key not in network and name in network and key == intervention_key(name):
            do[name] = value
        else:
            evidence[key] = value
    return {"evidence": evidence, "do": do}


def _findings(network: Network, row: Mapping[str, object], common: Findings) -> Findings:
    own = read_findings(network, **evidence_and_interventions(network, row))
    for position in common.likelihood.keys() - common.conditions:
        if position in own.keywords:
            raise QueryError(f"{list(network)[position]} has a likelihood in all scenarios already")
    return own.over(common)


@contextmanager
def _errors_naming(scenario: object) -> Iterator[None]:
    try:
        yield
    except BnframeError as error:
        raise type(error)(f"in the scenario {scenario}: {error}") from None


def _warn_once_each(warnings: Mapping[str, list[str]]) -> None:
    """Issue each scenario's warnings. One that several share is issued once, and names them."""
    scenarios: dict[str, list[str]] = {}
    for name, messages in warnings.items():
        for message in dict.fromkeys(messages):
            scenarios.setdefault(message, []).append(name)
    for message, names in scenarios.items():
        plural = "s" if len(names) > 1 else ""
        warn_again(message, f"in the scenario{plural} {listing(names, 4)}: ")


def _figures(answer: Answer) -> dict[tuple[str, str], float]:
    by_variable = answer.marginals | answer.moments
    return {(name, key): value for name in answer for key, value in by_variable[name].items()}
