"""Makes the golden replays: goldens.py RELEASED_BINARY RELEASED_SOURCE NEW_FOLDER

It needs libfaketime, nats-server, and the loopback port 15609.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import golden_events
import golden_reads
from processes import Bench


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("binary", "source", "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    args.out.mkdir()
    with ExitStack() as cleanup:
        bench = Bench(args.binary.resolve(), cleanup)
        golden_reads.make(bench, args.source, args.out / "reads")
        golden_events.make(bench, args.source, args.out / "events")


if __name__ == "__main__":
    main()
