"""The format of the UAI inference competitions: numbers only, so names are positions.

A file has the word BAYES, the number of variables, the number of states of each, and the number
of tables. Then comes the scope of each table, which lists the parents and then the child, and
last the numbers of each table. Each scope and each table begins with its length.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from bnframe import FormatError, Loss, Network, Variable
from bnframe.plugin import MAX_STATES, Export, Source
from bnframe_formats.shared import numbers
from bnframe_formats.shared.adapting import Capabilities, adapt
from bnframe_formats.shared.agrum import ParentOrder
from bnframe_formats.shared.draft import Draft
from bnframe_formats.shared.naming import ANY_NAME

_FIRST_WORD = re.compile(r"(?:\s|#[^\n]*+)*+(bayes|markov)\s")  # after any comments
_COMMENT_AFTER_SCOPE = re.compile(r"^[\d \t]+#", re.MULTILINE)  # as pyAgrum writes


class _Tokens:
    """The words of a file, in which line breaks mean nothing."""

    def __init__(self, text: str) -> None:
        self._text = re.sub(r"#[^\n]*", "", text)
        self._words = self._text.split()
        self.position = 0

    def take(self, count: int, what: str) -> list[str]:
        """The next words. `what` names them in the error if there are too few."""
        if self.position + count > len(self._words):
            raise self.error(f"the file ends before {what}; it may be cut short")
        self.position += count
        return self._words[self.position - count : self.position]

    def take_integer(self, what: str, limit: int | None = None) -> int:
        """The next word, which must be a whole number below the limit, if there is one."""
        [word] = self.take(1, what)
        if re.fullmatch(r"[0-9]{1,15}", word) and (limit is None or int(word) < limit):
            return int(word)
        below = "" if limit is None else f" below {limit:,}"
        raise self.error(f"expected {what}, a whole number{below}, not {word!r:.40}")

    def expect_end(self) -> None:
        if self.position < len(self._words):
            [word] = self.take(1, "its end")
            raise self.error(f"unexpected {word!r:.40} after the last table")

    def line(self, position: int) -> int:
        """The line of the word that ends at this position, or 0 if there is none."""
        word_count = 0
        for line_number, line in enumerate(self._text.split("\n"), 1):
            word_count += len(line.split())
            if word_count >= position:
                return line_number
        return 0

    def error(self, message: str) -> FormatError:
        return FormatError(message, self.line(self.position))


@dataclass(frozen=True)
class Reader(ParentOrder):
    """UAI. Variables and states are named 0, 1, 2 and so on."""

    extensions = (".uai",)

    def recognizes(self, source: Source) -> bool:
        return _FIRST_WORD.match(source.head) is not None

    def read(self, source: Source) -> Network:
        tokens = _Tokens(source.text)
        kind = tokens.take(1, "its first word")[0].upper()
        if kind != "BAYES":
            reason = "Markov networks are not supported" if kind == "MARKOV" else "expected BAYES"
            raise tokens.error(f"the file begins with {kind:.20}; {reason}")
        draft = Draft(source, tokens.line)
        variable_count = tokens.take_integer("the number of variables")
        state_counts = []
        for _ in range(variable_count):
            state_counts.append(tokens.take_integer("a number of states", MAX_STATES + 1))
        for *parents, child in _read_scopes(tokens, variable_count):
            what = f"the table of variable {child}"
            size = tokens.take_integer(f"the size of {what}")
            location = tokens.position
            rule = numbers.flat_table(tokens.take(size, f"the end of {what}"), self.table_order)
            draft.add_table(str(child), [str(parent) for parent in parents], rule, location)
        tokens.expect_end()

        # Check this before naming the states, or a short file could ask for gigabytes of names.
        if sum(state_counts) > tokens.position:
            raise FormatError("the variables have more states than the tables have numbers")
        for index, state_count in enumerate(state_counts):
            states = [str(state) for state in range(state_count)]
            # The numbers of states start at the third word of the file.
            draft.add_variable(str(index), states, location=3 + index)
        network = draft.build()
        if _COMMENT_AFTER_SCOPE.search(source.head):
            self.warn_if_order_matters(network)
        return network


def _read_scopes(tokens: _Tokens, variable_count: int) -> list[list[int]]:
    scopes = []
    for _ in range(tokens.take_integer("the number of tables")):
        size = max(tokens.take_integer("the size of a scope"), 1)  # a scope has at least its child
        scopes.append([tokens.take_integer("a variable", variable_count) for _ in range(size)])
    return scopes


@dataclass(frozen=True)
class Writer(ParentOrder):
    """UAI, which keeps the graph and the numbers and nothing else."""

    extensions = (".uai",)

    def write(self, export: Export) -> str:
        network = adapt(export, Capabilities(names=ANY_NAME, states=ANY_NAME))
        variables = network.variables.values()
        indices = {name: str(index) for index, name in enumerate(network.variables)}
        count = str(len(variables))
        state_counts = " ".join(str(len(variable.states)) for variable in variables)
        lines = ["BAYES", count, state_counts, count]
        for variable in variables:
            export.losses += _renames(variable, indices[variable.name])
            scope = [indices[name] for name in (*variable.parents, variable.name)]
            line = f"{len(scope)} {' '.join(scope)}"
            if self.order == "agrum":  # a comment like pyAgrum's, so that the reader warns
                line += f"   # {indices[variable.name]}"
            lines.append(line)
        for table in network.tables.values():
            lines += ["", str(table.size), *numbers.row_texts(table, order=self.table_order)]
        return "\n".join(lines) + "\n"


def _renames(variable: Variable, written_name: str) -> list[Loss]:
    """The losses from naming a variable and its states by their indices."""
    losses = []
    if variable.name != written_name:
        losses.append(Loss("renamed", "name", variable.name, variable.name, written_name))
    for index, state in enumerate(variable.states):
        if state != str(index):
            losses.append(Loss("renamed", "states", variable.name, state, str(index)))
    return losses
