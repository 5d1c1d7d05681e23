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
from bnframe.core.validation import TableLike
from bnframe.core.variables import Variable


@dataclass
class Source:
    """The file that an importer is asked to recognise or to read.

    Attributes:
        data: The content, already decompressed.
        encoding: The encoding that the user named, or None to have it guessed.
        normalize: Whether the user asked to scale rows that do not sum to 1.
        losses: The importer appends a `Loss` for each thing that it drops or changes.

    Example:
        >>> from bnframe.plugin import Source
        >>> source = Source(b"Network Coin")
        >>> source.head, source.text
        ('network coin', 'Network Coin')
    """

    data: bytes
    encoding: str | None = None
    normalize: bool = False
    losses: list[Loss] = field(default_factory=list)

    @cached_property
    def head(self) -> str:
        """The first 128 KiB in lower-case ASCII, which is enough to recognise a format.

        Other bytes are left out, so this works in UTF-16 too, and never raises an error.
        """
        return self.data[: 2**17].decode("ascii", "ignore").replace("\0", "").lower()

    @cached_property
    def text(self) -> str:
        """The content as text, with no byte order mark and with plain newlines.

        Raises:
            FormatError: The content is not text in the encoding named.
            OptionError: The encoding named does not exist.
        """
        try:
            text = self.data.decode(self.encoding or detect_encoding(self.data))
        except UnicodeError as error:
            raise FormatError(f"{error}; name the right encoding with `encoding`") from None
        except LookupError:
            raise OptionError(f"unknown encoding {self.encoding!r}") from None
        return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    def json(self) -> Any:
        """Parse the content as JSON.

        Returns:
            Dicts, lists, strings and numbers, as from `json.loads`.

        Raises:
            FormatError: The content is not JSON, is nested too deeply, or has an object with the
                same key twice.

        Example:
            >>> from bnframe.plugin import Source
            >>> Source(b'{"states": ["heads", "tails"]}').json()
            {'states': ['heads', 'tails']}
        """
        try:
            return json.loads(self.text, object_pairs_hook=_unique_keys)
        except json.JSONDecodeError as error:
            raise FormatError(f"not valid JSON: {error.msg}", error.lineno) from None
        except (RecursionError, ValueError):
            raise FormatError("the JSON is nested too deeply or holds too long a number") from None

    def network(
        self, variables: Iterable[Variable], tables: Mapping[str, TableLike], **details: Any
    ) -> Network:
        """Make the network that was read, scaling its rows if the user asked for `normalize`.

        Args:
            variables: The variables, in the order of the file.
            tables: Each variable's table by name, in any form that `Network` takes.
            **details: Other keywords of `Network`, such as `name` and `description`.

        Returns:
            The `Network`, for the importer's `read` to return.

        Raises:
            NetworkError: The variables and tables do not make a Bayesian network.

        Example:
            >>> from bnframe.plugin import Source
            >>> source = Source(b"Coin: heads 0.25, tails 0.75")
            >>> coin = bf.Variable("Coin", ["heads", "tails"])
            >>> source.network([coin], {"Coin": [0.25, 0.75]}).table("Coin").tolist()
            [0.25, 0.75]
        """
        return Network(variables, tables, normalize=self.normalize, **details)


@dataclass
class Export:
    """The network that an exporter is asked to write.

    Attributes:
        network: The network.
        portable: Whether the user asked for a file that other tools accept, even if variables or
            states must be renamed for that.
        losses: The exporter appends a `Loss` for each thing that it drops or changes.

    Example:
        >>> from bnframe.plugin import Export
        >>> export = Export(bf.load("examples/burglary.bif"))
        >>> export.losses.append(bf.Loss("dropped", "position", "Alarm"))
        >>> print(export.losses[0])
        dropped position: Alarm
    """

    network: Network
    portable: bool = False
    losses: list[Loss] = field(default_factory=list)


def detect_encoding(data: bytes) -> str:
    """Guess whether text is UTF-8, UTF-16 or Windows-1252.

    Only these are considered, since a guess among all encodings garbles short Western files.
    """
    from charset_normalizer import from_bytes

    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9)
    encodings = [match.encoding for match in matches]
    # Any bytes are some Windows-1252 text, so that encoding must be the last choice.
    for encoding in encodings:
        if encoding != "cp1252":
            return encoding
    return "cp1252" if encodings else "utf_8"


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content = dict(pairs)
    if len(content) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise FormatError(f"the key {key!r} is given twice in one object")
    return content
