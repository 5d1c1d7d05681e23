"""`explore --edit`, as people use it."""

import shutil
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest

import bnframe as bf
from browsers import ChromiumUser, FirefoxUser, card, opened, serving
from support import BURGLARY, EXAMPLES, corpus, quietly

pytest.importorskip("starlette")

TABLES = {
    "Burglary": ([], ["0.001"]),
    "Earthquake": ([], ["0.2%"]),
    "Alarm": (["Burglary", "Earthquake"], ["0.95", "0,94", "29%", "1/1000"]),
    "JohnCalls": (["Alarm"], ["0.9", "0.05"]),
    "MaryCalls": (["Alarm"], ["0.7", "0.01"]),
}
FIRST_CELL = ".grid input"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    marionette = pytest.importorskip("marionette_driver.marionette")
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("there is no Firefox on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("firefox")
    driver = marionette.Marionette(
        bin=program, port=port, headless=True, workspace=str(folder), gecko_log=str(folder / "log")
    )
    driver.start_session()
    driver.set_window_rect(width=1280, height=820)
    yield driver
    driver.cleanup()
    driver.instance = None  # or else it is cleaned up again as Python exits


@pytest.fixture(params=["chromium", "firefox"])
def editing(request):
    @contextmanager
    def start(*arguments):
        with serving(*arguments, "--edit", "-b", "clustering") as address:
            if request.param == "firefox":
                yield FirefoxUser(request.getfixturevalue("firefox"), address)
                return
            with opened(request.getfixturevalue("browser"), address) as page:
                yield ChromiumUser(page)

    return start


@contextmanager
def editing_in(browser, *arguments):
    with (
        serving(*arguments, "--edit", "-b", "clustering") as address,
        opened(browser, address) as page,
    ):
        yield ChromiumUser(page)


def name_it(user, name):
    user.wait_for(
        "document.activeElement.ariaLabel == 'Name' && document.activeElement.value == 'Node1'"
    )
    user.type(name)
    user.press("Enter")
    user.see(card(name))


def type_column(user, texts):
    for text in texts:
        user.type(text)
        user.press("Enter")


def check_burglary(user, cli):
    user.see(card("Burglary"), "28.4%")
    user.press("Control+s")
    user.see("#notice", "Saved new.bif")
    run = cli("query", "new.bif", "Burglary", "-eJohnCalls=yes", "-eMaryCalls=yes", "--json")
    assert round(run.json["marginals"]["Burglary"]["yes"], 3) == 0.284
    assert not bf.diff(bf.load("new.bif"), bf.load(BURGLARY), tolerance=0)


def test_burglary_is_built_from_nothing_by_keyboard(editing, cli):
    with editing("new.bif") as user:
        for name, (parents, column) in TABLES.items():
            user.press("n")
            name_it(user, name)
            user.tab_to('[aria-label="New parent"]')
            for parent in parents:
                user.type(parent.lower())
                user.press("Enter")
            user.wait_for(f"document.querySelectorAll('.grid tbody tr').length == {len(column)}")
            user.tab_to(FIRST_CELL)
            type_column(user, column)
            user.press("Escape")
            assert user.has_focus(card(name, ".name"))
        for name in ("JohnCalls", "MaryCalls"):
            user.type(f"/{name}")
            for key in ("Enter", "Tab", "Enter"):
                user.press(key)
        check_burglary(user, cli)


def test_burglary_is_built_from_nothing_by_mouse(editing, cli):
    places = [(200, 200), (600, 200), (400, 380), (200, 560), (600, 560)]
    with editing("new.bif") as user:
        for name, place in zip(TABLES, places):
            user.stroke([place], times=2)
            name_it(user, name)
        for name, (parents, column) in TABLES.items():
            for parent in parents:
                user.drag(card(parent, ".connector"), card(name))
            user.click(card(name, ".name"))
            user.see("#form h2", name)
            user.wait_for(f"document.querySelectorAll('.grid tbody tr').length == {len(column)}")
            user.click(FIRST_CELL)
            user.press("Control+a")
            type_column(user, column)
        for name in ("JohnCalls", "MaryCalls"):
            user.click(card(name, '[data-state="yes"]'))
        check_burglary(user, cli)

        user.drag(card("MaryCalls", ".connector"), card("Burglary"))
        user.see("#problem", "would form a cycle: Burglary -> Alarm -> MaryCalls -> Burglary")
        user.wait_for("document.querySelectorAll('.cycle').length == 2")
        assert "unsaved" not in user.text("#saved")


def test_an_edit_to_a_genie_file_is_its_only_change(editing):
    shutil.copyfile(corpus("dialects/xdsl/genie-asia.xdsl"), "asia.xdsl")
    before = quietly(bf.load, "asia.xdsl")
    with editing("asia.xdsl") as user:
        assert "dropped display settings" in user.text("#reading")
        user.type("/smoke")
        user.press("Enter")
        user.press("Enter")
        user.see("#form h2", before["smoke"].label)
        user.tab_to(FIRST_CELL)
        user.type("0.3")
        user.press("Control+s")
        user.see("#confirm", "on reading, dropped display settings")
        assert quietly(bf.load, "asia.xdsl") == before
        user.press("Tab")
        user.press("Enter")
        user.see("#notice", "Saved asia.xdsl")
    after = bf.load("asia.xdsl")
    [found] = bf.diff(before, after).differences
    assert (found.variable, found.size) == ("smoke", pytest.approx(0.2))
    assert list(after.values()) == list(before.values())


def test_moves_undo_and_reloading(browser):
    shutil.copy(EXAMPLES / "oil.xdsl", "oil.xdsl")
    before = bf.load("oil.xdsl")
    with editing_in(browser, "oil.xdsl") as user:
        start = user.centre(card("Oil"))
        user.drag(card("Oil", ".name"), (60, 30))
        user.see("#saved", "unsaved")
        assert user.centre(card("Oil")) == pytest.approx((start[0] + 60, start[1] + 30), abs=4)
        assert user.page.is_hidden("#panel")
        user.page.focus(card("Fee", ".name"))
        user.press("Delete")
        user.see("#status", "Expected utility 32.5")

        warnings = []
        user.page.on("dialog", lambda dialog: warnings.append(dialog.type) or dialog.accept())
        user.page.reload()
        user.see("#status", "Expected utility 32.5")
        assert warnings == ["beforeunload"]
        for key, utility in (("Control+z", 22.5), ("Control+y", 32.5), ("Control+z", 22.5)):
            user.press(key)
            user.see("#status", f"Expected utility {utility}")
        user.click("#save")
        user.see("#notice", "Saved")
    after = bf.load("oil.xdsl")
    assert [name for name in before if after[name] != before[name]] == ["Oil"]
    assert all(new > old for new, old in zip(after["Oil"].position, before["Oil"].position))


def paste(user, text):
    user.page.locator(FIRST_CELL).first.focus()
    user.page.evaluate(
        """(text) => {
          const clipboardData = new DataTransfer();
          clipboardData.setData("text/plain", text);
          document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
        }""",
        text,
    )


def test_a_paste_goes_by_its_labels_and_a_bad_row_stays_a_draft(browser):
    shutil.copy(EXAMPLES / "admissions.bif", "net.bif")

    def saved():
        return save(user, "net.bif").table("GPA").tolist()

    with editing_in(browser, "net.bif") as user:
        user.click(card("GPA", ".name"))
        user.see(".grid", "medium")
        paste(user, "0.1\t0.2\t0.7\r\n0,5\t0,25\t0,25\r\n")
        assert saved() == [[0.1, 0.2, 0.7], [0.5, 0.25, 0.25]]
        paste(
            user,
            "GPA\t\t\t\t\nAdmit\tHigh\tlow\tmedium\tSum\nno\t10\t60\t30\t100\nYES\t50%\t20%\t30%\t1\n",
        )
        user.see("#notice", "taken for percentages")
        assert saved() == [[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]
        paste(user, "0.1\n0.2\n0.3\n")
        user.see("#problem", "3 rows do not fit")

        paste(user, "Admit\tno\tyes\nhigh\t0.1\t0.5\nlow\t0.7\t0.2\nmedium\t0.2\t0.3\n")
        user.see("#notice", "turned round")
        assert saved() == [[0.2, 0.3, 0.5], [0.7, 0.2, 0.1]]

        paste(user, "1\t1\t2\n")
        user.see(".pending", "1 row is not in the network yet")
        user.click(card("GRE", ".name"))
        user.see(".unfinished", "GPA")
        assert saved()[0] == [0.2, 0.3, 0.5]
        assert "unfinished changes to GPA are not in the file" in user.text("#notice")
        user.click(card("GPA", ".name"))
        user.page.click("text=Scale to 1")
        assert saved()[0] == [0.25, 0.25, 0.5]


def test_findings_follow_new_names(browser):
    with editing_in(browser, BURGLARY, "--out", "net.json") as user:
        user.click(card("Alarm", '[data-state="yes"]'))
        user.click(card("Alarm", ".name"))
        user.page.fill('[aria-label="Name"]', "Burglary")
        user.press("Enter")
        user.see("#problem", "already a variable named Burglary")
        user.page.fill('[aria-label="Name"]', "<b>Siren")
        user.page.fill('[aria-label="State 1"]', "on")
        user.page.click("text=Add a state")
        user.see(card("<b>Siren"), "state1")
        user.wait_for("location.search.includes('evidence.%3Cb%3ESiren=on')")
        user.see(card("Burglary"), "37.4%")

        user.page.locator(".arc").first.dispatch_event("click")
        user.click("#reverse")
        user.press("Control+s")
        user.see("#notice", "Saved")
    saved = bf.load("net.json")
    assert (saved["Burglary"].parents, saved["<b>Siren"].states) == (
        ("Earthquake", "<b>Siren"),
        ("on", "no", "state1"),
    )


def test_a_file_that_changed_on_disk_is_not_replaced_unasked(browser):
    shutil.copy(BURGLARY, "net.bif")
    with editing_in(browser, "net.bif") as user:
        theirs = BURGLARY.read_text().replace("0.002, 0.998", "0.5, 0.5")
        Path("net.bif").write_text(theirs)
        user.click("#save")
        user.see("#confirm", "net.bif has changed on disk")
        user.press("Enter")
        user.wait_for("!document.querySelector('#confirm').open")
        assert Path("net.bif").read_text() == theirs
        user.click("#save")
        user.click("#confirm-yes")
        user.see("#notice", "Saved")
    assert bf.load("net.bif") == bf.load(BURGLARY)


def save(user, path):
    user.press("Control+s")
    user.see("#notice", "Saved")
    return bf.load(path)


def test_a_column_of_percentages_keeps_its_rows(browser):
    with editing_in(browser, BURGLARY, "--out", "net.json") as user:
        user.stroke([user.centre(card("Alarm", ".name"))], times=2)
        user.see(".grid", "Earthquake")
        paste(user, "80\n\n30\n0.1\n")
        assert save(user, "net.json").table("Alarm")[..., 0].tolist() == [[0.8, 0.94], [0.3, 0.001]]


def test_a_row_that_was_refused_stays_marked(browser):
    with editing_in(browser, EXAMPLES / "crop.net", "--out", "net.json") as user:
        user.click(card("Harvest", ".name"))
        for label, text in (("sd, given good", "-2"), ("sd, given poor", "0.25")):
            user.page.fill(f'[aria-label="{label}"]', text)
            user.press("Enter")
        assert save(user, "net.json").distribution("Harvest").sds.tolist() == [0.25, 1]
        assert "unfinished changes to Harvest" in user.text("#notice")
        user.press("Control+z")
        user.wait_for("!document.querySelector('.wrong')")
        assert save(user, "net.json").distribution("Harvest").sds.tolist() == [0.25, 1]


def test_nothing_is_lost_by_going_straight_on_from_a_half_typed_field(browser):
    with editing_in(browser, BURGLARY, "--out", "net.json") as user:
        page = user.page
        user.click(card("Alarm", ".name"))
        page.fill('[aria-label="Name"]', "Siren")
        page.click('[aria-label="Remove parent 2"]', delay=80)
        user.wait_for("document.querySelectorAll('.grid tbody tr').length == 2")
        page.fill('[aria-label="State 1"]', "on")
        paste(user, "0.5\t0.5\n")
        user.wait_for("document.querySelector('.grid').innerText.includes('on')")
        user.wait_for("!document.querySelector('.wrong')")
        page.fill('[aria-label="Notes"]', "Loud")
        user.press("Escape")
        page.select_option("#format", "json")
        page.fill('[aria-label="on, given no"]', "0.125")
        with page.expect_download() as download:
            page.click("#download", delay=80)
        found = bf.load(download.value.path())
        assert found.table("Siren").tolist() == [[0.5, 0.5], [0.125, 0.875]]
        assert (found["Siren"].parents, found["Siren"].description) == (("Burglary",), "Loud")

        page.focus("#view")
        user.type("nTension\n")
        user.see(card("Tension"))
        page.fill("#search", "x")
        user.press("Control+z")
        assert "Tension" in save(user, "net.json")


def test_a_wide_table_is_in_sight_and_cards_can_be_arranged(browser):
    with editing_in(browser, corpus("networks/alarm.bif.gz"), "--out", "net.json") as user:
        user.page.locator(card("CATECHOL", ".name")).dispatch_event("click")
        user.see(".grid", "ARTCO2")
        assert user.centre(".grid tbody td:nth-last-child(2)")[0] < 1280
        assert (
            user.centre(card("CATECHOL", ".connector"))[0]
            < user.page.locator("#panel").bounding_box()["x"]
        )
        for _ in range(8):
            user.page.click("text=Add a state")
        user.see(card("CATECHOL"), "state8")
        overlaps = """[...document.querySelectorAll(".card")].map(c => c.getBoundingClientRect())
          .some((a, i, all) => all.slice(i + 1).some(b =>
            a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom))"""
        assert user.run(overlaps)
        user.click("#arrange")
        user.wait_for(f"!{overlaps}")
        user.page.click("#analysis summary")
        user.see("#why", "What to test next")


def test_a_network_with_no_answer_shows_no_old_numbers(browser):
    network = bf.Network().add("A", ["a", "b"], [0.5, 0.5])
    bf.save(network.add("X", (), bf.equation("Normal(0, 1)")), "net.json")
    with editing_in(browser, "net.json") as user:
        user.click(card("X", ".name"))
        user.wait_for("document.querySelector('[aria-label=Equation]')?.value")
        for text, has_numbers in (("Sqrt(-1)", False), ("Normal(5, 1)", True)):
            user.page.fill('[aria-label="Equation"]', text)
            user.press("Tab")
            user.see("#status", "Exact" if has_numbers else "no beliefs")
            assert ("50.0%" in user.text(card("A"))) == has_numbers
