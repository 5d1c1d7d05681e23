"""Writes bnframe's JSON."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from bnframe import Variable
from bnframe.plugin import (
    Array,
    Decision,
    Equation,
    Export,
    Gaussian,
    NoisyMax,
    Utility,
)
from bnframe_formats.shared import gaussians, json, numbers


class Writer:
    """bnframe's JSON, with a line for each field and each table row so that diffs read well."""

    extensions = (".json",)
    kinds = frozenset(
        {"dense", "noisy-max", "gaussian", "equation", "decision", "utility", "dynamic"}
    )

    def write(self, export: Export) -> bytes:
        network = export.network
        fields = _field_texts(
            format="bnframe",
            version=1 if network.kinds <= {"dense"} else 2,
            name=network.name,
            description=network.description,
            properties=dict(network.properties),
            dynamic="dynamic" in network.kinds,
        )
        quoted = cache(json.inline)  # a large network has the same names in thousands of gates
        variables = []
        for name, variable in network.items():
            distribution = network.distribution(name)
            if isinstance(distribution, NoisyMax):
                numbers_field = '"distribution": ' + _gate_text(distribution, quoted)
            elif isinstance(distribution, Gaussian):
                numbers_field = '"distribution": ' + _gaussian_text(distribution)
            elif isinstance(distribution, Equation):
                content = {"kind": distribution.kind, "text": distribution.text}
                numbers_field = '"distribution": ' + json.inline(content)
            elif isinstance(distribution, Decision):
                mark = {"kind": distribution.kind, "remembers": distribution.remembers}
                numbers_field = '"distribution": ' + json.inline(mark)
            elif isinstance(distribution, Utility):
                numbers_field = '"distribution": ' + _utility_text(distribution.values)
            else:
                numbers_field = '"table": ' + _table_text(network.table(name))
            variables.append(_variable_text(variable, numbers_field))
        fields.append('"variables": ' + _bracketed_lines("[]", variables, depth=1))
        text = _bracketed_lines("{}", fields, depth=0) + "\n"
        # JSON can hold half a surrogate pair, and UTF-8 cannot. Python escapes it as JSON does.
        return text.encode(errors="backslashreplace")


def _variable_text(variable: Variable, numbers_field: str) -> str:
    # JSON has no infinite numbers, so such edges are written as the strings "inf" and "-inf".
    edges = [edge if math.isfinite(edge) else str(edge) for edge in variable.edges or ()]
    fields = _field_texts(
        name=variable.name,
        states=variable.states,
        parents=variable.parents,
        label=variable.label,
        description=variable.description,
        position=variable.position,
        edges=edges,
        properties=dict(variable.properties),
    )
    return _bracketed_lines("{}", [*fields, numbers_field], depth=2)


def _table_text(table: Array) -> str:
    rows = [f"[{row}]" for row in numbers.row_texts(table, ", ")]
    rows_text = _bracketed_lines("[]", rows, depth=3)
    return f'{{"kind": "dense", "rows": {rows_text}}}'


def _utility_text(values: Array) -> str:
    """One flat list, with a line for each combination of all but the last parent."""
    rows = [
        row.replace("-inf", '"barred"') for row in numbers.row_texts(np.atleast_1d(values), ", ")
    ]
    return f'{{"kind": "utility", "values": {_bracketed_lines("[]", rows, depth=3)}}}'


def _gaussian_text(gaussian: Gaussian) -> str:
    regressors = gaussians.regressors(gaussian.family[:-1])
    rows = []
    for intercept, *slopes, sd in gaussians.rows_of(gaussian).tolist():
        coefficients = {"coefficients": dict(zip(regressors, slopes))} if regressors else {}
        rows.append(json.inline({"intercept": intercept, **coefficients, "sd": sd}))
    rows_text = _bracketed_lines("[]", rows, depth=3)
    return f'{{"kind": "gaussian", "rows": {rows_text}}}'


def _gate_text(gate: NoisyMax, quoted: Callable[[str], str]) -> str:
    """A gate with a line for each cause. A state that has exactly no effect is left out."""
    *parents, child = gate.family
    no_effect = np.arange(len(child.states)) == gate.order[-1]
    has_effect = (gate.rows[:-1] != no_effect).any(axis=1)
    # One call for all the rows is much faster than one for each.
    all_rows = json.inline(gate.rows[:-1][has_effect].tolist())
    row_texts = iter(all_rows.removeprefix("[[").removesuffix("]]").split("], ["))
    is_written = iter(has_effect.tolist())

    causes = []
    for parent in parents:
        effects = []
        for state in parent.states:
            if next(is_written):
                effects.append(f"{quoted(state)}: [{next(row_texts)}]")
        causes.append(f"{quoted(parent.name)}: {{{', '.join(effects)}}}")

    order = [child.states[state] for state in gate.order]
    fields = _field_texts(kind=gate.kind, order=order, leak=gate.leak.tolist())
    fields.append('"effects": ' + _bracketed_lines("{}", causes, depth=4))
    return _bracketed_lines("{}", fields, depth=3)


def _field_texts(**values: Any) -> list[str]:
    """The text `"key": value` for each value that is not empty."""
    return [f'"{key}": {json.inline(value)}' for key, value in values.items() if value]


def _bracketed_lines(brackets: str, items: list[str], depth: int) -> str:
    """A JSON list or object with an item on each line, indented for its depth of nesting."""
    opening, closing = brackets[0], brackets[1]
    line_break = "\n" + "  " * depth
    body = ",".join(f"{line_break}  {item}" for item in items)
    return opening + body + line_break + closing
