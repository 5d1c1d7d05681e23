"""What both backends share: names that every tool accepts, and a check for underflow."""

from bnframe import DeclinedError, ImpossibleEvidenceError, Network, Variable
from bnframe.plugin import Model, Query

_NEAR_UNDERFLOW = 1e-280


def numbered(model: Model) -> Network:
    """The model as a network whose variables are v0, v1, ... and whose states are s0, s1, ..."""
    variables, tables = [], {}
    for variable, size in enumerate(model.cardinalities):
        states = [f"s{state}" for state in range(size)]
        parents = [f"v{parent}" for parent in model.parents[variable]]
        variables.append(Variable(f"v{variable}", states, parents))
        tables[f"v{variable}"] = model.tables[variable]
    return Network(variables, tables)


def check_possible(probability: float, model: Model, query: Query, peer: str) -> None:
    """Raise an error if the P(findings) that a peer computed is zero or may have underflowed.

    Neither peer guards against underflow, so a tiny result proves nothing by itself. But possible
    findings are at least as likely as the product of each factor's smallest positive entry. If
    that product is not tiny, the findings are impossible.
    """
    if probability > _NEAR_UNDERFLOW:
        return
    factors = [model.tables[variable] for variable in model.ancestors(query.variables)]
    lower_bound = 1.0
    for factor in (*factors, *query.likelihood.values()):
        lower_bound *= float(factor[factor > 0].min())
    if lower_bound > _NEAR_UNDERFLOW:
        raise ImpossibleEvidenceError
    raise DeclinedError(
        f"{peer} cannot tell whether this evidence is impossible or only very unlikely"
    )
