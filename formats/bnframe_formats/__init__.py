"""The built-in file formats, one module or package each."""

from bnframe.plugin import Components, hookimpl

BNFRAME_API = 1

# The names and extensions that release 1.0 had, in which these formats come before any outside
# plugin. Never add to them: a later one must give way to a plugin that already has it.
_NAMES_IN_1_0 = ("bif", "xmlbif", "json", "net", "xdsl", "dne", "dsc", "uai", "jgum", "bayesjs")
_EXTENSIONS_IN_1_0 = (
    *(".bif", ".xml", ".xmlbif", ".bifxml", ".xbif", ".xml03", ".json", ".net", ".hugin"),
    *(".xdsl", ".dne", ".dnet", ".dsc", ".uai", ".jgum"),
)
BNFRAME_RESERVED = {"importer": _NAMES_IN_1_0, "exporter": (*_NAMES_IN_1_0, "dot", "mermaid")}
BNFRAME_RESERVED_EXTENSIONS = {
    "importer": (*_EXTENSIONS_IN_1_0, ".oobn"),
    "exporter": (*_EXTENSIONS_IN_1_0, ".dot", ".gv", ".mmd", ".mermaid"),
}

# The module of each format that is both read and written.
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
    "pgmpy": "pgmpy",
    "xlsx": "workbook",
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
