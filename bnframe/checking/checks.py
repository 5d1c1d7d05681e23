"""`check`: reads the rows, runs each part of the check, and gathers what they find."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Unpack

from bnframe.checking import wording
from bnframe.checking.drift import find_drift
from bnframe.checking.independences import find_violations
from bnframe.checking.outliers import find_outliers
from bnframe.checking.results import DEFAULT_ALPHA, DEFAULT_OUTLIERS, Check
from bnframe.checking.strengths import arc_strengths, with_sparse_tables
from bnframe.checking.thin_rows import thin_rows
from bnframe.core.decisions import Decision
from bnframe.core.distributions import is_diagram
from bnframe.core.errors import (
    DataError,
    DeclinedError,
    OptionError,
    each_warning_once,
    listing,
    note,
)
from bnframe.core.gates import normalised
from bnframe.core.limits import DEFAULT_MEMORY, MAX_TOP
from bnframe.core.network import Network, check_is_network, compact_model
from bnframe.core.slices import DYNAMIC
from bnframe.core.variables import EFFECT_OF
from bnframe.hooks.options import Settings, read_share
from bnframe.hooks.registry import registry
from bnframe.inference.backends import AUTO
from bnframe.kinds.continuous import nonlinear_equations, with_gaussians_recognised
from bnframe.kinds.diagrams import without_policies
from bnframe.learning.defaults import DEFAULT_SCORE, TEST_OF_FIT
from bnframe.learning.independence import ConfiguredTest
from bnframe.learning.job import take_backend_options
from bnframe.learning.learners import ConfiguredScore
from bnframe.learning.observations import ColumnRoles, Observations
from bnframe.rows.parts import parts_of
from bnframe.rows.reading import ReadingKeywords, ReadOptions, as_names

_SMOOTHING = 0.1  # added to the counts of a decision


def check(
    network: Network,
    rows: Any,
    *,
    alpha: float = DEFAULT_ALPHA,
    top: int = DEFAULT_OUTLIERS,
    score: str = DEFAULT_SCORE,
    test: str | None = None,
    weights: str | None = None,
    intervened: str | None = None,
    ignore: Collection[str] = (),
    backend: str = AUTO,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    **reading: Unpack[ReadingKeywords],
) -> Check:
    """Find where a network and some rows disagree, and where the rows are too few to tell.

    Args:
        network: The network to check.
        rows: A file, a folder of parts, or a table in memory such as a data frame.
        alpha: The chance of reporting any violation if the arcs are right, and likewise any drift.
        top: How many of the most surprising rows to describe.
        score: The name of the score by which an arc's strength is measured.
        test: The name of the test of independence. By default it is "semiparametric".
        weights: The column that says how many cases each row stands for.
        intervened: The column that names what an experiment set. Such rows are left out.
        ignore: Columns to leave out. Their variables are then unobserved.
        backend: The backend that scores the rows.
        options: The options of the score, the test and the backend.
        seed: The random seed, for backends that sample.
        max_memory: The memory budget, in bytes or as text such as "2GiB".
        reading: `missing`, `delimiter` and the other keywords with which `learn` reads rows.

    Returns:
        A `Check`, with the strengths of the `arcs`, the `violations` of what they claim, the
        `thin_rows`, the `outliers`, the `drift`, and `sentences` that sum these up.

    Raises:
        DataError: The rows cannot be read, or have no column for any variable.
        OptionError: An argument has a wrong value.
        UnknownNameError: No column, component or option has a name that was given.
        DeclinedError: The network is dynamic, or a component cannot take it.

    Example:
        >>> truth = bf.load("examples/credit.bif")
        >>> rows = bf.sample(truth, 5000, seed=1)
        >>> bf.check(truth, rows).violations
        []
        >>> sorted(bf.check(truth.remove_arc("Age", "Income"), rows).violations[0].between)
        ['Age', 'Income']
    """
    _check_takes_rows_alone(network)
    level = read_share("alpha", alpha, DEFAULT_ALPHA) or DEFAULT_ALPHA
    if top not in range(MAX_TOP + 1):
        raise OptionError(f"`top` must be from 0 to {MAX_TOP:,}, not {top!r:.40}")
    engine, settings = take_backend_options(backend, Settings.of(options, seed, max_memory))
    entries = registry().find("score", score), registry().find("test", test or TEST_OF_FIT)
    components = settings.configure(entry.role_and_class for entry in entries)
    scorer = ConfiguredScore(entries[0], components[0])
    tester = ConfiguredTest(entries[1], components[1])

    with each_warning_once():
        read_options = ReadOptions.of(**reading)
        roles = ColumnRoles(weights, intervened, as_names(ignore))
        decisions = [name for name in network if isinstance(network.distribution(name), Decision)]
        if is_diagram(network.kinds):
            network = without_policies(network, remembering=True)
        parts = parts_of(rows, read_options, network)
        observations = Observations.read(network, parts, read_options, roles, engine)
        if decisions:
            network = _with_decisions_as_taken(network, decisions, observations)
        return _run(network, observations, scorer, tester, level, int(top))


def _check_takes_rows_alone(network: Network) -> None:
    check_is_network(network)
    if DYNAMIC in network.kinds:
        raise DeclinedError(
            "the tests of check need independent rows, which the steps of a dynamic network are "
            "not; `evaluate(network=...)` scores it on sequences"
        )


def _with_decisions_as_taken(
    network: Network, decisions: Sequence[str], observations: Observations
) -> Network:
    """The network in which each decision has the frequencies that it has in the rows."""
    model, tables = compact_model(network), {}
    for name in decisions:
        variable = model.names.index(name)
        if variable in observations.unobserved:
            raise DataError(
                f"no row says how {name} was decided; add that column, or check the network from "
                "`decide().network`, which follows the best policy"
            )
        counts = observations.dataset.counts([model.family(variable)])[0] + _SMOOTHING
        tables[name] = normalised(counts)
    note(
        f"each decision, here {listing(decisions, 4)}, was taken to be made as in the rows, from "
        "what it knows; the utilities are not checked"
    )
    return network.replace(tables=tables)


def _run(
    network: Network,
    observations: Observations,
    score: ConfiguredScore,
    test: ConfiguredTest,
    alpha: float,
    top: int,
) -> Check:
    dataset, model = observations.dataset, with_gaussians_recognised(compact_model(network))
    observed = set(range(len(model))).difference(observations.unobserved)
    if not observed:
        raise DataError(f"{observations.parts[0].origin} has only blanks for {listing(network)}")
    # The effect variables that `regression` adds are not expected to have columns.
    is_added = [EFFECT_OF in variable.properties for variable in network.values()]
    observations.note_unobserved([each for each in observations.unobserved if not is_added[each]])
    nonlinear = [model.names[variable] for variable in sorted(nonlinear_equations(model))]
    if nonlinear:
        note(
            f"no test has {listing(nonlinear)} as its child, since the tests take numbers as linear"
        )

    arcs = arc_strengths(model, dataset, observed, score, test)
    tested = find_violations(model, dataset, observed, test, alpha)
    thin, thin_totals = thin_rows(network, model, dataset, observed)
    surprises = find_outliers(network, observations, top)
    drift = find_drift(network, model, observations, alpha)

    blank_share = max(1 - sum(observations.seen) / dataset.size / len(observations.columns), 0)
    with_blanks = {model.names[each] for each in dataset.incomplete} & {*observations.columns}
    sentences = [
        *wording.on_independences(tested, bool(with_blanks)),
        *wording.on_arcs(arcs, alpha, with_sparse_tables(model, dataset)),
        *wording.on_thin_rows(thin_totals),
        *wording.on_drift(drift, with_blanks, blank_share),
        *wording.on_outliers(surprises),
    ]
    return Check(
        rows=dataset.size,
        log_likelihood=surprises.log_likelihood,
        tests=tested.tests,
        arcs=arcs,
        violations=tested.violations,
        thin_rows=thin,
        outliers=surprises.outliers,
        drift=drift,
        sentences=sentences,
    )
