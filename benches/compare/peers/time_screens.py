"""Times the screens in Chromium, and prints rows of a table.

Arguments: `views ADDRESS TAG`, or `door ADDRESS LOG SECONDS`. LOG is the simulator's stdout.
"""

import json
import shutil
import statistics
import sys
import time
from datetime import datetime
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

WATCH_HEADLINE = """
window.changes = [];
new MutationObserver(() => {
  const text = document.querySelector("h2")?.textContent;
  if (text !== changes.at(-1)?.[1]) changes.push([Date.now() / 1000, text]);
}).observe(document, { subtree: true, childList: true, characterData: true });
"""


def views(browser: Browser, address: str, tag: str) -> None:
    """From asking for the address in a new tab, to its heading and to the last of its data."""
    loaded = "() => !document.querySelector('[data-waiting]') && performance.now()"
    names = [
        "",
        "loads",
        "stock",
        "stock?place=p7",
        "history",
        f"tag/{tag}",
        "search?q=1234567",
        "readers",
        "readers/r7",
        "rules",
        "outputs",
    ]
    for view in names:
        rounds = []
        for _ in range(5):
            page = browser.new_page()
            page.goto(f"{address}#/{view}")
            first = page.wait_for_function(
                "() => document.querySelector('h1') && performance.now()"
            ).json_value()
            rounds.append((first, page.wait_for_function(loaded).json_value()))
            page.close()
            time.sleep(1)
        opened, whole = (statistics.median(it) for it in zip(*rounds, strict=True))
        print(f"| `#/{view}` | {opened:.0f} | {whole:.0f} |")


def door(browser: Browser, address: str, log: Path, seconds: int) -> None:
    page = browser.new_page(viewport={"width": 1920, "height": 1080})
    page.add_init_script(WATCH_HEADLINE)
    page.goto(f"{address}door/door")
    tools = page.context.new_cdp_session(page)
    for quarter in range(1, 5):
        page.wait_for_timeout(seconds * 250)
        tools.send("HeapProfiler.collectGarbage")
        heap = tools.send("Runtime.getHeapUsage")["usedSize"] / 1e6
        nodes = tools.send("Memory.getDOMCounters")["nodes"]
        print(
            f"| Memory after {seconds * quarter // 4} s | {heap:.2f} MB, {nodes} nodes |"
        )

    shown = [at for at, text in page.evaluate("changes") if text == "Wrong pallet"]
    lines = (json.loads(line) for line in log.read_text().splitlines())
    lit = [
        datetime.fromisoformat(it["time"]).timestamp()
        for it in lines
        if it.get("level") == "high"
    ]
    delays = [
        min((at - lamp for at in shown), key=abs)
        for lamp in lit
        if shown[0] - 2 < lamp < time.time() - 2
    ]
    print(
        f"| From the lamp to the screen, {len(delays)} times | Median {statistics.median(delays):.2f} s, at most {max(delays):.2f} s |"
    )

    page.route("**/doors/*", lambda _: None)
    cut = time.time()
    page.get_by_text("No connection").wait_for()
    print(
        f"| From a link's silence to the warning | {page.evaluate('changes')[-1][0] - cut:.1f} s |"
    )


def main(what: str, address: str, *rest: str) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        if what == "views":
            views(browser, address, rest[0])
        else:
            door(browser, address, Path(rest[0]), int(rest[1]))


if __name__ == "__main__":
    main(*sys.argv[1:])
