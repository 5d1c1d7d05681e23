"""The format of the UAI inference competitions: numbers only, so names are positions."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass

from bnframe import FormatError, Loss, Network
from bnframe.plugin import MAX_STATES, Export, Source
from bnframe_formats.shared import numbers
from bnframe_formats.shared.adapting import Capabilities, adapt
from bnframe_formats.shared.agrum import ParentOrder
from bnframe_formats.shared.draft import Draft
from bnframe_formats.shared.naming import ANY_NAME


class _Tokens:
    """The words of a file, in which line breaks mean nothing."""

    def __init__(self, text: str) -> None:
        self._text = re.sub(r"#[^\n]*", "", text)
        self._words = self._text.split()
        self.position = 0

    def take(self, count: int, what: str) -> list[str]:
        if self.position + count > len(self._words):
            raise self.error(f"the file ends before {what}; it may be cut short")
        self.position += count
        return self._words[self.position - count : self.position]

    def integer(self, what: str, limit: float = float("inf")) -> int:
        [word] = self.take(1, what)
        if not re.fullmatch(r"[0-9]{1,15}", word) or int(word) >= limit:
            below = f" below {limit:,}" if limit != float("inf") else ""
            raise self.error(f"expected {what}, a whole number{below}, not {word!r:.40}")
        return int(word)

    def finish(self) -> None:
        if self.position < len(self._words):
            raise self.error(f"unexpected {self.take(1, '')[0]!r:.40} after the last table")

    def line(self, position: int) -> int:
        """The line of the word that ends at this position."""
        counts = itertools.accumulate(len(line.split()) for line in self._text.split("\n"))
        return next((line for line, count in enumerate(counts, 1) if count >= position), 0)

    def error(self, message: str) -> FormatError:
        return FormatError(message, self.line(self.position))


@dataclass(frozen=True)
class Reader(ParentOrder):
    """UAI. Variables and states are named 0, 1, 2 and so on."""

    extensions = (".uai",)

    def recognizes(self, source: Source) -> bool:
        return re.match(r"(?:\s|#[^\n]*+)*+(bayes|markov)\s", source.head) is not None

    def read(self, source: Source) -> Network:
        tokens = _Tokens(source.text)
        kind = tokens.take(1, "its first word")[0].upper()
        if kind != "BAYES":
            reason = "Markov networks are not supported" if kind == "MARKOV" else "expected BAYES"
            raise tokens.error(f"the file begins with {kind:.20}; {reason}")
        draft = Draft(source, tokens.line)
        count = tokens.integer("the number of variables")
        sizes = [tokens.integer("a number of states", MAX_STATES + 1) for _ in range(count)]
        scopes = []
        for _ in range(tokens.integer("the number of tables")):
            size = tokens.integer("the size of a scope")
            scopes.append([tokens.integer("a variable", count) for _ in range(size or 1)])
        for *parents, child in scopes:
            what = f"the table of variable {child}"
            size = tokens.integer(f"the size of {what}")
            where = tokens.position
            rule = numbers.flat_table(tokens.take(size, f"the end of {what}"), self.table_order)
            draft.add_table(str(child), [str(parent) for parent in parents], rule, where)
        tokens.finish()
        if sum(sizes) > tokens.position:  # checked first, or a short file could ask for gigabytes
            raise FormatError("the variables have more states than the tables have numbers")
        for variable, size in enumerate(sizes):
            draft.add_variable(str(variable), [str(state) for state in range(size)], 3 + variable)
        network = draft.build()
        if re.search(r"^[\d \t]+#", source.head, re.M):
            self.warn_if_order_matters(network)
        return network


@dataclass(frozen=True)
class Writer(ParentOrder):
    """UAI, which keeps the graph and the numbers and nothing else."""

    extensions = (".uai",)

    def write(self, export: Export) -> str:
        network = adapt(export, Capabilities(ANY_NAME, ANY_NAME))
        index = {name: str(position) for position, name in enumerate(network.variables)}
        count = str(len(index))
        lines = ["BAYES", count, " ".join(str(len(v.states)) for v, _ in network), count]
        for variable, _ in network:
            name = variable.name
            renames = [("states", state, str(k)) for k, state in enumerate(variable.states)]
            export.losses += [
                Loss("renamed", what, name, old, new)
                for what, old, new in [("name", name, index[name]), *renames]
                if old != new
            ]
            scope = [index[member] for member in (*variable.parents, name)]
            mark = f"   # {index[name]}" if self.order == "agrum" else ""  # as pyAgrum's own have
            lines.append(f"{len(scope)} {' '.join(scope)}{mark}")
        for _, table in network:
            lines += ["", str(table.size), *numbers.row_texts(table, order=self.table_order)]
        return "\n".join(lines) + "\n"
