"""Makes the format-1 samples: samples.py RELEASED_BINARY NEW_FOLDER [SITE...]

It needs libfaketime, nats-server, and the loopback ports from 15100 to 15800.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import ale
import brief
import detector
import doors
import edge
import rules
import warehouse
from processes import Bench

BOTH = ("killed", "stopped")
MAKERS = {
    "rules": (rules.make, BOTH),
    "warehouse": (warehouse.make, BOTH),
    "ale": (ale.make, BOTH),
    "edge": (edge.make, BOTH),
    "detector": (detector.make, BOTH),
    "doors": (doors.make, ("stopped",)),
    "brief": (brief.make, ("stopped",)),
}


def make(binary: Path, out: Path, site: str) -> None:
    maker, endings = MAKERS[site]
    for ending in endings:
        with ExitStack() as cleanup:
            maker(Bench(binary, cleanup), out / f"{site}-{ending}")
        print(f"made {site}-{ending}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("sites", nargs="*", default=list(MAKERS))
    args = parser.parse_args()
    binary, out = args.binary.resolve(), args.out.resolve()
    out.mkdir()
    with ThreadPoolExecutor(len(MAKERS)) as pool:
        jobs = [pool.submit(make, binary, out, site) for site in args.sites]
    failures = [error for job in jobs if (error := job.exception())]
    if failures:
        raise BaseExceptionGroup("some samples were not made", failures)


if __name__ == "__main__":
    main()
