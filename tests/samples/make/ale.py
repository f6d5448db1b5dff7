"""ALE definitions, subscriptions and cycles, over readers that have every kind of trouble."""

import time
from pathlib import Path

from processes import Bench
from sample import Sample, site_file, write_json
from simulator import Simulator

from daemon import Daemon, Json, event

END = 7.0
COUNT = "urn:tagwarden:trigger:http:count"
SMOOTHING = {
    "observed_count": 3,
    "observed_time": "2s",
    "glimpsed_timeout": "1m",
    "lost_timeout": "2m",
}


def site(is_reloaded: bool) -> str:
    common, old, new = site_file("ale.toml").split("# ---\n")
    return common + (new if is_reloaded else old)


def counted(reader: str) -> Json:
    sets = ("current", "additions", "deletions")
    reports = [{"name": name, "set": name} for name in sets]
    return {"readers": [reader], "stop_triggers": [COUNT], "reports": reports}


def soap(daemon: Daemon, operation: str, content: str) -> None:
    daemon.call(
        "POST /services/ALEService",
        '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>'
        f'<a:{operation} xmlns:a="urn:epcglobal:ale:wsdl:1">{content}</a:{operation}>'
        "</s:Body></s:Envelope>",
    )


def subscribe(daemon: Daemon, spec: str, file: str) -> None:
    daemon.call(f"POST /ale/specs/{spec}/subscribers", {"uri": f"file:///{file}.xml"})


def define(daemon: Daemon) -> None:
    daemon.call("POST /ale/readers/smooth", {"readers": ["shelf:2"]})
    daemon.call("PUT /ale/readers/smooth", {"readers": ["flaky"]})
    daemon.call("PATCH /ale/readers/smooth", {"readers": ["shelf:1"]})
    daemon.call("PATCH /ale/readers/smooth", {"add_readers": ["shelf:2", "flaky"]})
    daemon.call("PATCH /ale/readers/smooth", {"remove_readers": ["flaky"]})
    daemon.call("PATCH /ale/readers/smooth", {"smoothing": SMOOTHING})
    daemon.call("POST /ale/readers/mixed", {"readers": ["crib", "flaky"]})
    daemon.call("POST /ale/readers/passing", {"readers": ["shelf"]})
    daemon.call("DELETE /ale/readers/passing")
    for name, reader in (
        ("smoothed", "smooth"),
        ("mixed", "mixed"),
        ("doomed", "crib"),
    ):
        daemon.call(f"POST /ale/specs/{name}", counted(reader))
        subscribe(daemon, name, name)
    subscribe(daemon, "mixed", "leaver")
    subscribe(daemon, "changes", "changes")
    daemon.call("POST /ale/specs/idle", counted("shelf"))
    spec = site_file("ale-stock.xml").split("\n", 1)[1].replace("ale:ECSpec", "spec")
    soap(daemon, "Define", f"<specName>soap</specName>{spec}")
    uri = "<notificationURI>file:///soap.xml</notificationURI>"
    soap(daemon, "Subscribe", f"<specName>soap</specName>{uri}")


def definitions(daemon: Daemon) -> Json:
    paths = [f"/ale/readers/{name}" for name in daemon.get("/ale/readers")["readers"]]
    for name in daemon.get("/ale/specs")["specs"]:
        paths += [f"/ale/specs/{name}", f"/ale/specs/{name}/subscribers"]
    return {path: daemon.get(path) for path in ["/ale/readers", "/ale/specs", *paths]}


def make(bench: Bench, folder: Path) -> None:
    sample = Sample(bench, folder, 15300, site(is_reloaded=False))
    (folder / "stock.xml").write_text(site_file("ale-stock.xml"))
    (folder / "subscribers").mkdir()
    simulator = Simulator(bench, site_file("ale-scenario.toml"), 15301, sample.clock)
    daemon = sample.start()
    define(daemon)
    sample.post(event("audit-starts"), event("noted", n=1), event("noted", n=2))
    simulator.wait_until(1)
    sample.receiver.close()
    simulator.wait_until(3)
    daemon.call("POST /ale/triggers/count")
    waiting = [
        daemon.begin("POST /ale/specs/idle/poll"),
        daemon.begin("POST /ale/immediate", counted("crib")),
    ]
    abandoned = daemon.begin("POST /ale/specs/mixed/poll")
    simulator.wait_until(END - 2.5)
    daemon.reload(site(is_reloaded=True))
    # Orders of every kind are still unsettled at the end.
    simulator.wait_until(END - 0.5)
    abandoned.close()
    daemon.reload(site(is_reloaded=True) + LAST_REPORT)
    daemon.call("PATCH /ale/readers/mixed", {"add_readers": ["shelf:1"]})
    daemon.call("POST /ale/triggers/other")
    subscribe(daemon, "smoothed", "newcomer")
    waiting += [
        daemon.begin("POST /ale/specs/smoothed/poll"),
        daemon.begin("DELETE /ale/specs/doomed"),
        daemon.begin("DELETE /ale/specs/mixed/subscribers?uri=file:///leaver.xml"),
    ]
    simulator.wait_until(END)
    sample.post(event("noted", n=3))
    sample.end()
    for connection in waiting:
        connection.close()

    def count(daemon: Daemon) -> None:
        write_json(folder / "ale.json", definitions(daemon))
        daemon.call("POST /ale/triggers/count")

    def go_on(daemon: Daemon) -> None:
        time.sleep(7)
        daemon.call("POST /ale/triggers/count")
        time.sleep(0.2)

    sample.resume_with_reads(simulator, go_on)
    sample.resume([event("audit-ends")], linger=2, calls=count)


LAST_REPORT = f"""
[[report]]
name = "last"
readers = ["crib"]
stop_triggers = ["{COUNT}"]
"""
