"""The server's side of `explore --edit`."""

from bnframe_plugins.explorer.editor.history import Editor

__all__ = ["Editor"]
