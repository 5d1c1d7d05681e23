"""Runs `bnframe explore`, and drives its page in Chromium or in Firefox."""

import re
import subprocess
import time
from contextlib import contextmanager

import pytest

import bnframe as bf
from support import BNFRAME, quietly


@contextmanager
def serving(*arguments):
    """The address of an explorer that runs until the block ends."""
    command = [*BNFRAME, "explore", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.kill()


@contextmanager
def opened(browser, address, **settings):
    """A page in Chromium, which must raise no error and fetch nothing from elsewhere."""
    origin = re.match(r"http://[^/]+", address)[0]
    page, trouble = browser.new_page(**settings), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: origin in request.url or trouble.append(request.url))
    page.set_default_timeout(20_000)
    page.goto(address)
    page.wait_for_selector("body[data-changes]")
    yield page
    page.close()
    assert trouble == []


@contextmanager
def exploring(browser, path, *flags, **settings):
    with (
        serving(path, *(flags or ("-b", "clustering"))) as address,
        opened(browser, address, **settings) as page,
    ):
        yield Explorer(page, path)


def card(name, part=""):
    return f'[data-name="{name}"] {part}'


class Explorer:
    def __init__(self, page, path):
        self.page, self.network = page, quietly(bf.load, path)

    @contextmanager
    def change(self):
        count = int(self.page.get_attribute("body", "data-changes"))
        yield
        self.page.wait_for_selector(f'body[data-changes="{count + 1}"]')

    def click(self, name, state=None, **how):
        with self.change():
            self.page.click(card(name, f'[data-state="{state}"]' if state else ".name"), **how)

    def assert_shows(self, **findings):
        expected = [
            100 * p for own in bf.query(self.network, **findings).values() for p in own.values()
        ]
        shown = [
            float(text.strip("<>%")) for text in self.page.locator(".number").all_text_contents()
        ]
        assert shown == pytest.approx(expected, abs=0.1)


class User:
    """What a person does with the mouse and the keyboard, in either browser.

    A subclass has `run` for a script, `press`, `type`, and `stroke` for the mouse.
    """

    def wait_for(self, condition):
        deadline = time.monotonic() + 20
        while not self.run(f"Boolean({condition})"):
            assert time.monotonic() < deadline, f"{condition}; {self.text('#messages')}"
            time.sleep(0.02)

    def text(self, selector):
        return self.run(f"document.querySelector({selector!r}).innerText")

    def see(self, selector, text=""):
        self.wait_for(f"document.querySelector({selector!r})?.innerText.includes({text!r})")

    def centre(self, selector):
        self.wait_for(f"document.querySelector({selector!r})?.getBoundingClientRect().width")
        box = self.run(f"document.querySelector({selector!r}).getBoundingClientRect().toJSON()")
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, selector):
        self.stroke([self.centre(selector)])

    def drag(self, selector, end):
        start = self.centre(selector)
        end = self.centre(end) if isinstance(end, str) else (start[0] + end[0], start[1] + end[1])
        self.stroke([start, ((start[0] + end[0]) / 2, (start[1] + end[1]) / 2), end])

    def has_focus(self, selector):
        return self.run(f"document.activeElement.matches({selector!r})")

    def tab_to(self, selector, key="Tab"):
        self.wait_for(f"document.querySelector({selector!r})")
        for _ in range(60):
            if self.has_focus(selector):
                return
            self.press(key)
        raise AssertionError(f"{key} does not reach {selector}")


class ChromiumUser(User):
    def __init__(self, page):
        self.page = page
        self.run, self.press, self.type = page.evaluate, page.keyboard.press, page.keyboard.type

    def stroke(self, points, times=1):
        self.page.mouse.move(*points[0])
        for count in range(1, times + 1):
            self.page.mouse.down(click_count=count)
            for point in points[1:]:
                self.page.mouse.move(*point)
            self.page.mouse.up(click_count=count)


class FirefoxUser(User):
    """Playwright drives only its own build of Firefox, so this uses Mozilla's Marionette."""

    def __init__(self, firefox, address):
        self.firefox = firefox
        firefox.navigate(address)
        self.wait_for("document.body.dataset.changes")

    def run(self, script):
        return self.firefox.execute_script(f"return {script}", sandbox=None)

    def press(self, chord):
        from marionette_driver.keys import Keys

        names = [re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper() for name in chord.split("+")]
        keys = [getattr(Keys, name) if len(name) > 1 else name.lower() for name in names]
        actions = self.firefox.actions.sequence("key", "keyboard")
        for key in keys:
            actions.key_down(key)
        for key in reversed(keys):
            actions.key_up(key)
        actions.perform()

    def type(self, text):
        self.firefox.actions.sequence("key", "keyboard").send_keys(text).perform()

    def stroke(self, points, times=1):
        actions = self.firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        actions.pointer_move(*map(round, points[0]))
        for _ in range(times):
            actions.pointer_down()
            for point in points[1:]:
                actions.pointer_move(*map(round, point))
            actions.pointer_up()
        actions.perform()
