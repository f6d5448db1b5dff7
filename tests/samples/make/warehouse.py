"""Places, containment, a dock door, a gated tunnel and lamps, from simulated reads."""

import time
from pathlib import Path

from processes import Bench, require_free
from sample import Sample, site_file, write_json
from simulator import Simulator

from daemon import Daemon, Json, event

END = 17.0
STAGED, SHIPPED, WRONG, HALF_WAY = (
    f"urn:epc:id:sscc:0614141.{serial:010}" for serial in (1, 2, 3, 4)
)
CASE = "urn:epc:id:sgtin:0614141.000009.1"
CASE_HEX = "3054257BF400024000000001"
PALLET_HEX = "3114257BF400000063000000"


def site(is_reloaded: bool) -> str:
    """The reload puts a reader, a place and a portal before the others, and drops one of each."""
    head, first, common, last = site_file("warehouse.toml").split("# ---\n")
    return head + first + common if is_reloaded else head + common + last


def carton(name: str, quantity: int) -> Json:
    line = {"gtin": "00614141000074", "quantity": quantity}
    return event("load-open", load=name, at="tunnel", expect=[line])


def make(bench: Bench, folder: Path) -> None:
    require_free(15208, 15209)
    sample = Sample(bench, folder, 15200, site(is_reloaded=False))
    # A clean stop waits 5 s for the outputs, and the scenario waits with it.
    gap = 0 if sample.is_killed else 5
    scenario = site_file("warehouse-scenario.toml").replace(
        "GAP", f"{gap * 1000 + 1}ms"
    )
    simulator = Simulator(bench, scenario, 15201, sample.clock)
    daemon = sample.start()
    expect = [STAGED, SHIPPED, HALF_WAY]
    sample.post(
        event("shift-starts"),
        event("packed", tag=CASE_HEX, container=PALLET_HEX),
        event("packed", case="(01)00614141000098(21)2", pallet="006141410000000982"),
        event("load-open", load="L1", at="door-1", expect=expect),
        *(carton(f"C{n}", 2) for n in (1, 2, 3, 4)),
    )
    simulator.wait_until(7)
    sample.receiver.close()
    daemon.reload(site(is_reloaded=True))
    simulator.wait_until(END - 3)
    sample.post(
        event("load-open", load="L2", at="door-0", expect=[CASE]),
        event("load-close", load="L2"),
        event("unpacked", case="urn:epc:id:sgtin:0614141.000001.201", pallet=SHIPPED),
    )
    simulator.wait_until(END)
    sample.post(
        event("load-open", load="L1", expect=[*expect, "006141410000000999"]),
        event("load-open", load="L3", at="door-0", expect=[CASE]),
        carton("C5", 1),
        event("load-close", load="C4"),
    )
    sample.end()

    def go_on(daemon: Daemon) -> None:
        time.sleep(1)
        write_json(folder / "lamps.json", simulator.lamps())
        simulator.wait_until(END + gap + 12)
        daemon.post([event("load-close", load="L1"), event("shift-ends")])
        simulator.wait_until(END + gap + 16)

    sample.resume_with_reads(simulator, go_on)
    finish = [
        event("unpacked", tag=CASE_HEX, container=PALLET_HEX),
        event("invoiced", pallet=SHIPPED),
        event("invoiced", pallet=WRONG),
        event("counted", pallet=STAGED),
        event("load-close", load="L1"),
        event("load-close", load="L3"),
        event("shift-ends"),
    ]
    sample.resume(finish, linger=18)
