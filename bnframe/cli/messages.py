"""Rewrites the Python keywords in a message as the flags that the command line has for them.

The framework and its plugins write each message once, for Python, with the keyword in backticks.
The command line passes every error, warning, note and refusal through `with_flags`:

    `max_memory`                        --max-memory
    `bins=3`                            --bins 3
    `strict=True`                       --strict
    `numeric=["X", "Y"]`                --numeric X --numeric Y
    `backend="importance"`              -b importance
    `options={"samples": ...}`          -o samples
    `load(format="unbbayes")`           --from unbbayes

Messages also hold users' text, which may have backticks of its own. So a span is rewritten only
if it has one of these forms, its keyword is in `FLAGS`, it stands apart from the words around it,
and it is neither inside quotes nor part of a text given to `keep_verbatim`.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from itertools import islice

from bnframe.core.errors import muted

FLAGS = {
    "allow": "--allow",
    "alpha": "--alpha",
    "around": "--around",
    "average": "--average",
    "backend": "--backend",
    "bins": "--bins",
    "bootstrap": "--bootstrap",
    "categorical": "--categorical",
    "checkpoint": "--checkpoint",
    "class_variable": "--class",
    "client": "--scheduler",
    "compact": "--compact",
    "continuous": "--continuous",
    "costs": "--cost",
    "counterfactual": "--counterfactual",
    "data": "--data",
    "decimal": "--decimal",
    "delimiter": "--delimiter",
    "do": "--do",
    "encoding": "--encoding",
    "evidence": "--evidence",
    "filtered": "--filtered",
    "fixed": "--fixed",
    "folds": "--folds",
    "forbid": "--forbid",
    "freeze": "--freeze",
    "given": "--given",
    "header_row": "--header-row",
    "hidden": "--hidden",
    "ignore": "--ignore",
    "information": "--information",
    "interval": "--interval",
    "intervened": "--intervened",
    "joint": "--joint",
    "keep_counts": "--keep-counts",
    "lags": "--lags",
    "learner": "--learner",
    "likelihood": "--likelihood",
    "max_memory": "--max-memory",
    "max_parents": "--max-parents",
    "missing": "--missing",
    "n": "--rows",
    "network": "--network",
    "normalize": "--normalize",
    "numeric": "--numeric",
    "only": "--only",
    "options": "--option",
    "out": "OUT",  # an argument without a flag, as `--help` shows it
    "portable": "--portable",
    "radius": "--radius",
    "require": "--require",
    "scenarios": "--scenarios",
    "score": "--score",
    "seed": "--seed",
    "sequence": "--sequence",
    "sheet": "--sheet",
    "solver": "--solver",
    "spread": "--spread",
    "steps": "--steps",
    "strict": "--strict",
    "structure": "--structure",
    "style": "--style",
    "targets": "--target",
    "test": "--test",
    "tests": "--test",
    "tiers": "--tier",
    "time": "--time",
    "time_limit": "--time-limit",
    "tolerance": "--tolerance",
    "top": "--top",
    "trace": "--trace",
    "unknown": "--unknown",
    "unobserved": "--unobserved",
    "update": "--update",
    "weights": "--weights",
}

# `format` has one flag for reading and another for writing, so a message names the function too.
FORMAT_FLAGS = {"load": "--from", "save": "--to"}

# These are done by another command than the one that is running.
_WITH_COMMAND = {
    "save(bins=N)": "convert --bins N",
    "learn(keep_counts=True)": "learn --keep-counts",
    "evaluate(network=...)": "evaluate --network",
    "unroll(N)": "convert --steps N",
    "decide().network": "decide --out FILE",
}

# These are shown in place of the long flags when a value follows.
SHORT_FLAGS = {"backend": "-b", "evidence": "-e", "learner": "-l", "n": "-n", "options": "-o"}

_SPAN_START = re.compile(r"(?<![\w`])`(?=[a-z_]+[`=(])")
_SPAN_END = re.compile(r"`(?![\w`])")
_MOST_BACKTICKS = 8  # in one span; to try any number would take quadratic time
_QUOTED = re.compile(r"""(?<![^\s(\[])('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?![^\s,;:.)\]?])""")
_SAFE_IN_A_SHELL = re.compile(r"\w[\w@%+=:,./-]*")

# The user's own texts that look as if they held a keyword.
_verbatim: set[str] = set()


def with_flags(message: str) -> str:
    """The message, with flags in place of its backticked keywords."""
    if "`" not in message:
        return message
    pieces = []
    position = 0
    while position < len(message):
        text, position = _next_piece(message, position)
        pieces.append(text)
    return "".join(pieces)


def keep_verbatim(texts: Iterable[str]) -> None:
    """Mark texts as the user's own, such as paths and names, so that they are never rewritten."""
    for text in texts:
        if "`" in text and with_flags(text) != text:
            _verbatim.add(text)


def forget_verbatim() -> None:
    """Forget the texts of an earlier command in the same process."""
    _verbatim.clear()


def flags_for(code: str) -> str | None:
    """The flags for the code between two backticks, or None if it has none of the known forms."""
    if code in FLAGS:
        return FLAGS[code]
    if code in _WITH_COMMAND:
        return _WITH_COMMAND[code]
    function = code.partition("(")[0]
    arguments = _keyword_arguments(code if function in FORMAT_FLAGS else f"call({code})")
    if not arguments:
        return None

    flags = []
    for keyword, value in arguments.items():
        if keyword == "format" and function in FORMAT_FLAGS:
            flag = FORMAT_FLAGS[function]
        elif keyword in FLAGS:
            flag = FLAGS[keyword]
        else:
            return None
        if value is True or value is Ellipsis:
            flags.append(flag)
        elif value is False or value in (None, [], (), {}):
            return None  # the command line says this by leaving the flag out
        else:
            flag = SHORT_FLAGS.get(keyword, flag)
            for text in _flag_values(keyword, value):
                flags.append(f"{flag} {_shell_word(keyword, text)}")
    return " ".join(flags)


def _next_piece(message: str, start: int) -> tuple[str, int]:
    """What to print for the text that begins at `start`, and the position where that text ends."""
    for text in _verbatim:
        if message.startswith(text, start):
            return text, start + len(text)
    if quoted := _QUOTED.match(message, start):
        return quoted[0], quoted.end()
    if _SPAN_START.match(message, start):
        # A value may hold backticks too, so the first one need not be the end of the span.
        for end in islice(_SPAN_END.finditer(message, start + 1), _MOST_BACKTICKS):
            flags = flags_for(message[start + 1 : end.start()])
            if flags is not None:
                return flags, end.end()
    return message[start], start + 1


def _keyword_arguments(code: str) -> dict[str, object] | None:
    """The arguments of a call, if all of them are keywords with literal values."""
    try:
        with muted(Warning):  # Python warns of a stray backslash in a string
            call = ast.parse(code, mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
            return None
        return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None


def _flag_values(keyword: str, value: object) -> list[str]:
    """A keyword's value as the command line takes it, with one text for each use of the flag."""
    if isinstance(value, dict):
        separator = ":" if keyword == "hidden" else "="
        texts = []
        for name, item in value.items():
            if item is Ellipsis or item is None:
                texts.append(str(name))
            else:
                texts.append(f"{name}{separator}{_as_text(item, ',')}")
        return texts
    if isinstance(value, list | tuple):
        separator = "->" if keyword in ("require", "forbid") else ","
        return [_as_text(item, separator) for item in value]
    if keyword == "delimiter" and value in ("\t", " "):
        return ["tab" if value == "\t" else "space"]
    return [str(value)]


def _as_text(value: object, separator: str) -> str:
    if isinstance(value, list | tuple):
        return separator.join(str(item) for item in value)
    if isinstance(value, bool):
        return str(value).lower()
    return "..." if value is Ellipsis else str(value)


def _shell_word(keyword: str, text: str) -> str:
    """The text, in quotes unless a shell and a reader would both take it as one plain word."""
    is_a_mark = keyword == "missing" and not text.isalpha()  # such as N/A, which is hard to spot
    if _SAFE_IN_A_SHELL.fullmatch(text) and not is_a_mark:
        return text
    return "'" + text.replace("'", "'\"'\"'") + "'"
