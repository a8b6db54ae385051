import re

import pytest
from playwright.sync_api import expect

from tests.harness import protocol
from tests.harness.bulk import create_all
from tests.harness.bystander import Bystander
from tests.harness.cluster import Cluster
from tests.inspector.asking import HOSTILE_DATA, HOSTILE_NAME, NO_WHITELIST, hex_id
from tests.interop.browser.chromium import page_url

SEQUENTIAL = protocol.EPHEMERAL | protocol.SEQUENTIAL
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("page"), config=NO_WHITELIST) as cluster:
        with cluster.servers[0].client() as client:
            create_all(client, ["/wide", *(f"/wide/n{number:03}" for number in range(120))])
            client.ok(protocol.create("/json", b'{"id":9007199254740993,"a":[],"s":"x,\\"{"}'))
            client.ok(protocol.create(f"/{HOSTILE_NAME}", HOSTILE_DATA))
        yield cluster.servers[0]


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_the_token_leaves_the_address_and_travels_only_in_a_header(page, server):
    requests = []
    page.on("request", lambda request: requests.append(request))
    page.goto(page_url(server))
    expect(button(page, "Forget login")).to_be_visible()
    assert page.url == page_url(server, token=False)
    page.goto(f"{page.url}#tree?path=/json")
    page.reload()
    expect(page.locator("pre")).to_have_js_property(
        "textContent", '{\n  "id": 9007199254740993,\n  "a": [],\n  "s": "x,\\"{"\n}'
    )
    button(page, "Hex").click()
    expect(page.locator("pre")).to_contain_text("7b 22 69 64")
    for request in requests:
        assert server.token not in request.url.partition("#")[0] and not request.headers.get("referer")
    button(page, "Forget login").click()
    expect(page.locator("pre")).to_have_count(0)


def test_with_no_token_it_shows_what_it_may_and_how_to_get_the_rest(page, server):
    page.set_extra_http_headers({"X-Forwarded-For": "127.0.0.2"})
    page.goto(f"{page_url(server, token=False)}#token=stale")
    expect(page.locator("main")).to_contain_text("Requests per second")
    link(page, "Locks").click()
    expect(page.locator("main")).to_contain_text("only on loopback, or with the token")
    page.set_extra_http_headers({})
    page.goto(f"{page_url(server, token=False)}#tree?path=/json")
    expect(page.locator("main")).to_contain_text("Data needs the token, which zkpy ui prints")
    button(page, "Unlock…").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("may have restarted")
    for secret, shown in (("wrong", "neither the token"), (server.token, "9007199254740993")):
        page.get_by_label("Token, or user:password").fill(secret)
        page.keyboard.press("Enter")
        expect(page.locator("body")).to_contain_text(shown)


def test_hostile_names_and_data_stay_text(page, server):
    shown = HOSTILE_NAME.replace("\u202e", "\\u{202e}")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(page_url(server))
    with server.client() as client:
        client.ok(protocol.create(f"/{HOSTILE_NAME}/lock-", HOSTILE_DATA, SEQUENTIAL))
        link(page, "Tree").click()
        link(page, shown).click()
        button(page, "Text").click()
        expect(page.locator("pre")).to_contain_text("</pre><script>alert(1)</script>\\u{1b}[2J")
        for step in (None, "Locks", hex_id(client)):
            if step:
                link(page, step).click()
            expect(page.locator("main")).to_contain_text(shown)
            assert page.locator("main img, main script").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        client.ok(protocol.CLOSE_SESSION)


def test_paging_and_searching_by_keyboard(page, server):
    page.goto(f"{page_url(server, token=False)}#tree?path=/wide")
    button(page, "Next").focus()
    for first in ("n050", "n100"):
        page.keyboard.press("Enter")
        expect(link(page, first)).to_be_visible()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(link(page, "n050")).to_be_visible()
    page.get_by_placeholder("Search below here").focus()
    page.keyboard.type("N119\n")
    expect(link(page, "/wide/n119")).to_be_visible()
    expect(page.get_by_placeholder("Search below here")).to_be_focused()
    page.keyboard.press("Control+a")
    page.keyboard.type("/nothing\n")
    expect(page.locator("main")).to_contain_text("There is no znode /nothing.")


def test_live_plots_a_lost_member_and_freeing_a_lock(page, make_cluster):
    cluster = make_cluster(3)
    leader, (asked, other) = cluster.leader(), cluster.followers()
    page.goto(page_url(asked))
    expect(page.get_by_role("status")).to_have_text("3 of 3 healthy")
    with Bystander([other], pause_s=0.02):
        for title in ("Requests per second", "Write latency, ms"):
            line = page.get_by_role("img", name=title).locator(".line").nth(other.id - 1)
            expect(line).to_have_attribute("d", re.compile(r"L[\d.]+ \d\d?\."))  # Above 0, which is at 100.
    with other.client() as holder, asked.client() as waiter:
        holder.ok(protocol.create("/lock"))
        for client, name in ((holder, b"first"), (waiter, b"second")):
            client.ok(protocol.create("/lock/lock-", name, SEQUENTIAL))
        link(page, "Locks").click()
        expect(page.get_by_role("row").filter(has_text="holds")).to_contain_text("first")
        link(page, hex_id(holder)).click()
        button(page, "End session…").click()
        expect(button(page, "Cancel")).to_be_focused()
        button(page, "End session").click()
        expect(page.get_by_role("row").filter(has_text="by an operator")).to_contain_text(hex_id(holder))
        link(page, "Locks").click()
        expect(page.get_by_role("row").filter(has_text="holds")).to_contain_text("second")
    leader.kill()
    link(page, "Ensemble").click()
    expect(page.locator("main")).to_contain_text("No answer: there is no link to it.")
    expect(page.locator("main")).to_contain_text(f"the link to leader {leader.id} is down")
    asked.kill()
    expect(page.get_by_role("alert")).to_have_text("The server does not answer.")
