"""Reads the targets and the findings of a question about a dynamic network, and its length."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bnframe.core.errors import (
    BnframeError,
    OptionError,
    QueryError,
    UnknownNameError,
    listing,
    warn,
)
from bnframe.core.labelled import is_frame
from bnframe.core.limits import check_memory
from bnframe.core.slices import split_step
from bnframe.files.cases import FINDING_KEYWORDS
from bnframe.inference.findings import (
    FindingKeywords,
    each_name,
    finding_items,
    intervention_warnings,
    read_findings,
)
from bnframe.kinds.unrolling import checked_steps
from bnframe.querying.temporal.names import Place, StepNames

if TYPE_CHECKING:
    from bnframe.dynamic.sequences import Sequences

_BYTES_PER_TARGET = 400  # in an answer, with its name


class Finding(NamedTuple):
    keyword: str
    place: Place
    value: Any


@dataclass(frozen=True)
class Question:
    """A question about so many steps.

    `asked` is the targets as they were named, in which a whole process has no step. `reading` has
    the keywords that say how evidence is read.
    """

    names: StepNames
    steps: int
    asked: Sequence[Place]
    findings: Sequence[Finding]
    reading: dict[str, Any]

    @classmethod
    def of(
        cls,
        names: StepNames,
        targets: Iterable[Any],
        keywords: FindingKeywords,
        steps: int | None,
        at_least: int = 1,
    ) -> Question:
        """With no `steps`, a question lasts to the latest step that it names."""
        asked = [names.find(name) for name in each_name(targets)]
        given: dict[str, Any] = dict(keywords)
        reading = {key: given.pop(key) for key in list(given) if key not in FINDING_KEYWORDS}
        if _is_table_of_steps(given.get("evidence")):
            from bnframe.querying.temporal.tables import evidence_in_table  # which needs pyarrow

            given["evidence"] = evidence_in_table(given["evidence"], names, **reading)
            reading = {}
        findings = _read_places(names, given, reading.get("unknown") == "missing")

        last = _last_step([*asked, *(finding.place for finding in findings)])
        if last < 0:
            at_least = names.slice_count
        last = max([last, *(names.first_steps[process] or 0 for process, _ in asked)])
        if steps is None:
            steps = max(last + 1, at_least)
        if last >= checked_steps(steps):
            raise OptionError(
                f"the question needs step {last:,}, and `steps={steps}` ends at step {steps - 1:,}"
            )
        return cls(names, int(steps), asked, findings, reading)

    def targets(self, max_memory: int) -> dict[str, Place]:
        """Each variable that is asked about or, if none is, every variable."""
        names, firsts = self.names, self.names.first_steps
        asked = self.asked or [Place(process, None) for process in range(len(firsts))]
        whole = [process for process, step in asked if step is None and firsts[process] is not None]
        needed = _BYTES_PER_TARGET * len(whole) * self.steps
        check_memory("an answer for every step", needed, max_memory, "name the steps that you want")

        places = []
        for process, step in asked:
            first = firsts[process]
            if step is None and first is not None:
                places += [Place(process, each) for each in range(first, self.steps)]
            else:
                places.append(Place(process, step))
        if not self.asked:
            places.sort(key=lambda place: -1 if place.step is None else place.step)
        return {names.name_of(place): place for place in places}

    def keywords(self) -> Any:
        """The findings, as the unrolled network takes them."""
        keywords: dict[str, dict[str, Any]] = {keyword: {} for keyword in FINDING_KEYWORDS}
        for keyword, place, value in self.findings:
            keywords[keyword][self.names.name_of(place)] = value
        return keywords | self.reading

    def as_sequences(self, max_memory: int) -> tuple[Sequences, float]:
        """The findings as rows, and the logarithm of the scale that their likelihoods have lost."""
        from bnframe.dynamic.sequences import Sequences

        names = self.names
        check_memory("so many steps", 16 * self.steps * (len(names.processes) + 2), max_memory)
        by_step: dict[int, dict[str, dict[str, Any]]] = {}
        for keyword, (process, step), value in self.findings:
            by_step.setdefault(step or 0, {}).setdefault(keyword, {})[names.processes[process]] = (
                value
            )

        sequences = Sequences.blank(np.arange(self.steps), len(names.processes))
        log_scale, warnings = 0.0, []
        for step, keywords in by_step.items():
            try:
                findings = read_findings(names.one_step, **keywords, **self.reading)  # type: ignore[arg-type]
            except BnframeError as error:
                raise type(error)(f"at step {step}, {error}") from None
            sequences.add(step, findings)
            log_scale += findings.log_scale
            warnings += intervention_warnings(names.one_step, findings)
        for warning in dict.fromkeys(warnings):
            warn(warning)
        sequences.hold_static(each for each, first in enumerate(names.first_steps) if first is None)
        return sequences, log_scale


def _last_step(places: Iterable[Place]) -> int:
    return max((step for _, step in places if step is not None), default=-1)


def _is_table_of_steps(evidence: Any) -> bool:
    """Whether evidence has a row for each step, and is not one record with names as in Rain[0]."""
    if is_frame(evidence):
        columns = getattr(evidence, "column_names", evidence.columns)
        return all(split_step(str(column))[1] is None for column in columns)
    is_records = isinstance(evidence, list) and len(evidence) > 0
    return (
        is_records
        or isinstance(evidence, os.PathLike)
        or (isinstance(evidence, str) and evidence != "")
    )


def _read_places(names: StepNames, keywords: dict[str, Any], skip_unknown: bool) -> list[Finding]:
    findings, skipped = {}, []
    for keyword, given in keywords.items():
        for name, value in finding_items(given, keyword, names):
            try:
                place = names.of_one_step(name)
            except UnknownNameError:
                if not (skip_unknown and keyword == "evidence"):
                    raise
                skipped.append(name)
                continue
            if (keyword, place) in findings:
                raise QueryError(f"{name} is given twice in `{keyword}`")
            findings[keyword, place] = Finding(keyword, place, value)
    if skipped:
        warn(f"the network has no variable for {listing(skipped)}: passed over")
    return list(findings.values())
