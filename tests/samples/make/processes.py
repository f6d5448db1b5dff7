"""Starts and stops the programs that make samples: the release, and a NATS server."""

import os
import shutil
import signal
import socket
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

PATIENCE = 30.0
FAKETIME = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/faketime/libfaketime.so.1"


def require(condition: object, problem: str) -> None:
    if not condition:
        raise RuntimeError(problem)


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.01)


def require_free(*ports: int) -> None:
    """The sites name fixed ports, and must not talk to a stranger that has one of them."""
    for port in ports:
        socket.create_server(("127.0.0.1", port)).close()


def stamp(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat().replace("+00:00", "Z")


class Clock:
    """A wall clock that is a whole number of seconds away from the real one."""

    def __init__(self, start: str) -> None:
        self.offset = round(datetime.fromisoformat(start).timestamp() - time.time())

    def now(self) -> float:
        return time.time() + self.offset

    def stamp(self, seconds_ahead: float) -> str:
        return stamp(self.now() + seconds_ahead)

    def environment(self) -> dict[str, str]:
        require(Path(FAKETIME).exists(), "install libfaketime")
        return {
            "LD_PRELOAD": FAKETIME,
            "FAKETIME": f"{self.offset:+}",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }


class Process:
    def __init__(
        self, command: Sequence[str], folder: Path, clock: Clock | None, scratch: Path
    ) -> None:
        self.scratch = scratch
        self.log = scratch / "log"
        environment = os.environ | {"TAGWARDEN_RUNTIME_DIR": str(scratch)}
        if clock:
            environment |= clock.environment()
        with self.log.open("wb") as log:
            self.child = subprocess.Popen(
                command,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait_for_log(self, text: str, times: int = 1) -> None:
        def is_logged() -> bool:
            log = self.log.read_text()
            require(self.child.poll() is None, f"it ended early:\n{log}")
            return log.count(text) >= times

        wait_until(is_logged, f"`{text}` in the log")

    def stop(self) -> None:
        self.child.send_signal(signal.SIGTERM)
        require(self.child.wait(PATIENCE) == 0, self.log.read_text())

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()


@dataclass
class Bench:
    """The released binary. Whatever is started here ends when `cleanup` closes."""

    binary: Path
    cleanup: ExitStack

    def scratch(self) -> Path:
        folder = Path(tempfile.mkdtemp())
        self.cleanup.callback(shutil.rmtree, folder)
        return folder

    def spawn(
        self, command: Sequence[str], folder: Path, clock: Clock | None
    ) -> Process:
        process = Process(command, folder, clock, self.scratch())
        self.cleanup.callback(process.kill)
        return process

    def start(self, args: Sequence[str], folder: Path, clock: Clock | None) -> Process:
        return self.spawn([str(self.binary), *args], folder, clock)

    def run(self, args: Sequence[str], folder: Path) -> bytes:
        done = subprocess.run(
            [self.binary, *args], cwd=folder, capture_output=True, check=False
        )
        require(done.returncode == 0, f"{args} in {folder}:\n{done.stderr.decode()}")
        return done.stdout

    def broker(self, port: int) -> Process:
        require_free(port)
        command = ["nats-server", "-a", "127.0.0.1", "-p", str(port), "-js", "-sd", "."]
        broker = self.spawn(command, self.scratch(), None)
        broker.wait_for_log("Server is ready")
        return broker
