"""The built-in file formats, one module each."""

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


@hookimpl
def bnframe_importers() -> Components:
    return {name: f"{__name__}.{module}:Reader" for name, module in _MODULES.items()}


@hookimpl
def bnframe_exporters() -> Components:
    modules = _MODULES | {"dot": "dot", "mermaid": "mermaid"}
    return {name: f"{__name__}.{module}:Writer" for name, module in modules.items()}
