"""A variable's distribution, as the rows of text that the side panel shows."""

from __future__ import annotations

from typing import Any

from bnframe import Network
from bnframe.plugin import Gaussian, tabulate

MAX_ROWS = 500


def table_for_page(network: Network, name: str) -> dict[str, Any]:
    """A `title`, a `note`, the `head` and `rows` of a table, and how many `more` rows it has.

    An equation or a single regression has a `formula` in place of a table.
    """
    distribution = network.distribution(name)
    tabulation = tabulate(distribution)
    if isinstance(distribution, Gaussian) and not tabulation.keys:
        return {"title": tabulation.title, "formula": _regression(distribution), "rows": []}
    rows = tabulation.texts(MAX_ROWS)
    return {
        "title": tabulation.title,
        "note": tabulation.note,
        "formula": tabulation.formula,
        "head": [*tabulation.keys, *tabulation.columns],
        "rows": rows,
        "more": len(tabulation.numbers) - len(rows),
    }


def _regression(gaussian: Gaussian) -> str:
    mean = f"{gaussian.intercepts:.6g}"
    for parent, slope in zip(gaussian.family, gaussian.coefficients):
        mean += f" {'-' if slope < 0 else '+'} {abs(slope):.6g} × {parent.name}"
    return f"mean = {mean}\nsd = {gaussian.sds:.6g}"
