"""What a learner or a score is asked and what it replies, in integers."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import numpy.typing as npt

from bnframe.core.distributions import Distribution, free_parameters
from bnframe.core.gates import NoisyMax, baseline_rows
from bnframe.core.gaussians import Gaussian
from bnframe.core.limits import DEFAULT_MEMORY
from bnframe.core.model import Model, model_of
from bnframe.core.queries import Batch, ExpectedCounts, opens_older_pickles
from bnframe.core.tables import Array
from bnframe.hooks.moments import Moments


class Families(NamedTuple):
    """A request for the counts of several families that differ in one parent.

    Args:
        child: The child of every family.
        parents: The parents that they all have.
        candidates: For each family, its one further parent, or None for no further parent.
    """

    child: int
    parents: Sequence[int]
    candidates: Sequence[int | None] = (None,)


@opens_older_pickles
@dataclass(frozen=True, slots=True)
class Counts:
    """How often each state of one child was seen, in each of several families.

    Args:
        table: The counts, of shape (families, parent configurations, states).
        configurations: How many parent configurations each family has. They come first in its
            part of `table`, and zeros fill the rest.
        rows: The sample size.
        child: The name of the child.
        parents: For each family, the names of its parents. With these, a score can add the
            logarithm of a prior over arcs.
    """

    table: Array
    configurations: Array
    rows: float
    child: str = ""
    parents: Sequence[tuple[str, ...]] = ()


class Score(Protocol):
    """A decomposable score: a graph's is the sum of its families'. Higher is better.

    A score that has "gaussian" in its `kinds` also has a method `penalty(rows)`, which gives the
    price of one parameter. A continuous variable's family scores its log-likelihood, less that
    price for each of its parameters.
    """

    def score(self, counts: Counts, /) -> Array:
        """Score several families of one child.

        Args:
            counts: The families' counts.

        Returns:
            One number for each family.
        """


class IndependenceTest(Protocol):
    """A test of whether two variables are independent given some others.

    A test that has "gaussian" in its `kinds` also has a method `test_numbers(rows, scopes)`, for
    scopes that end with a pair in which a variable is continuous. For each it gives what `test`
    does, or None if the rows cannot tell.
    """

    def test(self, counts: Array, /) -> tuple[float, float]:
        """Test two discrete variables.

        Args:
            counts: An array with an axis for the combinations of the given variables, and then
                one for each of the two.

        Returns:
            The p-value, and a statistic that grows with the dependence. That ranks the pairs whose
            p-values round to 0.
        """


class Rows(Protocol):
    """The data, which may be on disk or on other machines, and so is offered as sums or samples."""

    def __len__(self) -> int:
        """The number of rows, whatever their weights."""

    @property
    def cardinalities(self) -> Sequence[int]:
        """The number of states of each variable, which is 0 for a continuous one."""

    @property
    def size(self) -> float:
        """The number of rows, or their total weight."""

    @property
    def complete(self) -> bool:
        """Whether every variable has a state or a number in every row."""

    def counts(self, scopes: Sequence[Sequence[int]], /) -> list[Array]:
        """The contingency table of each list of variables, from the rows that have them all.

        Args:
            scopes: The variables of each table.

        Returns:
            For each scope, an array with an axis for each of its variables.

        Raises:
            TooLargeError: A table would be past the limits.
        """

    def moments(self, scopes: Sequence[Sequence[int]], /) -> list[Moments]:
        """The moments of each list of variables, from the rows that have them all.

        Args:
            scopes: The variables of each. The discrete ones, in their order, give the
                combinations, and the continuous ones are summed.

        Returns:
            The moments for each scope. They may be cached, and so must not be changed.

        Raises:
            TooLargeError: The products would be past the limits.
        """

    def families(self, requests: Sequence[Families], /) -> list[Counts]:
        """Counts for a score. Many candidates in one request cost far less than many requests.

        Args:
            requests: The families to count.

        Returns:
            The counts for each request, with a family for each of its candidates.

        Raises:
            TooLargeError: The counts for a request would be past the limits.
        """

    def expected_counts(self, model: Model, /) -> ExpectedCounts:
        """Each family's posterior under the model, summed over the rows.

        Args:
            model: A model of the task's variables.

        Returns:
            The expected counts, and the log-likelihood of the rows.

        Raises:
            DeclinedError: The backend is not exact, or the model is too large for it.
        """

    def expected_moments(self, model: Model, /) -> tuple[ExpectedCounts, dict[int, Moments]]:
        """What `expected_counts` gives, with the moments that go with it.

        Args:
            model: A model of the task's variables.

        Returns:
            The expected counts, in which a continuous variable has only the counts of its discrete
            parents; and the expected moments of each continuous variable's family.

        Raises:
            DeclinedError: The backend is not exact, or the model is too large for it.
        """

    def completed(self, model: Model, draws: int, seed: int, /) -> Rows:
        """Fill the blank cells with draws from the model's posterior.

        Args:
            model: A model of the task's variables. Any further ones must come after them.
            draws: How many completed copies to make of each row. They share its weight.
            seed: The random seed.

        Returns:
            Complete rows, with the same `size` as these.

        Raises:
            DeclinedError: The backend is not exact, or the model is too large for it.
        """

    def having(self, variable: int, /) -> Rows:
        """Leave out the rows in which a variable is blank.

        Args:
            variable: The variable that a row must have.

        Returns:
            The other rows, or this same object if none is left out.
        """

    def without_interventions_on(self, variable: int, /) -> Rows:
        """Leave out the rows in which an experiment set a variable, as its own family must.

        `families`, `expected_counts` and `expected_moments` do so by themselves. `counts`,
        `moments` and `sample` cannot, since they do not know which variable is the child.

        Args:
            variable: The variable that must have been left alone.

        Returns:
            The other rows, or this same object if none is left out.
        """

    def sample(self, limit: int, seed: int, /) -> Batch:
        """The rows themselves or, if there are more than `limit`, about so many of them.

        A heavier row is likelier to be drawn, and the weights of those drawn are raised so that
        they stand for all the rows.

        Args:
            limit: How many rows the caller has room for.
            seed: The random seed.

        Returns:
            The rows' `codes`, their `numbers`, and their `weights`, which are never None.
        """


@dataclass(frozen=True)
class Constraints:
    """Which graphs may be learnt.

    Args:
        allowed: Whether each arc may be in the graph, indexed [parent, child].
        required: Whether each arc must be, indexed in the same way.
        max_parents: The most parents that a variable may have.
    """

    allowed: npt.NDArray[np.bool_]
    required: npt.NDArray[np.bool_]
    max_parents: int


@dataclass(frozen=True)
class Fit:
    """What a learner returns.

    Args:
        parents: The parents of each variable.
        tables: The table of each variable, or None to have them estimated from the rows. An
            entry may be a `NoisyMax`, and that of a continuous variable is a `Gaussian`.
        trace: The objective after each iteration.
        converged: False if the learner stopped before it had finished.
        notes: Sentences for the user's report.
        effects: For some arcs (parent, child) from a discrete variable to a continuous one, the
            amount that is added to the child, as a `Gaussian` given that parent. The child's own
            leaves the parent out, and the network gets one more variable between the two.
    """

    parents: Sequence[Sequence[int]]
    tables: Sequence[Array | NoisyMax | Gaussian] | None = None
    trace: Sequence[float] = ()
    converged: bool = True
    notes: Sequence[str] = ()
    effects: Mapping[tuple[int, int], Gaussian] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of release 1.0 has no `effects`."""
        vars(self).update({"effects": {}} | state)


class Monitor(Protocol):
    """A learner's line to the user during a long run."""

    @property
    def expired(self) -> bool:
        """Whether the time limit has passed, so that the best so far should be returned."""

    def report(self, best: Fit, status: str, /) -> None:
        """Show progress, and name what to keep if the user interrupts.

        Args:
            best: The best fit so far, with or without tables.
            status: A few words for the line of progress.
        """

    def save(self, state: Mapping[str, Any], /) -> None:
        """Offer a checkpoint. It is written only if the user asked, and only every few seconds.

        Args:
            state: All that is needed to resume, as numbers, arrays, lists and dicts.
        """

    def restore(self) -> Mapping[str, Any] | None:
        """Read the last checkpoint.

        Returns:
            The state that was saved, with its arrays as lists, or None if there is none.

        Raises:
            DataError: The file is not a checkpoint of this same task.
        """


@dataclass(frozen=True)
class Task:
    """A network to learn.

    Args:
        names: The name of each variable, for messages.
        cardinalities: The number of states of each variable. It is 0 for a continuous one, which
            only a learner that has "gaussian" in its `kinds` meets.
        rows: The data.
        score: The score by which to compare graphs.
        constraints: The graphs that are allowed.
        monitor: The time limit, progress and checkpoints.
        parents: The parents of each variable, if the user gave a structure.
        hidden: The variables that have no column.
        class_variable: The variable to predict, if there is one.
        prior: Pseudo-counts for some variables, shaped like their tables.
        frozen: The tables to keep as they are, by variable. For a continuous variable, the last
            axis has the intercept, the slopes and the sd.
        seed: The seed for all random choices.
        gates: The structure's gates, by variable, if their own parameters are to be fitted. Only
            a learner that has "noisy-max" in its `kinds` gets any. For these variables, `prior`,
            `frozen` and expected counts are shaped like the gate's `rows`.
        state_values: For each variable whose states are numbers or intervals, a typical number
            for each state.
        max_memory: The memory budget, in bytes.
        searched: Whether `parents` were chosen to fit these same rows, so that a close fit to a
            few of them may be luck.
        prior_moments: What `prior` is to discrete variables: the moments of imagined rows, to be
            added to those of some continuous variables' families.
        test: The test by which to judge independence.
        interventions: Each set of variables that an experiment set together in some rows. Only a
            learner that has "interventions" in its `capabilities` gets any.
    """

    names: Sequence[str]
    cardinalities: Sequence[int]
    rows: Rows
    score: Score
    constraints: Constraints
    monitor: Monitor
    parents: Sequence[tuple[int, ...]] | None = None
    hidden: Collection[int] = ()
    class_variable: int | None = None
    prior: Mapping[int, Array] = field(default_factory=dict)
    frozen: Mapping[int, Array] = field(default_factory=dict)
    seed: int = 0
    gates: Mapping[int, NoisyMax] = field(default_factory=dict)
    state_values: Mapping[int, Array] = field(default_factory=dict)
    max_memory: int = DEFAULT_MEMORY
    searched: bool = False
    prior_moments: Mapping[int, Moments] = field(default_factory=dict)
    test: IndependenceTest | None = None
    interventions: Sequence[frozenset[int]] = ()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle of release 1.0 lacks the later fields."""
        vars(self).update({"gates": {}, "state_values": {}, "prior_moments": {}} | state)

    def model_of(self, fit: Fit) -> Model:
        """The model that a fit stands for. Each of its effects is a variable after the task's own.

        Args:
            fit: A result that has tables.

        Returns:
            A model such as `Rows.completed` takes.

        Example:
            >>> import numpy as np
            >>> from bnframe.plugin import Fit, Task
            >>> task = Task(["Coin"], [2], None, None, None, None)
            >>> task.model_of(Fit([()], [np.array([0.5, 0.5])])).cardinalities
            (2,)
        """
        names, parents = list(self.names), [tuple(each) for each in fit.parents]
        distributions: list[Distribution] = []
        for table in fit.tables or ():
            is_compact = isinstance(table, NoisyMax | Gaussian)
            distributions.append(table if is_compact else np.asarray(table, float))
        for (parent, child), effect in fit.effects.items():
            parents[child] = (*(each for each in parents[child] if each != parent), len(names))
            distributions[child] = _with_one_more_term(distributions[child])
            names.append(f"{names[parent]}_effect")
            parents.append((parent,))
            distributions.append(effect)
        return model_of(names, tuple(parents), distributions)

    def score_of(self, model: Model, counts: ExpectedCounts) -> float:
        """A model's score from its expected counts (Cheeseman and Stutz, 1996).

        It is the model's log-likelihood, less what the score takes off the best fit to those
        counts. For BIC and AIC that is exactly their penalty. Tables fitted freely to complete
        rows get the plain score of their graph, whatever their smoothing. A gate is scored as a
        table of its free rows, whose effects are never observed. A Gaussian is always scored at its
        own numbers.

        Args:
            model: A model of the task's variables.
            counts: What `rows.expected_counts` gives for that model.

        Returns:
            The score. Higher is better, and it is -inf if the model makes a row impossible.

        Example:
            >>> from types import SimpleNamespace
            >>> import numpy as np
            >>> from bnframe.plugin import ExpectedCounts, Model, Task
            >>> class CountRows:
            ...     def score(self, counts):
            ...         return -counts.table.sum(axis=(1, 2))
            >>> rows = SimpleNamespace(size=4.0, complete=True)
            >>> task = Task(["Coin"], [2], rows, CountRows(), constraints=None, monitor=None)
            >>> model = Model(["Coin"], [()], [np.array([0.75, 0.25])])
            >>> task.score_of(model, ExpectedCounts([np.array([3.0, 1.0])], -2.25))
            -4.0
        """
        graph_score, best_log_likelihood = graph_score_and_best_fit(
            self, model, counts.tables, range(len(model))
        )
        is_observed = self.rows.complete and NoisyMax.kind not in model.kinds
        if is_observed and not (self.frozen or self.prior or self.prior_moments):
            return graph_score + self._log_density(model)
        if counts.impossible:
            return -math.inf
        return float(graph_score - best_log_likelihood + counts.log_likelihood)

    def _log_density(self, model: Model) -> float:
        """What the model's Gaussians add to the log-likelihood of complete rows."""
        log_densities = []
        for variable, distribution in enumerate(model.distributions):
            if isinstance(distribution, Gaussian):
                rows = self.rows.without_interventions_on(variable)
                [moments] = rows.moments([model.family(variable)])
                log_densities.append(moments.log_likelihood(distribution))
        return math.fsum(log_densities)


def graph_score_and_best_fit(
    task: Task, model: Model, tables: Sequence[Array], variables: Iterable[int]
) -> tuple[float, float]:
    """The score of some variables' counts, and the log-likelihood of the best fit to those."""
    graph_score = 0.0
    best_log_likelihood = 0.0
    for variable in variables:
        table, distribution = tables[variable], model.distributions[variable]
        if isinstance(distribution, Gaussian):
            price = task.score.penalty(task.rows.size)  # type: ignore[attr-defined]
            graph_score -= price * free_parameters(distribution)
            continue
        if isinstance(distribution, NoisyMax):
            table = table[~baseline_rows(distribution)]
        counts = one_family(table, task.rows.size, model, variable, model.parents[variable])
        graph_score += task.score.score(counts)[0]
        seen = table > 0
        row_sums = np.broadcast_to(table.sum(-1, keepdims=True), table.shape)
        best_log_likelihood += table[seen] @ (np.log(table[seen]) - np.log(row_sums[seen]))
    return float(graph_score), float(best_log_likelihood)


def one_family(
    table: Array, rows: float, model: Model, child: int, parents: Sequence[int]
) -> Counts:
    """One table of counts, whose last axis is the child's, as a score takes it."""
    family = table.reshape(1, -1, table.shape[-1])
    configurations = np.array([family.shape[1]], float)
    names = tuple(model.names[parent] for parent in parents)
    return Counts(family, configurations, rows, model.names[child], [names])


def _with_one_more_term(gaussian: Distribution) -> Gaussian:
    """The Gaussian with a last, continuous parent whose slope is 1."""
    assert isinstance(gaussian, Gaussian)
    ones = np.ones((*gaussian.sds.shape, 1))
    slopes = np.concatenate([gaussian.coefficients, ones], axis=-1)
    return replace(gaussian, coefficients=slopes, parent_sizes=(*gaussian.parent_sizes, 0))
