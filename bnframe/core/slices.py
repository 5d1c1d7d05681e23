"""What makes a network dynamic (Dean and Kanazawa, 1989): slices, of which the last repeats.

`Rain[0]` and `Rain[1]` are the *process* `Rain` in the first two slices. Every later step is a copy
of the last slice, whose arcs reach as far back as they do there. A variable with no such number in
its name is *static*: it stands outside time, and has one value for all steps.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping

from bnframe.core.errors import NetworkError, UnknownNameError, unknown
from bnframe.core.variables import Variable

DYNAMIC = "dynamic"
"""The kind that a network has, beside those of its distributions, if its last slice repeats."""

TIME_STEP = "time_step"
"""The property in which a learnt network records how far apart its steps are, such as "7 days"."""

_NAME_AND_STEP = re.compile(r"(.+)\[(0|[1-9][0-9]{0,30})\]", re.DOTALL)


def split_step(name: str) -> tuple[str, int | None]:
    """Split the name of a variable in a dynamic network into its process and its step.

    Args:
        name: A name such as "Rain[7]".

    Returns:
        The name without its brackets, and the number in them. If the name has none, as that of a
        static variable does not, the step is None.

    Example:
        >>> from bnframe.plugin import split_step
        >>> split_step("Rain[7]"), split_step("Age")
        (('Rain', 7), ('Age', None))
    """
    match = _NAME_AND_STEP.fullmatch(name)
    return (match[1], int(match[2])) if match else (name, None)


def at_step(process: str, step: int | None) -> str:
    """The reverse of `split_step`."""
    return process if step is None else f"{process}[{step}]"


def shifted(name: str, steps: int) -> str:
    """The name of the same process so many steps later. A static variable keeps its name."""
    process, step = split_step(name)
    return name if step is None else at_step(process, step + steps)


def slice_count(names: Iterable[str]) -> int:
    """How many slices these variables span."""
    steps = [split_step(name)[1] for name in names]
    return max((step + 1 for step in steps if step is not None), default=0)


def first_steps(names: Iterable[str]) -> dict[str, int | None]:
    """Each process with the first step at which it exists, and each static variable with None."""
    firsts: dict[str, int | None] = {}
    for process, step in map(split_step, names):
        earlier = firsts.get(process)
        firsts[process] = step if earlier is None or step is None else min(earlier, step)
    return firsts


def copies_of(process: str, names: Iterable[str]) -> list[str]:
    """Those of some names that are a process at any step, or a static variable itself."""
    return [name for name in names if split_step(name)[0] == process]


def unknown_variable(name: object, names: Collection[str]) -> UnknownNameError:
    """The error for a name that is not among some variables, of which it may be a process."""
    process, step = split_step(str(name))
    copies = [each for each in copies_of(process, names) if each != process]
    if not copies:
        return unknown("variable", name, names)
    if step is None:
        hint = f"here each step is a variable of its own, so say which, as in {copies[0]}"
    else:
        hint = f"here {process} ends at {copies[-1]}; for a longer run, give `steps`"
    return UnknownNameError(f"unknown variable {name!r}; {hint}")


def check_slices(variables: Mapping[str, Variable]) -> None:
    """Refuse variables whose last slice could not be repeated."""
    count = check_no_slice_is_empty(variables)
    for name, variable in variables.items():
        _check_arcs_follow_time(variable)
        process, step = split_step(name)
        if step is None:
            continue
        if process in variables:
            raise NetworkError(
                f"{process} stands outside time, and yet there is a {name}; rename one of them",
                process,
            )
        if step + 1 == count:
            continue
        following = variables.get(shifted(name, 1))
        if following is None:
            raise NetworkError(
                f"there is a {name} and no {shifted(name, 1)}; a process must go on to the last "
                "slice, which repeats",
                name,
            )
        if (following.states, following.edges) != (variable.states, variable.edges):
            raise NetworkError(
                f"{following.name} must have the same states as {name}, in the same order",
                following.name,
            )


def check_no_slice_is_empty(names: Iterable[str]) -> int:
    """The number of slices, once each is seen to have a variable."""
    steps = {split_step(name)[1] for name in names} - {None}
    if not steps:
        raise NetworkError("a dynamic network needs a variable with a name such as Rain[0]")
    for step in range(len(steps)):
        if step not in steps:
            raise NetworkError(f"no variable is in slice {step}; the slices count from 0")
    return len(steps)


def _check_arcs_follow_time(child: Variable) -> None:
    _, step = split_step(child.name)
    for parent in child.parents:
        _, parent_step = split_step(parent)
        if parent_step is None:
            continue
        if step is None:
            raise NetworkError(
                f"{child.name} stands outside time, and so cannot have the parent {parent}",
                child.name,
            )
        if parent_step > step:
            raise NetworkError(f"the arc {parent} -> {child.name} leads back in time", child.name)
