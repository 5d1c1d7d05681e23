"""Watches what decisions know, which can change with any arc that makes a path between two."""

from __future__ import annotations

from bnframe.core.decisions import Decision
from bnframe.core.diagrams import known_at_decisions
from bnframe.core.errors import listing, warn
from bnframe.core.network import Network, compact_model
from bnframe.editing.families import refusal


def check_knowledge_is_kept(before: Network, after: Network) -> None:
    """Refuse an edit that is to keep every answer, if a decision would know more or less."""
    for decision, changed in _changes(before, after).items():
        raise refusal(
            after[decision],
            "remembers the decisions that have a path to it, so the new arcs would change whether "
            f"it knows {listing(sorted(changed))}",
        )


def note_knowledge_changes(before: Network, after: Network, parent: str, child: str) -> None:
    """Warn of what an arc that was added or removed does to memory, beyond its own two ends."""
    verb = "now knows" if parent in after[child].parents else "no longer knows"
    for decision, changed in _changes(before, after).items():
        remembered = sorted(changed - {parent} if decision == child else changed)
        if remembered:
            warn(f"{decision} {verb} {listing(remembered)}, as it remembers what has a path to it")


def _changes(before: Network, after: Network) -> dict[str, set[str]]:
    """For each decision whose knowledge differs, the variables that it has gained or lost."""
    if Decision.kind not in before.kinds:
        return {}
    knew = _knowledge(before)
    return {
        name: known ^ knew[name] for name, known in _knowledge(after).items() if known != knew[name]
    }


def _knowledge(network: Network) -> dict[str, set[str]]:
    names = list(network)
    known = known_at_decisions(compact_model(network))
    return {names[decision]: {names[each] for each in known[decision]} for decision in known}
