"""A model under names that every tool accepts."""

from bnframe import DeclinedError, ImpossibleEvidenceError, Network, Variable
from bnframe.plugin import Model, Query


def numbered(model: Model) -> Network:
    """Variable v is called `v{v}`, and its state k `s{k}`."""
    variables = [
        Variable(f"v{v}", [f"s{k}" for k in range(size)], [f"v{p}" for p in model.parents[v]])
        for v, size in enumerate(model.cardinalities)
    ]
    return Network(variables, {v.name: table for v, table in zip(variables, model.tables)})


def check_mass(mass: float, model: Model, query: Query, peer: str) -> None:
    """Neither peer guards against underflow, so a tiny P(findings) proves nothing by itself."""
    if mass > 1e-280:
        return
    factors = [model.tables[v] for v in model.ancestors(query.variables)]
    least = 1.0
    for factor in (*factors, *query.likelihood.values()):
        least *= float(factor[factor > 0].min())
    if least > 1e-280:
        raise ImpossibleEvidenceError
    raise DeclinedError(
        f"{peer} cannot tell whether this evidence is impossible or only very unlikely"
    )
