"""`explain`, `next-test`, `sensitivity` and `independent`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

import bnframe
from bnframe.cli import display
from bnframe.cli.arguments import (
    BackendFlags,
    Json,
    NetworkFile,
    Options,
    Plot,
    assignment,
    assignments,
    check_plot,
    command,
    listed,
    repeated,
)
from bnframe.cli.findings import FindingFlags, at_any_step
from bnframe.core.gates import NoisyMax
from bnframe.core.rounding import rounded
from bnframe.diagnosis import separation
from bnframe.diagnosis.targets import check_has_states

if TYPE_CHECKING:
    from bnframe.diagnosis.impact import Account, Impact

Target = Annotated[str, Argument(metavar="VAR", help="The variable of interest.")]


@command
def explain(
    file: NetworkFile,
    target: Target,
    findings: FindingFlags,
    flags: BackendFlags,
    json: Json = False,
) -> None:
    """Show how far each finding moved a variable.

    It also says which findings are irrelevant, and whether they conflict.

    \b
    bnframe explain examples/burglary.bif Burglary -e JohnCalls=yes -e Earthquake=yes
    """
    engine = flags.engine(file)
    account = engine.explain(target, **findings.read(engine.network))
    if json:
        display.as_json(account)
        return

    if at_any_step(engine.network)[target].continuous:
        _show_moments(account)
    else:
        _show_states(account)
    display.line()
    for sentence in account.sentences:
        display.line(sentence)


def _show_moments(account: "Account") -> None:
    prior, posterior = account.prior, account.posterior
    spread = posterior["sd"] or prior["sd"]

    def number(value: float) -> str:
        return rounded(value, spread, digits=4)

    rows = [[key, number(prior[key]), number(posterior[key])] for key in posterior]
    display.table([account.target, "prior", "posterior"], rows, right=(1, 2))
    if not account.impacts:
        return
    rows = []
    for impact in account.impacts:
        if impact.change is None:
            rows.append([impact.finding, "", "", "", "(the others need it)"])
            continue
        shifts = [number(posterior[key] - impact.without[key]) for key in posterior]
        signed = [shift if shift == "0" or shift[0] == "-" else f"+{shift}" for shift in shifts]
        comment = "" if impact.relevant else "(irrelevant)"
        rows.append([impact.finding, *signed, f"{impact.change:.4f}", comment])
    header = ["finding", "moved the mean by", "the sd by", "total variation distance", ""]
    display.line()
    display.table(header, rows, right=(1, 2, 3))


def _show_states(account: "Account") -> None:
    rows = [
        (state, display.probability(account.prior[state]), display.probability(posterior))
        for state, posterior in account.posterior.items()
    ]
    display.table([account.target, "prior", "posterior"], rows, right=(1, 2))
    if account.impacts:
        header = ["finding", "moved it by", "towards"]
        # With two states, the distance would only repeat how far either state moved.
        if len(account.posterior) > 2:
            header.append("total variation distance")
        impacts = [_impact_row(each, account.posterior)[: len(header)] for each in account.impacts]
        display.line()
        display.table(header, impacts, right=(1, 3))


def _impact_row(impact: "Impact", posterior: Mapping[str, float]) -> tuple[str, str, str, str]:
    if impact.change is None:
        return impact.finding, "", "(the others need it)", ""
    if impact.towards is None:
        return impact.finding, "0.0000", "" if impact.relevant else "(irrelevant)", "0.0000"
    rise = posterior[impact.towards] - impact.without[impact.towards]
    return impact.finding, f"{rise:.4f}", impact.towards, f"{impact.change:.4f}"


@command
def next_test(
    file: NetworkFile,
    target: Target,
    findings: FindingFlags,
    *,
    test: Annotated[
        list[str] | None,
        repeated(metavar="VAR", help="A variable that can be tested; by default, all."),
    ] = None,
    cost: Annotated[
        list[str] | None, repeated(metavar="VAR=COST", help="A test's cost; by default, 1.")
    ] = None,
    flags: BackendFlags,
    json: Json = False,
) -> None:
    """Rank what to observe next, by its information and cost.

    \b
    bnframe next-test examples/burglary.bif Burglary -e JohnCalls=yes --cost Alarm=20
    """
    engine = flags.engine(file)
    try:
        given = assignments(cost, "--cost VAR=COST", engine.network)
        costs = {name: float(text) for name, text in given.items()}
    except ValueError as error:
        raise BadParameter(f"a cost must be a number: {error}") from None
    allowed = listed(test, engine.network) if test else None
    known = findings.read(engine.network)
    with display.working():
        tests = engine.next_test(target, tests=allowed, costs=costs, **known)
    if json:
        display.as_json({"tests": tests})
        return

    header = ["test", "bits"]
    if costs:
        header += ["cost", "bits per cost"]
    useful = [each for each in tests if each.bits]
    rows = []
    for each in useful:
        row = [each.variable, f"{each.bits:.4f}"]
        if costs:
            row += [f"{each.cost:g}", f"{each.bits_per_cost:.4g}"]
        rows.append(row)
    display.table(header, rows, right=(1, 2, 3))
    if len(useful) < len(tests):
        display.line(f"{len(tests) - len(useful)} more would tell nothing about {target}.")


@command
def sensitivity(
    file: NetworkFile,
    target: Annotated[str, Argument(metavar="VAR=STATE", help="The posterior of interest.")],
    findings: FindingFlags,
    *,
    top: Annotated[int, Option(metavar="K", help="How many entries to list.")] = 10,
    plot: Plot = None,
    spread: Annotated[
        float, Option(metavar="P", help="How far the plot moves each entry, either way.")
    ] = 0.05,
    flags: BackendFlags,
    json: Json = False,
) -> None:
    """Find the table entries that a posterior depends on most.

    \b
    bnframe sensitivity examples/burglary.bif Burglary=yes -e JohnCalls=yes -e MaryCalls=yes
    bnframe sensitivity examples/credit.bif Repays=yes --plot tornado.svg
    """
    check_plot(plot)
    engine = flags.engine(file)
    if target in engine.network:
        check_has_states(engine.network[target])
    name, state = assignment(target, "VAR=STATE", engine.network)
    result = engine.sensitivity(
        name, state, top=top, spread=spread, **findings.read(engine.network)
    )
    if plot is not None:
        bnframe.plot(result, plot)
    if json:
        display.as_json(result)
        return

    display.line(f"P({name}={state}) = {display.probability(result.probability)}")
    display.line()
    rows = (
        (str(entry), f"{entry.value:.6g}", f"{entry.derivative:+.4g}") for entry in result.entries
    )
    display.table(["entry", "value", "derivative"], rows, right=(1, 2))
    display.line()
    flip = result.flip
    shown = [*result.entries, flip.entry] if flip else result.entries
    if any(entry.kind == NoisyMax.kind for entry in shown):
        display.line(
            'In a noisy-MAX gate, "only" marks the effect of one cause alone, '
            'and "no cause" the leak.'
        )
    if not flip:
        display.line(f"No change to one entry makes any state likelier than {result.likeliest}.")
        return
    display.line(
        f"The likeliest state turns from {result.likeliest} to {flip.to} if {flip.entry} "
        f"goes from {flip.entry.value:.6g} past {_format_threshold(flip.threshold)}."
    )


def _format_threshold(value: float) -> str:
    """A threshold lies strictly between 0 and 1, so it must not be rounded to either."""
    if value == 0:
        return "a value below 1e-308"
    if value == 1:
        return "a value within 1e-16 of 1"
    return f"1 - {1 - value:.3g}" if value > 1 - 1e-5 else f"{value:.6g}"


@command
def independent(
    file: NetworkFile,
    first: Annotated[str, Argument(metavar="A", help="A variable.")],
    second: Annotated[str, Argument(metavar="B", help="Another variable.")],
    given: Annotated[
        list[str] | None, repeated(metavar="VAR", help="A variable that is known.")
    ] = None,
    option: Options = None,
    json: Json = False,
) -> None:
    """Tell whether the arcs make two variables independent.

    The test is d-separation. If it fails, an active path is shown.

    \b
    bnframe independent examples/burglary.bif Burglary Earthquake --given JohnCalls
    """
    network = file.load_alone(option)
    result = separation.independent(network, first, second, listed(given, network))
    if json:
        display.as_json(result)
    else:
        display.line(result.description)
