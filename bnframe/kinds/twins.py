"""The twin network of a counterfactual (Balke and Pearl, 1994).

The model stands for the world as it was. Each variable that the action could change gets a twin,
for the world as it would have been, and all others are the same in both. A variable and its twin
are functions of their own parents and of the same noise:

- A deterministic table or equation has no noise.
- A gate's noise is the effect that each cause, and the leak, has on its own.
- A Gaussian's noise is its distance from its mean, in standard deviations.

A plain table does not say what its noise is. That matters only if the findings tell something about
it, which needs a finding on the variable or on a descendant.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from bnframe.core.distributions import Distribution
from bnframe.core.equations import Equation
from bnframe.core.errors import DeclinedError, listing, warn
from bnframe.core.expressions import is_random
from bnframe.core.gates import NoisyMax, gate_of
from bnframe.core.gaussians import Gaussian, point_mass
from bnframe.core.graphs import without_arcs
from bnframe.core.limits import check_table_size
from bnframe.core.model import Model
from bnframe.core.tables import Array
from bnframe.kinds.builder import ModelBuilder
from bnframe.kinds.continuous import with_gaussians_recognised


def twin_network(
    model: Model,
    action: Mapping[int, float],
    targets: Iterable[int],
    observed: Mapping[int, float],
    findings: Collection[int],
) -> tuple[Model, dict[int, int]]:
    """The model with the twins that some targets need, and each twin by its original.

    `findings` are the variables of which anything is known, and `observed` has their values where
    those are.
    """
    as_written, model = model.distributions, with_gaussians_recognised(model)
    builder = _TwinBuilder(model)
    told_of = set(model.ancestors(findings))
    unsettled = []
    after_action = replace(model, parents=without_arcs(model.parents, into=action))
    for variable in after_action.ancestors(targets):
        if variable in action:
            if observed.get(variable) != action[variable]:  # else it is the same in both worlds
                builder.set(variable, action[variable])
        elif builder.twins.keys().isdisjoint(model.parents[variable]):
            continue
        elif variable not in told_of or _is_deterministic(model.distributions[variable]):
            builder.copy(variable)
        elif isinstance(model.distributions[variable], NoisyMax | Gaussian):
            changed = builder.twins.keys() & model.parents[variable]
            if any(model.cardinalities[each] for each in changed):
                _warn_if_states_shape_the_noise(as_written[variable], model.names[variable])
            builder.share_noise(variable)
        else:
            builder.copy(variable)
            unsettled.append(variable)
    if unsettled:
        raise _unsettled_error(model, unsettled)
    return builder.build(), builder.twins


class _TwinBuilder(ModelBuilder):
    """Adds twins, which must come parents first."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.twins: dict[int, int] = {}

    def set(self, variable: int, value: float) -> None:
        states = self.distributions[variable].shape[-1]
        certain = (np.arange(states) == value).astype(float) if states else point_mass(value)
        self._add_twin(variable, (), certain)

    def copy(self, variable: int) -> None:
        """Add a twin whose noise, if it has any, is its own."""
        self._add_twin(variable, self.parents[variable], self.distributions[variable])

    def share_noise(self, variable: int) -> None:
        held = self.distributions[variable]
        if isinstance(held, Gaussian):
            self._share_gaussian_noise(variable, held)
        else:
            assert isinstance(held, NoisyMax)
            self._share_effects(variable, held)

    def _share_gaussian_noise(self, variable: int, held: Gaussian) -> None:
        """The noise is worked out from the variable, which thus keeps a density for any finding.

        Where the sd is 0, the variable tells nothing about its noise.
        """
        name, parents = self.names[variable], self.parents[variable]
        sizes, is_noisy = (*held.parent_sizes, 0), held.sds > 0
        scales = np.divide(1, held.sds, out=np.zeros(held.sds.shape), where=is_noisy)[..., None]
        slopes = np.concatenate([-held.coefficients * scales, scales], axis=-1)
        residual = Gaussian(
            -held.intercepts * scales[..., 0], slopes, np.where(is_noisy, 0.0, 1), sizes
        )
        noise = self.add(f"the noise of {name}", (*parents, variable), residual)

        slopes = np.concatenate([held.coefficients, held.sds[..., None]], axis=-1)
        twin = Gaussian(held.intercepts, slopes, np.zeros(held.sds.shape), sizes)
        causes = [*(self.twins.get(parent, parent) for parent in parents), noise]
        self.twins[variable] = self.add(f"the twin of {name}", causes, twin)

    def _share_effects(self, variable: int, gate: NoisyMax) -> None:
        """Split a gate into the effect of each cause that has a twin, and that of all the rest."""
        name = self.names[variable]
        effects = dict(zip(self.parents[variable], gate.effects))
        rest = [cause for cause in effects if cause not in self.twins]
        of_rest = gate_of([effects[cause] for cause in rest], gate.leak, gate.order, ())
        parts = [self.add(f"the other causes of {name}", rest, of_rest if rest else gate.leak)]

        for cause in [cause for cause in effects if cause in self.twins]:
            if np.count_nonzero(effects[cause].max(axis=1) < 1) > 1:
                warn(
                    f"the gate of {name} does not say how the effects of the states of "
                    f"{self.names[cause]} go together; they were taken to be independent"
                )
            title = f"the effect of {self.names[cause]} on {name}"
            effect = self.add(title, (cause,), effects[cause])
            parents = (cause, effect, self.twins[cause])
            self.twins[effect] = self.add(title, parents, _same_or_anew(name, effects[cause]))
            parts.append(effect)

        identity = np.eye(len(gate.order))
        strongest = gate_of([identity] * len(parts), identity[gate.order[-1]], gate.order, ())
        self.replace(variable, parts, strongest)
        self.copy(variable)

    def _add_twin(self, variable: int, parents: Iterable[int], distribution: Distribution) -> None:
        parents = [self.twins.get(parent, parent) for parent in parents]
        self.twins[variable] = self.add(
            f"the twin of {self.names[variable]}", parents, distribution
        )


def _is_deterministic(distribution: Distribution) -> bool:
    if isinstance(distribution, Equation):
        return not is_random(distribution.tree)
    return isinstance(distribution, np.ndarray) and bool((distribution.max(axis=-1) == 1).all())


def _warn_if_states_shape_the_noise(distribution: Distribution, name: str) -> None:
    """An equation that adds a single draw means what its Gaussian does. Another may mean more."""
    if not isinstance(distribution, Equation):
        return
    tree = distribution.tree
    terms = [term for term in (tree.operands if tree.symbol == "+" else [tree]) if is_random(term)]
    if len(terms) > 1 or terms[0].symbol != "Normal" or any(map(is_random, terms[0].operands)):
        warn(
            f"{name} was taken to lie as many sds above its mean in both worlds, whatever its "
            "equation does with its draws; to keep those, make each a variable"
        )


def _same_or_anew(name: str, effects: Array) -> Array:
    """A twin effect's table, given the cause, its effect and the cause's twin.

    If the two causes are in the same state, so are their effects. Otherwise it is drawn anew.
    """
    causes, states = effects.shape
    check_table_size(name, (causes, states, causes, states))
    table = np.tile(effects, (causes, states, 1, 1))
    for state in range(causes):
        table[state, :, state] = np.eye(states)
    return table


def _unsettled_error(model: Model, variables: list[int]) -> DeclinedError:
    names = listing(model.names[variable] for variable in variables)
    if all(isinstance(model.distributions[variable], Equation) for variable in variables):
        return DeclinedError(
            f"the equation of {names} draws its own noise, so it does not settle this "
            "counterfactual; make it linear with normal noise, or give the noise a variable"
        )
    return DeclinedError(
        f"the plain table of {names} does not settle this counterfactual, since it does not say "
        "what the same case would have done under other parents; make it a gate that is kept "
        "compact, or a deterministic table with its noise as one more parent"
    )
