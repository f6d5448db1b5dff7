"""Decodes a file of LLRP tag reports with sllurp.

Prints the reads, the sum of all their fields, and the CPU seconds that decoding took.
"""

import importlib
import sys
import time
from pathlib import Path

NUMBERS = (
    "AntennaID",
    "PeakRSSI",
    "ChannelIndex",
    "FirstSeenTimestampUTC",
    "LastSeenTimestampUTC",
    "TagSeenCount",
)


def main() -> None:
    # By name, because only the benchmark's own environment has this version.
    message = importlib.import_module("sllurp.llrp").LLRPMessage
    data = Path(sys.argv[1]).read_bytes()
    reads = total = offset = 0
    start = time.process_time()
    while offset < len(data):
        end = offset + int.from_bytes(data[offset + 2 : offset + 6], "big")
        report = message(msgbytes=data[offset:end]).msgdict["RO_ACCESS_REPORT"]
        for tag in report["TagReportData"]:
            reads += 1
            total += int(tag["EPC"], 16)
            for field in NUMBERS:
                total += tag[field]
        offset = end
    print(reads, total % 2**64, time.process_time() - start)


main()
