"""The header of a table in BIF, NET and DSC, which names a child and its parents."""

from __future__ import annotations

import re
from collections.abc import Iterable

from bnframe import FormatError
from bnframe_formats.shared.blocks import Syntax, excerpt

_WORD = re.compile(r'[^\s,()|"]+')
_COMMA = re.compile(r"\s*,\s*")
_SPACE = re.compile(r"\s+")
_LONGEST_SEARCH = 10_000  # characters; no real header comes near it


class Families:
    """Reads the headers of one file.

    bnlearn writes a column's name as it is, without quotes, even `M. Work` or `Weight (kg)`.
    Only the names that the file declares can then show where one ends and the next begins.
    `commas` says whether bnlearn puts commas between the parents in this format.
    """

    def __init__(self, syntax: Syntax, declared: Iterable[str], commas: bool) -> None:
        self._syntax = syntax
        self._names = {name for name in declared if '"' not in name}
        self._all_are_words = all(_WORD.fullmatch(name) for name in self._names)
        self._separator = _COMMA if commas else _SPACE

    def read(self, header: str) -> list[str]:
        """The child and then its parents, from `probability (C | A, B)` or `("C" "A" "B")`."""
        match = re.fullmatch(r'\w+\s*\(\s*(("[^"]*"|[^\s,|"]+)\s*\|?(.*))\)', header, re.S)
        if not match or not (words := self._syntax.words(f"{match[2]} {match[3]}")):
            raise FormatError(f"expected (child | parents) in {excerpt(header)}")
        inside = match[1].strip()
        if self._all_are_words or '"' in inside or len(inside) > _LONGEST_SEARCH:
            return words

        readings = self._readings(inside)
        if len(readings) > 1:
            raise FormatError(
                f"{excerpt(header)} could name {readings[0]} or {readings[1]}; "
                "rename a variable, or put the header's names in quotes"
            )
        if readings:
            return readings[0]
        if self._names.issuperset(words):
            return words
        # Some name is unknown. Keep the others whole, so that the error is about that one.
        child, _, parents = inside.partition("|")
        return [child.strip(), *self._longest_names(parents.strip())]

    def _readings(self, inside: str) -> list[list[str]]:
        """The ways to read `child | parents` as declared names."""
        readings = [[inside]] if inside in self._names else []
        for bar in re.finditer(r"\|", inside):
            child, parents = inside[: bar.start()].strip(), inside[bar.end() :].strip()
            if child in self._names:
                readings += [[child, *names] for names in self._divisions(parents)]
        return readings

    def _divisions(self, text: str) -> list[list[str]]:
        """The ways to divide a list into declared names. Two are enough to show a doubt."""
        if not text:
            return [[]]
        # For each offset at which a name may start, the ways to divide what comes before it.
        before: dict[int, list[list[str]]] = {0: [[]]}
        for end, following in self._gaps(text):
            found = []
            for start, divisions in before.items():
                if text[start:end] in self._names:
                    found += [[*names, text[start:end]] for names in divisions]
            if end == len(text):
                return found[:2]
            if found:
                before[following] = found[:2]
        return []

    def _longest_names(self, text: str) -> list[str]:
        """Divide a list into the longest declared names, and single items where none fits."""
        names = []
        while text:
            gaps = self._gaps(text)
            fitting = [gap for gap in gaps if text[: gap[0]] in self._names]
            end, following = fitting[-1] if fitting else gaps[0]
            names.append(text[:end])
            text = text[following:]
        return names

    def _gaps(self, text: str) -> list[tuple[int, int]]:
        """Each place where a name may end, with the place where the next would start."""
        return [*(gap.span() for gap in self._separator.finditer(text)), (len(text), len(text))]
