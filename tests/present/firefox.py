"""Headless Firefox over WebDriver BiDi, since Playwright drives only its own build."""

import json
import re
import subprocess
import time
from contextlib import contextmanager

import pytest
from browsers import program

# Spare processes and start-up pages, which would take most of the time.
PREFERENCES = {
    "dom.ipc.processPrelaunch.enabled": False,
    "browser.newtab.preload": False,
    "browser.newtabpage.enabled": False,
    "browser.tabs.remote.separatePrivilegedContentProcess": False,
    "extensions.webextensions.remote": False,
    "network.process.enabled": False,
    "media.rdd-process.enabled": False,
    "layout.frame_rate": 10,
}


class Tab:
    def __init__(self, connection):
        self.connection = connection
        self.call("session.new", capabilities={})
        self.context = self.call("browsingContext.create", type="tab")["context"]

    def call(self, method, **parameters):
        self.connection.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        reply = json.loads(self.connection.recv(60))
        assert reply["type"] == "success", reply
        return reply["result"]

    def browse(self, command, **parameters):
        return self.call(f"browsingContext.{command}", context=self.context, **parameters)

    def until(self, expression):
        """Evaluate this until it is true. While a page loads, it may have nothing to look at."""
        deadline, target = time.monotonic() + 30, {"context": self.context}
        while time.monotonic() < deadline:
            found = self.call("script.evaluate", expression=expression, target=target, awaitPromise=False)
            if found.get("result", {}).get("value") is True:
                return
            time.sleep(0.05)
        raise AssertionError(f"never true: {expression}")

    def keys(self, selector, text):
        """Focus an element, and type."""
        self.until(f"(e => (e.focus(), e === document.activeElement))(document.querySelector({selector!r}))")
        strokes = [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
        self.call(
            "input.performActions",
            context=self.context,
            actions=[{"type": "key", "id": "k", "actions": strokes}],
        )


@contextmanager
def firefox_tab(profile):
    connect = pytest.importorskip("websockets.sync.client").connect
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [
        program("firefox-esr", "firefox"),
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port",
        "0",
    ]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(
                found[0] for line in process.stderr if (found := re.search(r"ws://127\.0\.0\.1:\d+", line))
            )
            with connect(f"{address}/session", proxy=None, max_size=None) as connection:
                yield Tab(connection)
        finally:
            process.kill()
