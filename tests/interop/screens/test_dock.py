"""A dock with keys, a catalogue and hostile names, through a day's troubles. The tests run in order."""

import re
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from conftest import DESK, PHONE, WALL, assert_sound, eventually
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
LOAD = f"L1 {MARKUP} #?/%"
WRONG, RIGHT, DELAYED, ABSENT = (
    "006141410000000012",
    "006141410000000029",
    "006141410000000036",
    "006141410000000999",
)

SCENARIO = """
reader = [{ name = "a" }, { name = "b" }, { name = "c", quirks = ["outage@8s..22s"] }]
door = [
    { name = "door-10", reader = "a" },
    { name = "door-2", reader = "b", at = [20, 0] },
    { name = "gate", reader = "c", at = [40, 0] },
]
load = [
    { door = "door-10", cases = 2, at = [0, -6], path = [{ wait = "7s" }, { to = [0, 9] }] },
    { door = "door-2", cases = 2, at = [0, -6], path = [{ wait = "7s" }, { to = [0, 9] }] },
    { door = "gate", start = "9s", at = [0, -6], path = [{ to = [0, 9] }] },
]
"""


class Receiver(BaseHTTPRequestHandler):
    """Refuses any batch with a detection of the markup, so that there are dead letters."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(400 if b"noted" in body else 200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def dock(site):
    receiver = ThreadingHTTPServer(("127.0.0.1", 0), Receiver)
    threading.Thread(target=receiver.serve_forever, daemon=True).start()
    site.write("dock.toml", SCENARIO)
    site.write(
        "products.csv", f"gtin,name,{MARKUP}\n614141000012,Oats {MARKUP},{MARKUP}"
    )
    site.write("viewer", "look")
    site.write("clerk", "act")
    a, b, c = site.simulate(3, "dock.toml")
    site.write(
        "site.toml",
        f"""
        site = {{ name = '{MARKUP}', state_dir = 'state', time_zone = 'Asia/Kolkata' }}
        ordering.max_lateness = '3s'
        catalog.products = 'products.csv'
        reader = [{{ name = 'a', address = '{a}' }}, {{ name = 'b', address = '{b}' }}, {{ name = 'c', address = '{c}', catch_up = '1s' }}]
        class = [{{ name = 'case', epc = ['30'] }}, {{ name = 'pallet', epc = ['31'], holds = ['case'] }}]
        place = [{{ name = '{MARKUP}' }}]
        portal = [
            {{ name = 'door-10', inner = ['a:1', 'a:2'], outer = ['a:3', 'a:4'], outer_place = '{MARKUP}' }},
            {{ name = 'door-2', inner = ['b:1', 'b:2'], outer = ['b:3', 'b:4'] }},
            {{ name = 'gate', inner = ['c:1', 'c:2'], outer = ['c:3', 'c:4'] }},
        ]
        manifest = [{{ name = 'm', class = 'pallet', at = ['door-10', 'door-2', 'gate'] }}]
        rule = [
            {{ name = 'wrong-pallet', when = 'unexpected(pallet, portal)', emit = 'eager' }},
            {{ name = '<b>noted</b>', when = 'event(noted, text)' }},
        ]
        output = [{{ name = 'wms', url = 'http://127.0.0.1:{receiver.server_port}/' }}]
        [api]
        listen = '127.0.0.1:{site.port}'
        key = [{{ name = 'viewer', role = 'read', token_file = 'viewer' }}, {{ name = 'clerk', role = 'post', token_file = 'clerk' }}]
        """,
    )
    site.start()
    site.key = "act"
    eventually(lambda: site.ask("status")["readers_up"] == 3)
    goods = {"gtin": "614141000012", "quantity": 2}
    site.ask(
        "events",
        {
            "event": "load-open",
            "load": LOAD,
            "at": "door-10",
            "expect": [ABSENT, goods],
        },
    )
    site.ask(
        "events",
        {"event": "load-open", "load": "L2", "at": "door-2", "expect": [RIGHT]},
    )
    site.ask(
        "events",
        {
            "event": "noted",
            "text": MARKUP,
            "id": "i7",
            "type": "t7",
            "since": "s7",
            "confidence": "c7",
        },
    )
    yield site
    receiver.shutdown()


def find(page, text):
    page.get_by_role("searchbox").fill(text)
    page.keyboard.press("Enter")


def test_a_door_screen_signs_in_for_good_and_names_a_wrong_pallet(dock, visit):
    page = visit(dock.address + "door/door-10", WALL)
    page.get_by_label("Token").fill("guess")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
    assert_sound(page)
    page.get_by_label("Token").fill("look")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text(f"Load {LOAD}")
    again = page.context.new_page()
    page.close()
    again.goto(dock.address + "door/door-10")
    expect(again.locator("h2")).to_have_text("Wrong pallet")
    expect(again.get_by_role("listitem")).to_have_text(WRONG)
    assert_sound(again)
    again.goto(dock.address + "door/door-3")
    expect(again.locator("main")).to_contain_text("unknown door `door-3`")


def test_a_load_names_its_pallets_and_a_read_only_key_cannot_change_it(dock, visit):
    page = visit(dock.address, key="look")
    expect(page.locator(".doors h3")).to_have_text(["door-2", "door-10", "gate"])
    page.locator(".attention").get_by_role("link", name=LOAD).click()
    expect(page.locator("[data-key=Extra] li")).to_have_text(WRONG)
    expect(page.locator("[data-key='Still to come'] li")).to_have_text(
        [ABSENT, f"2 \N{MULTIPLICATION SIGN} Oats {MARKUP}"]
    )
    expect(page.locator("main")).to_contain_text("This key may only read")
    expect(page.locator("main button")).to_have_count(0)
    page.get_by_role("link", name=ABSENT).click()
    expect(page.locator("main")).to_contain_text(
        f"Load {LOAD} at door-10 is waiting for it"
    )


def test_search_takes_last_digits_and_shown_labels_and_gives_reasons(dock, visit):
    page = visit(dock.address + "#100%", key="look")
    expect(page.locator("main")).to_contain_text("Nothing matches")
    find(page, RIGHT[-6:])
    expect(page.locator(".lead")).to_contain_text(
        re.compile(r"Left through door-2 on load L2, \d+ \w+ \d\d:")
    )
    expect(page.locator(".choices [aria-current]")).to_contain_text("door-2 out")
    expect(page.locator("figcaption")).to_contain_text(
        re.compile("b:1 door-2 inner.*b:4 door-2 outer")
    )
    expect(page.locator(".plot canvas")).to_be_visible()
    find(page, f"Oats {MARKUP} #101")
    expect(page.locator(".lead")).to_contain_text(f"In {MARKUP} for")
    find(page, DELAYED)
    expect(page.locator("[data-key=Reasons]")).to_contain_text(
        "its reads were not used: the last came delayed by"
    )


def test_history_shows_every_field_of_evidence_and_exports(dock, visit):
    page = visit(dock.address + "#/history", key="look")
    page.get_by_label("Rule").select_option("<b>noted</b>")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_text("Evidence").click()
    expect(page.locator(".evidence")).to_contain_text(
        re.compile("confidence c7.*id i7.*since s7.*text <img.*type t7")
    )
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 2
    page.get_by_label("From").fill("soon")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("write a time like")


def test_a_refresh_keeps_focus_selection_and_what_is_open(dock, visit):
    page = visit(dock.address, key="look")
    row = page.locator(".lines > li", has_text="wrong-pallet")
    row.locator("summary").press("Enter")
    page.evaluate(
        "(row) => getSelection().selectAllChildren(row.querySelector('a'))",
        row.element_handle(),
    )
    dock.ask("events", {"event": "noted", "text": "later"})
    expect(page.locator(".lines > li").first).to_contain_text("later")
    expect(row.locator("summary")).to_be_focused()
    expect(row.locator(".evidence")).to_be_visible()
    assert page.evaluate("getSelection().toString()") == WRONG


@pytest.mark.parametrize(("size", "scheme"), [(DESK, "light"), (PHONE, "dark")])
def test_every_view_is_sound(dock, visit, size, scheme):
    eventually(lambda: dock.ask("dead-letters"))
    page = visit(dock.address, size, "act", scheme)
    for view, text in [
        ("", "Out: 6 tags"),
        ("loads", f"Extra {WRONG}"),
        (f"load/{quote(LOAD, safe='')}", "Close load"),
        ("stock", f"Oats {MARKUP} #102"),
        ("history?event=passed", "left through door-10"),
        (f"tag/{WRONG}", "was not expected at door-10"),
        ("search?q=oats", "GTIN 00614141000012"),
        ("readers", "Tags through each portal"),
        ("readers/a", "Antenna 4"),
        ("rules", "#1 unexpected(pallet, portal)"),
        ("outputs", "tagwarden outbox resend"),
    ]:
        page.goto(f"{dock.address}#/{view}")
        expect(page.locator("main")).to_contain_text(text)
        assert_sound(page)
        page.mouse.wheel(0, 5000)
        expect(page.get_by_role("searchbox")).to_be_in_viewport()


def test_the_answers_fit_their_description(dock):
    def close_objects(schema):
        """Makes a member that the description leaves out an error."""
        if isinstance(schema, dict):
            if schema.get("type") == "object":
                schema.setdefault("additionalProperties", False)
            for part in schema.values():
                close_objects(part)

    description = dock.ask("openapi.json")
    validate(description)
    close_objects(description)
    plain = "status graph healthz stock stock?group_by=gtin history loads session passages dead-letters doors"
    targets = {
        it: it.split("?")[0]
        for it in [*plain.split(), f"tag?epc={RIGHT}", "search?q=999"]
    }
    targets |= {
        "loads/L2": "loads/{name}",
        "doors/door-10": "doors/{name}",
        "trends/a": "trends/{reader}",
    }
    asked = [(target, path, "get", None) for target, path in targets.items()]
    for target, path, method, event in [
        *asked,
        ("events", "events", "post", {"event": "x"}),
    ]:
        answers = description["paths"][f"/{path}"][method]["responses"]
        schema = answers["200"]["content"]["application/json"]["schema"]
        Draft202012Validator(
            {**schema, "components": description["components"]}
        ).validate(dock.ask(target, event))


def test_a_supervisor_moves_and_closes_loads_and_the_doors_give_verdicts(dock, visit):
    doors = [
        visit(f"{dock.address}door/{name}", WALL, "look") for name in ("door-2", "gate")
    ]
    expect(doors[0].locator("h2")).to_have_text("All 1 loaded")
    page = visit(f"{dock.address}#/load/{quote(LOAD, safe='')}", key="act")
    page.get_by_label("Another door").select_option("door-2")
    page.get_by_role("button", name="Move").click()
    expect(page.locator("main [role=status]")).to_contain_text(
        "is taken by the load `L2`"
    )
    page.get_by_label("Another door").select_option("gate")
    page.get_by_role("button", name="Move").click()
    expect(doors[1].locator("h2")).to_have_text("Wrong pallet")
    for load in (LOAD, "L2"):
        page.goto(f"{dock.address}#/load/{quote(load, safe='')}")
        expect(page.locator("h1")).to_have_text(f"Load {load}")
        page.get_by_role("button", name="Close load").dblclick()
        expect(page.get_by_role("button", name="Keep it open")).to_be_visible()
        page.get_by_role("button", name="Yes, close it").click()
        expect(page.locator(".facts")).to_contain_text("Closed")
    expect(doors[0].locator("h2")).to_have_text("Complete")
    expect(doors[1].locator(".scene")).to_contain_text(
        re.compile(f"Closed short.*Missing.*{ABSENT}.*Extra.*{WRONG}")
    )
    for door in doors:
        assert_sound(door)
    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".attention")).to_contain_text(
        "closed at gate 3 short, 1 extra"
    )


def test_a_door_keeps_a_wrong_verdict_in_sight_when_the_next_load_opens(dock, visit):
    page = visit(f"{dock.address}door/door-10", WALL, "look")
    opening = {"event": "load-open", "at": "door-10", "expect": [ABSENT]}
    dock.ask("events", {**opening, "load": "L3"})
    expect(page.locator("h2")).to_have_text("0 of 1")
    dock.ask(
        "events", [{"event": "load-close", "load": "L3"}, {**opening, "load": "L4"}]
    )
    expect(page.locator("main")).to_contain_text(re.compile("Load L3.*Closed short"))
    expect(page.locator("main")).to_contain_text(
        re.compile("Load L4.*0 of 1.*Last: L3, wrong")
    )


class Link:
    """A relay to the daemon that can reset its connections, or swallow what is sent on them."""

    def __init__(self, port):
        self.server, self.sockets, self.is_silent = (
            socket.create_server(("127.0.0.1", 0)),
            [],
            False,
        )
        self.address = f"http://127.0.0.1:{self.server.getsockname()[1]}/"
        threading.Thread(target=self.serve, args=[port], daemon=True).start()

    def serve(self, port):
        while True:
            pair = [self.server.accept()[0]]
            with suppress(OSError):
                pair.append(socket.create_connection(("127.0.0.1", port)))
                self.sockets += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(
                        target=self.pass_on, args=ends, daemon=True
                    ).start()

    def pass_on(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                if not self.is_silent:
                    target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def reset(self):
        while self.sockets:
            with suppress(OSError):
                self.sockets.pop().shutdown(socket.SHUT_RDWR)


def test_six_tabs_get_through_lost_connections_and_a_restart(dock, visit):
    link = Link(dock.port)
    desk = visit(link.address, key="look")
    tabs = [desk.context.new_page() for _ in range(5)]
    for tab, view in zip(
        tabs,
        ["door/door-2", "door/gate", "#/stock", "#/loads", "#/history"],
        strict=True,
    ):
        tab.goto(link.address + view)
    door, rows = tabs[0], desk.locator(".lines > li")
    expect(rows.filter(has_text="provisional")).to_have_count(0)
    expect(rows.filter(has_text="wrong-pallet")).to_have_count(2)
    before = rows.all_inner_texts()

    def assert_lost():
        expect(door.locator("h2")).to_have_text("No connection")
        expect(door.locator("main")).not_to_have_class(re.compile("is-good"))
        expect(desk.get_by_role("alert")).to_contain_text("No answer from the daemon")

    def assert_back(expected):
        expect(door.locator("h2")).to_have_text("Complete")
        for tab in [desk, *tabs[2:]]:
            expect(tab.locator(".state")).to_contain_text("System")
        eventually(lambda: rows.all_inner_texts()[-len(expected) :] == expected)

    link.reset()
    assert_back(before)
    link.is_silent = True
    assert_lost()
    assert_sound(door)
    dock.ask("events", {"event": "noted", "text": "meanwhile"})
    link.is_silent = False
    expect(rows.first).to_contain_text("meanwhile")
    assert_back(before)
    dock.kill()
    assert_lost()
    dock.start()
    assert_back(before)
    desk.reload()
    assert_back(before)


def test_a_load_that_was_open_while_the_daemon_was_down_is_in_doubt(dock, visit):
    page = visit(f"{dock.address}door/door-10", WALL, "look")
    expect(page.locator("main")).to_contain_text(
        re.compile("Load L4.*Check by hand.*was blind")
    )
    desk = visit(dock.address, key="look")
    expect(desk.locator(".doors [data-key=door-10]")).to_contain_text("Check by hand")
