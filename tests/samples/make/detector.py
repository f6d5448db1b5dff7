"""One of two detectors, fed by two real edges through NATS. One edge falls silent."""

import shutil
from pathlib import Path

from processes import Bench, require_free
from sample import Sample, site_file
from simulator import Simulator

from daemon import Daemon, event

BROKER = 15509
ORDERS = [f"order-{n}" for n in range(8)]
PALLETS = [f"urn:epc:id:sscc:0614141.{serial:010}" for serial in range(1, 5)]


def make(bench: Bench, folder: Path) -> None:
    require_free(15508)
    sample = Sample(bench, folder, 15500, site_file("detector.toml"))
    broker = bench.broker(BROKER)
    scenario = site_file("detector-scenario.toml")
    simulator = Simulator(bench, scenario, 15501, sample.clock)
    edges = {name: bench.scratch() for name in ("factory", "depot")}
    for name, place in edges.items():
        (place / "site.toml").write_text(site_file(f"detector-{name}.toml"))
    sample.start()
    factory, depot = (Daemon(bench, it, sample.clock, "rec") for it in edges.values())
    sample.post(event("noted", n=1), event("noted", n=2))
    factory.post([event("ordered", order=order) for order in ORDERS])

    # The depot loses its state, which leaves a gap in its relays.
    simulator.wait_until(2.5)
    sample.receiver.close()
    depot.process.stop()
    shutil.rmtree(edges["depot"] / "state")
    depot = Daemon(bench, edges["depot"], sample.clock, "rec")
    simulator.wait_until(10)
    depot.process.kill()
    factory.post([event("ordered", order=f"late-{order}") for order in ORDERS])
    simulator.wait_until(11.5)
    sample.post(event("noted", n=3))
    factory.process.kill()
    sample.end()
    simulator.process.stop()
    broker.kill()
    finish = [
        *(event("arrived", pallet=pallet) for pallet in PALLETS),
        *(event("paid", order=order) for order in ORDERS),
        *(event("paid", order=f"late-{order}") for order in ORDERS),
    ]
    sample.resume(finish, linger=10)
