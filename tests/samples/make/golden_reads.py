"""The golden replays whose inputs hold reads."""

from pathlib import Path

from golden import Files, asking_for, eager, simulate, write
from processes import Bench

# The scenarios as shipped have more cases than a golden replay needs.
FEWER_CASES = {
    "cases = [15, 30]": "cases = 5",
    "pack = [10, 30]": "pack = 4",
    "drop = [0, 3]": "drop = 1",
    "drop = [0, 1]": "drop = 1",
    "cases = [6, 24]": "cases = [2, 5]",
    "cases = 12": "cases = 2",
    "cases = 8": "cases = 2",
    'every = "30s"': 'every = "30s"\ntimes = 1',
}

DOOR = """
door = [{{ name = "{door}", reader = "{reader}" }}]
load = [{{ move = "{move}", cases = 1, start = "{start}", every = "10s", times = {trips} }}]
"""


def two_sites(bench: Bench, config: Path, out: Path) -> None:
    """Eight pallets leave the factory, and five of them reach the depot."""
    for edge, reader, move, start, trips in (
        ("factory", "shipping", "out", "1s", 8),
        ("depot", "receiving", "in", "9s", 5),
    ):
        scenario = DOOR.format(
            door=f"{edge}-door", reader=reader, move=move, start=start, trips=trips
        )
        site = (config / f"two-sites/{edge}.toml").read_text()
        write(
            bench, out / f"two-sites-{edge}", site, simulate(bench, scenario, 50, None)
        )


def make(bench: Bench, source: Path, out: Path) -> None:
    config = source / "config"

    def site(name: str) -> str:
        return (config / name / "site.toml").read_text()

    def reads(path: str, rate: int, duration: str | None = None) -> Files:
        scenario = (config / path).read_text()
        for many, few in FEWER_CASES.items():
            scenario = scenario.replace(many, few)
        return simulate(bench, scenario, rate, duration)

    warehouse = reads("warehouse/scenario.toml", 100, "40s")
    loading = reads("pallet-loading/scenario.toml", 50, "3m")
    counts = reads("pallet-counts/scenario.toml", 50, "100s")
    crib = reads("tool-crib/scenario.toml", 50)
    tunnel = reads("pack-station/scenario.toml", 200, "16s")
    sparse = reads("warehouse/scenario.toml", 20, "40s")
    impatient = site("warehouse").replace('lateness = "1s"', 'lateness = "600ms"')
    goldens = {
        "warehouse": (site("warehouse"), warehouse),
        "warehouse-every-record": (asking_for(impatient, "read", "relay"), sparse),
        "dock": (site("dock"), reads("dock/scenario.toml", 60)),
        "pack-station": (site("pack-station"), tunnel),
        "tool-crib": (site("tool-crib"), crib),
        "tool-crib-eager": (eager(site("tool-crib")), crib),
        "pallet-loading": (site("pallet-loading"), loading),
        "pallet-shipping": (site("pallet-shipping"), loading),
        "pallet-counts": (site("pallet-counts"), counts),
        "pallet-counts-eager": (eager(site("pallet-counts")), counts),
    }
    for name, (text, inputs) in goldens.items():
        write(bench, out / name, text, inputs)
    two_sites(bench, config, out)
