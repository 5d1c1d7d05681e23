"""Questions about a network, by name: `query`, `prepare` and the `Engine` that they make."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, Unpack

from bnframe.core.answers import Answer, Explanation
from bnframe.core.counts import DEFAULT_LEVEL
from bnframe.core.errors import OptionError, QueryError, counted, note, warn
from bnframe.core.limits import DEFAULT_MEMORY, MAX_TOP
from bnframe.core.network import Network, check_is_network, positions_of
from bnframe.core.slices import DYNAMIC, slice_count
from bnframe.hooks.options import Settings, read_share
from bnframe.inference.backends import AUTO
from bnframe.inference.dispatch import Dispatcher
from bnframe.inference.findings import (
    FindingKeywords,
    Findings,
    describe_findings,
    intervention_warnings,
    position_of,
    read_findings,
    read_targets,
    warn_of_findings_among,
)
from bnframe.inference.posterior import Posterior
from bnframe.querying.dispatchers import dispatcher_of
from bnframe.querying.results import answer_for, explanations_for

if TYPE_CHECKING:
    from bnframe.decisions.strategy import Strategy
    from bnframe.diagnosis.impact import Account
    from bnframe.diagnosis.information import Test
    from bnframe.diagnosis.sensitivity import Sensitivity
    from bnframe.files.streams import PathLike
    from bnframe.querying.records import Records
    from bnframe.querying.scenarios import Scenarios
    from bnframe.querying.temporal.answers import OverTime
    from bnframe.querying.temporal.filtering import Filter
    from bnframe.rows.keys import Keys
    from bnframe.rows.reading import ReadingKeywords

Targets: TypeAlias = str | Iterable[str]

MANY = 100_000
"""The number of queries that `prepare` plans for. So many repay a start, such as loading numba."""


class _Extras(NamedTuple):
    """What a query asks for beyond plain posteriors, under its keywords."""

    joint: bool
    counterfactual: bool
    interval: float | None
    trace: bool

    def check_go_together(self) -> None:
        asked = [keyword for keyword, value in self._asdict().items() if value]
        if len(asked) > 1 and asked != ["joint", "counterfactual"]:
            raise OptionError(f"`{asked[-1]}` cannot go with `{asked[0]}`")


class Engine:
    """A network made ready for questions, by `prepare`. Threads may share one.

    The methods take findings as these keyword arguments:

    - `evidence` maps variables to the states that were observed, or to numbers if continuous. A
      list says that it is one of those states. Text that is no state's name may be a condition,
      such as "!=red", ">40" or ">=18, <65".
    - `likelihood` maps variables to a weight for each state.
    - `fixed` maps variables to the posterior that each must have.
    - `do` maps variables to the states or numbers that an intervention sets.
    - `missing` and `unknown` say how `evidence` is read, as they do for the rows of `predict`.

    Each method raises UnknownNameError for a variable or state that does not exist,
    ImpossibleEvidenceError for findings of probability 0, QueryError for other faults in the
    findings, and DeclinedError if the backend cannot answer.

    In an influence diagram, `evidence` or `do` on a decision means that it has been taken. Every
    other decision follows the policy that `decide` gives for the same findings, with a note.

    In a dynamic network, a name may have any step, as in "Rain[7]". A target with none, such as
    "Rain", stands for every step. `evidence` may also be a table, or its file, with a row for each.

    A pickled engine keeps its network and settings, and is prepared again when it is first used.
    """

    def __init__(self, network: Network, dispatcher: Dispatcher) -> None:
        self._network = network
        self._dispatcher = dispatcher
        self._is_dynamic = DYNAMIC in network.kinds

    @property
    def network(self) -> Network:
        """The network that was prepared."""
        return self._network

    @property
    def backend(self) -> str:
        """The backend in use, or `auto` if it is chosen for each query."""
        shared = None if self._is_dynamic else self._dispatcher.shared()
        return shared.name if shared else self._dispatcher.backend

    def query(
        self,
        *targets: Targets,
        joint: bool = False,
        steps: int | None = None,
        counterfactual: bool = False,
        interval: float | bool = False,
        trace: bool = False,
        **findings: Unpack[FindingKeywords],
    ) -> Answer:
        """Find the posterior of each target.

        Args:
            targets: Variables, singly or in lists. With none, every variable is a target.
            joint: Also find the posterior of the targets together. They must be discrete.
            steps: For a dynamic network, how many steps the run has. By default it ends at the
                latest step that is named.
            counterfactual: Take the findings as what happened, and ask what would have been had
                `do` been done. A variable may then be in both `evidence` and `do`.
            interval: Also find credible intervals of this probability, from the counts that the
                network has kept. True stands for 0.9.
            trace: Also keep the algorithm's workings, as the answer's `trace`.
            findings: What is known, as `Engine` describes.

        Returns:
            An `Answer`, which maps each target to its posterior.

        Example:
            >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
            >>> round(engine.query("Burglary", evidence={"Alarm": "yes"})["Burglary"]["yes"], 3)
            0.374
        """
        warn_of_findings_among(targets)
        level = None if interval is False else read_share("interval", interval, DEFAULT_LEVEL)
        if counterfactual or trace or level is not None:
            extras = _Extras(joint, counterfactual, level, trace)
            return self._query_further(targets, steps, extras, findings)
        if self._is_dynamic or steps is not None:
            return self._over_time.query(targets, joint, steps, findings)
        network = self._network
        positions = read_targets(network, targets) if targets else positions_of(network)
        known = read_findings(network, **findings)
        self._dispatcher.note_policy(known)
        return answer_for(network, self._dispatcher, positions, known, joint)

    def scenarios(
        self,
        scenarios: Any,
        *targets: Targets,
        encoding: str | None = None,
        delimiter: str | None = None,
        header_row: int | None = None,
        sheet: str | None = None,
        **findings: Unpack[FindingKeywords],
    ) -> Scenarios:
        """Find the posterior of each target in each of several named scenarios.

        Args:
            scenarios: A dict of each one's evidence by its name, or a file or a data frame with a
                row for each scenario, a column of names, and a column for any variable. A key or
                a column such as "do(Alarm)" intervenes.
            targets: Variables, singly or in lists. With none, every variable is a target.
            encoding, delimiter, header_row, sheet: How to read a file, as for `predict`.
            findings: What is known in all scenarios, unless one says otherwise.

        Returns:
            A mapping from each scenario's name to its `Answer`. One that is impossible gets a
            warning, and is in `errors` instead.

        Raises:
            DataError: The table cannot be read, or has two scenarios of one name.
            TooLargeError: The table has more scenarios than the limit.

        Example:
            >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
            >>> both = {"quiet": {"JohnCalls": "no"}, "call": {"JohnCalls": "yes"}}
            >>> round(engine.scenarios(both, "Burglary")["call"]["Burglary"]["yes"], 3)
            0.016
        """
        from bnframe.querying.scenarios import answer_scenarios
        from bnframe.rows.reading import ReadOptions

        reading = ReadOptions.of(
            encoding=encoding, delimiter=delimiter, header_row=header_row, sheet=sheet
        )
        network, dispatcher = self._network, self._dispatcher
        if self._is_dynamic:
            question = self._over_time.question_of_scenarios(scenarios, targets, reading, findings)
            network, dispatcher, targets, findings = self._over_time.as_unrolled(question)
        positions = read_targets(network, targets) if targets else positions_of(network)
        common = read_findings(network, **findings)

        def answer(known: Findings) -> Answer:
            dispatcher.note_policy(known)
            return answer_for(network, dispatcher, positions, known, joint=False)

        return answer_scenarios(network, scenarios, reading, common, answer)

    def mpe(
        self,
        *targets: Targets,
        top: int = 1,
        steps: int | None = None,
        **findings: Unpack[FindingKeywords],
    ) -> list[Explanation]:
        """Find the most probable explanations: the likeliest joint states of the targets.

        Args:
            targets: Variables, singly or in lists; all others are summed out. With none, every
                unobserved discrete variable is a target.
            top: How many explanations to find.
            steps: For a dynamic network, how many steps the path has, as for `query`.
            findings: What is known, as `Engine` describes.

        Returns:
            The explanations, best first. There are fewer if fewer are possible.

        Raises:
            OptionError: `top` is less than 1 or past the limit.

        Example:
            >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
            >>> engine.mpe("Burglary", "Earthquake", evidence={"Alarm": "yes"})[0].assignment
            {'Burglary': 'no', 'Earthquake': 'no'}
        """
        warn_of_findings_among(targets)
        if not 1 <= top <= MAX_TOP:
            raise OptionError(f"`top` must be from 1 to {MAX_TOP:,}, not {top}")
        if self._is_dynamic or steps is not None:
            return self._over_time.mpe(targets, top, steps, findings)
        positions = read_targets(self._network, targets)
        return explanations_for(self._posterior(findings), positions, top)

    def explain(self, target: str, **findings: Unpack[FindingKeywords]) -> Account:
        """Say how far each finding moved a target, which are irrelevant, and if they conflict.

        Args:
            target: A variable that is not observed.
            findings: What is known, as `Engine` describes.

        Returns:
            An account with the `prior`, the `posterior`, the findings' `impacts`, their
            `conflict`, and `sentences` that sum these up.

        Example:
            >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
            >>> engine.explain("Burglary", evidence={"Alarm": "yes"}).sentences[0]
            'The findings raise P(Burglary=yes) from 0.001 to 0.374.'
        """
        from bnframe.diagnosis.impact import explain

        if self._is_dynamic:
            engine, findings = self._unrolled([target], findings)
            return engine.explain(target, **findings)
        position = position_of(self._network, target)
        return explain(self._network, self._dispatcher, position, self._findings(findings))

    def next_test(
        self,
        target: str,
        *,
        tests: Iterable[str] | None = None,
        costs: Mapping[str, float] | None = None,
        **findings: Unpack[FindingKeywords],
    ) -> list[Test]:
        """Rank what could be observed next by what it is expected to tell about a target.

        Args:
            target: A variable that is not observed.
            tests: The variables that could be observed. By default, any could.
            costs: The cost of observing each. One that is left out costs 1.
            findings: What is known, as `Engine` describes.

        Returns:
            The tests, each with its `bits` of information, with the most for their cost first.

        Raises:
            OptionError: A cost is not above 0.

        Example:
            >>> bf.prepare(bf.load("examples/burglary.bif")).next_test("Burglary")[0].variable
            'Alarm'
        """
        from bnframe.diagnosis.information import rank_tests

        if self._is_dynamic:
            tests = None if tests is None else [tests] if isinstance(tests, str) else list(tests)
            engine, findings = self._unrolled([target, *(tests or ()), *(costs or ())], findings)
            return engine.next_test(target, tests=tests, costs=costs, **findings)
        allowed = None if tests is None else read_targets(self._network, [tests])
        posterior = self._posterior(findings)
        prices = {} if costs is None else {str(name): cost for name, cost in costs.items()}
        return rank_tests(posterior, position_of(self._network, target), allowed, prices)

    def sensitivity(
        self,
        target: str,
        state: str,
        *,
        top: int = 10,
        spread: float = 0.05,
        **findings: Unpack[FindingKeywords],
    ) -> Sensitivity:
        """Find the numbers of the network that P(target = state) depends on most.

        Args:
            target: A discrete variable that is not observed.
            state: One of its states.
            top: How many numbers to list.
            spread: How far to move each of those either way, for the bars that `plot` draws.
            findings: What is known, as `Engine` describes, but not `fixed`.

        Returns:
            The `entries` with their derivatives, and the `flip`: the least change to one entry
            that makes another state of the target the likeliest.

        Raises:
            OptionError: `top` is less than 1, or `spread` is not above 0 and at most 1.

        Example:
            >>> engine = bf.prepare(bf.load("examples/burglary.bif"))
            >>> print(engine.sensitivity("Burglary", "yes", evidence={"Alarm": "yes"}).entries[0])
            P(Burglary=yes)
        """
        from bnframe.diagnosis.sensitivity import analyse
        from bnframe.diagnosis.targets import check_has_states

        if self._is_dynamic:
            engine, findings = self._unrolled([target], findings)
            note("each step's copy of a table was taken as a table of its own")
            return engine.sensitivity(target, state, top=top, spread=spread, **findings)
        known = self._findings(findings)
        if known.fixed:
            raise QueryError(
                "sensitivity cannot take a fixed distribution, whose fit depends on the tables"
            )
        position = position_of(self._network, target)
        check_has_states(self._network[str(target)])
        state_position = self._network[str(target)].index(state)
        posterior = Posterior(self._network, self._dispatcher, known)
        result = analyse(posterior, position, state_position, top, spread)
        return replace(result, findings=describe_findings(self._network, known))

    def decide(
        self,
        *,
        information: bool = False,
        solver: str | None = None,
        options: Mapping[str, object] | None = None,
        **findings: Unpack[FindingKeywords],
    ) -> Strategy:
        """Find the policies that give an influence diagram its maximum expected utility.

        Args:
            information: Also find at once what it would gain to learn each variable.
            solver: A decision solver's name, in place of the built-in one.
            options: The solver's options, such as {"max_cells": 1e9}.
            findings: What is known, as `Engine` describes. Every open decision knows it too.

        Returns:
            A `Strategy`, with the `expected_utility`, that of each of the first decision's
            `options`, the `policy`, its `risk`, the `value_of_information`, and the `network` that
            follows the policy.

        Raises:
            QueryError: There is no utility, a finding is on a consequence of an open decision, or
                every policy is barred.
            TooLargeError: A policy is past the memory budget.

        Example:
            >>> engine = bf.prepare(bf.load("examples/oil.xdsl"))
            >>> strategy = engine.decide(evidence={"Test": "yes", "Result": "closed"})
            >>> {option: round(u, 1) for option, u in strategy.options["Drill"].items()}
            {'yes': 77.5, 'no': -10.0}
        """
        from bnframe.decisions.strategy import check_has_utility, decide

        check_has_utility(self._network)
        if self._is_dynamic:
            engine, findings = self._unrolled([], findings)
            note(
                f"the policy is for a run of {counted(slice_count(engine.network), 'step')}; for "
                "another length, use the network from `unroll(N)`"
            )
            return engine.decide(
                information=information, solver=solver, options=options, **findings
            )
        return decide(self._dispatcher, self._read(findings), solver, options, information)

    def filter(self, *targets: Targets) -> Filter:
        """Start a filter, which takes the findings of a dynamic network one step at a time.

        Args:
            targets: The variables whose beliefs it gives at each step, such as "Rain". With none,
                it gives all.

        Returns:
            A `Filter`, with the methods `update` and `forecast`, and with the `steps` and the
            `log_evidence` so far.

        Raises:
            NetworkError: The network is not dynamic.
            DeclinedError: It has decisions or utilities.

        Example:
            >>> stream = bf.prepare(bf.load("examples/umbrella.xdsl")).filter("Rain")
            >>> stream.update({"Umbrella": "yes"})
            <Answer from interface: Rain: yes=0.8182 no=0.1818>
        """
        from bnframe.querying.temporal.filtering import Filter

        over_time = self._over_time
        over_time.note_own_method()
        every_process = range(len(over_time.names.processes))
        return Filter(over_time, over_time.names.whole_processes(targets) or every_process)

    def predict(
        self,
        rows: Any,
        *targets: Targets,
        out: PathLike | None = None,
        missing: Sequence[str] | None = None,
        unknown: Literal["error", "missing"] = "error",
        encoding: str | None = None,
        delimiter: str | None = None,
        header_row: int | None = None,
        decimal: str | None = None,
        sheet: str | None = None,
        categorical: Iterable[str] = (),
        numeric: Iterable[str] = (),
        client: Any = None,
        time: str | None = None,
        sequence: str | None = None,
        filtered: bool = False,
    ) -> Any:
        """Find the posterior of each target in every row of a table.

        For a dynamic network, each row is a step. Its posterior is given its whole sequence, and
        its `log_evidence` is given the steps before it, so that they add up to the sequence's.

        Args:
            rows: A file, a folder of files, a data frame or a list of dicts. Its columns are
                matched to variables by name, and a target's own column is not used.
            targets: Variables, singly or in lists.
            out: A file or folder to stream the results to.
            missing: The texts that mean a missing value, in place of `?` and `NA`.
            unknown: Whether a text that is not a state is an "error" or counts as "missing".
            encoding: The encoding of a text file.
            delimiter: The separator of a text file's cells.
            header_row: The row that holds the columns' names, from 1, or 0 if there is none.
            decimal: The decimal mark, where a number could be read in two ways.
            sheet: The sheet of a workbook.
            categorical: Columns whose numbers are codes, to be matched as they are written.
            numeric: Columns whose cells are to be read as numbers.
            client: A Dask client or its scheduler's address, to share the work among machines.
            time: For a dynamic network, the column of times. With none, the rows are in order.
            sequence: The column that says which sequence a row is in, if there are several.
            filtered: Give each step's posterior from only the steps so far.

        Returns:
            An Arrow table of the rows, with each target's likeliest state and posterior and with
            each row's `log_evidence`. A continuous target has its mean and its sd. If `out` is
            given, None.

        Raises:
            DataError: The rows cannot be read, or a cell is not a state of its variable.

        Example:
            >>> network = bf.load("examples/burglary.bif")
            >>> bf.prepare(network).predict(bf.sample(network, 10), "Alarm").column_names[5:]
            ['predicted(Alarm)', 'P(Alarm=yes)', 'P(Alarm=no)', 'log_evidence']
        """
        from bnframe.querying.prediction import predict
        from bnframe.rows.reading import ReadOptions

        reading = ReadOptions.of(
            missing=missing,
            unknown=unknown,
            encoding=encoding,
            delimiter=delimiter,
            header_row=header_row,
            decimal=decimal,
            sheet=sheet,
            categorical=categorical,
            numeric=numeric,
        )
        if self._is_dynamic or filtered or (time, sequence) != (None, None):
            from bnframe.querying.temporal.prediction import predict_sequences

            keys = _keys_of_sequences(time, sequence, client)
            return predict_sequences(self._over_time, rows, targets, keys, filtered, reading, out)

        positions = list(read_targets(self._network, targets).values())
        if out is None and client is None:
            scored = self._records.score(rows, positions, reading)
            if scored is not None:
                return scored
        self._dispatcher.note_policy(None)
        return predict(self._network, self._dispatcher, rows, positions, reading, out, client)

    def impute(
        self,
        rows: Any,
        *,
        out: PathLike | None = None,
        client: Any = None,
        time: str | None = None,
        sequence: str | None = None,
        **reading: Unpack[ReadingKeywords],
    ) -> Any:
        """Fill the blanks of a table from the other cells of their rows.

        A blank gets its likeliest state or, in a column of numbers, its posterior mean. For a
        dynamic network, each row is a step, and a blank is filled from its whole sequence.

        Args:
            rows: A file, a folder of files, a data frame or a list of dicts. Its columns are
                matched to variables by name.
            out: A file or folder to stream the results to.
            client: A Dask client or its scheduler's address, to share the work among machines.
            time, sequence: For a dynamic network, the columns of times and of sequences.
            reading: `missing`, `delimiter` and the other keywords with which `predict` reads rows.

        Returns:
            An Arrow table of the same rows and columns or, if `out` is given, None.

        Raises:
            DataError: The rows cannot be read, or a cell is not a state of its variable.

        Example:
            >>> network = bf.load("examples/burglary.bif")
            >>> rows = dict.fromkeys(network, ["yes", "no"]) | {"Alarm": [None, None]}
            >>> bf.prepare(network).impute(rows)["Alarm"].to_pylist()
            ['yes', 'no']
        """
        from bnframe.querying.imputation import impute
        from bnframe.rows.reading import ReadOptions

        options = ReadOptions.of(**reading)
        if self._is_dynamic or (time, sequence) != (None, None):
            from bnframe.querying.temporal.imputation import impute_sequences

            keys = _keys_of_sequences(time, sequence, client)
            return impute_sequences(self._over_time, rows, keys, options, out)
        self._dispatcher.note_policy(None)
        return impute(self._network, self._dispatcher, rows, options, out, client)

    def _query_further(
        self,
        targets: Sequence[Targets],
        steps: int | None,
        extras: _Extras,
        findings: FindingKeywords,
    ) -> Answer:
        """A counterfactual, or an answer with intervals or a trace. A dynamic one is unrolled."""
        from bnframe.querying.counterfactuals import counterfactual_answer
        from bnframe.querying.intervals import answer_with_intervals
        from bnframe.querying.tracing import answer_with_trace

        extras.check_go_together()
        network, dispatcher = self._network, self._dispatcher
        if self._is_dynamic or steps is not None:
            from bnframe.querying.temporal.questions import Question

            question = Question.of(self._over_time.names, targets, findings, steps)
            network, dispatcher, targets, findings = self._over_time.as_unrolled(question)
        positions = read_targets(network, targets) if targets else positions_of(network)
        if extras.trace:
            return answer_with_trace(network, dispatcher, positions, findings)
        if extras.interval is not None:
            return answer_with_intervals(network, dispatcher, positions, findings, extras.interval)
        return counterfactual_answer(network, dispatcher, positions, findings, extras.joint)

    @cached_property
    def _records(self) -> Records:
        from bnframe.querying.records import Records

        return Records(self._network, self._dispatcher)

    @cached_property
    def _over_time(self) -> OverTime:
        from bnframe.querying.temporal.answers import OverTime

        return OverTime(self._network, self._dispatcher)

    def _unrolled(self, names: Iterable[str], findings: FindingKeywords) -> tuple[Engine, Any]:
        """An engine for as many steps as some variables and findings need, and those findings."""
        question = self._over_time.question_naming(names, findings)
        return Engine(*self._over_time.unrolled(question.steps)), question.keywords()

    def __repr__(self) -> str:
        return f"<Engine for {self._network!r} with {self.backend}>"

    def __reduce__(self) -> tuple[Any, ...]:
        backend, settings = self._dispatcher.backend, self._dispatcher.settings
        options, queries = dict(settings.options), self._dispatcher.request.queries
        return _unpickled, (self._network, backend, options, *settings.core, queries)

    def _read(self, keywords: FindingKeywords) -> Findings:
        findings = read_findings(self._network, **keywords)
        for warning in intervention_warnings(self._network, findings):
            warn(warning)
        return findings

    def _findings(self, keywords: FindingKeywords) -> Findings:
        findings = self._read(keywords)
        self._dispatcher.note_policy(findings)
        return findings

    def _posterior(self, keywords: FindingKeywords) -> Posterior:
        return Posterior(self._network, self._dispatcher, self._findings(keywords))


def prepare(
    network: Network,
    backend: str = AUTO,
    *,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
) -> Engine:
    """Prepare a network for answering many queries.

    Shared work, such as building a junction tree, is done once. For a single question, `query`
    is usually faster.

    Args:
        network: The network to ask about.
        backend: A backend's name. "auto" chooses the fastest exact one that fits.
        options: The backend's options, such as {"samples": 100_000}.
        seed: The random seed, for backends that sample.
        max_memory: The memory budget, in bytes or as text such as "2GiB".

    Returns:
        An `Engine`, which threads may share.

    Raises:
        UnknownNameError: No backend or option has a name that was given.
        DeclinedError: The backend named cannot handle this network.

    Example:
        >>> bf.prepare(bf.load("examples/burglary.bif"), "clustering").backend
        'clustering'
    """
    engine = engine_for(network, backend, Settings.of(options, seed, max_memory), MANY)
    # A dynamic network is prepared for the length of each question, so `auto` has nothing to share.
    if backend != AUTO or not engine._is_dynamic:
        engine._dispatcher.shared()
    return engine


def query(
    network: Network,
    *targets: Targets,
    joint: bool = False,
    steps: int | None = None,
    counterfactual: bool = False,
    interval: float | bool = False,
    trace: bool = False,
    backend: str = AUTO,
    options: Mapping[str, object] | None = None,
    seed: int = 0,
    max_memory: int | str = DEFAULT_MEMORY,
    **findings: Unpack[FindingKeywords],
) -> Answer:
    """Answer one query, from only the part of the network that it needs.

    Args:
        network: The network to ask about.
        targets: Variables, singly or in lists. With none, every variable is a target.
        joint: Also find the posterior of the targets together. They must be discrete.
        steps: For a dynamic network, how many steps the run has. By default it ends at the
            latest step that is named.
        counterfactual: Take the findings as what happened, and ask what would have been had `do`
            been done.
        interval: Also find credible intervals of this probability, from the counts that the
            network has kept. True stands for 0.9.
        trace: Also keep the algorithm's workings, as the answer's `trace`.
        backend: A backend's name. "auto" chooses the fastest exact one that fits, and
            samples, with a warning, if none does.
        options: The backend's options, such as {"samples": 100_000}.
        seed: The random seed, for backends that sample.
        max_memory: The memory budget, in bytes or as text such as "2GiB".
        findings: `evidence`, `likelihood`, `fixed` and `do`, as `Engine` describes.

    Returns:
        An `Answer`, which maps each target to its posterior.

    Raises:
        UnknownNameError: No variable, state, backend or option has a name that was given.
        ImpossibleEvidenceError: The findings have probability 0.
        DeclinedError: The backend named cannot answer this query.

    Example:
        >>> network = bf.load("examples/burglary.bif")
        >>> round(bf.query(network, "Burglary", evidence={"Alarm": "yes"})["Burglary"]["yes"], 3)
        0.374
    """
    engine = engine_for(network, backend, Settings.of(options, seed, max_memory), 1)
    return engine.query(
        *targets,
        joint=joint,
        steps=steps,
        counterfactual=counterfactual,
        interval=interval,
        trace=trace,
        **findings,
    )


def engine_for(network: Network, backend: str, settings: Settings, queries: int) -> Engine:
    """An engine that will prepare, when first asked, for about this many queries."""
    check_is_network(network)
    return Engine(network, dispatcher_of(network, backend, settings, queries))


def _keys_of_sequences(time: str | None, sequence: str | None, client: Any) -> Keys:
    from bnframe.rows.keys import Keys

    if client is not None:
        raise OptionError("sequences are scored on one machine, so leave out `client`")
    return Keys(time, sequence)


def _unpickled(
    network: Network,
    backend: str,
    options: dict[str, object],
    seed: int,
    max_memory: int,
    queries: int,
) -> Engine:
    return engine_for(network, backend, Settings(seed, max_memory, options), queries)
