"""Mermaid flowcharts, which Markdown pages draw."""

import re

from bnframe import Loss
from bnframe.plugin import Export
from bnframe_formats.shared.diagrams import EVERY_KIND, report_losses

_BRACKETS = {"decision": ("[", "]"), "utility": ("{", "}")}
_PUNCTUATION = re.compile(
    r"""
    [^\w ]              # anything but a letter, a digit, an underscore or a space
    | (?<![^\W_]) _     # an underscore at the start of a word, which Markdown reads as emphasis
    | _ (?![^\W_])      # or at the end of one
    """,
    re.VERBOSE,
)


class Writer:
    """A Mermaid flowchart: the graph, with labels."""

    extensions = (".mmd", ".mermaid")
    # No numbers are written, so it takes every kind.
    kinds = EVERY_KIND

    def write(self, export: Export) -> str:
        network = export.network
        report_losses(export, kept=("label",))
        if network.name:
            export.losses.append(Loss("dropped", "name"))
        # Numbered ids leave no name that could be taken for a keyword such as `end`.
        ids = {name: f"n{position}" for position, name in enumerate(network)}
        lines = ["flowchart TD"]
        # Beside decisions, which are rectangles, a chance variable is rounded.
        chance = ("[", "]") if network.kinds.isdisjoint(_BRACKETS) else ("([", "])")
        for name, variable in network.items():
            opening, closing = _BRACKETS.get(network.distribution(name).kind, chance)
            lines.append(f'  {ids[name]}{opening}"{_escape(variable.label or name)}"{closing}')
        lines += [f"  {ids[parent]} --> {ids[child]}" for parent, child in network.arcs]
        return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    """Mermaid reads labels as Markdown and HTML, so punctuation goes as entity codes."""
    return _PUNCTUATION.sub(lambda match: f"#{ord(match[0])};", text)
