"""Three busy doors, stopped while passages are undecided and loads are closing."""

from pathlib import Path

from processes import Bench
from sample import Sample, site_file
from simulator import Simulator

from daemon import event

END = 9.0
PALLET = "urn:epc:id:sscc:0614141.0000000001"
CASES = [f"urn:epc:id:sgtin:0614141.000001.{serial}" for serial in (101, 102)]
ONE_CASE = [{"gtin": "00614141000012", "quantity": 1}]


def make(bench: Bench, folder: Path) -> None:
    sample = Sample(bench, folder, 15700, site_file("doors.toml"))
    simulator = Simulator(bench, site_file("doors-scenario.toml"), 15701, sample.clock)
    sample.start()
    sample.post(
        event("shift-starts"),
        event("load-open", load="L2", at="door-2", expect=ONE_CASE),
        *(event("packed", case=case, pallet=PALLET) for case in CASES),
    )
    simulator.wait_until(4)
    sample.receiver.close()
    simulator.wait_until(END - 1.5)
    sample.post(event("load-close", load="L2"))
    simulator.wait_until(END)
    sample.end()
    simulator.process.stop()
    sample.resume([event("shift-ends")], linger=17)
