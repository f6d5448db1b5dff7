"""A scenario that the release serves over LLRP, and the time that has passed in it."""

import json
import time
import tomllib

from processes import Bench, Clock, require_free


class Simulator:
    def __init__(self, bench: Bench, scenario: str, port: int, clock: Clock) -> None:
        readers = len(tomllib.loads(scenario)["reader"])
        require_free(*range(port, port + readers))
        folder = bench.scratch()
        (folder / "scenario.toml").write_text(scenario)
        args = ["simulate", "scenario.toml", "--listen", f"127.0.0.1:{port}"]
        self.process = bench.start(args, folder, clock)
        self.process.wait_for_log('"listening"', readers)
        self.start = time.monotonic()

    def wait_until(self, second: float) -> None:
        time.sleep(max(0.0, self.start + second - time.monotonic()))

    def lamps(self) -> dict[str, str]:
        """The level of each `reader:port` that a client has set."""
        lines = self.process.log.read_text().splitlines()
        news = [json.loads(line) for line in lines if line.startswith("{")]
        changes = [item for item in news if item["type"] == "output"]
        return {f"{it['reader']}:{it['port']}": it["level"] for it in changes}
