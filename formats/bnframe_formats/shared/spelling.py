"""Which names a format can write, and what to write in place of the others."""

from __future__ import annotations

import itertools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

_SYMBOLS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "+": "_plus", "ß": "ss", "%": "_pct"}


@dataclass(frozen=True)
class Spelling:
    """Names that match `pattern` and are not `reserved`, in any letter case.

    No name may hold the word `shunned`, even inside another.
    With `ascending`, a list of nothing but numbers is allowed only if it is in order.
    """

    pattern: str
    reserved: frozenset[str] = frozenset()
    longest: int = 2**31
    shunned: str = ""
    ascending: bool = False

    def allows(self, name: str) -> bool:
        return (
            re.fullmatch(self.pattern, name) is not None
            and name.lower() not in self.reserved
            and (self.shunned == "" or self.shunned not in name)
            and len(name) <= self.longest
        )

    def respell(self, names: Sequence[str], prefix: str) -> list[str]:
        """Distinct allowed names, like the originals. One that is already allowed never changes."""
        allowed = {name for name in names if self.allows(name)}
        numeric = len(allowed) == len(names) and all(name.isdecimal() for name in names)
        if self.ascending and numeric and list(names) != sorted(names, key=int):
            return [prefix + name for name in names]
        taken, written = set(allowed), []
        counters: dict[str, itertools.count[int]] = {}
        for name in names:
            if name not in allowed:
                stem = _identifier(name)[: self.longest - 8]
                while self.shunned and self.shunned in stem:
                    stem = stem.replace(self.shunned, self.shunned[:4])
                name = stem if self.allows(stem) else prefix + stem
                if not self.allows(f"{stem}_2"):  # a number may stand alone, yet start no name
                    stem = prefix + stem
                while name in taken or not self.allows(name):
                    name = f"{stem}_{next(counters.setdefault(stem, itertools.count(2)))}"
                taken.add(name)
            written.append(name)
        return written


def _identifier(name: str) -> str:
    name = re.sub(r"^-(?=\d)", "minus_", name)
    name = re.sub("|".join(map(re.escape, _SYMBOLS)), lambda match: _SYMBOLS[match[0]], name)
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return re.sub(r"[^A-Za-z0-9]+", "_", letters).strip("_")


IDENTIFIER = r"[A-Za-z][A-Za-z0-9_]*"
ANYTHING = Spelling(r"[\s\S]*")

# Text on one line, without the spaces at its ends that readers trim, and legal in XML.
_VISIBLE = r"[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"
LINE = rf"(?!\s){_VISIBLE}+(?<!\s)"
LINES = rf"(?!\s)(?:{_VISIBLE}|\n)+(?<!\s)"

# Words that the grammar of pyAgrum, pgmpy or bnlearn takes for its own in some format.
_KEYWORDS = frozenset(
    "network variable probability property table default type discrete "  # noqa: SIM905
    "net node potential data states".split()
)
PORTABLE_NAME = Spelling(IDENTIFIER, _KEYWORDS)
PORTABLE_STATE = Spelling(rf"{IDENTIFIER}|0|[1-9][0-9]{{0,8}}", _KEYWORDS)
