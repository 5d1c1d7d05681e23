"""How long a click in the explorer takes to show."""

import re
import shutil
import statistics
import subprocess

from playwright.sync_api import sync_playwright

from common import BNFRAME, cases, header, leaves, load, path_of, row, timed

CLICK = """async ([name, state]) => {
  const changed = new Promise((done) =>
    new MutationObserver(done).observe(document.body, {attributes: true}));
  const start = performance.now();
  document.querySelector(`[data-name="${name}"] [data-state="${state}"]`).click();
  await changed;
  await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
  return performance.now() - start;
}"""


def clicks(folder):
    header("network", "opening the page, s", "median click to repaint, ms")
    for name in ("alarm", "munin"):
        network = load(folder, name)
        [evidence] = cases(network, leaves(network)[:11], 1)
        command = [BNFRAME, "explore", path_of(folder, name), "--no-browser"]
        with (
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
            sync_playwright() as driver,
        ):
            try:
                address = re.search(r"http\S+", server.stdout.readline())[0]
                page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
                opening, _ = timed(
                    lambda p=page, a=address: p.goto(a) and p.wait_for_selector("[data-changes]")
                )
                times = [page.evaluate(CLICK, list(finding)) for finding in evidence.items()]
            finally:
                server.terminate()
        row(name, opening, float(statistics.median(times)))
