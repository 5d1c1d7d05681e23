"""Relates the positions that a file stores to the places of the cards on the page.

Cards are larger than the nodes of other tools, so the page shows a file's arrangement stretched.
A position changes only if its own card is moved.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnframe import Network, OptionError, Variable
from bnframe.plugin import layout
from bnframe_plugins.explorer.requests import is_pair

# Across and downwards. A new network has these, so that other tools show it at their usual size.
_LEAST_STRETCHES = (1.6, 1.0)


@dataclass(frozen=True)
class Placement:
    """How many pixels of the page there are to a unit of the file, across and downwards."""

    across: float
    down: float

    @classmethod
    def of(cls, network: Network) -> tuple[Placement, Network]:
        """The placement for a network, and the network with a position for every variable."""
        sizes = {name: _card_size(variable) for name, variable in network.items()}
        placed = [name for name in network if network[name].position]
        placement = cls(*_LEAST_STRETCHES)
        if len(placed) > 1:
            centres = layout(network, {name: sizes[name] for name in placed}).centres
            stored = np.array([network[name].position for name in placed])
            laid_out = np.array(list(centres.values()))
            placement = cls(*map(_stretch, stored.T, laid_out.T, _LEAST_STRETCHES))
        if len(placed) == len(network):
            return placement, network

        right = max(
            (placement.on_page(network[name])[0] + sizes[name][0] for name in placed), default=0
        )
        others = {name: size for name, size in sizes.items() if name not in placed}
        return placement, placement._placed(network, others, right)

    def arranged(self, network: Network, sizes: Mapping[str, Any]) -> Network:
        """The network with new positions, for cards of the sizes that the page measured."""
        return self._placed(without_positions(network), sizes, 0)

    def _placed(self, network: Network, sizes: Mapping[str, Any], left: float) -> Network:
        """Have Graphviz arrange some variables that have no position, to the right of a line."""
        centres = layout(network, sizes).centres if sizes else {}
        top = min((y - sizes[name][1] for name, (_, y) in centres.items()), default=0)
        variables = dict(network)
        for name, (x, y) in centres.items():
            variables[name] = replace(network[name], position=self.in_file([x + left, y - top]))
        return network.replace(variables=variables.values())

    def on_page(self, variable: Variable) -> tuple[float, float]:
        """The centre of a variable's card."""
        x, y = variable.position or (0, 0)
        return x * self.across, y * self.down

    def in_file(self, centre: Any) -> tuple[float, float]:
        """The position for a card's centre, in whole numbers, as most formats need."""
        if not is_pair(centre):
            raise OptionError("a card's centre must be two numbers")
        return round(centre[0] / self.across), round(centre[1] / self.down)


def without_positions(network: Network) -> Network:
    """The network with no position for any variable."""
    return network.replace(variables=[replace(each, position=None) for each in network.values()])


def _stretch(stored: Any, laid_out: Any, least: float) -> float:
    """The factor by which `layout` stretched one axis of an arrangement."""
    if np.ptp(stored) == 0:
        return least
    factor = float(np.ptp(laid_out) / np.ptp(stored))
    # It is not kept where some nodes lie on top of others, which no stretch would part.
    is_kept = np.ptp(laid_out - factor * stored) < 2
    return max(factor, least) if is_kept else 2 * least


def _card_size(variable: Variable) -> tuple[float, float]:
    """About how many pixels wide and high the page makes a card."""
    heading = 9 * len(variable.label or variable.name) + 80
    rows = 8 * max(map(len, variable.states), default=0) + 195
    height = 24 + 18 * len(variable.states) if variable.states else 130
    return min(max(heading, rows, 215), 450), height
