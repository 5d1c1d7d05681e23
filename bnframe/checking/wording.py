"""The findings of `check` in a few plain sentences."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence

from bnframe.checking.independences import Tested
from bnframe.checking.outliers import Surprises
from bnframe.checking.results import ArcStrength, Drift
from bnframe.checking.thin_rows import FEW_CASES
from bnframe.core.errors import counted, listing

_NAMED = 5  # in one sentence


def on_independences(tested: Tested, has_blanks: bool) -> list[str]:
    sentences = []
    if not tested.tests:
        sentences.append("The arcs claim no independence that these rows can test.")
    elif not tested.violations:
        claims = counted(tested.tests, "independence")
        sentences.append(f"The rows reject none of the {claims} that the arcs claim.")
    else:
        worst, others = tested.violations[0], len(tested.violations) - 1
        given = f" given {listing(worst.given)}" if worst.given else ""
        more = f", and so are {counted(others, 'more pair')}" if others > 1 else ""
        more = ", and so is one more pair" if others == 1 else more
        sentences.append(
            f"The arcs do not fit: {' and '.join(worst.between)} are related{given}{more}. An arc "
            "may be missing or reversed, or a common cause left out."
        )
        if has_blanks:
            sentences.append("Blanks that did not fall by chance can have the same effect.")
    if tested.is_cut_short:
        sentences.append(f"Only the {tested.tests:,} claims about the nearest pairs were tested.")
    return sentences


def on_arcs(arcs: Sequence[ArcStrength], alpha: float, sparse: Collection[str]) -> list[str]:
    """`sparse` names the variables whose tables are too large for a test to have much power."""

    def named(chosen: Iterable[ArcStrength]) -> str:
        return listing((f"{arc.parent} -> {arc.child}" for arc in chosen), _NAMED)

    sentences = []
    unproven = [arc for arc in reversed(arcs) if (arc.p_value or 0) > alpha]
    weak = named(arc for arc in unproven if arc.child not in sparse)
    if weak:
        sentences.append(f"The rows give no sign of {weak}.")
    in_doubt = named(arc for arc in unproven if arc.child in sparse)
    if in_doubt:
        sentences.append(f"The rows are too few, for tables so large, to judge {in_doubt}.")
    unjudged = named(arc for arc in arcs if arc.strength is None)
    if unjudged:
        sentences.append(
            f"There is no strength for {unjudged}, where the family is unobserved, too large or "
            "not linear."
        )
    return sentences


def on_thin_rows(totals: Mapping[str, int]) -> list[str]:
    if not totals:
        return []
    names = listing(sorted(totals, key=lambda name: -totals[name]), _NAMED)
    rows = counted(sum(totals.values()), "row")
    return [f"Fewer than {FEW_CASES} cases stand behind {rows} in the tables of {names}."]


def on_drift(drift: Sequence[Drift], with_blanks: Collection[str], blank_share: float) -> list[str]:
    values, blanks = (
        listing((each.variable for each in drift if each.kind == kind), _NAMED)
        for kind in ("values", "blanks")
    )
    sentences = ["Each column's values are as the network expects."]
    if values:
        sentences = [f"The values of {values} have drifted from the network, or never fitted it."]
    doubtful = [
        each.variable for each in drift if each.kind == "values" and each.variable in with_blanks
    ]
    if doubtful:
        sentences.append(f"In {listing(doubtful, _NAMED)}, the cause may be which cells are blank.")
    if blanks:
        sentences.append(f"The share of blanks has drifted in {blanks}.")
    if with_blanks:
        sentences.append(
            f"{blank_share:.1%} of the cells are blank. That changes the log-likelihood, so do not "
            "compare it with that of fuller rows."
        )
    return sentences


def on_outliers(surprises: Surprises) -> list[str]:
    if not surprises.impossible:
        return []
    return [f"The network makes {counted(surprises.impossible, 'row')} impossible."]
