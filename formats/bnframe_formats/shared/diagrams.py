"""What a language for diagrams leaves out."""

from collections.abc import Collection

from bnframe import Loss
from bnframe.plugin import Export


def report_losses(export: Export, kept: Collection[str]) -> None:
    """Report the states, the tables, and each annotation that is not `kept`."""
    network = export.network
    export.losses += [Loss("dropped", "states"), Loss("dropped", "table")]
    for name, holder in [(None, network), *network.items()]:
        for field in ("label", "description", "position", "edges", "properties"):
            if getattr(holder, field, None) and not (name and field in kept):
                export.losses.append(Loss("dropped", field, name))
