"""What `decide` returns: the best policies by name, and what can be worked out from them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bnframe.core import notebook, progress
from bnframe.core.decisions import Utility
from bnframe.core.distributions import DISCRETE_KINDS, kind_of
from bnframe.core.errors import QueryError, listing, note, warn
from bnframe.core.model import Model
from bnframe.core.network import Network
from bnframe.core.results import Result
from bnframe.decisions.dispatch import LOCAL_OPTIMUM, DiagramDispatcher
from bnframe.decisions.policies import Situation, policy_tables
from bnframe.decisions.risk import RiskProfile, risk_profile
from bnframe.decisions.solving import solver_for
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import Findings
from bnframe.kinds.diagrams import at_random, following

_ROUNDING = 1e-11  # relative to the expected utilities; a smaller gain is none


class Strategy(Result):
    """The best policy for each open decision of a diagram, as `Engine.decide` returns them.

    The tables, the risk and the values of information are worked out when they are first read.

    Attributes:
        expected_utility: The maximum expected utility, which includes costs that are already paid.
        exact: False if the policies are only a local optimum.
        solver: The name of the solver that found them.
        notes: What there is to know of the result. Each was also issued as a warning.

    Example:
        >>> strategy = bf.prepare(bf.load("examples/oil.xdsl")).decide()
        >>> round(strategy.expected_utility, 6), strategy.policy["Test"][0].choice
        (22.5, 'yes')
    """

    def __init__(
        self,
        dispatcher: DiagramDispatcher,
        findings: Findings,
        solver_name: str | None,
        options: Mapping[str, object] | None,
        information: bool,
    ) -> None:
        self._dispatcher, self._findings, self._information = dispatcher, findings, information
        self._diagram = dispatcher.network
        solver = solver_for(dispatcher.model, solver_name, options, dispatcher.settings.max_memory)
        self._solver = solver
        self._solved = solver.solve(self._diagram, findings)
        self._open = solver.order.open(findings)
        self._variables = list(self._diagram.values())
        self.expected_utility = self._solved.solution.expected_utility
        self.exact = self._solved.solution.exact
        self.solver = solver.entry.name
        self.notes: list[str] = []

    @cached_property
    def options(self) -> dict[str, dict[str, float]]:
        """For the first open decision, the greatest expected utility with each option taken.

        It is -inf for an option that is barred. If the order is open, each decision that may come
        first is here.
        """
        found = {}
        for decision in self._solver.order.first(self._open):
            variable = self._variables[decision]
            utilities: Any = self._solved.solution.options.get(decision)
            if utilities is None:
                each_taken = [
                    self._solved.given(decision, at) for at in range(len(variable.states))
                ]
                utilities = [solved.solution.expected_utility for solved in each_taken]
            found[variable.name] = dict(zip(variable.states, np.asarray(utilities, float).tolist()))
        return found

    @cached_property
    def policy(self) -> dict[str, list[Situation]]:
        """For each open decision, its situations and what to choose in each."""
        return policy_tables(self._diagram, self._solved, self._dispatcher_of)

    @cached_property
    def network(self) -> Network:
        """The plain network that follows the policy, with no utilities.

        Each decision is a deterministic table. The policy may rest on the findings, so give the
        same ones to any query of this network.
        """
        diagram = self._diagram
        model = following(self._solver.model, self._solved.solution.policies, self._solved.taken)
        variables, tables = [], {}
        for position, variable in enumerate(self._variables):
            if position in self._solved.diagram.known:
                parents = [model.names[parent] for parent in model.parents[position]]
                variables.append(replace(variable, parents=parents))
                tables[variable.name] = model.distributions[position]
            elif not isinstance(diagram.distribution(variable.name), Utility):
                variables.append(variable)
                tables[variable.name] = diagram.distribution(variable.name)
        name, description, properties = diagram.name, diagram.description, diagram.properties
        return Network(variables, tables, name=name, description=description, properties=properties)

    @cached_property
    def risk(self) -> RiskProfile:
        """The distribution of the total utility under the best policy."""
        return risk_profile(self._solved, self._dispatcher_of)

    @cached_property
    def risk_of_options(self) -> dict[str, dict[str, RiskProfile]]:
        """That distribution for each of `options` that is not barred."""
        found: dict[str, dict[str, RiskProfile]] = {}
        for decision in self._solver.order.first(self._open):
            variable = self._variables[decision]
            found[variable.name] = {}
            for option, name in enumerate(variable.states):
                solved = self._solved.given(decision, option)
                if solved.solution.expected_utility > -math.inf:
                    found[variable.name][name] = risk_profile(solved, self._dispatcher_of)
        return found

    @cached_property
    def value_of_information(self) -> dict[str, float]:
        """What it would gain to learn each variable before deciding, with the greatest gain first.

        It has each discrete chance variable that is neither observed nor a consequence of an open
        decision. Every open decision would know it, as it does a finding (Howard, 1966).
        """
        solved, sizes = self._solved, self._solver.model.cardinalities
        left_out = {*self._solver.order.consequences(self._findings), *solved.query.evidence}
        candidates = [each for each, size in enumerate(sizes) if size and each not in left_out]
        numbers = self._depending_on_numbers() - left_out - self._findings.evidence.keys()
        if numbers:
            names = listing(self._variables[each].name for each in sorted(numbers))
            note(f"no value of information is given for {names}, since that takes tables")
            candidates = [each for each in candidates if each not in numbers]
        dispatcher = self._dispatcher_of(at_random(solved.diagram.model))
        question = replace(solved.query, targets=candidates)
        marginals = dispatcher.exact_marginals(question, "the value of information").marginals

        gains = {}
        for variable in candidates:
            name = self._variables[variable].name
            progress.report(f"the value of learning {name}")
            terms = []
            for state in np.flatnonzero(marginals[variable]).tolist():
                informed = solved.given(variable, state).solution.expected_utility
                terms.append(float(marginals[variable][state]) * informed)
            gain = math.fsum(terms) - self.expected_utility
            gains[name] = gain if gain > _ROUNDING * sum(map(abs, terms)) else 0.0
        return dict(sorted(gains.items(), key=lambda item: -float(f"{item[1]:.10g}")))

    def _content(self) -> Mapping[str, Any]:
        content = {
            "solver": self.solver,
            "exact": self.exact,
            "expected_utility": self.expected_utility,
            "options": self.options,
            "policy": self.policy,
            "risk": self.risk,
            "risk_of_options": self.risk_of_options,
            "notes": self.notes,
        }
        if self._information:  # which can take long, and so is given only if it was asked for
            content["value_of_information"] = self.value_of_information
        return content

    def __repr__(self) -> str:
        return f"<Strategy with expected utility {self.expected_utility:.6g}>"

    def _repr_html_(self) -> str | None:
        return notebook.render(self)

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = self._dispatcher, self._findings, self.solver, self._solver.options
        return Strategy, (*arguments, self._information), {"notes": self.notes}

    def _depending_on_numbers(self) -> set[int]:
        """The Gaussians and equations, and the chance variables below them."""
        model, found = at_random(self._solver.model), set[int]()
        for variable in model.order:
            has_table = kind_of(model.distributions[variable]) in DISCRETE_KINDS
            if not has_table or not found.isdisjoint(model.parents[variable]):
                found.add(variable)
        return found

    def _dispatcher_of(self, model: Model) -> Dispatcher:
        return Dispatcher(model, self._dispatcher.backend, self._dispatcher.settings)


def check_has_utility(network: Network) -> None:
    """Refuse a network in which there is nothing to decide."""
    if Utility.kind not in network.kinds:
        raise QueryError(
            "the network has no utility, so nothing is better than anything else; decide needs an "
            "influence diagram, and query gives beliefs"
        )


def decide(
    dispatcher: Dispatcher,
    findings: Findings,
    solver_name: str | None,
    options: Mapping[str, object] | None,
    information: bool,
) -> Strategy:
    """Solve a diagram, and say whatever a user should know of the solution."""
    assert isinstance(dispatcher, DiagramDispatcher)  # since there is a utility
    strategy = Strategy(dispatcher, findings, solver_name, options, information)
    pair = strategy._solver.order.unordered_pair(strategy._open)
    if pair:
        first, second = (dispatcher.model.names[decision] for decision in pair)
        strategy.notes.append(
            f"no directed path orders {first} and {second}, so neither is taken to know the other; "
            "to order them, add an arc from the earlier to the later"
        )
        note(strategy.notes[-1])
    if not strategy.exact:
        strategy.notes.append(LOCAL_OPTIMUM)
        warn(LOCAL_OPTIMUM)
    if information:
        _ = strategy.value_of_information  # so that a refusal comes from this call
    return strategy
