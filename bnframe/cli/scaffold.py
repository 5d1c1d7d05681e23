"""Writes a new plugin package from the templates."""

import re
from importlib import resources
from pathlib import Path
from string import Template

from bnframe.core.errors import OptionError, file_problem
from bnframe.hooks.registry import names

_RESERVED = ("auto", "formats", "plugins")  # bnframe's own word and packages


def scaffold(folder: str, kind: str) -> Path:
    """Make the package, named after its folder, and return the path of its module."""
    root, name = Path(folder), Path(folder).name
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", name):
        raise OptionError(
            f"a plugin's name is letters, digits and hyphens, starting with a letter, not {name!r}"
        )
    roles = ("importer", "exporter") if kind == "format" else (kind,)
    if name.lower() in _RESERVED or any(name in names(role) for role in roles):
        raise OptionError(f"the name {name!r} is taken; `bnframe plugins` lists those in use")
    if root.exists() and not (root.is_dir() and not any(root.iterdir())):
        raise OptionError(f"{folder} already exists")
    module = f"bnframe_{name.replace('-', '_').lower()}"
    files = {
        "pyproject.toml": "pyproject",
        f"{module}/__init__.py": kind,
        f"tests/test_{module}.py": "test",
    }
    try:
        for path, template in files.items():
            text = (
                resources.files("bnframe.cli")
                .joinpath(f"templates/{template}.template")
                .read_text("utf-8")
            )
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(
                Template(text).substitute(name=name, lower=name.lower(), module=module, kind=kind),
                "utf-8",
            )
    except OSError as error:
        raise OptionError(file_problem("write", folder, error)) from None
    return root / module / "__init__.py"
