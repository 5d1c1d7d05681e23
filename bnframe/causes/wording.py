"""What the graph says about an effect, in words."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from bnframe.causes.formulas import Formula, as_text
from bnframe.causes.identification import Hedge
from bnframe.causes.questions import Identification, Question
from bnframe.core.errors import listing
from bnframe.core.limits import MAX_ADJUSTMENT_SETS
from bnframe.core.network import Network

_SETS_LISTED = 5


def formula_text(question: Question, formula: Formula, names: Sequence[str]) -> str:
    """The whole equation, with the effect on its left."""
    given = [f"do({names[question.cause]})", *(names[each] for each in sorted(question.evidence))]
    right = as_text(formula, names, {question.cause, question.outcome, *question.evidence})
    return f"P({names[question.outcome]} | {', '.join(given)}) = {right}"


def sentences_of(question: Question, found: Identification, network: Network) -> list[str]:
    sentences = _on_the_graph(question, found, list(network))
    if isinstance(found.formula, Formula) and (binned := binned_in(found.formula, network)):
        sentences.append(f"Some confounding may be left within the intervals of {listing(binned)}.")
    return sentences


def binned_in(formula: Formula, network: Network) -> list[str]:
    """The variables that a formula sums over, and whose states are intervals of a number."""
    variables = list(network.values())
    summed = sorted(formula.variables - formula.free)
    return [variables[each].name for each in summed if variables[each].edges is not None]


def _on_the_graph(question: Question, found: Identification, names: Sequence[str]) -> list[str]:
    def named(variables: Iterable[int]) -> str:
        return listing(names[variable] for variable in sorted(variables))

    cause, outcome, sets = names[question.cause], names[question.outcome], found.adjustment_sets
    if isinstance(found.formula, Hedge):
        return [
            f"The effect of {cause} on {outcome} is not identifiable: networks with these arcs can "
            "agree on all that is observed, and differ in the effect.",
            f"The unobserved {named(found.formula.causes)} confounds "
            f"{named(found.formula.variables)}. Observing that, or an experiment, would help.",
        ]
    if not found.has_path:
        return [f"No arcs lead from {cause} to {outcome}, so setting {cause} does nothing to it."]
    if not sets:
        return ["No adjustment gives the effect, but it is identifiable by the formula."]
    if not sets[0]:
        return ["Nothing confounds the two, so the effect is what is observed."]
    if len(sets) == 1:
        return [f"Adjusting for {named(sets[0])} gives the effect."]
    choices = listing((f"{{{named(each)}}}" for each in sets), _SETS_LISTED)
    sentences = [f"Adjusting for any one of these sets gives the effect: {choices}."]
    if len(sets) == MAX_ADJUSTMENT_SETS:
        sentences.append(f"The search ended at {len(sets):,} sets, so there may be smaller ones.")
    return sentences
