"""`plugins`, `plugins new` and `plugins check`."""

import inspect
from dataclasses import Field
from typing import Annotated, Any, Literal

from typer import Argument, Context, Exit, Option, Typer

from bnframe.cli import display
from bnframe.cli.arguments import Json
from bnframe.core.errors import PluginError
from bnframe.hooks.options import options_of
from bnframe.hooks.registry import REQUIRED, Entry, Fault, registry
from bnframe.hooks.specifications import API_VERSION

Kind = Literal["backend", "solver", "learner", "score", "test", "format", "command"]

app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def plugins(context: Context, json: Json = False) -> None:
    """List the components, or start or check a plugin.

    \b
    bnframe plugins
    bnframe plugins new gibbs --kind backend
    bnframe plugins check gibbs
    """
    if context.invoked_subcommand:
        return
    components = []
    faults = registry().faults()
    for role in REQUIRED:
        for entry in registry().entries(role):
            try:
                components.append(_describe(entry))
            except PluginError as error:
                faults.append(Fault(entry.package, str(error)))
    faults = [display.with_flags_in(fault, "reason") for fault in faults]
    if json:
        display.as_json({"api_version": API_VERSION, "components": components, "faults": faults})
        return

    for role in REQUIRED:
        rows = []
        for component in components:
            if component["role"] == role:
                rows += _table_rows(component)
        display.table([role, "package", ""], rows)
        display.line()
    for fault in faults:
        display.line(str(fault))


def _describe(entry: Entry) -> dict[str, Any]:
    """What the listing says of one component, under the keys of its JSON."""
    component = entry.component
    documented = component
    if isinstance(component, Typer) and component.registered_callback:
        documented = component.registered_callback.callback
    with entry.catching_crashes():
        description = {
            "role": entry.role,
            "name": entry.name,
            "package": entry.package,
            "version": entry.version,
            "summary": (inspect.getdoc(documented) or "").partition("\n")[0],
            "capabilities": sorted(getattr(component, "capabilities", ())),
            "extensions": list(getattr(component, "extensions", ())),
            "options": [_describe_option(field) for field in options_of(component).values()],
        }
    if entry.name != entry.short_name:
        description["displaced_by"] = registry().find(entry.role, entry.short_name).package
    return description


def _describe_option(field: Field[Any]) -> dict[str, Any]:
    default = field.default if isinstance(field.default, str | int | float) else None
    return {"name": field.name, "default": default, "help": field.metadata.get("help", "")}


def _table_rows(component: dict[str, Any]) -> list[tuple[str, str, str]]:
    """A row for the component, and under it an indented row for each detail."""
    details = []
    if "displaced_by" in component:
        short_name = component["name"].partition(".")[2]
        details.append(f"the name {short_name} is taken by the package {component['displaced_by']}")
    traits = component["capabilities"] + component["extensions"]
    if traits:
        details.append(", ".join(traits))
    for option in component["options"]:
        details.append(f"-o {option['name']}={option['default']}: {option['help']}")

    package = f"{component['package']} {component['version']}"
    first_row = (component["name"], package, component["summary"])
    return [first_row] + [("", "", f"  {detail}") for detail in details]


@app.command()
def new(
    name: Annotated[str, Argument(metavar="NAME", help="The component, and the folder to make.")],
    kind: Annotated[Kind, Option(help="What the plugin adds.")],
) -> None:
    """Write a small plugin package that already works."""
    from bnframe.cli.scaffold import scaffold

    module = scaffold(name, kind)
    display.line(f"Wrote {module}. To use it:")
    display.line(f"  pip install -e {module.parent.parent.resolve()}")
    display.line(f"  bnframe plugins check {module.parent.parent.name}")


@app.command()
def check(
    name: Annotated[str, Argument(metavar="NAME", help="An installed component.")],
    json: Json = False,
) -> None:
    """Run the conformance checks. Exits 1 if one fails or none applies."""
    from bnframe import testing

    with display.working():
        outcomes = testing.check(name).outcomes
    report = testing.Report([display.with_flags_in(outcome, "detail") for outcome in outcomes])
    if json:
        display.as_json({"passed": report.passed, "outcomes": report.outcomes})
    else:
        for text in str(report).splitlines():
            display.line(text)
    raise Exit(0 if report.passed else 1)
