"""The beliefs with no findings, which two edits use where the user gives no weights."""

from __future__ import annotations

from typing import Any

from bnframe.core.errors import muted, warn
from bnframe.core.network import Network
from bnframe.querying.engine import query


def prior_of(network: Network, name: str, purpose: str) -> Any:
    """A variable's distribution. If it had to be sampled, a warning says so of the `purpose`."""
    with muted():
        answer = query(network, name)
    if not answer.exact:
        warn(f"{purpose} could only be estimated, by sampling")
    return answer[name]
