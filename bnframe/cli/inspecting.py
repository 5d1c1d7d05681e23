"""`info`, `show` and `diff`."""

import warnings
from collections import Counter
from typing import Annotated, Any, cast

from typer import Argument, Exit, Option

from bnframe.cli import display
from bnframe.cli.arguments import (
    Allow,
    Encoding,
    From,
    Json,
    NetworkFile,
    Normalize,
    Options,
    Tuning,
    Variables,
    command,
    listed,
    options_from,
)
from bnframe.cli.messages import with_flags
from bnframe.core.distributions import DIAGRAM_KINDS, kind_of
from bnframe.core.errors import (
    BnframeError,
    BnframeWarning,
    FormatError,
    LossWarning,
    NoteWarning,
    counted,
    listing,
)
from bnframe.core.gates import NoisyMax
from bnframe.core.limits import format_bytes
from bnframe.core.network import Network, compact_model
from bnframe.core.slices import DYNAMIC, copies_of, slice_count
from bnframe.core.tables import DENSE, Table
from bnframe.core.tabulation import heading, notes_on, tabulate
from bnframe.files.folders import network_paths
from bnframe.files.strictness import Strictness
from bnframe.hooks.options import Settings

_TABLES_SHOWN = 10  # by `diff`, which lists the largest differences first
_KIND_NOUNS = {
    "dense": "dense table",
    "noisy-max": "noisy-max gate",
    "gaussian": "Gaussian",
    "equation": "equation",
    "decision": "decision",
    "utility": "utility node",
}


@command
def info(
    files: Annotated[
        list[str], Argument(metavar="NET", help="Network files, or folders to search for them.")
    ],
    tuning: Tuning,
    states: Annotated[
        bool, Option("--states", help="List each variable's states and parents.")
    ] = False,
    strict: Annotated[
        bool, Option("--strict", help="Fail if reading a file loses anything, or gives a warning.")
    ] = False,
    allow: Allow = None,
    source_format: From = None,
    normalize: Normalize = False,
    encoding: Encoding = None,
    json: Json = False,
) -> None:
    """Check network files, and show their sizes.

    For a single file, it also estimates what each backend would cost.

    \b
    bnframe info alarm.bif --states
    bnframe info models --strict --json
    """
    strictness = Strictness.of(strict, listed(allow))
    try:
        paths = [found.path for found in network_paths(files, source_format)]
    except BnframeError as error:
        if json:
            display.as_json({"error": with_flags(str(error)), "files": []})
        raise
    is_alone = paths == files and len(paths) == 1
    results = []
    for path in paths:
        result: dict[str, Any] = {"input": path, "error": None}
        options = options_from(tuning.option)
        try:
            with display.warnings_shown(None if is_alone else path) as result["warnings"]:
                file = NetworkFile(path, source_format, normalize, encoding)
                network = _checked(file, options, strictness)
            settings = Settings.of(options, tuning.seed, tuning.max_memory)
            result |= _facts(network, settings if is_alone else None, states)
        except BnframeError as error:
            if is_alone and not json:
                raise
            result["error"] = with_flags(str(error))
            display.notify("error", display.with_path(path, str(error)))
        results.append(result)
        if not json and result["error"] is None:
            _show_facts(network, result)

    failures = sum(result["error"] is not None for result in results)
    if json:
        display.as_json((results[0] if is_alone else {}) | {"files": results})
    elif not is_alone:
        display.line(f"{len(results) - failures} of {counted(len(results), 'file')} passed")
    raise Exit(1 if failures else 0)


def _checked(file: NetworkFile, options: dict[str, object], strictness: Strictness) -> Network:
    """Read a network. If that is strict, a warning about its numbers is an error as a loss is."""
    with warnings.catch_warnings():
        if strictness.strict:
            warnings.simplefilter("error", BnframeWarning)
            for harmless in (LossWarning, NoteWarning):  # A loss that is warned of was allowed.
                warnings.simplefilter("always", harmless)
        try:
            return file.load(options, strict=strictness.strict, allow=strictness.allowed)
        except BnframeWarning as warning:
            raise FormatError(
                f"{file.path} gives a warning, so `strict=True` stops: {warning}"
            ) from None


def _facts(network: Network, settings: Settings | None, with_states: bool) -> dict[str, Any]:
    """What --json has for a network. The backends' costs, which can take long, need `settings`."""
    from bnframe.comparison.backends import costs

    decisions, utilities = (_names_of_kind(network, kind) for kind in ("decision", "utility"))
    facts = {
        "name": network.name,
        "variables": len(network),
        "arcs": len(network.arcs),
        "parameters": network.parameters,
        "kinds": _count_kinds(network),
        "continuous": [
            name for name in network if network[name].continuous and name not in utilities
        ],
        "decisions": decisions,
        "utilities": utilities,
        "slices": slice_count(network) if DYNAMIC in network.kinds else None,
        "polytree": _is_polytree(network),
    }
    if settings is not None:
        facts["backends"] = [
            display.with_flags_in(cost, "reason") for cost in costs(network, settings)
        ]
    if with_states:
        facts["states"] = {
            name: {"states": variable.states, "parents": variable.parents}
            for name, variable in network.items()
        }
    return facts


def _show_facts(network: Network, facts: dict[str, Any]) -> None:
    shape = "a polytree" if facts["polytree"] else "not a polytree"
    if facts["slices"]:
        shape = f"dynamic, in {counted(facts['slices'], 'slice')} of which the last repeats"
    display.line(f"{facts['input']}: {display.network_size(network)}; {shape}")
    is_alone = "backends" in facts
    if is_alone and facts["kinds"].keys() - {DENSE}:
        display.line(f"Kinds: {_describe_kinds(facts['kinds'])}")
    for key in ("continuous", "decisions", "utilities"):
        if is_alone and facts[key]:
            display.line(f"{key.capitalize()}: {listing(facts[key])}")
    if "states" in facts:
        display.line()
        _show_variables(network)
    if "states" in facts or is_alone:
        display.line()
    if not is_alone:
        return

    display.line(f"Estimated cost of all marginals{' in those slices' if facts['slices'] else ''}:")
    rows = []
    for estimate in facts["backends"]:
        time = display.duration(estimate.seconds)
        memory = "" if estimate.bytes is None else format_bytes(estimate.bytes)
        rows.append((estimate.backend, time, memory, estimate.reason or ""))
    display.table(["backend", "time", "memory", ""], rows, right=(1, 2))
    if facts["continuous"]:
        display.line()
        display.line("An exact backend's cost leaves out conditioning the continuous variables.")


def _count_kinds(network: Network) -> dict[str, int]:
    """How many variables have a distribution of each kind that is in use."""
    counts = Counter(map(kind_of, compact_model(network).distributions))
    return dict(sorted(counts.items()))


def _names_of_kind(network: Network, kind: str) -> list[str]:
    held = compact_model(network).distributions
    return [name for name, distribution in zip(network, held) if kind_of(distribution) == kind]


def _describe_kinds(counts: dict[str, int]) -> str:
    """Such as "40 dense tables, 2 noisy-max gates"."""
    parts = []
    for kind, count in counts.items():
        parts.append(counted(count, _KIND_NOUNS[kind]))
    return ", ".join(parts)


def _show_variables(network: Network) -> None:
    rows = []
    for name, variable in network.items():
        kind, states = network.distribution(name).kind, ", ".join(variable.states)
        if kind in DIAGRAM_KINDS:
            states = f"({kind}) {states}".strip()
        rows.append((name, states or "(continuous)", ", ".join(variable.parents)))
    display.table(["variable", "states", "parents"], rows)


def _is_polytree(network: Network) -> bool:
    import networkx

    # `to_networkx` is not used, since it would expand the gates.
    return not network.arcs or networkx.is_forest(networkx.Graph(network.arcs))


@command
def show(
    file: NetworkFile,
    variables: Variables = None,
    expand: Annotated[bool, Option("--expand", help="Show a gate as its full table.")] = False,
    option: Options = None,
    json: Json = False,
) -> None:
    """Print the variables' tables, with their labels.

    A variable of another kind shows whatever it has in place of a table.

    \b
    bnframe show examples/burglary.bif Alarm
    """
    network = file.load_alone(option)
    distributions = {}
    names = list(variables or network)
    if DYNAMIC in network.kinds and variables:  # A process stands for all its slices.
        names = [each for name in names for each in copies_of(name, network) or [name]]
    for name in names:
        held = network.distribution(name)
        is_expanded = expand and isinstance(held, NoisyMax)
        distributions[name] = cast(Table, network.table(name)) if is_expanded else held
    if json:
        display.as_json({"tables": distributions})
        return

    for place, (name, distribution) in enumerate(distributions.items()):
        tabulation = tabulate(distribution)
        if place:
            display.line()
        display.line(heading(network[name], tabulation))
        for text in (*notes_on(network[name]), tabulation.note, tabulation.formula):
            for line in text.splitlines():
                display.line(line)
        if tabulation.columns:
            header = [*tabulation.keys, *tabulation.columns]
            display.columns(header, tabulation.texts(), labels=len(tabulation.keys))


def diff(
    first: Annotated[str, Argument(metavar="A", help="A network file.")],
    second: Annotated[str, Argument(metavar="B", help="Another, in any format.")],
    tolerance: Annotated[
        float, Option(metavar="GAP", help="Ignore smaller differences in numbers.")
    ] = 1e-9,
    normalize: Normalize = False,
    encoding: Encoding = None,
    json: Json = False,
) -> None:
    """Compare two networks by their meaning.

    The exit status is 1 for a difference, and 2 for trouble.

    \b
    bnframe diff expert.xdsl learnt.bif --tolerance 0.01
    """
    from bnframe.comparison import networks as difference

    try:
        networks = [NetworkFile(path, None, normalize, encoding).load() for path in (first, second)]
        result = difference.diff(*networks, tolerance=tolerance)
    except BnframeError as error:
        display.notify("error", str(error))
        raise Exit(2) from None
    if json:
        display.as_json(result)
    elif not result:
        display.line("The networks are the same.")
    else:
        in_tables = [found for found in result.differences if found.kind == "table"]
        elsewhere = [found for found in result.differences if found.kind != "table"]
        for found in elsewhere + in_tables[:_TABLES_SHOWN]:
            display.line(f"{found.kind}: {found.description}")
        not_shown = len(in_tables) - _TABLES_SHOWN
        if not_shown > 0:
            display.line(f"and smaller differences in {counted(not_shown, 'more table')}")
        distance = result.structural_hamming_distance
        display.line(f"Structural Hamming distance of the equivalence classes: {distance}")
    raise Exit(1 if result else 0)
