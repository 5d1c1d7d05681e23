"""What learning returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bnframe.core.network import Network
from bnframe.core.results import Result, fields_of

CONFIDENCE = "confidence:"
"""A variable's property of this name plus a parent's holds that arc's bootstrap confidence."""


@dataclass(frozen=True)
class BootstrapArc(Result):
    """Two variables that were linked in some bootstrap samples.

    Attributes:
        parent: The end from which the network's arc leads or, if it has none, most samples' arcs.
        child: The other end.
        confidence: The share of the samples that link the two, in either direction.
        direction: The share of those in which the arc leads this way. One whose direction its
            sample leaves undecided counts as a half.
        in_network: Whether the learnt network has the arc.
    """

    parent: str
    child: str
    confidence: float
    direction: float
    in_network: bool


@dataclass(frozen=True)
class Learnt(Result):
    """A learnt network, and how it came about.

    Attributes:
        network: The network.
        learner: The name of the learner that ran.
        score: The score of the graph. With blank cells, gates, or frozen or updated tables, it is
            that of the network's own tables: for BIC, the log-likelihood less the penalty.
        log_likelihood: The natural logarithm of the probability of all the rows.
        rows: The number of rows, whatever their weights.
        hidden: The variables that had no column.
        undecided: The learnt arcs whose reverse would fit equally well.
        confidence: For each arc, the share of the bootstrap samples that link its two ends.
        trace: The learner's objective after each iteration.
        converged: False if the time limit or the number of iterations ended the run.
        notes: What was decided for the user, such as the columns that were binned or left out.
        bootstrap_arcs: Every arc of the network or of any bootstrap sample, the surest first.
    """

    network: Network
    learner: str
    score: float
    log_likelihood: float
    rows: int
    hidden: Sequence[str] = ()
    undecided: Sequence[tuple[str, str]] = field(default=(), repr=False)
    confidence: Mapping[tuple[str, str], float] = field(default_factory=dict, repr=False)
    trace: Sequence[float] = field(default=(), repr=False)
    converged: bool = True
    notes: Sequence[str] = ()
    bootstrap_arcs: Sequence[BootstrapArc] = field(default=(), repr=False)

    def _content(self) -> Mapping[str, Any]:
        content = fields_of(self)
        del content["network"]
        content["confidence"] = [
            {"parent": parent, "child": child, "confidence": share}
            for (parent, child), share in self.confidence.items()
        ]
        return content | {"arcs": self.network.arcs, "parameters": self.network.parameters}


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during learning. `network` is the best that had been found."""

    def __init__(self, network: Network) -> None:
        super().__init__("learning was interrupted; the best network so far is in .network")
        self.network = network
