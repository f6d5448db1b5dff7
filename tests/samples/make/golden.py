"""One golden replay: a folder with a site, its inputs, `args` and `expected.jsonl`."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from processes import Bench

Files = dict[str, bytes]


def write(bench: Bench, folder: Path, site: str, inputs: Files) -> None:
    folder.mkdir(parents=True)
    (folder / "site.toml").write_text(site)
    for name, content in inputs.items():
        (folder / name).write_bytes(content)
    args = ["--config", "site.toml", *inputs]
    (folder / "args").write_text("".join(f"{arg}\n" for arg in args))
    (folder / "expected.jsonl").write_bytes(bench.run(["replay", *args], folder))


def eager(site: str) -> str:
    """The same site with every rule eager."""
    site = re.sub(r"(?m)^emit = .*\n", "", site)
    return site.replace("[[rule]]\n", '[[rule]]\nemit = "eager"\n')


def asking_for(site: str, *records: str) -> str:
    """A replay prints reads and relays only if an output asks for them."""
    return f'{site}\n[[output]]\nurl = "stdout:"\nrecords = {json.dumps(records)}\n'


def inline_toml(value: object) -> str:
    if isinstance(value, dict):
        members = (f"{key} = {inline_toml(it)}" for key, it in value.items())
        return f"{{ {', '.join(members)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(inline_toml, value))}]"
    return json.dumps(value)


def simulate(bench: Bench, scenario: str, rate: int, duration: str | None) -> Files:
    """Runs a scenario with its readers slowed to `rate`, which keeps the read log small."""
    tables: dict[str, Any] = tomllib.loads(scenario)
    readers = {reader["name"]: reader for reader in tables.get("reader", [])}
    for door in tables.get("door", []):
        name = door.get("reader", door["name"])
        readers.setdefault(name, {"name": name})
    tables["reader"] = [reader | {"rate": rate} for reader in readers.values()]
    if duration:
        tables["duration"] = duration
    folder = bench.scratch()
    lines = (f"{key} = {inline_toml(value)}\n" for key, value in tables.items())
    (folder / "scenario.toml").write_text("".join(lines))
    bench.run(["simulate", "scenario.toml", "--out", "out"], folder)
    paths = [folder / "out" / name for name in ("reads.csv", "events.jsonl")]
    return {
        it.name: it.read_bytes() for it in paths if it.exists() and it.stat().st_size
    }
