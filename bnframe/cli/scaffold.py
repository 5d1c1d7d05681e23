"""Writes a new plugin package from the templates."""

import re
from importlib import resources
from pathlib import Path
from string import Template

from bnframe.core.errors import OptionError, file_problem
from bnframe.hooks.registry import names

# "auto" is the default backend. With bnframe_ before them, the others are our own packages.
_RESERVED = ("auto", "examples", "formats", "plugins")


def scaffold(folder: str, kind: str) -> Path:
    """Make the package, named after its folder, and return the path of its module."""
    root = Path(folder)
    name = root.name
    _check_name(name, kind)
    is_empty_folder = root.is_dir() and not any(root.iterdir())
    if root.exists() and not is_empty_folder:
        raise OptionError(f"{folder} already exists")

    module = f"bnframe_{name.replace('-', '_').lower()}"
    templates = {
        root / "pyproject.toml": "pyproject",
        root / module / "__init__.py": kind,
        root / "tests" / f"test_{module}.py": "conformance",
    }
    values = {"name": name, "lower": name.lower(), "module": module, "kind": kind}
    try:
        for path, template in templates.items():
            source = resources.files("bnframe.cli").joinpath(f"templates/{template}.template")
            text = Template(source.read_text("utf-8")).substitute(values)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
    except OSError as error:
        raise OptionError(file_problem("write", folder, error)) from None
    return root / module / "__init__.py"


def _check_name(name: str, kind: str) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise OptionError(
            f"a plugin's name is letters, digits and hyphens, starting with a letter, not {name!r}"
        )
    roles = ("importer", "exporter") if kind == "format" else (kind,)
    if name.lower() in _RESERVED or any(name in names(role) for role in roles):
        raise OptionError(f"the name {name!r} is taken; `bnframe plugins` lists those in use")
