"""The check that every analysis makes of its target."""

from bnframe.core.errors import QueryError
from bnframe.inference.posterior import Posterior


def check_unobserved(posterior: Posterior, target: int) -> None:
    """Refuse a target that was observed or set, since nothing can move it."""
    if target in posterior.evidence:
        name = posterior.dispatcher.model.names[target]
        raise QueryError(f"the target {name} is itself a finding; choose an unobserved variable")
