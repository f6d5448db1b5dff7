"""Uses the status page in headless Chromium, and holds the JSON routes to /openapi.json.

Arguments: the daemon's address and its token. The daemon runs the tutorial's site.
"""

import json
import re
import shutil
import sys
from typing import Any

from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from playwright.sync_api import APIRequestContext, Page, expect, sync_playwright

PATIENCE_MS = 120_000
MARKUP = "<img src=x onerror=alert(1)>"


def use_page(page: Page, address: str, token: str) -> str:
    """Returns the tag that it looked up."""
    page.goto(address)
    page.get_by_label("token").fill("wrong")
    page.get_by_role("button", name="Open").click()
    expect(page.locator("#state")).to_have_text("wrong token")
    expect(page.locator("main")).to_be_hidden()
    page.get_by_label("token").fill(token)
    page.get_by_role("button", name="Open").click()

    expect(page.locator("#figures")).to_contain_text("1 of 1")
    expect(page.locator("#readers")).to_contain_text("door-1 outer")
    expect(page.locator("#places")).to_contain_text('<img src=x> "bay" \\ 1')
    expect(page.locator("#graph .rule")).to_have_count(3)
    expect(page.locator("#graph .shared")).to_contain_text("passed(")

    expect(page.locator("details", has_text="<b>noted</b>")).to_contain_text(MARKUP)
    shipped = page.locator("details", has_text="shipped").last
    shipped.locator("summary b").click()
    expect(shipped.locator("li")).to_contain_text("passed door-1 out")
    shipped.locator("summary a").click()
    expect(page.locator("#tag")).to_contain_text("passed out through door-1")
    expect(page.locator("#tag .legend")).to_contain_text("door-1 inner")
    expect(page.locator("#tag .legend")).to_contain_text("door-1 outer")
    expect(page.locator("#tag circle").first).to_be_visible()
    tag = page.get_by_label("Find a tag").input_value()

    page.get_by_label("Find a tag").fill(MARKUP)
    page.get_by_role("button", name="Find").click()
    expect(page.locator("#tag .warn")).to_contain_text("no EPC URI")
    expect(page.locator("main img")).to_have_count(0)
    return tag


def close_objects(schema: Any) -> None:
    """Makes a member that the description leaves out an error."""
    if isinstance(schema, dict):
        if schema.get("type") == "object":
            schema.setdefault("additionalProperties", False)
        for part in schema.values():
            close_objects(part)


def check_answers(api: APIRequestContext, tag: str) -> None:
    description = api.get("/openapi.json").json()
    validate(description)
    close_objects(description)
    for method, target, body in [
        ("get", "/status", None),
        ("get", "/graph", None),
        ("get", "/healthz", None),
        ("get", f"/tag?epc={tag}", None),
        ("post", "/events", "[]"),
    ]:
        operation = description["paths"][target.split("?")[0]][method]
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        validator = Draft202012Validator(
            {**schema, "components": description["components"]}
        )
        validator.validate(api.fetch(target, method=method, data=body).json())


def main(address: str, token: str) -> None:
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the PATH"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        api = playwright.request.new_context(
            base_url=address, extra_http_headers={"Authorization": f"Bearer {token}"}
        )
        assert api.post(
            "/events", data=json.dumps({"event": "noted", "text": MARKUP})
        ).ok

        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(PATIENCE_MS)
        requests: list[str] = []
        complaints: list[str] = []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: complaints.append(f"thrown: {error}"))
        page.on("console", lambda line: complaints.append(f"{line.type}: {line.text}"))
        tag = use_page(page, address, token)

        assert all(url.startswith(address) for url in requests), requests
        expected = re.compile("^verbose: |responded with a status of 40")
        unexpected = [text for text in complaints if not expected.search(text)]
        assert not unexpected, unexpected
        check_answers(api, tag)


if __name__ == "__main__":
    main(*sys.argv[1:])
