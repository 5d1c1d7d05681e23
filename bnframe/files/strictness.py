"""Decides which losses are warned of, and which stop the work."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bnframe.core.errors import LossError, LossWarning, OptionError, warn
from bnframe.core.losses import Loss, is_among, subject, summary


@dataclass(frozen=True)
class Strictness:
    """Whether a loss is an error, and the kinds of loss that are allowed all the same."""

    strict: bool
    allowed: tuple[str, ...]

    @classmethod
    def of(cls, strict: bool, allow: Iterable[str]) -> Strictness:
        """Check the keywords `strict` and `allow` of a public function."""
        allowed = (allow,) if isinstance(allow, str) else tuple(allow)
        if allowed and not strict:
            raise OptionError("`allow` has no effect without `strict=True`")
        return cls(strict, allowed)

    def report(self, losses: Sequence[Loss], doing: str) -> None:
        """Refuse the losses that are not allowed, or else warn of all."""
        refused = [loss for loss in losses if self.strict and not is_among(loss, self.allowed)]
        if refused:
            kinds = list(dict.fromkeys(subject(loss).replace(" ", "-") for loss in refused))
            raise LossError(
                f"{doing} is not lossless, so `strict=True` stops: {'; '.join(summary(refused))}; "
                f"to accept that, add `allow={kinds!r}`"
            )
        for line in summary(losses):
            warn(f"{doing} {line}", LossWarning)
