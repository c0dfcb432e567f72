"""How soon the live page redraws, measured in headless Chromium: python benchmarks/page.py

Each time runs from the control's event to the first frame painted with the new beliefs. The machine's
ranking of tests follows, and is timed too. Every slider position and event is new to the server, so none is
answered from its cache.
"""

import re
import shutil
import statistics
import subprocess
import sys
from itertools import product
from typing import NamedTuple

from playwright.sync_api import Page, sync_playwright

NOTICEABLE = 150  # milliseconds
DESIGNS = ("exp1_conjunctive", "exp1_disjunctive", "exp2_conjunctive", "exp2_disjunctive", "exp2_baseline")
OTHERS = {
    "gweon2010": "[aria-label='blue squeaks']",
    "hayes2019": ".kinds .yes",
    "contingency": ".trials button",
}

TIMED = """async (control, steps) => {
  const idle = (element) => new Promise((done) => {
    new MutationObserver((_, observer) => {
      if (element.ariaBusy === "true") return;
      observer.disconnect();
      done();
    }).observe(element, { attributeFilter: ["aria-busy"] });
  });
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const start = performance.now(), replied = idle(document.querySelector("main"));
  if (steps) control.stepUp(steps);
  steps ? control.dispatchEvent(new Event("input", { bubbles: true })) : control.click();
  await replied;
  const tests = document.querySelector("#tests[aria-busy=true]"), ranked = tests && idle(tests);
  await painted();
  const curves = performance.now() - start;
  if (ranked) await ranked.then(painted);
  return [curves, performance.now() - start];
}"""


class Times(NamedTuple):
    """Milliseconds until the curves are painted, and until the ranking of tests is too."""

    curves: float
    whole: float


def timed(page: Page, selector: str, steps: int = 0) -> Times:
    page.wait_for_timeout(100)
    return Times(*page.locator(selector).first.evaluate(TIMED, steps))


def open_example(page: Page, name: str) -> None:
    if page.locator("#study").count():
        timed(page, "[data-do*=close_study]")
    timed(page, f"[data-do*='\"{name}\"]']")


def slider(index: int) -> str:
    return f"[type=range] >> nth={index}"


def sliders(page: Page, steps: int) -> list[Times]:
    return [timed(page, slider(index), steps) for index in range(page.locator("[type=range]").count())]


def events(page: Page, tests: list[tuple[str, str]]) -> list[Times]:
    times = []
    for objects, outcome in tests:
        for letter in objects:
            timed(page, f".shelf [aria-label={letter}]")
        times.append(timed(page, f"[data-do*=run_machine][data-do*='{outcome}']"))
    return times


def machine(page: Page, design: str) -> dict[str, list[Times]]:
    def reset() -> None:
        open_example(page, "lucas2014")
        timed(page, f".tab:text-is('{design}')")

    reset()
    times = {"event": events(page, [("F", "-"), ("DE", "-"), ("EF", "+"), ("D", "-"), ("DEF", "+")])}
    reset()
    times |= {"slider": sliders(page, 2), "slider end": []}
    reset()
    # The seventh, the temperature, starts at its lower end.
    for index, steps in [*product(range(6), (100, -100)), (6, 100)]:
        times["slider end"].append(timed(page, slider(index), steps))
        timed(page, "[data-do*=reset_sliders]")
    return times


def tenfold(page: Page) -> dict[str, list[Times]]:
    """Experiment 1's conjunctive condition with ten times the events in each phase."""
    open_example(page, "lucas2014")
    for box in page.locator("textarea").all():
        box.fill(f"{box.input_value()} " * 10)
        page.wait_for_selector("main[aria-busy=false]")
    return {"event": events(page, [("D", "-")] * 3), "slider": [timed(page, slider(i), 2) for i in range(3)]}


def other_task(page: Page, name: str) -> dict[str, list[Times]]:
    open_example(page, name)
    return {
        "event": [timed(page, OTHERS[name]) for _ in range(5)],
        "slider": sliders(page, 1) + sliders(page, 1),
    }


def main() -> None:
    command = [sys.executable, "-m", "blicket", "explore", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as driver:
        try:
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            page = browser.new_page()
            page.goto(re.search(r"http\S+", server.stdout.readline())[0])
            times = {design: machine(page, design) for design in DESIGNS}
            times |= {name: other_task(page, name) for name in OTHERS} | {"120 events": tenfold(page)}
        finally:
            server.terminate()
    print(f"{'':32}{'curves, ms':^24}{'with the ranking':>18}")
    head = f"{'design':18}{'change':11}{'n':>3}{'median':>8}{'worst':>7}{f'over {NOTICEABLE}':>9}"
    print(f"{head}{'median':>11}{'worst':>7}")
    for design, changes in times.items():
        for change, each in changes.items():
            curves, whole = zip(*each, strict=True)
            late = sum(time > NOTICEABLE for time in curves)
            row = f"{design:18}{change:11}{len(each):3}{statistics.median(curves):8.0f}{max(curves):7.0f}{late:9}"
            print(f"{row}{statistics.median(whole):11.0f}{max(whole):7.0f}")


if __name__ == "__main__":
    main()
