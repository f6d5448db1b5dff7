"""The golden replays whose inputs are outside events or relays."""

import json
import socket
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import rules
from golden import Files, asking_for, eager, write
from processes import Bench, Clock, require, wait_until
from sample import site_file

from daemon import Daemon, Json, event

BROKER = 15609
START = datetime(2026, 3, 2, 8, tzinfo=UTC)


def timed(events: list[Json]) -> Files:
    """Events without a time are 100 ms apart."""
    times = (START + timedelta(milliseconds=100 * n) for n in range(len(events)))
    lines = (
        json.dumps({"time": at.isoformat()} | it) + "\n"
        for at, it in zip(times, events, strict=True)
    )
    return {"events.jsonl": "".join(lines).encode()}


def worked_sites(bench: Bench, source: Path, out: Path) -> None:
    folders = {it: source / "config" / it for it in ("red-light", "sense-store-route")}
    folders |= {f"case-{it.name}": it for it in source.glob("tests/cases/rules/*")}
    for name, folder in folders.items():
        site = (folder / "site.toml").read_text()
        inputs = {"events.csv": (folder / "events.csv").read_bytes()}
        write(bench, out / name, site, inputs)
        write(bench, out / f"{name}-eager", eager(site), inputs)


def every_record(bench: Bench, out: Path) -> None:
    """The site of the `rules` samples, with late events, a report and relays."""
    stragglers = [
        event("too-old", time="2026-03-02T07:59:00Z"),
        event("too-old", time="2026-03-02T07:59:00Z"),
        event("too-new", time="2062-03-02T08:00:00Z"),
    ]
    report = '[[report]]\nname = "door"\nreaders = ["door-1"]\nduration = "4s"\n'
    inputs = timed(rules.beginnings() + stragglers + rules.FINISH)
    write(bench, out / "every-record", asking_for(rules.site(report), "relay"), inputs)


def ownership(bench: Bench, out: Path) -> None:
    """Which detector matches which key, for texts, tags, pairs of values and no key."""
    events = []
    for n in range(24):
        pallet = f"urn:epc:id:sscc:0614141.{n:010}"
        case = f"3054257BF40000400000{n:04X}"
        events.append(
            event("seen", order=f"o{n}", line=n % 5, pallet=pallet, case=case)
        )
    inputs = timed([*events, event("done")])
    for partition, partitions in ((1, 2), (2, 2), (3, 7)):
        share = f"partition = {partition}\npartitions = {partitions}"
        site = site_file("ownership.toml").replace("# SHARE", share)
        write(bench, out / f"partition-{partition}-of-{partitions}", site, inputs)


def record_relays(bench: Bench, relays: list[bytes]) -> bytes:
    """Records a detector that gets `relays` from NATS, since no other input file holds any."""
    folder, broker = bench.scratch(), bench.broker(BROKER)
    (folder / "site.toml").write_text(
        '[detector]\nedges = ["factory", "depot"]\nwait = "30m"\n'
        f'[[source]]\nurl = "nats://127.0.0.1:{BROKER}/relays"\n'
    )
    daemon = Daemon(bench, folder, Clock("2026-01-05T08:02:00Z"), "relays.rec")
    daemon.process.wait_for_log("the source is connected")
    recording = folder / "relays.rec"
    with socket.create_connection(("127.0.0.1", BROKER)) as nats:
        require(nats.recv(4096).startswith(b"INFO"), "the broker did not greet")
        nats.sendall(b'CONNECT {"verbose":false}\r\n')
        for relay in relays:
            nats.sendall(b"PUB relays %d\r\n%s\r\n" % (len(relay), relay))
        wait_until(lambda: b"depot-door" in recording.read_bytes(), "the relays")
    time.sleep(1)
    # After a clean stop, a replay would not run the timers out.
    daemon.process.kill()
    broker.kill()
    return recording.read_bytes()


def two_sites(bench: Bench, source: Path, out: Path) -> None:
    relays = [
        line
        for edge in ("factory", "depot")
        for line in (out.parent / f"reads/two-sites-{edge}/expected.jsonl")
        .read_bytes()
        .splitlines()
        if json.loads(line)["type"] == "relay"
    ]
    inputs = {"relays.rec": record_relays(bench, relays)}
    for name in ("detector-1", "detector-2"):
        site = (source / f"config/two-sites/{name}.toml").read_text()
        write(bench, out / f"two-sites-{name}", site, inputs)


def make(bench: Bench, source: Path, out: Path) -> None:
    worked_sites(bench, source, out)
    every_record(bench, out)
    ownership(bench, out)
    two_sites(bench, source, out)
