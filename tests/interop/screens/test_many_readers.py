"""Forty readers, of which one is down and one has lost an antenna, and an output that fails."""

import pytest
from conftest import DESK, PHONE, WALL, assert_sound, eventually, free_port
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def floor(site):
    addresses = site.simulate(38, "--readers", "38", "--tags", "2", "--rate", "4")
    addresses.insert(30, f"127.0.0.1:{free_port()}")
    addresses += site.simulate(
        1, "--tags", "2", "--rate", "4", "--quirk", "antenna-lost@3s"
    )
    text = f"""
        api.listen = '127.0.0.1:{site.port}'
        output = [{{ name = 'wms', url = 'http://127.0.0.1:{free_port()}/' }}]
        manifest = [{{ name = 'm', at = ['door'] }}]
        portal = [{{ name = 'door', inner = ['r-31:1'], outer = ['r-31:2'] }}]
        """
    for number, address in enumerate(addresses, 1):
        text += f"[[reader]]\nname = 'r-{number}'\naddress = '{address}'\n"
    site.write(
        "site.toml", text + "[[place]]\nname = 'p'\nantennas = ['r-40:1', 'r-40:4']"
    )
    site.start()
    eventually(lambda: site.ask("status")["readers_up"] == 39)
    return site


@pytest.mark.parametrize("size", [DESK, PHONE])
def test_each_culprit_is_named_on_the_first_screen(floor, visit, size):
    page = visit(floor.address, size)
    for culprit in [
        "Reader r-31 is down",
        "r-40 is degraded antenna 4 is not connected",
        "Output wms is failing",
    ]:
        expect(page.locator(".attention li", has_text=culprit)).to_be_in_viewport()
    assert_sound(page)
    expect(page.get_by_role("link", name="Encoding")).to_have_count(0)
    page.get_by_role("link", name="Readers", exact=True).click()
    names = page.locator("main > .card").first.locator("tbody a")
    expect(names).to_have_text(
        [f"r-{it}" for it in [31, 40, *range(1, 31), *range(32, 40)]]
    )
    expect(page.locator("tbody tr").first).to_contain_text("1: no reader")
    assert_sound(page)


def test_a_blind_door_never_looks_well(floor, visit):
    floor.ask(
        "events", {"event": "load-open", "load": "L1", "at": "door", "expect": []}
    )
    page = visit(floor.address + "door/door", WALL)
    expect(page.locator(".scene")).to_contain_text("Check by handReader r-31 is down")
    assert_sound(page)
