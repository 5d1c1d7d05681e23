"""Which plugins the registry accepts, and who gets a name, an extension or a file."""

import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import bnframe as bf
from bnframe.files.formats import exporter_for, recognized
from bnframe.hooks import specifications
from bnframe.hooks.registry import REQUIRED, registry
from bnframe.plugin import Source, hookimpl, names, register
from bnframe.testing import check
from support import BURGLARY

GENIE_TEXT = b"net N { HEADER = { ID = N; }; };"
UNBBAYES_TEXT = b'<xmlbif version="0.6"></xmlbif>'
COIN = bf.Network().add("Coin", ["heads", "tails"], [0.5, 0.5])


def plugin(api=1, **components):
    """A plugin with, for example, `importers={"mine": Reader}`."""

    def hook(table):
        return hookimpl(lambda: table)

    hooks = {f"bnframe_{roles}": hook(table) for roles, table in components.items()}
    return SimpleNamespace(__name__="mine", BNFRAME_API=api, **hooks)


def format_class(suffix, recognizes=True):
    class Format:
        """Reads a coin from anything."""

        extensions = (suffix,)

        def recognizes(self, source):
            return recognizes

        def read(self, source):
            return COIN

        def write(self, export):
            return "written by the plugin"

    return Format


def hello():
    """Say hello."""
    print("hello")


def goodbye():
    """Say goodbye."""
    print("goodbye")


def add_later_built_ins(**components):
    registry().register(plugin(**components), "bnframe")


@pytest.mark.parametrize("api", [1, 1.0, 2])
def test_an_interface_version_up_to_ours_is_accepted(monkeypatch, api):
    monkeypatch.setattr(specifications, "API_VERSION", 2)
    register(plugin(api, commands={"hello": hello}))
    assert "hello" in names("command")


def test_a_newer_interface_version_asks_for_an_upgrade():
    with pytest.raises(bf.PluginError, match=r"version 2 and .* version 1; upgrade bnframe"):
        register(plugin(2, commands={"hello": hello}))


@pytest.mark.parametrize("api", [0, -1, 1.5, "1", None, True, (1,), float("nan"), float("inf")])
def test_a_nonsensical_interface_version_is_refused(api):
    with pytest.raises(bf.PluginError, match=r"BNFRAME_API is .* a whole number such as 1"):
        register(plugin(api, commands={"hello": hello}))


def two_functions(second):
    class Plugin:
        @hookimpl(specname="bnframe_commands")
        def first(self):
            return {"hello": hello}

        @hookimpl(specname="bnframe_commands")
        def second(self):
            return second

    return Plugin()


def test_several_functions_can_implement_one_hook():
    register(two_functions({"goodbye": goodbye}))
    assert names("command")[-2:] == ["hello", "goodbye"]


@pytest.mark.parametrize(
    ("second", "message"), [(None, "returned None"), ({"hello": goodbye}, "to two components")]
)
def test_one_bad_function_refuses_the_whole_plugin(second, message):
    with pytest.raises(bf.PluginError, match=message):
        register(two_functions(second))
    assert "hello" not in names("command")


def test_an_unknown_hook_is_passed_over_only_if_it_is_optional(install):
    source = "from bnframe.plugin import hookimpl\n@hookimpl({})\ndef bnframe_later(x): 1 / 0\n"
    install("optional", "optional_hook", ".", source.format("optionalhook=True"))
    install("misspelt", "misspelt_hook", ".", source.format("specname='bnframe_score'"))
    [fault] = registry().faults()
    assert fault.package == "misspelt"
    assert fault.reason == "unknown hook 'bnframe_score'; did you mean 'bnframe_scores'?"


def test_optional_hooks_do_not_hide_those_that_we_have():
    mine = plugin()
    mine.bnframe_later = hookimpl(optionalhook=True)(lambda: 1 / 0)
    mine.bnframe_commands = hookimpl(optionalhook=True)(lambda: {"hello": hello})
    register(mine)
    assert "hello" in names("command")


@pytest.mark.parametrize("name", ["bif", "auto", "bnframe.dsl"])
def test_reserved_names_are_refused(name):
    with pytest.raises(bf.PluginError, match="belongs to bnframe"):
        register(plugin(importers={name: format_class(".x")}))


def test_the_names_of_the_first_release_are_the_reserved_ones():
    counts = {}
    for role in REQUIRED:
        counts[role] = sum(entry.reserved for entry in registry().built_ins(role))
    assert {role: count for role, count in counts.items() if count} == {
        "backend": 7,
        "learner": 10,
        "score": 5,
        "importer": 10,
        "exporter": 12,
        "command": 17,
    }


def test_a_later_built_in_yields_its_name(cli):
    register(plugin(importers={"dsl": format_class(".mine")}))
    assert bf.load(BURGLARY, format="dsl") == COIN
    assert registry().find("importer", "bnframe.dsl").built_in
    assert {"dsl", "bnframe.dsl"} <= set(names("importer"))
    assert "dsl" in [entry.name for entry in registry().built_ins("importer")]
    assert check("bnframe.dsl").passed

    assert "the name dsl is taken by the package mine" in cli("plugins").out
    components = {each["name"]: each for each in cli("plugins", "--json").json["components"]}
    assert components["bnframe.dsl"]["displaced_by"] == components["dsl"]["package"] == "mine"


def test_a_later_command_yields_to_an_installed_one(install, cli):
    source = (
        "from bnframe.plugin import hookimpl\n"
        "def greet(): print('from the plugin')\n"
        "@hookimpl\ndef bnframe_commands(): return {'hello': greet}\n"
    )
    install("greeter", "greeter_plugin", ".", source)
    add_later_built_ins(commands={"hello": hello})
    assert cli("bnframe.hello").out == "hello\n"
    assert cli("query", BURGLARY).status == cli("convert", BURGLARY, "copy.xml").status == 0
    assert registry().built_ins("command")
    assert "greeter_plugin" not in sys.modules
    assert cli("hello").out == "from the plugin\n"
    assert "bnframe.hello" in cli("--help").out


@pytest.mark.parametrize(
    ("path", "content", "suffix", "recognizes", "expected"),
    [
        ("a.dsl", GENIE_TEXT, ".dsl", True, "mine"),
        ("a.dsl", GENIE_TEXT, ".other", True, "mine"),
        ("a.dsl", GENIE_TEXT, ".dsl", False, "mine"),
        ("a.dsl", GENIE_TEXT, ".other", False, "dsl"),
        ("a.xml", UNBBAYES_TEXT, ".xml", True, "mine"),
        ("a.txt", UNBBAYES_TEXT, ".other", True, "mine"),
        ("a.xml", UNBBAYES_TEXT, ".xml", False, "unbbayes"),
        ("a.bif", BURGLARY.read_bytes(), ".bif", True, "bif"),
    ],
    ids=range(8),
)
def test_a_later_importer_yields_its_files(path, content, suffix, recognizes, expected):
    register(plugin(importers={"mine": format_class(suffix, recognizes)}))
    assert recognized(Source(content), path).name == expected


def test_a_later_exporter_or_extension_yields(monkeypatch):
    add_later_built_ins(exporters={"later": format_class(".later")})
    monkeypatch.setattr(exporter_for("a.bif", None).component, "extensions", (".bif", ".bif2"))
    paths = ["a.later", "a.bif2", "a.bif"]
    assert [exporter_for(path, None).name for path in paths] == ["later", "bif", "bif"]

    mine = format_class(".later")
    mine.extensions += (".bif2", ".bif")
    register(plugin(exporters={"mine": mine}))
    assert [exporter_for(path, None).name for path in paths] == ["mine", "mine", "bif"]


def test_an_outside_exporter_is_not_read_back_by_a_later_built_in():
    register(plugin(exporters={"dsl": format_class(".dsl")}))
    bf.save(COIN, "coin.dsl")
    assert Path("coin.dsl").read_text() == "written by the plugin"
    assert {outcome.role for outcome in check("dsl").outcomes} == {"exporter"}


def test_each_exporter_is_read_back_by_the_importer_of_its_own_side():
    add_later_built_ins(importers={"x": format_class(".x")}, exporters={"x": format_class(".x")})
    register(plugin(importers={"x": format_class(".x")}, exporters={"x": format_class(".x")}))
    for name, package in {"x": "mine", "bnframe.x": "bnframe"}.items():
        exporter = registry().find("exporter", name)
        assert registry().counterpart(exporter, "importer").package == package
