"""Jeffrey's rule for several variables at once, by iterative proportional fitting.

See Peng, Zhang and Pan, Bayesian network reasoning with uncertain evidences, 2010.
"""

from __future__ import annotations

import math

import numpy as np

from bnframe.errors import ImpossibleEvidenceError, QueryError, listing
from bnframe.inference.findings import Case
from bnframe.inference.reasoner import Reasoner
from bnframe.queries import Query

_TOLERANCE = 1e-13
_ACCEPTABLE = 1e-10  # where rounding stops the progress first
_MAX_SWEEPS = 20_000


def fitted(reasoner: Reasoner, case: Case) -> Case:
    """The case with its fixed distributions as likelihoods that leave P(findings) as it was."""
    weights = dict(case.likelihood)
    purpose = "a fixed distribution"
    before = reasoner.exact_marginals(Query((), case.evidence, weights), purpose).log_evidence
    gap = math.inf
    for _ in range(_MAX_SWEEPS):
        previous, gap = gap, 0.0
        for variable, wanted in case.fixed.items():
            try:
                beliefs = reasoner.exact_marginals(
                    Query([variable], case.evidence, weights), purpose
                )
            except ImpossibleEvidenceError:
                raise _unreachable(reasoner, case) from None
            current = beliefs.marginals[variable]
            if (current[wanted > 0] < 1e-300).any():
                raise _unreachable(reasoner, case)
            gap = max(gap, float(np.abs(current - wanted).max()))
            updated = weights.get(variable, 1.0) * wanted / np.maximum(current, 1e-300)
            weights[variable] = updated / updated.max()
        if gap <= _TOLERANCE or abs(previous - gap) < 1e-6 * gap or _ACCEPTABLE >= gap >= previous:
            break
    if gap > _ACCEPTABLE:
        raise _unreachable(reasoner, case)
    after = reasoner.exact_marginals(Query((), case.evidence, weights), purpose).log_evidence
    return Case(case.evidence, weights, {}, case.do, case.log_scale + before - after)


def _unreachable(reasoner: Reasoner, case: Case) -> QueryError:
    names = listing(reasoner.model.names[variable] for variable in case.fixed)
    return QueryError(
        f"the fixed distribution of {names} is unreachable: it is impossible under the network "
        "and the other findings"
    )
