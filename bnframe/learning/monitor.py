"""The time limit, the best network so far, and checkpoints."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bnframe.core import progress
from bnframe.core.errors import DataError
from bnframe.files.streams import PathLike, read_bytes, writing
from bnframe.hooks.tasks import Fit

_VERSION = 1
_BETWEEN_SAVES = 2.0  # seconds


class Watch:
    """Implements `Monitor`.

    `fingerprint` stands for the rows, the variables and the learner. `settings` has the score and
    the options; a checkpoint of release 1.0.0 lacks them.
    """

    def __init__(self, time_limit: float | None = None, checkpoint: PathLike | None = None) -> None:
        self.best: Fit | None = None
        self.fingerprint = ""
        self.settings: dict[str, str] = {}
        self.cut_short = self.resumed = self.consulted = self.settings_checked = False
        self.checkpoint = checkpoint
        self._deadline = time.monotonic() + (math.inf if time_limit is None else time_limit)
        self._saved = -math.inf

    @property
    def expired(self) -> bool:
        self.cut_short = time.monotonic() > self._deadline
        return self.cut_short

    def report(self, best: Fit, status: str, /) -> None:
        self.best = best
        progress.report(status)

    def save(self, state: Mapping[str, Any], /) -> None:
        due = time.monotonic() - self._saved >= _BETWEEN_SAVES or self.expired
        if self.checkpoint is not None and due:
            content = {
                "bnframe_checkpoint": _VERSION,
                "task": self.fingerprint,
                "settings": self.settings,
                "state": state,
            }
            with writing(self.checkpoint, DataError) as file:
                file.write(json.dumps(content, default=lambda array: array.tolist()).encode())
            self._saved = time.monotonic()

    def restore(self) -> Mapping[str, Any] | None:
        self.consulted = True
        if self.checkpoint is None or not Path(self.checkpoint).exists():
            return None
        try:
            content = json.loads(read_bytes(self.checkpoint))
            version, task, state = (content[key] for key in ("bnframe_checkpoint", "task", "state"))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise DataError(f"{self.checkpoint} is not a checkpoint; name a new file") from None
        if (version, task) != (_VERSION, self.fingerprint):
            raise DataError(
                f"{self.checkpoint} is the checkpoint of other data, options or structure; "
                "remove it, or name a new file"
            )
        saved = content.get("settings", self.settings)
        self.settings_checked = "settings" in content
        for key in self.settings | saved:
            if saved.get(key) != self.settings.get(key):
                raise DataError(
                    f"{self.checkpoint} is the checkpoint of a run whose {key} was "
                    f"{saved.get(key)}, not {self.settings.get(key)}; remove it, or name a new file"
                )
        self.resumed = True
        return dict(state)
