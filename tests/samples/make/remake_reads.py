"""Remakes the expected output that rests on the location model: remake_reads.py BINARY

It changes no input, and no checksum but those of the files that it writes.
"""

import argparse
import hashlib
from contextlib import ExitStack
from pathlib import Path

from processes import Bench

TESTS = Path(__file__).resolve().parents[2]
SITES_WITH_READS = ("ale", "doors", "edge", "warehouse")


def rewrite(top: Path, file: Path, content: bytes) -> None:
    sums = top / "SHA256SUMS"
    name = f"  {file.relative_to(top)}\n"
    old, new = (hashlib.sha256(it).hexdigest() for it in (file.read_bytes(), content))
    sums.write_text(sums.read_text().replace(old + name, new + name))
    file.write_bytes(content)


def remake(bench: Bench) -> None:
    golden, samples = TESTS / "golden", TESTS / "samples"
    for folder in golden.glob("reads/*"):
        args = ["replay", *(folder / "args").read_text().splitlines()]
        rewrite(golden, folder / "expected.jsonl", bench.run(args, folder))
    for site in SITES_WITH_READS:
        for name in ("run.rec", "resumed-reads.rec"):
            for recording in samples.glob(f"format-1/{site}-*/{name}"):
                args = ["replay", "--config", "site.toml", name]
                printed = bench.run(args, recording.parent)
                rewrite(samples, recording.with_suffix(".jsonl"), printed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    with ExitStack() as cleanup:
        remake(Bench(parser.parse_args().binary.resolve(), cleanup))


if __name__ == "__main__":
    main()
