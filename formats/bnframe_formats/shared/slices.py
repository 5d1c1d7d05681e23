"""What the formats that hold dynamic networks share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bnframe import DeclinedError, Loss, Network
from bnframe.plugin import Export, split_step

KIND = "dynamic"
UNROLL = "or write so many steps of it, with `unroll(N)`"


def is_dynamic(network: Network) -> bool:
    return KIND in network.kinds


def process_of(name: str) -> str:
    """A variable's name without its step."""
    return split_step(name)[0]


def steps_by_process(names: Iterable[str]) -> dict[str, list[int]]:
    """The slices in which each process is, in order. A static variable is in none."""
    steps: dict[str, list[int]] = {}
    for process, step in map(split_step, names):
        steps.setdefault(process, [])
        if step is not None:
            steps[process].append(step)
    return {process: sorted(each) for process, each in steps.items()}


def slice_count(names: Iterable[str]) -> int:
    return max(map(len, steps_by_process(names).values()), default=0)


def check_all_begin_together(network: Network, format: str) -> None:
    """Decline a process that has no slice 0, for a format in which every one has."""
    for process, steps in steps_by_process(network).items():
        if steps and steps[0]:
            raise DeclinedError(
                f"{format} cannot hold {process}, which begins at step {steps[0]} and not at 0; "
                f"use json, {UNROLL}"
            )


def report_order(export: Export, processes: Sequence[str]) -> None:
    """Report a change of order, for a format that lists processes and is read slice by slice."""
    places = {process: place for place, process in enumerate(processes)}

    def slice_and_place(name: str) -> tuple[int, int]:
        process, step = split_step(name)
        return -1 if step is None else step, places[process]

    names = list(export.network)
    is_reported = any(loss.what == "order" for loss in export.losses)
    if names != sorted(names, key=slice_and_place) and not is_reported:
        export.losses.append(Loss("changed", "order", old="it is read slice by slice"))
