"""Files of findings: a JSON object, or the evidence file of a UAI network."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bnframe.core.errors import FormatError, suggestion
from bnframe.core.network import Network
from bnframe.files.streams import PathLike, read_bytes
from bnframe.files.transfer import located
from bnframe.hooks.documents import Source

FINDING_KEYWORDS = ("evidence", "likelihood", "fixed", "do")


def read_case(path: PathLike, network: Network) -> dict[str, dict[str, Any]]:
    """The findings in a file: for each keyword that it has, a dict keyed by variable."""
    source = Source(read_bytes(path))
    with located(path):
        words = source.text.upper().removeprefix("EVID").split()
        is_uai = bool(words) and all(word.isdecimal() and len(word) < 10 for word in words)
        if is_uai:
            numbers = [int(word) for word in words]
            return {"evidence": _uai_evidence(numbers, network)}
        if "{" not in source.text:
            raise FormatError("this is neither a JSON object nor UAI evidence")
        case = source.json()
        is_flat = isinstance(case, dict) and case.keys().isdisjoint(FINDING_KEYWORDS)
        if is_flat and not case.keys().isdisjoint(network):
            return {"evidence": case}
        return _json_case(case)


def uai_evidence_text(case: Mapping[str, Mapping[str, Any]], network: Network) -> str:
    """The evidence file that goes with this network written as UAI."""
    for kind in FINDING_KEYWORDS:
        if kind != "evidence" and case.get(kind):
            raise FormatError(f"a UAI evidence file holds only observed states, not {kind!r}")
    evidence = case.get("evidence", {})
    names = list(network)
    numbers = [len(evidence)]
    for name, state in evidence.items():
        state_number = network[name].index(state)
        numbers += [names.index(name), state_number]
    return " ".join(map(str, numbers)) + "\n"


def _json_case(case: Any) -> dict[str, dict[str, Any]]:
    """Check that parsed JSON has the shape of a case, and return it."""
    if not isinstance(case, dict):
        raise FormatError(f"a case is a JSON object with the keys {', '.join(FINDING_KEYWORDS)}")
    for kind, findings in case.items():
        if kind not in FINDING_KEYWORDS:
            raise FormatError(f"unknown key {kind!r}; {suggestion(kind, FINDING_KEYWORDS)}")
        if not isinstance(findings, dict):
            raise FormatError(f"{kind!r} must be an object whose keys are variables")
    return case


def _uai_evidence(numbers: list[int], network: Network) -> dict[str, str]:
    """The observed states, from a count and that many pairs of numbers: variable, then state."""
    if not _is_count_and_pairs(numbers):
        # The older form of the file begins with a number of cases.
        case_count, *numbers = numbers
        if case_count != 1 or not _is_count_and_pairs(numbers):
            raise FormatError("UAI evidence must be one case: a count, then that many pairs")

    variables = list(network.values())
    evidence: dict[str, str] = {}
    for number, state_number in zip(numbers[1::2], numbers[2::2]):
        if number >= len(variables) or state_number >= len(variables[number].states):
            raise FormatError(f"the network has no variable {number} with a state {state_number}")
        variable = variables[number]
        state = variable.states[state_number]
        if variable.name in evidence and evidence[variable.name] != state:
            raise FormatError(f"variable {number} is observed in two states")
        evidence[variable.name] = state
    return evidence


def _is_count_and_pairs(numbers: list[int]) -> bool:
    return bool(numbers) and len(numbers) == 1 + 2 * numbers[0]
