"""Every operator in every context, part-way. No reader is ever reached."""

import time
from pathlib import Path

from processes import Bench, require_free
from sample import Sample, site_file

from daemon import Json, event

A, B, C, N = (f"event({name}, x)" for name in "abcn")
OPERATORS = {
    "or": f"seq(or({A}, {N}), {C})",
    "and": f"and({A}, {C})",
    "and-reversed": f"and({C}, {B})",
    "seq": f"seq({A}, {B}, {C})",
    "not": f"not({A}, {N}, {C})",
    "not-after": f"not({A}, {N}, 7s)",
    "not-before": f"not(5m, {N}, {C})",
    "each": f"each({A}, {B}, {C})",
    "every": f"every({A}, 7s, {C})",
    "collect": f"collect({A}, {B}, {C})",
    "collect-timed": f"collect({A}, {B}, 7s)",
    "tally": f"tally({A}, 2s, {B}, {C})",
}
CONTEXTS = ("sequence", "conjunction", "duration")

SSCC = "006141410000000012"
PALLET = "urn:epc:id:sscc:0614141.0000000002"
PALLET_HEX = "3114257BF400000003000000"
CASE_HEX = "3054257BF400004000000001"


def site(extra: str) -> str:
    tables = [
        f'[[rule]]\nname = "{name}-{context}"\nwhen = "{when}"\n'
        f'within = "{"1m" if name == "every" else "10m"}"\ncontext = "{context}"\n'
        for name, when in OPERATORS.items()
        for context in CONTEXTS
    ]
    return "\n".join([site_file("rules.toml"), extra, *tables])


def beginnings() -> list[Json]:
    return [
        *(event("a", x=x) for x in "112"),
        *(event("b", x=x) for x in "112"),
        event("n", x="2"),
        event("shift"),
        *(event("picked", item=item) for item in "pqq"),
        event("shipped", item="p"),
        event("shift"),
        event("a", x="never-closed"),
        event("bell"),
        event("bell"),
        event("order", x="1", y="1"),
        event("order", x="1", y="2"),
        event("line", x="1"),
        event("left", x="1"),
        event("right", y="1"),
        event("opened"),
        *(event("scanned", item=item) for item in "ppq"),
        event("closed"),
        event("opened"),
        *(event("scanned", item=item) for item in "rrs"),
        *(event("queued", ticket=ticket) for ticket in range(4)),
        *(event("released", pallet=it) for it in (SSCC, PALLET, PALLET_HEX)),
        event("fault", door="door-1"),
        event("fault", door="door-2"),
        event("held", pallet=SSCC),
        event("divert"),
        event("packed", tag=CASE_HEX, container=PALLET_HEX),
        event("packed", tag="urn:epc:id:sgtin:0614141.000001.2", container=SSCC),
        event("load-open", load="L0", at="door-1", expect=[SSCC]),
        event("load-close", load="L0"),
        event(
            "load-open",
            load="L1",
            at="door-1",
            expect=[PALLET, {"gtin": "80614141123458", "quantity": 12, "line": 7}],
        ),
        event("load-open", load="L1", at="door-2"),
        *(event("beat", x="1", n=n) for n in range(14)),
        event("ask", x="1"),
        event("ask", x="2"),
        event("old-rule"),
    ]


FINISH = [
    event("b", x="1"),
    *(event("c", x=x) for x in "123"),
    event("shipped", item="p"),
    event("shipped", item="q"),
    event("paid", y="2"),
    event("right", y="1"),
    event("right", y="2"),
    event("closed"),
    event("audited", x="1"),
    event("bell"),
    event("served"),
    event("burst-over"),
    *(event("gone", pallet=it) for it in (SSCC, PALLET, PALLET_HEX)),
    event("mended", door="door-1"),
    event("mended", door="door-2"),
    event("unpacked", tag=CASE_HEX, container=PALLET_HEX),
    event("load-close", load="L1"),
    event("rest", x="1"),
    event("answer", x="2"),
    event("new-rule-ends"),
]

OLD_RULE = """[[rule]]
name = "removed"
when = "seq(event(old-rule), event(c))"
within = "10m"
"""
NEW_RULE = """[[rule]]
name = "added"
when = "seq(event(new-rule), event(new-rule-ends))"
within = "10m"
"""


def make(bench: Bench, folder: Path) -> None:
    require_free(15101)
    sample = Sample(bench, folder, 15100, site(OLD_RULE))
    daemon = sample.start()
    sample.post(*beginnings())
    time.sleep(1.3)
    if sample.is_killed:
        daemon = sample.restart()
        time.sleep(0.1)
    else:
        # These are more events than a detection's evidence holds.
        sample.post(event("burst"))
        bits = [event("bit", time=sample.clock.stamp(0.01))] * 1003
        sample.post(*bits, event("burst-ends", time=sample.clock.stamp(0.05)))
    sample.receiver.close()
    daemon.reload(site(NEW_RULE))
    time.sleep(0.1)
    sample.post(
        event("new-rule"),
        event("served"),
        event("load-open", load="L1", at="door-1"),
        *(event(name, x="whole") for name in "abc"),
        event("a", x="3"),
        event("b", x="3"),
        event("too-old", time=sample.clock.stamp(-60)),
        event("too-new", time=sample.clock.stamp(7200)),
        event("ask", x="4"),
        event("answer", x="4"),
        # This arrives last and happened between the two, so their match is retracted.
        event("cancel", x="4", time=sample.clock.stamp(-0.005)),
    )
    time.sleep(1.1 if sample.is_killed else 2.1)
    sample.post(
        event("b", x="3"),
        event("answer", x="1"),
        event("beat", x="1", n=14),
        event("rest", x="1"),
        event("mended", door="door-2"),
        event("fault", door="door-2"),
        *[event("ahead", time=sample.clock.stamp(3))] * 20,
    )
    sample.end(keep_log=sample.is_killed)
    sample.resume(FINISH, linger=17)
