"""Files of findings: a JSON object, or the evidence file of a UAI network."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bnframe.core.errors import FormatError, suggestion
from bnframe.core.network import Network
from bnframe.files.streams import PathLike, read_bytes
from bnframe.files.transfer import located
from bnframe.hooks.documents import Source

KINDS = ("evidence", "likelihood", "fixed", "do")


def read_case(path: PathLike, network: Network) -> dict[str, dict[str, Any]]:
    """The findings in a file, by kind."""
    source = Source(read_bytes(path))
    with located(path):
        words = source.text.upper().removeprefix("EVID").split()
        if words and all(word.isdecimal() and len(word) < 10 for word in words):
            return {"evidence": _uai_evidence([int(word) for word in words], network)}
        if "{" not in source.text:
            raise FormatError("this is neither a JSON object nor UAI evidence")
        case = source.json()
        if not isinstance(case, dict):
            raise FormatError(f"a case is a JSON object with the keys {', '.join(KINDS)}")
        for kind, findings in case.items():
            if kind not in KINDS:
                raise FormatError(f"unknown key {kind!r}; {suggestion(kind, KINDS)}")
            if not isinstance(findings, dict):
                raise FormatError(f"{kind!r} must be an object whose keys are variables")
        return case


def uai_evidence_text(case: Mapping[str, Mapping[str, Any]], network: Network) -> str:
    """The evidence file that goes with this network written as UAI."""
    for kind in KINDS[1:]:
        if case.get(kind):
            raise FormatError(f"a UAI evidence file holds only observed states, not {kind!r}")
    evidence = case.get("evidence", {})
    names = list(network)
    states = {name: network[name].index(state) for name, state in evidence.items()}
    pairs = "".join(f" {names.index(name)} {state}" for name, state in states.items())
    return f"{len(states)}{pairs}\n"


def _uai_evidence(numbers: list[int], network: Network) -> dict[str, str]:
    if len(numbers) != 1 + 2 * numbers[0]:  # the older form begins with a number of cases
        cases, *numbers = numbers
        if cases != 1 or not numbers or len(numbers) != 1 + 2 * numbers[0]:
            raise FormatError("UAI evidence must be one case: a count, then that many pairs")
    variables = list(network.values())
    evidence: dict[str, str] = {}
    for variable, state in zip(numbers[1::2], numbers[2::2]):
        if variable >= len(variables) or state >= len(variables[variable].states):
            raise FormatError(f"the network has no variable {variable} with a state {state}")
        name, observed = variables[variable].name, variables[variable].states[state]
        if evidence.setdefault(name, observed) != observed:
            raise FormatError(f"variable {variable} is observed in two states")
    return evidence
