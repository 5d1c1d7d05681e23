"""The built-in file formats, one module or package each."""

from bnframe.plugin import Components, hookimpl

BNFRAME_API = 1

# Where two formats share an extension, the earlier one is written.
_MODULES = {
    "bif": "bif",
    "xmlbif": "xmlbif",
    "json": "native",
    "net": "hugin",
    "xdsl": "xdsl",
    "dne": "netica",
    "dsc": "dsc",
    "uai": "uai",
    "jgum": "jgum",
    "bayesjs": "bayesjs",
}
_ONLY_READ = {"dsl": "dsl", "unbbayes": "unbbayes"}
_ONLY_WRITTEN = {"dot": "dot", "mermaid": "mermaid"}


@hookimpl
def bnframe_importers() -> Components:
    modules = _MODULES | _ONLY_READ
    return {name: f"{__name__}.{module}:Reader" for name, module in modules.items()}


@hookimpl
def bnframe_exporters() -> Components:
    modules = _MODULES | _ONLY_WRITTEN
    return {name: f"{__name__}.{module}:Writer" for name, module in modules.items()}
