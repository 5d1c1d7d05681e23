import pytest

import bnframe as bf
from browsers import exploring
from equation_networks import network_of
from support import BURGLARY, EXAMPLES, corpus

pytest.importorskip("starlette")


def test_clicking_through_burglary(browser):
    calls = {"JohnCalls": "yes", "MaryCalls": "yes"}
    with exploring(browser, BURGLARY) as explorer:
        page = explorer.page
        for name in calls:
            explorer.click(name, "yes")
        assert page.inner_text('[data-name="Burglary"] [data-state="yes"]').split() == [
            "yes",
            "28.4%",
            "▲28.3",
        ]
        explorer.click("Earthquake", "yes", modifiers=["Shift"])
        page.reload()
        page.wait_for_selector("body[data-changes]")
        explorer.assert_shows(evidence=calls, do={"Earthquake": "yes"})
        explorer.click("Earthquake", "yes")
        explorer.assert_shows(evidence=calls)

        explorer.click("Burglary")
        page.wait_for_selector("#why >> text=What to test next")
        assert "from 0.001 to 0.284" in page.inner_text("#why")
        assert page.inner_text("#table").split()[-2:] == ["0.001", "0.999"]
        with explorer.change():
            page.check("#best")
        assert page.locator(".state:has-text('★')").evaluate_all(
            "all => all.map(e => e.dataset.state)"
        ) == ["no", "no", "yes"]
        with explorer.change():
            page.select_option("#backend", "circuit")
        assert "by circuit" in page.inner_text("#status")
        for format in ("xdsl", "pgmpy", "svg"):
            page.select_option("#format", format)
            with page.expect_download() as download:
                page.click("#download")
            assert download.value.suggested_filename.endswith(format.replace("pgmpy", ".json"))
            download.value.save_as(format)
        assert not bf.diff(bf.load("xdsl"), explorer.network)
        assert "28.4%" in download.value.path().read_text()


def test_alarm_from_the_keyboard(browser):
    with exploring(browser, corpus("networks/alarm.bif.gz")) as explorer:
        keyboard = explorer.page.keyboard
        evidence = {"BP": "LOW", "HISTORY": "TRUE"}
        for name in evidence:
            keyboard.type(f"/{name.lower()}\n")
            keyboard.press("Tab")
            with explorer.change():
                keyboard.press("Enter")
        explorer.assert_shows(evidence=evidence)
        before = explorer.page.get_attribute("#board", "style")
        keyboard.press("ArrowLeft")
        assert explorer.page.get_attribute("#board", "style") != before
        assert not explorer.page.evaluate(
            "[...document.querySelectorAll('.card')]"
            ".some(c => c.scrollHeight > c.clientHeight || c.scrollWidth > c.clientWidth)"
        )


def test_impossible_evidence_keeps_the_view_and_names_stay_text(browser):
    name, states = "<script>alert('x')</script>\\[bold]", ['"q"', "__proto__"]
    network = (
        bf.Network()
        .add("A", ["a", "b"], [0.5, 0.5])
        .add("B", ["a", "b"], [[1, 0], [0, 1]], parents=["A"])
    )
    bf.save(network.add(name, states, [0.5, 0.5]), "twins.json")
    with exploring(browser, "twins.json") as explorer:
        assert explorer.page.locator(".text").all_text_contents()[-3:] == [name, *states]
        explorer.click("A", "a")
        explorer.click("B", "b")
        assert "A=a, B=b cannot hold together" in explorer.page.inner_text("#problem")
        assert (
            explorer.page.locator(".conflict").count(),
            explorer.page.url.endswith("?evidence.A=a"),
        ) == (2, True)
        explorer.assert_shows(evidence={"A": "a"})


def test_typing_numbers(browser):
    name = "<i>B</i>"
    network = bf.Network().add("A", (), bf.gaussian(1, sd=2))
    bf.save(network.add(name, (), bf.gaussian(0, {"A": -0.5}, sd=1), parents=["A"]), "pair.json")
    with exploring(browser, "pair.json") as explorer:
        page, field = explorer.page, f'[data-name="{name}"] input'

        def enter(text, key="Enter"):
            page.fill(field, "")
            page.keyboard.type(text)
            with explorer.change():
                page.keyboard.press(key)
            return page.locator(".caption").all_text_contents()

        assert enter("-2.5") == ["mean 3, sd 1.41", "= -2.5"]
        assert enter("<b>NA") == ["mean 3, sd 1.41", "= -2.5"]
        assert (
            page.inner_text("#problem") == f"{name} is continuous and needs a number, not '<b>NA'"
        )
        page.reload()
        page.wait_for_selector("body[data-changes]")
        assert page.input_value(field) == "-2.5"

        explorer.click("A")
        page.wait_for_selector("#why >> text=raise the mean of A from 1 to 3")
        assert page.inner_text(".formula") == "mean = 1\nsd = 2"
        assert enter("4", "Shift+Enter") == ["mean 1, sd 2", "= 4"]
        with explorer.change():
            page.click(f'[data-name="{name}"] .erase')
        assert page.url.endswith("?target=A")
        with explorer.change():
            page.select_option("#backend", "sampling")
        assert "mean ± 0.006" in page.inner_text('[data-name="A"] .axis')


def test_the_panel_shows_regressions_and_equations():
    from bnframe_plugins.explorer.session import Session

    rows = {"a": bf.gaussian(1, {"X": 2}, sd=3), "b": bf.gaussian(4, {"X": 5}, sd=6)}
    network = network_of(D=(["a", "b"], [0.5, 0.5]), X="Normal(0, 1)", Twice="2 * X")
    session = Session(network.add("Y", (), rows, parents=["X", "D"]), "", "auto", "1GiB")
    table = session.table({"target": "Y"})
    assert [table["head"], *table["rows"]] == [
        ["D", "intercept", "× X", "sd"],
        ["a", "1", "2", "3"],
        ["b", "4", "5", "6"],
    ]
    assert session.table({"target": "Twice"})["formula"] == "Twice = 2*X"
    # JSON has no infinity, which is what Twice tells about X.
    assert session.why({"target": "X"})["tests"][0]["bits"] is None
    with pytest.raises(bf.BnframeError, match="needs a number, not 'NA'"):
        session.query({"evidence": {"X": "NA"}})


@pytest.mark.parametrize(
    ("method", "path", "settings", "status"),
    [
        ("GET", "/", {}, 200),
        ("POST", "/api/query", {"json": {}, "headers": {"origin": "http://127.0.0.1"}}, 200),
        ("GET", "/", {"headers": {"host": "other.example"}}, 400),
        ("POST", "/api/query", {"json": {}, "headers": {"origin": "http://other.example"}}, 403),
        ("POST", "/api/query", {"content": b" " * (2**20 + 1)}, 413),
        ("POST", "/api/query", {"content": b"7"}, 400),
        ("POST", "/api/query", {"json": {"evidence": ["Alarm"]}}, 422),
        ("POST", "/api/layout", {"json": {"sizes": [1]}}, 422),
        ("POST", "/api/_engine", {"json": {}}, 404),
        ("GET", "/server.py", {}, 404),
        ("GET", "/%2e%2e/server.py", {}, 404),
    ],
)
def test_the_server_answers_only_its_own_page(burglary, method, path, settings, status):
    from starlette.testclient import TestClient

    from bnframe_plugins.explorer.server import application
    from bnframe_plugins.explorer.session import Session

    client = TestClient(
        application(Session(burglary, "burglary", "polytree", "1GiB")), "http://127.0.0.1"
    )
    assert client.request(method, path, **settings).status_code == status


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            'it is too large; raise `max_memory`, or use `backend="importance"`',
            "it is too large; use importance from the Backend menu",
        ),
        ('it did not converge; try `options={"damping": ...}`', "it did not converge"),
        ("X is continuous; use json, or cut it with `save(bins=N)`", "X is continuous; use json"),
        ("my `max_memory`=yes is impossible", "my `max_memory`=yes is impossible"),
    ],
)
def test_keywords_are_worded_for_the_page(message, expected):
    from bnframe_plugins.explorer.wording import Wording

    assert Wording(["my `max_memory`"]).for_page(message) == expected


def test_a_click_takes_a_decision_and_the_utilities_follow(browser):
    def worth(name):
        return page.locator(f'[data-name="{name}"] .worth').all_text_contents()

    with exploring(browser, EXAMPLES / "oil.xdsl") as explorer:
        page = explorer.page
        assert (worth("Test"), worth("Drill"), worth("Profit")) == (
            ["22.5", "20"],
            ["", ""],
            ["32.5"],
        )
        explorer.click("Result", "closed")
        assert "Result is a consequence of Test" in page.inner_text("#status")
        explorer.click("Test", "yes")
        assert (worth("Test"), worth("Drill"), worth("Profit")) == (
            ["", ""],
            ["77.5", "-10"],
            ["87.5"],
        )
        explorer.click("Drill", "no")
        assert page.inner_text("#status").startswith("Expected utility -10 ·")
        with explorer.change():
            page.click("#clear")
        explorer.click("Drill")
        page.wait_for_selector("#table >> text=(cannot arise)")
        explorer.click("Profit")
        page.wait_for_selector("#table >> text=Utilities")
        page.wait_for_selector("#why >> text=What to test next")


def test_a_dynamic_network_shows_its_slices(browser):
    with exploring(browser, EXAMPLES / "umbrella.xdsl") as explorer:
        explorer.click("Umbrella[1]", "yes")
        explorer.assert_shows(evidence={"Umbrella[1]": "yes"})
