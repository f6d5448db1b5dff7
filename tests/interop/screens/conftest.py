"""Real daemons and simulators for Chromium to look at.

TAGWARDEN names the binary, and AXE the file axe.min.js.
"""

import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 90
DESK, PHONE, WALL = (1366, 768), (390, 740), (1920, 1080)


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, "it never came"
        time.sleep(0.05)
    return found


def free_port():
    """It stays the caller's until this process ends. tests/support/ports.rs explains how."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port = holder.getsockname()[1]
    holder.detach()
    return port


class Site:
    """A folder with its processes. The daemon keeps its port through a restart."""

    def __init__(self, folder):
        self.folder, self.processes, self.port = folder, [], free_port()
        self.address = f"http://127.0.0.1:{self.port}/"
        self.daemon = self.key = None

    def write(self, name, text):
        (self.folder / name).write_text(text)

    def launch(self, *arguments):
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("w") as out:
            self.processes.append(
                subprocess.Popen(
                    [os.environ["TAGWARDEN"], *arguments],
                    cwd=self.folder,
                    stdout=out,
                    stderr=out,
                    env={**os.environ, "TAGWARDEN_RUNTIME_DIR": str(self.folder)},
                )
            )
        return log

    def simulate(self, readers, *arguments):
        """Returns the readers' addresses."""
        log = self.launch("simulate", "--listen", "127.0.0.1:0", *arguments)

        def addresses():
            found = re.findall(r'"listening".*"address":"(.*?)"', log.read_text())
            return len(found) == readers and found

        return eventually(addresses)

    def start(self):
        log = self.launch("run", "--config", "site.toml")
        self.daemon = self.processes[-1]
        eventually(lambda: "serving" in log.read_text() or self.daemon.poll())
        assert self.daemon.poll() is None, log.read_text()

    def kill(self):
        self.daemon.kill()
        self.daemon.wait()

    def ask(self, path, event=None):
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        body = event and json.dumps(event).encode()
        with urllib.request.urlopen(
            urllib.request.Request(self.address + path, body, headers)
        ) as answer:
            return json.load(answer)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("s"))
    yield site
    for process in site.processes:
        process.kill()
        process.wait()


@pytest.fixture(scope="session")
def browser():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a page in a browser of its own. The test fails if any page throws or leaves its site."""
    contexts, faults = [], []

    def visit(url, size=DESK, key=None, scheme="light"):
        origin = "/".join(url.split("/")[:3])
        saved = [{"name": "token", "value": key}] if key else []
        context = browser.new_context(
            viewport={"width": size[0], "height": size[1]},
            color_scheme=scheme,
            storage_state={"origins": [{"origin": origin, "localStorage": saved}]},
        )
        contexts.append(context)
        context.set_default_timeout(PATIENCE * 1000)
        context.on("weberror", lambda thrown: faults.append(thrown.error.stack))
        context.on("dialog", lambda dialog: faults.append(dialog.message))
        context.on("request", lambda it: origin in it.url or faults.append(it.url))
        context.on(
            "console",
            lambda it: (
                re.search("Failed to load|DOM]", it.text) or faults.append(it.text)
            ),
        )
        page = context.new_page()
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not faults


def assert_sound(page):
    """Once loaded it fits its width, has no markup from a name, and axe-core finds nothing serious."""
    expect(page.locator("h1")).to_have_count(1)
    expect(page.locator("[data-waiting]")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url
    assert page.locator("main img, main script").count() == 0
    if not page.evaluate("'axe' in window"):
        page.evaluate(Path(os.environ["AXE"]).read_text())
    faults = page.evaluate("async () => (await axe.run({ preload: false })).violations")
    serious = [
        (
            fault["id"],
            [(node["html"], node["failureSummary"]) for node in fault["nodes"][:2]],
        )
        for fault in faults
        if fault["impact"] in ("serious", "critical")
    ]
    assert not serious, page.url
