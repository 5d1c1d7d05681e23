"""What an importer and an exporter are handed."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from bnframe.core.errors import FormatError, OptionError
from bnframe.core.losses import Loss
from bnframe.core.network import Network
from bnframe.core.tables import TableLike
from bnframe.core.variables import Variable


@dataclass
class Source:
    """The content of a file, already decompressed, and the list of what reading it loses."""

    data: bytes
    encoding: str | None = None
    normalize: bool = False
    losses: list[Loss] = field(default_factory=list)

    @cached_property
    def head(self) -> str:
        """The start of the content in lower-case ASCII, which is enough to recognise a format."""
        return self.data[: 2**17].decode("ascii", "ignore").replace("\0", "").lower()

    @cached_property
    def text(self) -> str:
        """The content as text, with every line ending in a plain newline."""
        try:
            text = self.data.decode(self.encoding or detect_encoding(self.data))
        except UnicodeError as error:
            raise FormatError(f"{error}; name the right encoding with --encoding") from None
        except LookupError:
            raise OptionError(f"unknown encoding {self.encoding!r}") from None
        return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def json(self) -> Any:
        """The content as JSON, in which no object has a key twice."""
        try:
            return json.loads(self.text, object_pairs_hook=_unique_keys)
        except json.JSONDecodeError as error:
            raise FormatError(f"not valid JSON: {error.msg}", error.lineno) from None
        except (RecursionError, ValueError):
            raise FormatError("the JSON is nested too deeply or holds too long a number") from None

    def network(
        self, variables: Iterable[Variable], tables: Mapping[str, TableLike], **details: Any
    ) -> Network:
        """Make the network that was read, as `Network` would, heeding the user's `normalize`."""
        return Network(variables, tables, normalize=self.normalize, **details)


@dataclass
class Export:
    """A network to write, and the list of what writing it loses.

    `portable` asks for a file that other tools accept, even at the price of renaming.
    """

    network: Network
    portable: bool = False
    losses: list[Loss] = field(default_factory=list)


def detect_encoding(data: bytes) -> str:
    """The encoding of some text. Left unrestricted, the guess garbles short Western files."""
    from charset_normalizer import from_bytes

    # Any bytes are some Windows-1252 text, so that reading must be the last choice.
    fits = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9)
    return min((fit.encoding for fit in fits), key=lambda name: name == "cp1252", default="utf_8")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise FormatError(f"the key {key!r} is given twice in one object")
    return content
