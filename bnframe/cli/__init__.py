"""The `bnframe` command. Its subcommands are registered like anyone else's."""

from bnframe.hooks.specifications import Components, hookimpl

BNFRAME_API = 1

# The names that release 1.0 had, which no outside plugin may take. Never add to them: a later
# component must give way to a plugin that already has its name.
BNFRAME_RESERVED = {
    "command": (
        "convert",
        "info",
        "diff",
        "query",
        "mpe",
        "compare",
        "explain",
        "next-test",
        "sensitivity",
        "independent",
        "sample",
        "predict",
        "learn",
        "evaluate",
        "draw",
        "plugins",
    )
}

_COMMANDS = {
    "convert": "converting:convert",
    "info": "inspecting:info",
    "show": "inspecting:show",
    "diff": "inspecting:diff",
    "query": "queries:query",
    "mpe": "queries:mpe",
    "compare": "queries:compare",
    "explain": "diagnosis:explain",
    "next-test": "diagnosis:next_test",
    "sensitivity": "diagnosis:sensitivity",
    "independent": "diagnosis:independent",
    "effect": "causes:effect",
    "decide": "decisions:decide",
    "sample": "rows:sample",
    "predict": "rows:predict",
    "impute": "rows:impute",
    "learn": "learning:learn",
    "evaluate": "evaluation:evaluate",
    "check": "checking:check",
    "draw": "drawing:draw",
    "report": "drawing:report",
    "plugins": "plugins:app",
}


@hookimpl
def bnframe_commands() -> Components:
    return {name: f"{__name__}.{path}" for name, path in _COMMANDS.items()}
