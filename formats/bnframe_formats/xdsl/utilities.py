"""GeNIe's utility nodes, and the `<mau>` nodes that take weighted sums of them.

In a network all utilities add up. So each is multiplied by the weight that the sums give it in the
end, and the sums themselves are left out.
"""

from __future__ import annotations

import graphlib
import math
from collections.abc import Sequence

import numpy as np

from bnframe import FormatError, Variable
from bnframe.plugin import Array, TableRule
from bnframe_formats.shared import numbers, stash, xml
from bnframe_formats.shared.draft import Draft

_OUR_TOTAL = stash.pack({"kind": "total"})[stash.KEY]


def final_weights(nodes: Sequence[xml.Element], draft: Draft) -> dict[str, float]:
    """The weight in the total of each utility and sum. One that is in no sum has the weight 1."""
    kinds = {xml.attribute(element, "id"): xml.tag(element) for element in nodes}
    sums: dict[str, dict[str, float]] = {}
    for element in nodes:
        if xml.tag(element) == "mau":
            name = xml.attribute(element, "id")
            with draft.errors_at(xml.line(element)):
                if name in sums or kinds[name] != "mau":
                    raise FormatError(f"the variable {name} is declared twice")
                sums[name] = _read_weights(element, name, kinds)
            properties = [xml.text(each) for each in xml.children(element, "property")]
            if _OUR_TOTAL not in properties or set(sums[name].values()) != {1}:
                draft.report_expanded("weighted sum into its utilities", name)

    try:
        parts_first = list(graphlib.TopologicalSorter(sums).static_order())
    except graphlib.CycleError as error:
        raise FormatError(f"the arcs form a cycle: {' -> '.join(error.args[1])}") from None
    weights: dict[str, float] = {}
    for name in reversed(parts_first):
        own = weights.setdefault(name, 1.0)
        for part, weight in sums.get(name, {}).items():
            weights[part] = weights.get(part, 0.0) + own * weight
    return weights


def weighted_table(element: xml.Element, weight: float) -> TableRule:
    """The rule for the numbers of a `<utility>`, times a weight."""
    table = numbers.flat_table(xml.child_text(element, "utilities"))

    def rule(child: Variable, parents: Sequence[Variable]) -> Array:
        values: Array = np.asarray(table(child, parents), float)
        for infinity in np.unique(values[np.isinf(values)]).tolist():
            if weight != 1 and infinity * weight != -math.inf:
                raise FormatError(
                    f"{child.name} has the utility {infinity} and the weight {weight:g}, and only "
                    "a product of -inf, which bars a combination, may be infinite"
                )
        # An overflow to -inf would bar a combination.
        largest = float(abs(values[np.isfinite(values)]).max(initial=0))
        if not math.isfinite(largest * weight):
            raise FormatError(
                f"the utilities of {child.name} are too large at the weight {weight:g}"
            )
        return values * weight + 0.0  # adding zero turns -0.0 into 0.0

    return rule


def add_total(nodes: xml.Element, utilities: Sequence[str], taken: Sequence[str]) -> str:
    """Add the plain sum of several utilities, so that GeNIe shows it, and return its name."""
    name, folded = "Total", {each.lower() for each in taken}
    while name.lower() in folded:
        name += "_utility"
    element = xml.add(nodes, "mau", id=name)
    xml.add(element, "parents", " ".join(utilities))
    xml.add(element, "weights", " ".join("1" for _ in utilities))
    xml.add(element, "property", _OUR_TOTAL, id=stash.KEY)
    return name


def _read_weights(element: xml.Element, name: str, kinds: dict[str, str]) -> dict[str, float]:
    parents = xml.child_text(element, "parents").split()
    if any(xml.tag(child).startswith("expression") for child in xml.children(element)):
        raise FormatError(
            f"{name} combines its utilities by an expression, and only weighted sums are supported"
        )
    for parent in parents:
        if parent not in kinds:
            raise FormatError(f"{name} has the unknown parent {parent!r}")
        if kinds[parent] not in ("utility", "mau"):
            raise FormatError(
                f"{name} has the parent {parent}, which is no utility; weights that depend on a "
                "decision or on chance are not supported"
            )
    entries = xml.child_text(element, "weights").split()
    weights = numbers.parse_floats(entries, f"the weights of {name}").tolist()
    if len(weights) != len(set(parents)) or len(weights) != len(parents):
        raise FormatError(f"{name} needs one weight for each of its {len(set(parents))} parents")
    if not all(map(math.isfinite, weights)):
        raise FormatError(f"{name} has a weight that is not finite")
    return dict(zip(parents, weights))
