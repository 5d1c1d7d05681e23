"""Parses the header of a table in BIF, NET and DSC, which names a child and its parents."""

from __future__ import annotations

import re
from collections.abc import Iterable

from bnframe import FormatError
from bnframe_formats.shared.blocks import Syntax, excerpt

_HEADER = re.compile(
    r"""
    (?= .* \) \Z )                          # refuse an unclosed one without backtracking
    \w+ \s* \( \s*                          # "probability (" or "potential ("
    (?P<inside>
        (?P<child> "[^"]*" | [^\s,|"]+ )
        \s* \|?                             # JavaBayes writes no bar
        (?P<parents> .* )
    )
    \)
    """,
    re.VERBOSE | re.DOTALL,
)
_WORD = re.compile(r'[^\s,()|"]+')
_COMMA = re.compile(r"\s*,\s*")
_SPACE = re.compile(r"\s+")
_LONGEST_SEARCH = 10_000  # characters; no real header comes near it


class HeaderParser:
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

    def parse(self, header: str) -> list[str]:
        """The child and then its parents, from `probability (C | A, B)` or `("C" "A" "B")`."""
        match = _HEADER.fullmatch(header)
        words = self._syntax.words(f"{match['child']} {match['parents']}") if match else []
        if not match or not words:
            raise FormatError(f"expected (child | parents) in {excerpt(header)}")
        inside = match["inside"].strip()
        if self._all_are_words or '"' in inside or len(inside) > _LONGEST_SEARCH:
            return words

        families = self._possible_families(inside)
        if len(families) > 1:
            raise FormatError(
                f"{excerpt(header)} could name {families[0]} or {families[1]}; "
                "rename a variable, or put the header's names in quotes"
            )
        if families:
            return families[0]
        if self._names.issuperset(words):
            return words
        # Some name is unknown. Keep the others whole, so that the error is about that one.
        child, _, parents = inside.partition("|")
        return [child.strip(), *self._split_greedily(parents.strip())]

    def _possible_families(self, inside: str) -> list[list[str]]:
        """The ways to read `child | parents` as declared names, which may themselves hold bars."""
        families = []
        if inside in self._names:
            families.append([inside])
        for bar in re.finditer(r"\|", inside):
            child = inside[: bar.start()].strip()
            if child in self._names:
                for parents in self._possible_splits(inside[bar.end() :].strip()):
                    families.append([child, *parents])
        return families

    def _possible_splits(self, text: str) -> list[list[str]]:
        """Up to two ways to split a list into declared names. Two show that it is ambiguous."""
        if not text:
            return [[]]
        # For each offset at which a name may start, the ways to split the text before it.
        splits_before: dict[int, list[list[str]]] = {0: [[]]}
        for end, next_start in self._boundaries(text):
            splits = []
            for start, earlier_splits in splits_before.items():
                name = text[start:end]
                if name in self._names:
                    splits += [[*earlier, name] for earlier in earlier_splits]
            if end == len(text):
                return splits[:2]
            if splits:
                splits_before[next_start] = splits[:2]
        return []

    def _split_greedily(self, text: str) -> list[str]:
        """Split a list into the longest declared names, and single items where none fits."""
        names = []
        while text:
            boundaries = self._boundaries(text)
            chosen_end, chosen_next_start = boundaries[0]
            for end, next_start in boundaries:
                if text[:end] in self._names:
                    chosen_end, chosen_next_start = end, next_start
            names.append(text[:chosen_end])
            text = text[chosen_next_start:]
        return names

    def _boundaries(self, text: str) -> list[tuple[int, int]]:
        """Each offset at which a name may end, with the offset at which the next would start."""
        boundaries = [separator.span() for separator in self._separator.finditer(text)]
        boundaries.append((len(text), len(text)))
        return boundaries
