"""Puts a tagwarden binary through the work that sites give it: `train.py BINARY`.

An instrumented binary counts where its time goes, and the compiler takes whatever is left out
here for rare. The work is of the same kinds as the benchmarks', with other traffic and sizes.
"""

from __future__ import annotations

import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

EXAMPLES = Path(__file__).resolve().parent.parent / "config"

PICKED, PACKED, SHIPPED = (
    f"event({step}, order, lane)" for step in ("picked", "packed", "shipped")
)
PATTERNS = [
    f"seq({PICKED}, {SHIPPED})",
    f"seq(event(picked, order), and({PACKED}, {SHIPPED}))",
    f"not({PICKED}, {PACKED}, {SHIPPED})",
    f"not({PICKED}, {SHIPPED}, 3s)",
    f"collect({PICKED}, {PACKED}, {SHIPPED})",
]


def run(*command: str | Path) -> None:
    done = subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False
    )
    if done.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode()}")


@contextmanager
def running(*command: str | Path, stdout: int | IO[str]) -> Iterator[None]:
    """It is asked to stop, since a process that is killed leaves no counts."""
    with subprocess.Popen(command, stdout=stdout) as process:
        try:
            yield
        finally:
            process.terminate()
    if process.returncode != 0:
        sys.exit(
            f"{' '.join(map(str, command))} ended with status {process.returncode}"
        )


def replay_scenarios(tagwarden: Path) -> None:
    run(
        tagwarden,
        "simulate",
        EXAMPLES / "scenarios/dock.toml",
        "--for=20m",
        "--out=doors",
    )
    run(tagwarden, "replay", "--config", "doors/site.toml", "doors/reads.csv")
    for example in ("dock", "facing-doors", "pack-station", "pallet-loading"):
        folder = EXAMPLES / example
        run(tagwarden, "simulate", folder / "scenario.toml", "--out", example)
        files = (Path(example, name) for name in ("reads.csv", "events.jsonl"))
        inputs = (file for file in files if file.stat().st_size > 0)
        run(tagwarden, "replay", "--config", folder / "site.toml", *inputs)


def replay_orders(tagwarden: Path) -> None:
    """Each order is picked, as a rule packed, and shipped. A third of the news of that is delayed."""
    chance = random.Random(77)
    rows = []
    for order in range(60_000):
        at = 1_780_000_000_000 + order // 3
        for step in ("picked", "packed", "shipped"):
            at += chance.randint(1, 2000)
            delay = chance.randint(1, 1500) if chance.random() < 1 / 3 else 0
            if chance.random() < 0.95:
                rows.append((at + delay, f"{at},{step},SO-{order},L{order % 40}\n"))
    lines = (line for _, line in sorted(rows))
    Path("orders.csv").write_text("time,event,order,lane\n" + "".join(lines))
    for emit, patterns in [("settled", PATTERNS), ("eager", PATTERNS[1:4])]:
        for pattern in patterns:
            rule = f"name = 'r'\nwhen = '{pattern}'\nwithin = '10s'\nemit = '{emit}'"
            Path("orders.toml").write_text(f"[[rule]]\n{rule}\n")
            run(tagwarden, "replay", "--config", "orders.toml", "orders.csv")


def serve(tagwarden: Path, readers: int, tags: int, seconds: int) -> None:
    """The daemon with its state and history, and a place at each simulated reader."""
    name = f"{readers}-readers"
    said = Path(f"{name}.jsonl")
    options = [f"--readers={readers}", f"--tags={tags}", "--rate=800", "--antennas=2"]
    simulate: list[str | Path] = [
        tagwarden,
        "simulate",
        "--listen=127.0.0.1:0",
        *options,
    ]
    with said.open("w") as file, running(*simulate, stdout=file):
        deadline = time.monotonic() + 30
        while said.read_text().count("\n") < readers:
            if time.monotonic() > deadline:
                sys.exit("the simulator has not given its readers' addresses")
            time.sleep(0.1)
        with socket.create_server(("127.0.0.1", 0)) as free:
            api = f"127.0.0.1:{free.getsockname()[1]}"
        site = f"site.state_dir = '{name}'\napi.listen = '{api}'\n"
        for number, line in enumerate(said.read_text().splitlines()):
            site += f"[[reader]]\nname = 'r{number}'\naddress = '{json.loads(line)['address']}'\n"
            site += f"[[place]]\nname = 'p{number}'\nantennas = ['r{number}:1', 'r{number}:2']\n"
        Path("site.toml").write_text(site)
        with running(
            tagwarden, "run", "--config", "site.toml", stdout=subprocess.DEVNULL
        ):
            time.sleep(seconds)
            if not json.loads(fetch(f"http://{api}/status"))["tags"]:
                sys.exit("the daemon has had no reads from the simulator")
            for path in ("metrics", "stock", "stock?format=csv", "history?format=csv"):
                # A slow machine's history may be too far behind to answer.
                with suppress(urllib.error.HTTPError):
                    fetch(f"http://{api}/{path}")


def fetch(url: str) -> bytes:
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(url, timeout=120) as answer:
        return bytes(answer.read())


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: train.py BINARY")
    tagwarden = Path(sys.argv[1]).resolve()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ.update(TAGWARDEN_RUNTIME_DIR=scratch, TAGWARDEN_LOG_LEVEL="error")
        replay_scenarios(tagwarden)
        replay_orders(tagwarden)
        serve(tagwarden, readers=120, tags=150, seconds=20)
        serve(tagwarden, readers=20, tags=4000, seconds=10)


if __name__ == "__main__":
    main()
