"""Graphviz's DOT, for drawing the graph."""

from bnframe.plugin import Export
from bnframe_formats.shared.diagrams import EVERY_KIND, report_losses

_SHAPES = {"decision": "box", "utility": "diamond"}


class Writer:
    """Graphviz DOT: the graph, with labels and positions."""

    extensions = (".dot", ".gv")
    # No numbers are written, so it takes every kind.
    kinds = EVERY_KIND

    def write(self, export: Export) -> str:
        network = export.network
        report_losses(export, kept=("label", "position"))
        lines = [f"digraph {_quoted(network.name or 'network')} {{"]
        for name, variable in network.items():
            # Graphviz would read an entity such as &lt; in a label as its character.
            label = (variable.label or name).replace("&", "&amp;")
            attributes = f"label={_quoted(label)}"
            shape = _SHAPES.get(network.distribution(name).kind)
            if shape:
                attributes += f", shape={shape}"
            if variable.position:
                # Graphviz's y axis points up. Subtracting from zero avoids writing -0.0.
                x, y = variable.position
                attributes += f', pos="{x},{0 - y}"'
            lines.append(f"  {_quoted(name)} [{attributes}];")
        lines += [f"  {_quoted(parent)} -> {_quoted(child)};" for parent, child in network.arcs]
        return "\n".join(lines) + "\n}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
