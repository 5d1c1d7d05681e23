"""Mermaid flowcharts, which Markdown pages draw."""

import re

from bnframe import Loss
from bnframe.plugin import Export
from bnframe_formats.shared.diagrams import report_losses


class Writer:
    """A Mermaid flowchart: the graph, with labels."""

    extensions = (".mmd", ".mermaid")

    def write(self, export: Export) -> str:
        network = export.network
        report_losses(export, kept=("label",))
        if network.name:
            export.losses.append(Loss("dropped", "name"))
        # Numbered ids leave no name that could be taken for a keyword such as `end`.
        ids = {name: f"n{position}" for position, name in enumerate(network)}
        lines = [f'  {ids[name]}["{_escaped(v.label or name)}"]' for name, v in network.items()]
        lines += [f"  {ids[parent]} --> {ids[child]}" for parent, child in network.arcs]
        return "\n".join(["flowchart TD", *lines]) + "\n"


def _escaped(text: str) -> str:
    """Mermaid reads labels as Markdown and HTML, so punctuation goes as entity codes."""
    return re.sub(r"[^\w ]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"#{ord(match[0])};", text)
