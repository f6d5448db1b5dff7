"""The steps that all samples share: the run, its end, and the runs that take up its state."""

import json
import shutil
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from processes import PATIENCE, Bench, Clock, require, stamp, wait_until
from receiver import Receiver
from simulator import Simulator

from daemon import Daemon, Json

SITES = Path(__file__).parent / "sites"

# Until this date, a daemon resumes a sample with no gap.
START = "2126-01-05T08:00:00Z"

# These parts of an answer about a tag are not stored, so they tell nothing about the state.
HISTORY = ("reads", "records", "reasons", "antennas")


def site_file(name: str) -> str:
    return (SITES / name).read_text()


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")


def write_lines(path: Path, events: list[Json]) -> None:
    path.write_text("".join(json.dumps(event) + "\n" for event in events))


class Sample:
    """Every site has an output `all`, and may have one called `alerts` that never answers."""

    def __init__(self, bench: Bench, folder: Path, port: int, site: str) -> None:
        self.bench, self.folder, self.port = bench, folder, port
        self.is_killed = folder.name.endswith("-killed")
        self.clock = Clock(START)
        self.posted: list[Json] = []
        self.receiver = Receiver(port, unavailable=("alerts",))
        bench.cleanup.callback(self.receiver.close)
        folder.mkdir(parents=True)
        (folder / "site.toml").write_text(site)

    def start(self) -> Daemon:
        self.daemon = Daemon(self.bench, self.folder, self.clock, "run.rec")
        return self.daemon

    def restart(self) -> Daemon:
        """Stops cleanly, so that the next run's journal follows a checkpoint that holds state."""
        self.daemon.process.stop()
        self.fold_log()
        (self.folder / "run.rec").unlink()
        self.receiver.lines.clear()
        return self.start()

    def post(self, *events: Json) -> None:
        """Sends one request. Events without a time are 2 ms apart, and end now."""
        now = self.clock.now()
        batch = [
            {
                "time": stamp(now - (len(events) - n) / 500),
                "id": f"run-{len(self.posted) + n}",
            }
            | event
            for n, event in enumerate(events)
        ]
        require(self.daemon.post(batch)["accepted"] == len(batch), "events were left")
        self.posted += batch

    def end(self, keep_log: bool = False) -> None:
        if self.is_killed:
            self.daemon.process.kill()
        else:
            self.daemon.process.stop()
        if not keep_log:
            self.fold_log()
        (self.folder / "state/lock").unlink()

    def fold_log(self) -> None:
        """Has the release move SQLite's log into the database, by a start that fails early.

        The daemon's journal stays. Each commit adds about 64 kB to the log, so only the shortest
        runs can keep theirs.
        """
        args = ["run", "--config", "site.toml", "--record", "missing/run.rec"]

        # The process may end before it has closed the database, so this can take several tries.
        def is_folded() -> bool:
            refused = self.bench.start(args, self.folder, self.clock)
            require(refused.child.wait(PATIENCE) == 1, "the start did not fail")
            return not (self.folder / "state/state.db-wal").exists()

        wait_until(is_folded, "the log to go")

    def copy(self) -> Path:
        copy = self.bench.scratch() / "copy"
        shutil.copytree(self.folder, copy)
        shutil.rmtree(copy / "subscribers", ignore_errors=True)
        return copy

    def replay(self, name: str) -> list[bytes]:
        args = ["replay", "--config", "site.toml", f"{name}.rec"]
        printed = self.bench.run(args, self.folder)
        (self.folder / f"{name}.jsonl").write_bytes(printed)
        return printed.splitlines(keepends=True)

    def waiting(self) -> dict[str, int]:
        query = "SELECT output, end_records - position_records FROM backlogs"
        with closing(sqlite3.connect(self.copy() / "state/state.db")) as database:
            return dict(database.execute(query))

    def continuation(
        self, name: str, clock: Clock | None, act: Callable[[Daemon], None]
    ) -> dict[str, list[bytes]]:
        """Runs the daemon on a copy of the state, and returns the backlogs that it delivered."""
        copy, receiver = self.copy(), Receiver(self.port)
        self.bench.cleanup.callback(receiver.close)
        daemon = Daemon(self.bench, copy, clock, f"{name}.rec")
        act(daemon)
        daemon.process.stop()
        receiver.close()
        shutil.copy(copy / f"{name}.rec", self.folder)
        if (copy / "subscribers").exists():
            shutil.copytree(copy / "subscribers", self.folder / f"{name}-subscribers")
        waiting = self.waiting()
        live = receiver.lines["all"][waiting["all"] :]
        require(live == self.replay(name), f"{name} differs from its live run")
        return {output: receiver.lines[output][:n] for output, n in waiting.items()}

    def resume_with_reads(
        self, simulator: Simulator, act: Callable[[Daemon], None]
    ) -> None:
        """Call this straight after `end`, because the simulated tags do not wait."""
        self.continuation("resumed-reads", self.clock, act)
        simulator.process.stop()

    def resume(
        self,
        finish: list[Json],
        linger: float,
        calls: Callable[[Daemon], None] | None = None,
    ) -> None:
        """Takes up the state on the real clock, and sends it no reads."""
        finish = [event | {"id": f"finish-{n}"} for n, event in enumerate(finish)]
        seen = self.posted[:2] + self.posted[-1:]
        seen = [{key: it[key] for key in it if key != "time"} for it in seen]
        write_lines(self.folder / "finish.jsonl", finish)
        write_lines(self.folder / "seen.jsonl", seen)
        run = self.replay("run")

        def act(daemon: Daemon) -> None:
            self.note_tags(daemon, run)
            require(daemon.post(seen)["duplicates"] == len(seen), "ids were forgotten")
            for event in finish:
                require(daemon.post([event])["accepted"] == 1, f"{event} was left")
            if calls:
                calls(daemon)
            time.sleep(linger)

        backlogs = self.continuation("resumed", None, act)
        # The replay of a run that was killed goes on to settle it and to run its timers out.
        live = self.receiver.lines["all"] + backlogs["all"]
        replayed = run[: len(live)] if self.is_killed else run
        require(live == replayed, "the run differs from what it delivered and stored")
        (self.folder / "backlog").mkdir()
        for output, lines in backlogs.items():
            (self.folder / f"backlog/{output}.jsonl").write_bytes(b"".join(lines))
        shutil.rmtree(self.folder / "subscribers", ignore_errors=True)

    def note_tags(self, daemon: Daemon, run: list[bytes]) -> None:
        records = [json.loads(line) for line in run]
        tags = {
            it[key] for it in records for key in ("epc", "other_epc") if it.get(key)
        }
        answers = {tag: daemon.ask(f"GET /tag?epc={tag}") for tag in sorted(tags)}
        known = {
            tag: {k: v for k, v in json.loads(text).items() if k not in HISTORY}
            for tag, (status, text) in answers.items()
            if status == 200
        }
        if known:
            write_json(self.folder / "where.json", known)
