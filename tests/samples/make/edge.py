"""An edge at a conveyor, whose backlog holds every type of record."""

import time
from pathlib import Path

from processes import Bench, stamp
from sample import Sample, site_file
from simulator import Simulator

from daemon import Daemon, event

END = 6.0


def make(bench: Bench, folder: Path) -> None:
    sample = Sample(bench, folder, 15400, site_file("edge.toml"))
    simulator = Simulator(bench, site_file("edge-scenario.toml"), 15401, sample.clock)
    sample.start()
    sample.post(event("batch-starts"), event("noted", n=1))
    simulator.wait_until(1.5)
    sample.receiver.close()
    sample.post(event("too-old", time=sample.clock.stamp(-60)))
    simulator.wait_until(END - 1.5)
    # A kill comes while these are settling, so that some have not yet been relayed.
    first = sample.clock.now() + 0.48
    times = [stamp(first + n / 4000) for n in range(200 if sample.is_killed else 2)]
    sample.post(*(event("dense", time=at) for at in times))
    time.sleep(first + 1.02 - sample.clock.now())
    sample.post(event("noted", n=99))
    sample.end()

    def go_on(daemon: Daemon) -> None:
        time.sleep(3)
        daemon.post([event("batch-ends")])

    sample.resume_with_reads(simulator, go_on)
    sample.resume([event("batch-ends")], linger=2)
