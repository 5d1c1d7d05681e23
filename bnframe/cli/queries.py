"""`query`, `mpe` and `compare`."""

from typing import Annotated, Any

from typer import BadParameter, Exit, Option

from bnframe.cli import display
from bnframe.cli.arguments import (
    BackendFlags,
    Json,
    NetworkFile,
    ScenarioFlags,
    Tuning,
    Variables,
    command,
    optional_number,
)
from bnframe.cli.findings import FindingFlags, at_any_step
from bnframe.cli.messages import with_flags
from bnframe.core.counts import DEFAULT_LEVEL
from bnframe.core.slices import split_step


@command
def query(
    file: NetworkFile,
    *,
    variables: Variables = None,
    findings: FindingFlags,
    joint: Annotated[bool, Option("--joint", help="Give the variables' joint posterior.")] = False,
    counterfactual: Annotated[
        bool,
        Option("--counterfactual", help="Given what happened, ask what --do would have led to."),
    ] = False,
    interval: Annotated[
        float | None,
        optional_number("LEVEL", "Add credible intervals, of 0.9 by default, from kept counts."),
    ] = None,
    trace: Annotated[bool, Option("--trace", help="Show the algorithm's workings.")] = False,
    table: ScenarioFlags,
    flags: BackendFlags,
    json: Json = False,
) -> None:
    """Give posteriors, and the probability of the evidence.

    \b
    bnframe query examples/burglary.bif Burglary -e JohnCalls=yes -e MaryCalls=yes
    bnframe query examples/burglary.bif --do Alarm=yes -b sampling -o samples=1e6
    bnframe query examples/sprinkler.bif Rain -e WetGrass=yes -b cutset --trace
    bnframe query examples/admissions.bif -e 'GPA>=3' -e 'GRE!=low'
    bnframe query learnt.json Repays -e Income=high --interval
    bnframe query examples/crop.net Sales -e Price=15 -e Sales=90 --do Price=12 --counterfactual
    bnframe query examples/burglary.bif Burglary --scenarios nights.csv
    bnframe query examples/umbrella.xdsl Rain -e 'Umbrella[0]=yes' -e 'Umbrella[1]=yes' --steps 4
    """
    further: dict[str, Any] = {"joint": joint, "counterfactual": counterfactual, "trace": trace}
    further |= {} if interval is None else {"interval": interval}
    for name, value in further.items():
        if value and table.scenarios is not None:
            raise BadParameter(f"--{name} cannot go with --scenarios")
    reading = table.read(file)
    steps = None if table.scenarios is not None else file.take_steps()
    engine = flags.engine(file)
    known = findings.read(engine.network)
    if table.scenarios is not None:
        scenarios = engine.scenarios(table.scenarios, *variables or (), **reading, **known)
        _print_scenarios(scenarios, json)
        raise Exit(1 if scenarios.errors else 0)
    answer = engine.query(*variables or (), steps=steps, **further, **known)
    if json:
        display.as_json(answer.to_dict() | {"warnings": _warnings_of(answer)})
        return

    for stage in answer.trace or ():
        for line in [*str(stage).split("\n"), ""]:
            display.line(line)
    if joint:
        rows = [(*states, display.probability(value)) for states, value in answer.joint.items()]
        display.table([*answer, "probability"], rows, right=[len(answer)])
    else:
        display.posteriors(answer.marginals, answer.standard_errors, answer.intervals)
        _print_mixtures(answer)
    log_evidence = round(answer.log_evidence, 6) + 0  # adding 0 turns -0.0 into 0.0
    network = at_any_step(engine.network)
    has_numbers = any(name in network and network[name].continuous for name in known["evidence"])
    facts = [
        f"{'exact' if answer.exact else 'approximate'}, by {answer.backend}",
        f"log {'density of the evidence' if has_numbers else 'P(evidence)'} = {log_evidence:.6f}",
    ]
    for name, value in answer.diagnostics.items():
        facts.append(f"{name.replace('_', ' ')} {_format_diagnostic(value)}")
    if answer.intervals:
        level = DEFAULT_LEVEL if interval is True else interval
        facts.append(f"in brackets, {100 * (level or 0):g}% credible intervals")
    display.line()
    display.line("; ".join(facts))


def _print_scenarios(scenarios: Any, json: bool) -> None:
    from bnframe.querying.scenarios import side_by_side

    if json:
        content = scenarios.to_dict()
        for name, answer in scenarios.items():
            content["scenarios"][name]["warnings"] = _warnings_of(answer)
        display.as_json(content)
        return

    def write(figure: float, sd: float | None) -> str:
        return display.probability(figure) if sd is None else display.number(figure, sd)

    names = list(scenarios.findings)
    display.columns(["", "", *names], side_by_side(scenarios, write), labels=2)
    display.line()
    for name, findings in scenarios.findings.items():
        how = "impossible"
        if name in scenarios:
            answer = scenarios[name]
            how = f"{'exact' if answer.exact else 'approximate'}, by {answer.backend}"
        display.line(f"{name}: {', '.join(findings) or 'no findings'} ({how})")


def _print_mixtures(answer: Any) -> None:
    """Print a row for each continuous target, with its moments and three quantiles."""
    rows, errors = [], answer.standard_errors
    for name, moments in answer.moments.items():
        cells = []
        for key, value in moments.items():
            error = errors[name][key] if errors else 0
            text = display.number(value, moments["sd"])
            if answer.intervals:
                ends = [display.number(end, moments["sd"]) for end in answer.intervals[name][key]]
                text += f" ({' to '.join(ends)})"
            cells.append(f"{text} ± {error:.2g}" if error else text)
        for quantile in answer[name].quantile([0.05, 0.5, 0.95]).tolist():
            cells.append(display.number(quantile, moments["sd"]))
        rows.append([name, *cells])
    if rows and answer.marginals:
        display.line()
    if rows:
        display.table(["", "mean", "sd", "5%", "median", "95%"], rows, right=range(1, 6))


def _warnings_of(answer: Any) -> list[str]:
    return [with_flags(text) for text in answer.warnings]


def _format_diagnostic(value: float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@command
def mpe(
    file: NetworkFile,
    *,
    variables: Variables = None,
    findings: FindingFlags,
    top: Annotated[int, Option(metavar="K", help="How many explanations to list.")] = 1,
    flags: BackendFlags,
    json: Json = False,
) -> None:
    """Find the most probable explanation of the findings.

    That is the likeliest joint state of all the unobserved variables, or of those named.

    \b
    bnframe mpe examples/burglary.bif -e JohnCalls=yes --top 3
    bnframe mpe examples/burglary.bif Burglary Earthquake -e Alarm=yes
    """
    steps = file.take_steps()
    engine = flags.engine(file)
    known = findings.read(engine.network)
    explanations = engine.mpe(*variables or (), top=top, steps=steps, **known)
    if json:
        display.as_json({"explanations": explanations})
        return

    # Each explanation is a column.
    ranks = [f"#{rank}" for rank in range(1, len(explanations) + 1)]
    rows = []
    for name in explanations[0].assignment:
        rows.append([name] + [each.assignment[name] for each in explanations])
    rows.append(["probability"] + [display.probability(each.probability) for each in explanations])
    rows.append(["log joint"] + [f"{each.log_joint:.6f}" for each in explanations])
    display.table(["variable", *ranks], rows)


@command
def compare(
    file: NetworkFile,
    *,
    variables: Variables = None,
    findings: FindingFlags,
    tuning: Tuning,
    json: Json = False,
) -> None:
    """Run every backend, and show its time and its error.

    \b
    bnframe compare alarm.bif -e BP=LOW
    """
    from bnframe.comparison import backends as comparison

    network, settings = tuning.open(file)
    with display.working():
        trials = comparison.compare(network, variables or (), findings.read(network), settings)
    trials = [display.with_flags_in(trial, "reason") for trial in trials]
    if json:
        display.as_json({"backends": trials})
        return

    rows = []
    for trial in trials:
        if trial.reason:
            error, comment = "", trial.reason
        else:
            error = "unknown" if trial.error is None else f"{trial.error:.1e}"
            comment = "exact" if trial.exact else "approximate"
        times = display.duration(trial.first_seconds), display.duration(trial.seconds)
        rows.append((trial.backend, *times, error, comment))
    header = ["backend", "first query", "next query", "largest error", ""]
    display.table(header, rows, right=(1, 2, 3))
    has_errors = any(trial.error is not None for trial in trials)
    asked = {split_step(name)[0] for name in variables or network}
    if has_errors and any(v.continuous for v in network.values() if split_step(v.name)[0] in asked):
        display.line()
        display.line("The error in a mean or an sd is measured in the variable's sds.")
