"""Reads BIF quickly where it is plain, as bnlearn writes it and as most files are.

A plain file has no comments, quotes or properties, declares its variables before their tables, and
lists every row in one of the two usual orders. The functions here give None for anything else, and
for any mistake. `bif.py` then reads the text statement by statement, and can say what is wrong.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from bnframe import Network, NetworkError, Variable
from bnframe.plugin import Array, Source
from bnframe_formats.shared import numbers

_NAME = r"[^\s,;(){}|]++"
_NETWORK = re.compile(rf"\s*network\s+({_NAME})\s*\{{\s*\}}")
_VARIABLE = re.compile(
    rf"""
    \s* variable \s+ ({_NAME}) \s* \{{
        \s* type \s+ discrete \s* \[ \s* ([0-9]{{1,9}}) \s* \] \s* \{{ ([^{{}};]++) \}} \s* ;
    \s* \}}
    """,
    re.VERBOSE,
)
_PROBABILITY = re.compile(rf"\s*probability\s*\(\s*({_NAME})\s*(?:\|([^(){{}}|;]++))?\)\s*\{{")
_FEW_NUMBERS = 32  # Up to here, `float` is done before NumPy's parser has started.


def read_network(source: Source) -> Network | None:
    """The network of a plain file."""
    text = source.text
    heading = _NETWORK.match(text)
    if not heading or '"' in text or ("/" in text and ("//" in text or "/*" in text)):
        return None

    states: dict[str, tuple[str, ...]] = {}
    position = heading.end()
    while declaration := _VARIABLE.match(text, position):
        name, count, listed = declaration.groups()
        if name in states or len(_words(listed)) != int(count):
            return None
        states[name] = _words(listed)
        position = declaration.end()

    parents: dict[str, list[str]] = {}
    tables: dict[str, Array] = {}
    while header := _PROBABILITY.match(text, position):
        child, its_parents = header[1], (header[2] or "").replace(",", " ").split()
        end = text.find("}", header.end())
        family_states = [states.get(name, ()) for name in (*its_parents, child)]
        if child in tables or end < 0 or not all(family_states):
            return None
        table = read_table(text[header.end() : end], family_states)
        if table is None:
            return None
        parents[child], tables[child] = its_parents, table
        position = end + 1

    if text[position:].strip() or not states or len(tables) != len(states):
        return None
    try:
        variables = [Variable(name, states[name], parents[name]) for name in states]
        return source.network(variables, tables, name=heading[1])
    except NetworkError:
        return None


def read_table(statements: str, family_states: Sequence[Sequence[str]]) -> Array | None:
    """A table from all its rows, such as `(yes) 0.9, 0.1; (no) 0.2, 0.8;`, or a root's `table`.

    `family_states` has the states of each parent, and then those of the child.
    """
    *parent_states, child_states = family_states
    sizes = [len(states) for states in parent_states]
    statements = statements.replace(",", " ")
    if not parent_states:
        row, _, rest = statements.lstrip().partition(";")
        is_one_row = row.startswith("table ") and not rest.strip()
        table = _read_rows([row.removeprefix("table")], len(child_states)) if is_one_row else None
        return None if table is None else table[0]

    *pieces, rest = statements.replace(")", ");").split(";")
    keys, rows = pieces[::2], pieces[1::2]
    if rest.strip() or len(pieces) != 2 * math.prod(sizes):
        return None
    order = _order_of_keys(keys, parent_states)
    table = _read_rows(rows, len(child_states)) if order else None
    if table is None:
        return None
    if order == "child-last":
        return table.reshape(*sizes, -1)
    return table.reshape(*reversed(sizes), -1).transpose(*reversed(range(len(sizes))), -1)


@lru_cache(maxsize=256)  # Variables with the same states then share them.
def _words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _order_of_keys(keys: list[str], parent_states: Sequence[Sequence[str]]) -> numbers.Order | None:
    """The order of rows with these keys, if it is a usual one and each state is one word."""
    words = " ; ".join(keys).replace("(", "( ").replace(")", " )").split()
    words.append(";")
    choices = [("(",), *parent_states, (")",), (";",)]
    if words == list(itertools.chain.from_iterable(itertools.product(*choices))):
        return "child-last"
    # Read from the end, keys whose first parent changes fastest are a product too.
    backwards = itertools.product(*[states[::-1] for states in reversed(choices)])
    if words[::-1] == list(itertools.chain.from_iterable(backwards)):
        return "parents-reversed"
    return None


def _read_rows(rows: list[str], width: int) -> Array | None:
    """Rows of numbers between spaces, as a matrix of this width."""
    try:
        if len(rows) * width <= _FEW_NUMBERS or not rows[0].strip():
            table = np.array([list(map(float, row.split())) for row in rows])
            return table if table.shape[1] == width else None
        # Large tables repeat their rows, and each is parsed once.
        distinct: dict[str, int] = {}
        places = [distinct.setdefault(row, len(distinct)) for row in rows]
        table = np.loadtxt(list(distinct), comments=None, ndmin=2)
    except ValueError:
        return None
    return table.take(places, axis=0) if table.shape == (len(distinct), width) else None
