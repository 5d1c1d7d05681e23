"""Which names a format can write, and what to write in place of the others."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

_SYMBOLS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "_plus", "ß": "ss", "%": "_pct"}
_SYMBOL = "|".join(map(re.escape, _SYMBOLS))
_ROOM_FOR_AFFIXES = 8  # characters, for a prefix and a suffix such as "_2"


@dataclass(frozen=True)
class NameRules:
    """The names that a format allows in one role, such as those of variables or of states."""

    pattern: str
    reserved: frozenset[str] = frozenset()
    """Words that are not allowed as a name in any letter case, given in lower case."""
    max_length: int = 2**31
    forbidden_word: str = ""
    """A word that no name may contain, even inside a longer word."""
    numbers_must_ascend: bool = False
    """Whether a list of names that are all numbers is allowed only in ascending order."""

    def allows(self, name: str) -> bool:
        return (
            re.fullmatch(self.pattern, name) is not None
            and name.lower() not in self.reserved
            and (self.forbidden_word == "" or self.forbidden_word not in name)
            and len(name) <= self.max_length
        )

    def rename(self, names: Sequence[str], prefix: str) -> list[str]:
        """Replace each name that is not allowed with a similar one that no other name has.

        `prefix` is put before a name that would otherwise be empty, reserved or badly begun.
        """
        allowed = {name for name in names if self.allows(name)}
        if self.numbers_must_ascend and len(allowed) == len(names) and _are_unsorted_numbers(names):
            return [prefix + name for name in names]

        taken = set(allowed)
        last_suffixes: dict[str, int] = {}
        written = []
        for name in names:
            if name in allowed:
                written.append(name)
            else:
                replacement = self._replacement(name, prefix, taken, last_suffixes)
                taken.add(replacement)
                written.append(replacement)
        return written

    def _replacement(
        self, name: str, prefix: str, taken: set[str], last_suffixes: dict[str, int]
    ) -> str:
        """An allowed name that is not taken. `last_suffixes` saves trying any number twice."""
        stem = _to_identifier(name)[: self.max_length - _ROOM_FOR_AFFIXES]
        while self.forbidden_word and self.forbidden_word in stem:
            stem = stem.replace(self.forbidden_word, self.forbidden_word[:4])
        candidate = stem if self.allows(stem) else prefix + stem

        # A format may allow "1" as a name and yet not "1_2".
        if not self.allows(f"{stem}_2"):
            stem = prefix + stem
        while candidate in taken or not self.allows(candidate):
            last_suffixes[stem] = last_suffixes.get(stem, 1) + 1
            candidate = f"{stem}_{last_suffixes[stem]}"
        return candidate


def _are_unsorted_numbers(names: Sequence[str]) -> bool:
    return all(name.isdecimal() for name in names) and list(names) != sorted(names, key=int)


def _to_identifier(name: str) -> str:
    """A name in ASCII letters, digits and underscores, with common symbols spelled out."""
    name = re.sub(r"^-(?=\d)", "minus_", name)
    name = re.sub(_SYMBOL, lambda match: _SYMBOLS[match[0]], name)
    without_accents = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9]+", "_", without_accents).strip("_")


IDENTIFIER = r"[A-Za-z][A-Za-z0-9_]*"
ANY_TEXT = r"[\s\S]*"
ANY_NAME = NameRules(ANY_TEXT)

# LINE and LINES match text that reads back unchanged: it has no space at either end, which
# readers trim, and no character that XML forbids. LINES also allows line breaks.
_VISIBLE = r"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"
LINE = rf"(?!\s){_VISIBLE}+(?<!\s)"
LINES = rf"(?!\s)(?:{_VISIBLE}|\n)+(?<!\s)"

# Words that the grammar of pyAgrum, pgmpy or bnlearn reserves in some format.
_KEYWORDS = frozenset(
    "network variable probability property table default type discrete "  # noqa: SIM905
    "net node potential data states".split()
)
PORTABLE_NAME = NameRules(IDENTIFIER, _KEYWORDS)
PORTABLE_STATE = NameRules(rf"{IDENTIFIER}|0|[1-9][0-9]{{0,8}}", _KEYWORDS)
