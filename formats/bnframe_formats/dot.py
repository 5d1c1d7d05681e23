"""Graphviz's DOT, for drawing the graph."""

from bnframe.plugin import Export
from bnframe_formats.shared.diagrams import report_losses


class Writer:
    """Graphviz DOT: the graph, with labels and positions."""

    extensions = (".dot", ".gv")

    def write(self, export: Export) -> str:
        network = export.network
        report_losses(export, kept=("label", "position"))
        lines = [f"digraph {_quoted(network.name or 'network')} {{"]
        for name, variable in network.items():
            # Graphviz reads &lt; in a label as <, and its y points up.
            attributes = "label=" + _quoted((variable.label or name).replace("&", "&amp;"))
            if variable.position:
                attributes += f', pos="{variable.position[0]},{0 - variable.position[1]}"'
            lines.append(f"  {_quoted(name)} [{attributes}];")
        lines += [f"  {_quoted(parent)} -> {_quoted(child)};" for parent, child in network.arcs]
        return "\n".join(lines) + "\n}\n"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
