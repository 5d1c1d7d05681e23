"""`decide`."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

import bnframe
from bnframe.cli import display
from bnframe.cli.arguments import BackendFlags, Json, NetworkFile, command
from bnframe.cli.findings import FindingFlags
from bnframe.cli.messages import with_flags
from bnframe.core.errors import counted, note
from bnframe.core.rounding import utility_text
from bnframe.hooks.options import options_of
from bnframe.hooks.registry import registry

if TYPE_CHECKING:
    from bnframe.decisions.policies import Situation
    from bnframe.decisions.risk import RiskProfile
    from bnframe.decisions.strategy import Strategy

_ROWS_SHOWN = 60  # of one policy or one distribution
_QUANTILES = {"worst": 0, "5%": 0.05, "median": 0.5, "95%": 0.95, "best": 1}


@command
def decide(
    file: NetworkFile,
    findings: FindingFlags,
    *,
    information: Annotated[
        bool, Option("--information", help="Show what it would gain to learn each variable.")
    ] = False,
    risk: Annotated[
        bool, Option("--risk", help="List each total utility with its probability.")
    ] = False,
    out: Annotated[
        str | None, Option(metavar="FILE", help="Write the network that follows the policy.")
    ] = None,
    solver: Annotated[str | None, Option(metavar="NAME", help="The decision solver.")] = None,
    flags: BackendFlags,
    json: Json = False,
) -> None:
    """Find an influence diagram's best policy, and its worth.

    A decision that is given as evidence has been taken.

    \b
    bnframe decide examples/oil.xdsl --information
    bnframe decide examples/oil.xdsl -e Test=yes -e Result=open
    """
    from bnframe.decisions.solving import DEFAULT_SOLVER
    from bnframe.files.formats import exporter_for
    from bnframe.files.streams import check_writable, is_same_file, is_standard_output
    from bnframe.querying.engine import engine_for

    if out is not None:
        if is_standard_output(out) or is_same_file(out, file.path):
            raise BadParameter("--out must be another file than the diagram's or standard output")
        exporter_for(out, None)
        check_writable(out)
    network, settings = flags.open(file)
    declared = options_of(registry().find("solver", solver or DEFAULT_SOLVER).component)
    for_solver, for_backend = settings.split("solver", declared)
    engine = engine_for(network, flags.backend, for_backend, queries=1)
    known = findings.read(network)
    with display.working():
        strategy = engine.decide(
            information=information, solver=solver, options=for_solver.options, **known
        )
        _ = strategy.policy, strategy.risk, strategy.risk_of_options  # before anything is printed
    if out is not None:
        bnframe.save(strategy.network, out)
        if any(known.values()):
            note(
                f"{out} has the policy for these findings and not the findings, so give them again"
            )
    if json:
        notes = [with_flags(text) for text in strategy.notes]
        display.as_json(strategy.to_dict() | {"notes": notes})
        return

    title = "Maximum expected utility" if strategy.exact else "Expected utility of a local optimum"
    if not strategy.policy:
        title = "Expected utility"
    display.line(f"{title}: {utility_text(strategy.expected_utility)}")
    _show_options(strategy)
    for decision, situations in strategy.policy.items():
        display.line()
        _show_policy(decision, situations)
    if risk:
        _show_distributions(strategy)
    if information:
        display.line()
        _show_information(strategy)


def _show_options(strategy: "Strategy") -> None:
    """A row for the best policy and for each first option, with its expected utility and risk."""
    from bnframe.decisions.policies import option_label

    rows = [
        [
            _policy_label(strategy),
            utility_text(strategy.expected_utility),
            *_risk_cells(strategy.risk),
        ]
    ]
    profiles = [strategy.risk]
    for decision, options in strategy.options.items():
        for option, utility in options.items():
            cells = ["barred"]
            if utility > -math.inf:
                profiles.append(strategy.risk_of_options[decision][option])
                cells = [utility_text(utility), *_risk_cells(profiles[-1])]
            rows.append([option_label(decision, option, strategy.policy[decision]), *cells])
    display.line()
    display.table(["", "expected utility", "sd", *_QUANTILES], rows, right=range(1, 8))
    if not all(profile.exact for profile in profiles):
        display.line("There are too many totals to list, so all but the first column are sampled.")


def _policy_label(strategy: "Strategy") -> str:
    if not strategy.policy:
        return "as decided"
    return "best policy" if strategy.exact else "local optimum"


def _risk_cells(profile: "RiskProfile") -> list[str]:
    cells = [utility_text(float(f"{profile.sd:.4g}"))]
    for level in _QUANTILES.values():
        is_known = profile.exact or 0 < level < 1  # a sample misses the rarest totals
        cells.append(utility_text(profile.quantile(level)) if is_known else "")
    return cells


def _show_policy(decision: str, situations: Sequence["Situation"]) -> None:
    from bnframe.decisions.policies import as_text

    if len(situations) == 1:
        display.line(f"Policy for {decision}: {situations[0].verdict}")
        return
    head, rows = as_text(decision, situations[:_ROWS_SHOWN])
    display.line(f"Policy for {decision}:")
    display.table(head, rows, right=[len(head) - 1])
    if len(situations) > _ROWS_SHOWN:
        more = counted(len(situations) - _ROWS_SHOWN, "more row")
        display.line(f"and {more}, which --json lists; findings make the table shorter")


def _show_distributions(strategy: "Strategy") -> None:
    from bnframe.decisions.policies import option_label

    profiles = {_policy_label(strategy): strategy.risk}
    for decision, by_option in strategy.risk_of_options.items():
        for option, profile in by_option.items():
            profiles[option_label(decision, option, strategy.policy[decision])] = profile
    chances: dict[str, dict[str, str]] = {}  # by the total as it is shown, and then by the column
    totals = {}
    for column, profile in profiles.items():
        sums: dict[str, float] = {}
        for total, probability in zip(profile.utilities, profile.probabilities):
            text = utility_text(total)
            totals[text], sums[text] = total, sums.get(text, 0) + probability
        for text, probability in sums.items():
            chances.setdefault(text, {})[column] = display.probability(probability)

    ordered = sorted(chances, key=totals.__getitem__)
    rows = [
        [text, *(chances[text].get(column, "") for column in profiles)]
        for text in ordered[:_ROWS_SHOWN]
    ]
    display.line()
    display.table(["total utility", *profiles], rows, right=range(len(profiles) + 1))
    if len(ordered) > _ROWS_SHOWN:
        display.line(
            f"and {counted(len(ordered) - _ROWS_SHOWN, 'better total')}, which --json lists"
        )


def _show_information(strategy: "Strategy") -> None:
    gains = strategy.value_of_information
    if not gains:
        display.line("Nothing can be learnt first: all else is observed, or follows a decision.")
        return
    rows = [(name, utility_text(gain)) for name, gain in gains.items()]
    display.table(["learnt before deciding", "gain in expected utility"], rows, right=[1])
