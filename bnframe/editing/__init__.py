"""The edits that `core/edits.py` describes, each a function from a network to a new one."""

from bnframe.editing.arcs import add_arc, remove_arc, reverse_arc
from bnframe.editing.names import rename, rename_states
from bnframe.editing.removal import remove
from bnframe.editing.slices import edit_slices
from bnframe.editing.states import (
    add_state,
    merge_states,
    remove_state,
    reorder_states,
    split_state,
)
from bnframe.kinds.unrolling import as_dynamic, unroll

__all__ = [
    "add_arc",
    "add_state",
    "as_dynamic",
    "edit_slices",
    "merge_states",
    "remove",
    "remove_arc",
    "remove_state",
    "rename",
    "rename_states",
    "reorder_states",
    "reverse_arc",
    "split_state",
    "unroll",
]
