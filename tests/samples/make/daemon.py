"""A running daemon, which is spoken to over its Unix socket."""

import json
import signal
import socket
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from processes import PATIENCE, Bench, Clock, require, wait_until

Json = dict[str, Any]


def event(name: str, **fields: object) -> Json:
    return {"event": name, **fields}


class Daemon:
    def __init__(
        self, bench: Bench, folder: Path, clock: Clock | None, recording: str
    ) -> None:
        self.folder = folder
        self.reloads = 0
        args = ["run", "--config", "site.toml", "--record", recording]
        self.process = bench.start(args, folder, clock)
        self.process.wait_for_log("started")
        wait_until(lambda: list(self.process.scratch.glob("*.sock")), "the socket")

    def begin(self, line: str, body: Json | list[Json] | str = "") -> HTTPConnection:
        """Sends a request, and does not wait for the answer."""
        connection = HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.settimeout(PATIENCE)
        connection.sock.connect(str(next(self.process.scratch.glob("*.sock"))))
        method, path = line.split()
        kind = "text/xml" if path.startswith("/services") else "application/json"
        text = body if isinstance(body, str) else json.dumps(body)
        connection.request(method, path, text.encode(), {"Content-Type": kind})
        return connection

    def ask(self, line: str, body: Json | list[Json] | str = "") -> tuple[int, str]:
        connection = self.begin(line, body)
        answer = connection.getresponse()
        text = answer.read().decode()
        connection.close()
        return answer.status, text

    def call(self, line: str, body: Json | list[Json] | str = "") -> str:
        status, text = self.ask(line, body)
        require(status < 300, f"{line} gave {status}: {text}")
        return text

    def get(self, path: str) -> Json:
        answer: Json = json.loads(self.call(f"GET {path}"))
        return answer

    def post(self, events: list[Json]) -> Json:
        receipt: Json = json.loads(self.call("POST /events", events))
        return receipt

    def reload(self, site: str) -> None:
        (self.folder / "site.toml").write_text(site)
        self.process.child.send_signal(signal.SIGHUP)
        self.reloads += 1
        self.process.wait_for_log("reloaded the configuration", self.reloads)
