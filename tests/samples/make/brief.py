"""A run so short that it can keep the SQLite log, which even a clean stop leaves behind."""

from pathlib import Path

from processes import Bench
from sample import Sample, site_file

from daemon import event


def make(bench: Bench, folder: Path) -> None:
    sample = Sample(bench, folder, 15800, site_file("brief.toml"))
    sample.receiver.close()
    sample.start()
    orders = [event("ordered", order=n) for n in (1, 2)]
    sample.post(*orders, event("paid", order=1))
    sample.end(keep_log=True)
    sample.resume([event("paid", order=2)], linger=0.1)
