"""`plugins`, `plugins new` and `plugins check`."""

import inspect
from typing import Annotated, Any, Literal

from typer import Argument, Context, Exit, Option, Typer

from bnframe.cli import display
from bnframe.cli.arguments import Json
from bnframe.core.errors import PluginError
from bnframe.hooks.options import options_of
from bnframe.hooks.registry import REQUIRED, Entry, Fault, registry
from bnframe.hooks.specifications import API_VERSION

Kind = Literal["backend", "learner", "score", "format", "command"]

app = Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


@app.callback(invoke_without_command=True)
def plugins(context: Context, json: Json = False) -> None:
    """List the components and their options; or start or check a plugin.

    \b
    bnframe plugins
    bnframe plugins new gibbs --kind backend
    bnframe plugins check gibbs
    """
    if context.invoked_subcommand:
        return
    components, faults = [], registry().faults()
    for entry in (entry for role in REQUIRED for entry in registry().entries(role)):
        try:
            components.append(_described(entry))
        except PluginError as error:
            faults.append(Fault(entry.package, str(error)))
    if json:
        display.as_json({"api_version": API_VERSION, "components": components, "faults": faults})
        return
    for role in REQUIRED:
        rows = []
        for each in (component for component in components if component["role"] == role):
            rows.append((each["name"], f"{each['package']} {each['version']}", each["summary"]))
            if traits := each["capabilities"] + each["extensions"]:
                rows.append(("", "", f"  {', '.join(traits)}"))
            rows += [
                ("", "", f"  -o {o['name']}={o['default']}: {o['help']}") for o in each["options"]
            ]
        display.table([role, "package", ""], rows)
        display.line()
    for fault in faults:
        display.line(str(fault))


def _described(entry: Entry) -> dict[str, Any]:
    component = entry.component
    documented = (
        component.registered_callback.callback
        if isinstance(component, Typer) and component.registered_callback
        else component
    )
    with entry.blamed():
        return {
            "role": entry.role,
            "name": entry.name,
            "package": entry.package,
            "version": entry.version,
            "summary": (inspect.getdoc(documented) or "").partition("\n")[0],
            "capabilities": sorted(getattr(component, "capabilities", ())),
            "extensions": list(getattr(component, "extensions", ())),
            "options": [
                {
                    "name": name,
                    "default": _shown(field.default),
                    "help": field.metadata.get("help", ""),
                }
                for name, field in options_of(component).items()
            ],
        }


def _shown(default: object) -> object:
    return default if isinstance(default, str | int | float) else None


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
        report = testing.check(name)
    if json:
        display.as_json({"passed": report.passed, "outcomes": report.outcomes})
    else:
        for text in str(report).splitlines():
            display.line(text)
    raise Exit(0 if report.passed else 1)
