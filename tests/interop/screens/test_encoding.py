"""Three encoding stations: one with good labels, one with a locked label, and one with two tags."""

import pytest
from conftest import DESK, PHONE, assert_sound, eventually
from playwright.sync_api import expect

STATIONS = ["good", "locked", "crowded"]

SCENARIO = """
reader = [
    { name = 'good', antennas = [{ at = [0, 0, 1] }] },
    { name = 'locked', antennas = [{ at = [100, 0, 1] }] },
    { name = 'crowded', antennas = [{ at = [200, 0, 1.5] }] },
]
feeder = [
    { reader = 'good', labels = 3, gap = '200ms' },
    { reader = 'locked', memory = { permalock = 'epc' }, lamps = 8 },
]
load = [{ at = [200, 0], size = 0.1, pallet = false, cases = 2, memory = { epc = 'AAAA' } }]
"""


@pytest.fixture(scope="module")
def bench(site):
    site.write("scenario.toml", SCENARIO)
    text = f"api.listen = '127.0.0.1:{site.port}'\nsite.state_dir = 'state'\n"
    for name, address in zip(STATIONS, site.simulate(3, "scenario.toml"), strict=True):
        text += f"""
            [[reader]]
            name = '{name}'
            address = '{address}'
            outputs = {{ {name}-green = 1 }}
            [[encoder]]
            name = '{name}'
            antennas = ['{name}:1']
            company_prefix = '0614141'
            serials = [1000, 9999]
            ok_output = '{name}-green'
            """
    site.write("site.toml", text)
    site.start()
    eventually(lambda: site.ask("status")["readers_up"] == 3)
    return site


def start_job(bench, station, quantity):
    job = {"gtin": "00614141000012", "quantity": quantity}
    bench.ask(f"encoders/{station}/jobs", job)


def test_a_job_is_followed_to_its_end_and_into_the_history(bench, visit):
    page = visit(bench.address)
    page.get_by_role("link", name="Encoding").click()
    expect(page.locator(".station")).to_have_text(["No job"] * 3)
    page.get_by_role("link", name="Only good").click()
    start_job(bench, "good", 2)
    expect(page.locator(".station")).to_have_text("Job done2 of 2 encoded")
    start_job(bench, "good", 4)
    expect(page.locator(".station")).to_contain_text("1 of 4No label is in view")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert_sound(page)

    page.get_by_role("link", name="All attempts").click()
    expect(page.locator("tbody tr", has_text="was encoded at good")).to_have_count(3)
    page.locator("tbody a").first.click()
    expect(page.locator(".timeline")).to_contain_text("was encoded at good")
    assert_sound(page)


def test_a_failed_label_and_a_crowd_are_told_in_words(bench, visit):
    start_job(bench, "locked", 1)
    start_job(bench, "crowded", 1)
    for size, scheme in [(DESK, "light"), (PHONE, "dark")]:
        page = visit(bench.address + "#/encoders", size, scheme=scheme)
        for words in ["Label failed", "locked", "Take the rejected label away"]:
            expect(page.get_by_role("alert")).to_contain_text(words)
        expect(page.get_by_role("link", name="Outputs")).to_be_in_viewport(ratio=0.9)
        expect(page.locator(".station").first).to_contain_text("2 tags are in view")
        assert_sound(page)
    page.goto(bench.address + "#/history?type=encoded")
    expect(page.locator("tbody")).to_contain_text("could not be encoded at locked")
    assert_sound(page)
