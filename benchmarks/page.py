"""How soon the live page redraws, measured in headless Chromium: python benchmarks/page.py

Each time runs from the control's event to the first frame painted with the new beliefs. Every slider
position and event is new to the server, so none is answered whole from its cache.
"""

import re
import shutil
import statistics
import subprocess
import sys
from itertools import product

from playwright.sync_api import Page, sync_playwright

NOTICEABLE = 150  # milliseconds
DESIGNS = ("exp1_conjunctive", "exp1_disjunctive", "exp2_conjunctive", "exp2_disjunctive", "exp2_baseline")
PARAMETERS = ("gain_mean", "gain_var", "bias_mean", "bias_var", "rate_mean", "rate_size", "temperature")

RESET = "document.querySelectorAll('form').forEach((form) => form.reset())"
TIMED = """([selector, steps, output]) => new Promise((done) => {
  const control = document.querySelector(selector), start = performance.now();
  new MutationObserver((_, observer) => {
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
  }).observe(document.getElementById(output), { childList: true });
  if (!steps) return control.click();
  control.stepUp(steps);
  control.dispatchEvent(new Event("input", { bubbles: true }));
})"""


def timed(page: Page, tab: str, selector: str, steps: int = 0) -> float:
    page.wait_for_timeout(100)
    return page.evaluate(TIMED, [selector, steps, f"{tab}_beliefs"])


def machine(page: Page, design: str) -> dict[str, list[float]]:
    page.select_option("#example", label=design)
    page.wait_for_timeout(1000)
    events = []
    for objects, outcome in [("F", "-"), ("DE", "-"), ("EF", "+"), ("D", "-"), ("DEF", "+")]:
        for letter in objects:
            page.locator(".shelf button", has_text=letter).click()
        events.append(timed(page, "machine", f"[data-outcome='{outcome}']"))
    page.select_option("#example", label=design)
    page.wait_for_timeout(1000)
    sliders = [f"#{learner}_{name}" for learner in ("children", "adults") for name in PARAMETERS]
    moves = [timed(page, "machine", slider, 2) for slider in sliders]
    ends = []
    for slider, steps in product(sliders[: len(PARAMETERS)], (100, -100)):
        page.evaluate(RESET)
        page.wait_for_timeout(300)
        if steps > 0 or "temperature" not in slider:  # which starts at its lower end
            ends.append(timed(page, "machine", slider, steps))
    page.evaluate(RESET)
    return {"event": events, "slider": moves, "slider end": ends}


def tenfold(page: Page, phases: int, repeats: int) -> dict[str, list[float]]:
    """Experiment 1's conjunctive condition with more phases, or with more events in each."""
    lines = ["A- B- C- AB- AC+ BC- " * repeats] * (phases - 1) + ["D- D- D- E- DF+ DF+ " * repeats]
    page.fill("#events", "\n".join(lines))
    page.wait_for_timeout(15_000)
    return {
        "event": [timed(page, "machine", f"[data-outcome='{outcome}']") for outcome in "---"],
        "slider": [timed(page, "machine", f"#children_{name}", 2) for name in PARAMETERS[:3]],
    }


def box(page: Page) -> dict[str, list[float]]:
    page.get_by_role("tab", name="Box of balls").click()
    page.wait_for_timeout(1000)
    return {
        "event": [timed(page, "box", "[data-event='blue+']") for _ in range(5)],
        "slider": [timed(page, "box", slider, 1) for slider in ("#blue", "#yellow", "#infants_alpha") * 4],
    }


def main() -> None:
    command = [sys.executable, "-m", "blicket", "explore", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as driver:
        try:
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(re.search(r"http\S+", server.stdout.readline())[0])
            page.wait_for_selector(".now")
            page.get_by_text("Child's prior").click()
            times = {design: machine(page, design) for design in DESIGNS}
            times |= {"120 events": tenfold(page, 2, 10), "20 phases": tenfold(page, 20, 1)}
            times["box of balls"] = box(page)
        finally:
            server.terminate()
    print(f"{'design':18}{'change':11}{'n':>3}{'median ms':>11}{'worst ms':>10}{f'over {NOTICEABLE}':>10}")
    for design, changes in times.items():
        for change, each in changes.items():
            late = sum(time > NOTICEABLE for time in each)
            print(
                f"{design:18}{change:11}{len(each):3}{statistics.median(each):11.0f}{max(each):10.0f}{late:10}"
            )


if __name__ == "__main__":
    main()
