"""Queries a daemon with OpenEPCIS's client, and prints the raw answers for the schema to judge.

Arguments: the daemon's address, a key, and how many tags have entered its one room.
"""

import json
import sys
from urllib.parse import quote

import requests
from openepcis_client.core.client import Client
from openepcis_client.core.config import ClientConfig
from openepcis_client.core.errors import OpenEpcisError
from openepcis_client.events.service import Query

address, key, tags = sys.argv[1], sys.argv[2], int(sys.argv[3])
base = f"{address}/epcis"
ROOM = "urn:epc:id:sgln:0614141.00777.1"


class Key:
    def __init__(self, token):
        self.token = token

    def bearer(self):
        return self.token

    def invalidate(self):
        pass


client = Client(ClientConfig(base), Key(key))
query = Query(client)
assert query.check() == ""
assert "credential" in Query(Client(ClientConfig(base), Key("wrong"))).check()

# Each tag enters the hall and then the room.
events = list(query.since("2020-01-01T00:00:00+01:00", per_page=7))
assert len({event["eventID"] for event in events}) == len(events) == 2 * tags
times = [event["recordTime"] for event in events]
assert list(query.since(times[-1], per_page=1)) == events[times.index(times[-1]) :]
epc = events[0]["epcList"][0]
assert query.for_epc(epc) == [event for event in events if event["epcList"] == [epc]]


def ask(path, headers=None, **parameters):
    """Follows the `Link` headers, as the standard has it."""
    headers = {
        "Authorization": f"Bearer {key}",
        "GS1-EPCIS-Max": "2.0",
        **(headers or {}),
    }
    answer = requests.get(base + path, {"perPage": 9, **parameters}, headers=headers)
    found = []
    while True:
        assert answer.ok, answer.text
        print(json.dumps(answer.json()))
        found += answer.json()["epcisBody"]["queryResults"]["resultsBody"]["eventList"]
        if "next" not in answer.links:
            return found
        answer = requests.get(answer.links["next"]["url"], headers=headers)


in_room = [event for event in events if event["readPoint"]["id"] == ROOM]
hall = events[0]["readPoint"]["id"]
pattern = epc.replace(":id:", ":idpat:").rsplit(".", 1)[0] + ".*"
assert len(in_room) == tags
for found, expected in [
    (ask("/events"), events),
    (ask(f"/events/{events[5]['eventID']}"), [events[5]]),
    (
        ask("/events", EQ_eventID=f"{events[1]['eventID']}|{events[8]['eventID']}"),
        [events[1], events[8]],
    ),
    (ask("/eventTypes/ObjectEvent/events", EQ_action="ADD|OBSERVE"), events),
    (ask("/eventTypes/AggregationEvent/events"), []),
    (ask("/bizSteps/storing/events"), in_room),
    (ask("/events", EQ_bizStep="urn:epcglobal:cbv:bizstep:storing|shipping"), in_room),
    (ask("/dispositions/active/events"), in_room),
    (ask(f"/readPoints/{quote(ROOM, safe='')}/events"), in_room),
    (ask(f"/bizLocations/{quote(ROOM, safe='')}/events"), in_room),
    (ask("/events", WD_readPoint=hall), events),
    (
        ask("/events", MATCH_epc=pattern),
        [e for e in events if e["epcList"][0].startswith(epc.rsplit(".", 1)[0])],
    ),
    (ask("/events", MATCH_parentID=epc), []),
    (ask("/events", LT_recordTime=times[0]), []),
    (
        ask(
            "/events",
            GE_eventTime="2020-01-01T00:00:00Z",
            LT_eventTime="2100-01-01T00:00:00Z",
        ),
        events,
    ),
]:
    assert found == expected, (found, expected)
link = ask("/events", {"GS1-EPC-Format": "Always_GS1_Digital_Link"})[0]["epcList"][0]
assert link.startswith("https://") and query.for_epc(link) == query.for_epc(epc)

for path, parameters, status, exception in [
    ("/events", {"EQ_quantity": 1}, 400, "QueryParameterException"),
    ("/events", {"EQ_action": "MOVE"}, 400, "QueryParameterException"),
    (
        "/events",
        {"GE_recordTime": "2026-03-02T08:00:00"},
        400,
        "QueryParameterException",
    ),
    ("/events", {"nextPageToken": "x"}, 400, "QueryParameterException"),
    ("/events/urn:uuid:1", {}, 404, "NoSuchNameException"),
    ("/queries", {}, 404, "NoSuchNameException"),
]:
    try:
        client.get(path, parameters)
    except OpenEpcisError as error:
        assert (error.status, error.problem["type"]) == (
            status,
            f"epcisException:{exception}",
        )
    else:
        raise AssertionError(f"{path} {parameters} was not refused")
