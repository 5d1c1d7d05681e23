"""What the formats that hold influence diagrams have in common.

They differ in two ways. Some take each decision to remember all that earlier ones knew, and others
give it only its parents. And only Netica's can mark a combination as barred.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import bnframe
from bnframe import BnframeWarning, FormatError, Network, Variable, plugin
from bnframe.plugin import Array, Decision, TableRule, Utility, option
from bnframe_formats.shared.kinds import DistributionRule

KINDS = frozenset({Decision.kind, Utility.kind})

_PENALTY = 1e9  # times the sum of all other utilities, and at most 1e100


@dataclass(frozen=True)
class Memory:
    """The option of a format that does not say, decision by decision, whether it remembers."""

    remember: bool | None = option(
        None, "Whether decisions know all that earlier ones did; by default, as the format means"
    )

    def with_memory_as_asked(self, network: Network) -> Network:
        """The network with the option applied to each decision, if it was given."""
        decisions = decisions_of(network)
        if self.remember is None or not decisions:
            return network
        mark = bnframe.decision(remembers=self.remember)
        return network.replace(tables=dict.fromkeys(decisions, mark))

    def warn_if_it_matters(self, network: Network, remembers: bool, why: str) -> None:
        """Say what was assumed of memory, unless the user chose or it makes no difference."""
        if self.remember is not None:
            return
        decisions = decisions_of(network)
        names = [
            each for each in relying_on_memory(network) if decisions[each].remembers == remembers
        ]
        if names:
            verb = "know" if remembers else "know only its parents, and not"
            other = f'`options={{"importer.remember": {not remembers}}}`'
            warnings.warn(
                f"{names[0]} is taken to {verb} all that earlier decisions knew, {why}; for the "
                f"other reading, load or convert it with {other}",
                BnframeWarning,
                stacklevel=2,
            )

    def as_in_pyagrum(self, network: Network) -> Network:
        """Finish reading a format whose decisions know only their parents."""
        self.warn_if_it_matters(network, False, "since pyAgrum reads this format so")
        return self.with_memory_as_asked(network)


def decisions_of(network: Network) -> dict[str, Decision]:
    """The decisions, by name."""
    if Decision.kind not in network.kinds:
        return {}
    held = {name: network.distribution(name) for name in network}
    return {name: each for name, each in held.items() if isinstance(each, Decision)}


def relying_on_memory(network: Network) -> list[str]:
    """The decisions that would know more than their parents if they remembered."""
    decisions = decisions_of(network)
    if not decisions:
        return []
    remembering = network.replace(tables=dict.fromkeys(decisions, bnframe.decision()))
    diagram = plugin.InfluenceDiagram.of(remembering)
    model = diagram.model
    known = diagram.known.items()
    return [model.names[each] for each, seen in known if len(seen) > len(model.parents[each])]


def remembered(network: Network) -> dict[str, list[str]]:
    """What each decision knows besides its parents, if there is anything."""
    if Decision.kind not in network.kinds:
        return {}
    diagram = plugin.InfluenceDiagram.of(network)
    names, parents = diagram.model.names, diagram.model.parents
    found = {}
    for decision, known in diagram.known.items():
        if len(known) > len(parents[decision]):
            found[names[decision]] = [
                names[each] for each in known if each not in parents[decision]
            ]
    return found


def utility_rule(table: TableRule) -> DistributionRule:
    """The rule for a utility whose numbers are laid out as a table's would be with one state."""

    def rule(child: Variable, parents: Sequence[Variable]) -> Utility:
        for parent in parents:
            if parent.continuous:
                raise FormatError(
                    f"the utility {child.name} has the parent {parent.name}, which has no states"
                )
        values = np.asarray(table(Variable(child.name, ["utility"]), parents), float)
        return bnframe.utility(values.ravel())

    return rule


def penalty_for(network: Network) -> float:
    """A power of ten to stand for what is barred, so low that no sensible policy risks it."""
    span = 1.0
    for values in plugin.InfluenceDiagram.of(network).utilities.values():
        span += abs(values[np.isfinite(values)]).max(initial=0)
    return -float(f"1e{min(math.ceil(math.log10(_PENALTY * span)), 100)}")


def with_value_replaced(values: Array, old: float, new: float) -> Array:
    """A utility's values, with one number in the place of another."""
    return np.where(values == old, new, values)
