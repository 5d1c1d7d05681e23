"""Reports what is lost in a diagram language, such as DOT or Mermaid."""

from collections.abc import Collection

from bnframe import Loss
from bnframe.plugin import Export
from bnframe_formats.shared.slices import is_dynamic

EVERY_KIND = frozenset(
    {"dense", "noisy-max", "gaussian", "equation", "decision", "utility", "dynamic"}
)

_NETWORK_ANNOTATIONS = ("description", "properties")
_VARIABLE_ANNOTATIONS = ("label", "description", "position", "edges", "properties")


def report_losses(export: Export, kept: Collection[str]) -> None:
    """Report the states, the tables and the annotations, but not variables' fields in `kept`."""
    export.losses += [Loss("dropped", "states"), Loss("dropped", "table")]
    if is_dynamic(export.network):
        export.losses.append(Loss("dropped", "dynamic", old="that its last slice repeats"))
    for field in _NETWORK_ANNOTATIONS:
        if getattr(export.network, field):
            export.losses.append(Loss("dropped", field))
    for name, variable in export.network.items():
        for field in _VARIABLE_ANNOTATIONS:
            if getattr(variable, field) and field not in kept:
                export.losses.append(Loss("dropped", field, name))
