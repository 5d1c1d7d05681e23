"""What learning returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from bnframe.core.network import Network

CONFIDENCE = "confidence:"
"""A variable's property of this name plus a parent's holds that arc's bootstrap confidence."""


@dataclass(frozen=True)
class Learnt:
    """A learnt network, and how it came about.

    With gaps in the data, or frozen or updated tables, `score` is that of the network's own
    tables: for BIC, the log-likelihood less the penalty. `undecided` lists the arcs whose reverse
    would fit equally well. `confidence` gives the share of bootstrap samples that link an arc's
    two ends.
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


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during learning. `network` is the best that had been found."""

    def __init__(self, network: Network) -> None:
        super().__init__("learning was interrupted; the best network so far is in .network")
        self.network = network
