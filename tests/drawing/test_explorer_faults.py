"""What goes wrong with the explorer's page if it is not looked after."""

import re
import socket
import threading
import warnings
from pathlib import Path

import pytest

import bnframe as bf
from browsers import Explorer, card, exploring, opened, serving
from support import BURGLARY, EXAMPLES, corpus, random_network

pytest.importorskip("starlette")

from bnframe_plugins.explorer.listening import heard_warnings
from bnframe_plugins.explorer.session import Session


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """The address of an explorer of burglary, with a label for every variable and one loop."""
    network = bf.load(BURGLARY).add_arc("Earthquake", "MaryCalls")
    labels = dict(zip(network, ["Break-in", "Tremor", "Siren", "Call from John", "Call from Mary"]))
    variables = [bf.Variable(v.name, v.states, v.parents, labels[v.name]) for v in network.values()]
    path = tmp_path_factory.mktemp("labelled") / "net.json"
    bf.save(network.replace(variables=variables), path)
    with serving(path, "-b", "clustering") as address:
        yield address


def is_inside(page, inner, outer="#view"):
    box, frame = (page.locator(each).bounding_box() for each in (inner, outer))
    return all(
        frame[start] <= box[start] and box[start] + box[size] <= frame[start] + frame[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


def test_a_page_that_outlives_its_server_never_shows_anothers_numbers(browser, burglary):
    with socket.create_server(("127.0.0.1", 0)) as free:
        flags = ["--port", free.getsockname()[1], "-b", "clustering"]
    bf.save(burglary.replace(variables=reversed(list(burglary.values()))), "reversed.json")
    with serving(BURGLARY, *flags) as address:
        page = browser.new_page()
        page.goto(address)
        page.wait_for_selector("body[data-changes]")
    with serving("reversed.json", *flags):
        page.click(card("JohnCalls", '[data-state="yes"]'))
        page.wait_for_selector("h1 >> text=reversed")
        page.wait_for_selector(".card.evidence")
        Explorer(page, "reversed.json").assert_shows(evidence={"JohnCalls": "yes"})
    page.close()


def test_sampling_noise_is_not_drawn_as_movement(browser):
    parents = {"A": [], "B": ["A"], "C": ["B"], "D": ["A"], "E": ["D"]}
    network = random_network(parents, dict.fromkeys(parents, 3)).add_arc("C", "E")
    bf.save(network, "net.json")
    with exploring(browser, "net.json", "-b", "sampling") as explorer:
        explorer.click("B", "s0", modifiers=["Shift"])
        moved = explorer.page.locator(".card:has(.change:not(:empty))")
        # E is a descendant, by an arc that has no effect.
        assert moved.evaluate_all("cards => cards.map(card => card.dataset.name)") == ["C"]


def test_a_slow_request_shows_as_work_and_holds_up_no_other(browser, labelled):
    with opened(browser, labelled) as page:
        explorer, held = Explorer(page, BURGLARY), []
        explorer.click("Alarm")
        page.wait_for_selector("#table >> text=0.95")
        page.route(re.compile("api/(table|why|query)"), lambda route: held.append(route))
        explorer.click("Burglary")
        assert page.inner_text("#panel").split() == [
            "×",
            "Break-in",
            "Burglary",
            "Working…",
            "Working…",
        ]
        page.click(card("JohnCalls", '[data-state="yes"]'))
        page.wait_for_selector("#working")
        page.unroute_all()
        page.click(card("MaryCalls", '[data-state="yes"]'))
        page.wait_for_selector(card("Burglary", ">> text=28.4%"))
        assert held


def test_threads_hear_their_own_warnings_side_by_side():
    both_listen, heard = threading.Barrier(2, timeout=10), {}

    def listen(text):
        with heard_warnings() as heard[text]:
            both_listen.wait()
            warnings.warn(text, bf.BnframeWarning, stacklevel=1)
            both_listen.wait()

    threads = [threading.Thread(target=listen, args=[text]) for text in "ab"]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert heard == {"a": ["a"], "b": ["b"]}


def test_a_download_keeps_its_beliefs_and_names_its_losses():
    names = [f"V{number}" for number in range(101)]
    network = random_network(dict.fromkeys(names, ()), dict.fromkeys(names, 2))
    content, _ = Session(network, "", "auto", "1GiB").download({"format": "svg"})
    assert content.count(b"%</text>") == 202
    session = Session(bf.load(EXAMPLES / "admissions.bif"), "", "auto", "1GiB")
    assert "dropped interval bounds: GPA, GRE" in session.download({"format": "dsc"})[1]


def test_what_reading_dropped_is_on_the_page(browser):
    text = (EXAMPLES / "oil.xdsl").read_text()
    Path("net.xdsl").write_text(text.replace("</genie>", "<textbox></textbox></genie>"))
    with exploring(browser, "net.xdsl") as explorer:
        assert "dropped textbox" in explorer.page.inner_text("#reading")


def test_one_bad_finding_leaves_the_others_and_the_address(browser, labelled):
    query = "?evidence.JohnCalls=yes&evidence.Alarm=loud&do.Nobody=no&evidence.MaryCalls=yes"
    with opened(browser, labelled + query) as page:
        Explorer(page, BURGLARY).assert_shows(evidence={"JohnCalls": "yes", "MaryCalls": "yes"})
        assert page.url == labelled + query
        problems = page.inner_text("#problem").splitlines()
        assert [line.partition(":")[0] for line in problems] == [
            "Left out Alarm=loud",
            "Left out Nobody=no",
        ]


def test_a_state_is_ruled_out(browser):
    with exploring(browser, EXAMPLES / "admissions.bif") as explorer:
        explorer.page.select_option("#mode", "not")
        explorer.click("GPA", "low")
        explorer.assert_shows(likelihood={"GPA": [0, 1, 1]})
        explorer.click("GPA", "low")
        explorer.assert_shows()


def test_the_panel_speaks_in_labels_and_gives_the_focus_back(browser, labelled):
    with opened(browser, labelled + "?evidence.JohnCalls=yes") as page:
        page.locator("#view").press("ArrowLeft")
        page.locator("#view").press("ArrowLeft")
        Explorer(page, BURGLARY).click("MaryCalls")
        page.wait_for_selector("#why >> text=What to test next")
        assert is_inside(page, card("MaryCalls"))
        text = page.inner_text("#why") + page.inner_text("#table")
        assert all(label in text for label in ("Call from John=yes", "Siren", "Tremor"))
        assert not re.search("JohnCalls|MaryCalls|Alarm|Earthquake", text)
        page.click("#close")
        assert page.evaluate("document.activeElement.title") == "MaryCalls"


def test_search_steps_through_labels_and_loses_no_click(browser, labelled):
    with opened(browser, labelled) as page:
        page.fill("#search", "call from")
        for name, count in (
            ("JohnCalls", "1 of 2"),
            ("MaryCalls", "2 of 2"),
            ("JohnCalls", "1 of 2"),
        ):
            page.press("#search", "Enter")
            assert (page.get_attribute(".found", "data-name"), page.inner_text("#matches")) == (
                name,
                count,
            )
        page.fill("#search", "tremor")
        explorer = Explorer(page, BURGLARY)
        explorer.click("Alarm", "yes")
        explorer.assert_shows(evidence={"Alarm": "yes"})


def test_arrow_keys_pass_a_backend_that_declines(browser, labelled):
    with opened(browser, labelled + "?backend=auto") as page:
        explorer, seen = Explorer(page, BURGLARY), {}
        page.focus("#backend")
        for _ in range(2):
            with explorer.change():
                page.keyboard.press("ArrowDown")
            seen[page.input_value("#backend")] = page.inner_text("#messages")
        assert list(seen) == ["polytree", "clustering"]
        assert "polytree" in seen["polytree"]
        assert not re.search("`|--|bnframe| -b ", seen["polytree"])
        assert "by clustering" in page.inner_text("#status")


def test_the_view_follows_the_window_and_its_theme(browser, labelled):
    with opened(browser, labelled + "?target=Alarm", color_scheme="dark") as page:
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert max(map(int, re.findall(r"\d+", background))) < 64
        for width, height in ((390, 800), (1000, 600)):
            page.set_viewport_size({"width": width, "height": height})
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            assert all(is_inside(page, card(name)) for name in bf.load(BURGLARY))
            assert page.locator(card("Alarm")).bounding_box()["width"] > 120
            assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_large_network_opens_at_a_size_that_can_be_read(browser):
    with exploring(browser, corpus("networks/pathfinder.bif.gz")) as explorer:
        in_sight = explorer.page.evaluate(
            """[...document.querySelectorAll(".name")].map(name => name.getBoundingClientRect())
              .filter(({ x, y }) => 0 < x && x < innerWidth && 0 < y && y < innerHeight)
              .map(({ height }) => height)"""
        )
        assert len(in_sight) >= 5
        assert min(in_sight) > 16
        assert explorer.page.is_visible("#overview")


def test_no_card_of_a_large_network_is_seen_with_old_numbers(browser, tmp_path):
    names = [f"X{number}" for number in range(150)]
    copies = {name: [[1, 0], [0, 1]] for name in names[1:]}
    chain = [bf.Variable(name, ["a", "b"], names[:n][-1:]) for n, name in enumerate(names)]
    bf.save(bf.Network(chain, {"X0": [0.5, 0.5], **copies}), tmp_path / "chain.json")
    numbers_of_a = """[...document.querySelectorAll('[data-state="a"] .number')]
      .map(number => number.textContent)"""
    with exploring(browser, tmp_path / "chain.json") as explorer:
        page = explorer.page

        def observe(state, and_then):
            """The numbers in the moment after the answer came, and after a script has run."""
            return page.evaluate(f"""async () => {{
              const changed = new Promise(done =>
                new MutationObserver(done).observe(document.body, {{ attributes: true }}));
              document.querySelector('[data-name="X0"] [data-state="{state}"]').click();
              await changed;
              {and_then};
              return {numbers_of_a};
            }}""")

        assert set(observe("a", "")) > {"100.0%"}
        page.wait_for_function(f"() => {numbers_of_a}.every(text => text === '100.0%')")
        assert set(observe("b", "document.getElementById('fit').click()")) == {"0.0%"}
