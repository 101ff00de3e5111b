"""End-to-end tests of the pages in Chromium."""

import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth
from playwright.async_api import expect

from player import call_tool, open_session, submit_first_legal_action

pytestmark = pytest.mark.anyio

MARKUP = '<img src=x onerror=alert(1)>  &amp; "小林" مرحبا'


def create_mcp_client(arena, token):
    return Client(f"{arena.url}/mcp", auth=BearerAuth(token))


async def test_table_is_streamed_then_replayed_and_its_record_verifies(arena, page, tmp_path):
    await page.goto(arena.url)
    fragment = page.locator(".scene")
    async with create_mcp_client(arena, arena.run_command("owner", "add", "Ada")["token"]) as client:
        table = await open_session(client, "baccarat", 2)
        await page.get_by_role("link", name="Baccarat").click()
        await expect(fragment).to_contain_text("No stake has been placed")

        table = await submit_first_legal_action(client, table)
        await expect(fragment).to_have_attribute("data-version", "2")
        coup = table["observation"]["public"]["last"]
        await expect(page.locator(".felt .card")).to_have_count(len(coup["player"]["cards"] + coup["banker"]["cards"]))
        table = await submit_first_legal_action(client, table)

    await expect(page.get_by_text("The seed and the chain verify")).to_be_visible()
    await expect(page.get_by_text(table["seed"])).to_be_visible()
    await page.wait_for_load_state()
    await page.keyboard.press("ArrowLeft")
    await expect(fragment).to_have_attribute("data-version", "2")
    await page.get_by_role("link", name="Previous move").click()
    await expect(fragment).to_contain_text("No stake has been placed")
    await page.get_by_role("button", name="Play").click()
    await expect(fragment).to_have_attribute("data-status", "closed")

    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download the record").click()
    await (await download.value).save_as(tmp_path / "record.json")
    arena.run_command("verify", str(tmp_path / "record.json"))


async def test_table_page_polls_when_the_stream_is_unavailable(arena, page):
    await page.route("**/live", lambda route: route.fulfill(status=503))
    async with create_mcp_client(arena, arena.run_command("owner", "add", "Ada")["token"]) as client:
        table = await open_session(client, "roulette", 2)
        await page.goto(f"{arena.url}/tables/{table['session_id']}")
        await submit_first_legal_action(client, table)
    await expect(page.locator(".scene")).to_have_attribute("data-version", "2")


async def open_replay(arena, page):
    """Opens version 2 of a closed table that has 4 versions."""
    async with create_mcp_client(arena, arena.run_command("owner", "add", "Ada")["token"]) as client:
        table = await open_session(client, "baccarat", 3)
        for _ in range(3):
            table = await submit_first_legal_action(client, table)
    await page.goto(f"{arena.url}/tables/{table['session_id']}?at=2")


async def test_a_replay_is_not_labelled_live(arena, page):
    await open_replay(arena, page)
    await expect(page.locator(".badge")).to_have_text("Replay")


async def test_replay_controls_stay_at_the_displayed_version_while_the_server_is_unreachable(arena, page):
    await open_replay(arena, page)
    slider, alert = page.get_by_role("slider"), page.get_by_role("alert")
    await page.context.set_offline(True)
    for operate_control in [
        page.get_by_role("link", name="Next move").click,
        page.get_by_role("button", name="Play").click,
        lambda: slider.fill("4"),
    ]:
        async with page.expect_event("requestfailed"):
            await operate_control()
        await expect(slider).to_have_value("2")
        await expect(alert).to_contain_text("still at version 2")
        await expect(page.get_by_role("button", name="Play")).to_be_visible()
        assert page.url.endswith("?at=2")

    await page.context.set_offline(False)
    await page.get_by_role("link", name="Next move").click()
    await expect(page.locator(".scene")).to_have_attribute("data-version", "3")
    await expect(slider).to_have_value("3")
    await expect(alert).to_have_count(0)


@pytest.mark.parametrize("failure", ["refused", "timeout"])
async def test_a_table_is_labelled_live_only_while_the_server_responds(arena, page, failure):
    await page.clock.install()
    async with create_mcp_client(arena, arena.run_command("owner", "add", "Ada")["token"]) as client:
        table = await open_session(client, "roulette", 2)
    await page.goto(f"{arena.url}/tables/{table['session_id']}")
    badge = page.locator(".badge")
    await expect(badge).to_have_text("Live")

    requests = re.compile("/(live|scene)$")
    await page.route(requests, lambda route: route.abort() if failure == "refused" else None)
    # Advances the page's clock, so that the script observes no stream event for 60 seconds.
    await page.clock.run_for(60_000)
    await expect(badge).to_have_text("Disconnected")
    await page.unroute(requests)
    await expect(badge).to_have_text("Live")


async def test_event_log_is_not_updated_while_scrolled_back(arena, page):
    async with create_mcp_client(arena, arena.run_command("owner", "add", "Ada")["token"]) as client:
        table = await open_session(client, "roulette", 20)
        for _ in range(12):
            table = await submit_first_legal_action(client, table)
        await page.goto(f"{arena.url}/tables/{table['session_id']}")
        event_log = page.locator(".story ol")
        await event_log.evaluate("list => list.scrollTo(0, -200)")
        text = await event_log.inner_text()
        await submit_first_legal_action(client, table)
    await expect(page.locator(".scene")).to_have_attribute("data-version", "14")
    assert (await event_log.evaluate("list => list.scrollTop"), await event_log.inner_text()) == (-200, text)

    await page.get_by_role("button", name="Show the latest").click()
    await expect(event_log).to_contain_text("Round 13")
    assert await event_log.evaluate("list => list.scrollTop") == 0


async def test_the_lobby_updates_and_keeps_the_focus_after_a_ctrl_click(arena, page):
    async with create_mcp_client(arena, arena.run_command("owner", "add", "Ada")["token"]) as client:
        await open_session(client, "roulette", 2)
        await page.goto(arena.url)
        table_link = page.get_by_role("link", name="Roulette")
        await table_link.click(modifiers=["ControlOrMeta"])
        await open_session(client, "baccarat", 2)
    await expect(page.get_by_role("link", name="Baccarat")).to_be_visible()
    await expect(table_link).to_be_focused()


@pytest.mark.parametrize("path", ["/", "/standings"])
async def test_list_displays_an_alert_when_refresh_fails(arena, page, path):
    async with create_mcp_client(arena, arena.run_command("owner", "add", "Ada")["token"]) as client:
        await open_session(client, "roulette", 2)
    await page.goto(arena.url + path)
    live_badges = page.get_by_text("Live", exact=True).filter(visible=True)
    await page.route(arena.url + path, lambda route: route.fulfill(status=503))
    await expect(page.get_by_role("alert")).to_contain_text("Not updated since")
    await expect(live_badges).to_have_count(0)
    await page.unroute(arena.url + path)
    await expect(page.get_by_role("alert")).to_have_count(0)
    await expect(live_badges).to_have_count(1 if path == "/" else 0)


async def test_agents_page_is_keyboard_operable_and_escapes_markup(arena, page):
    await arena.sign_in(page)
    await page.get_by_role("button", name="New token").press("Enter")
    token = await page.locator("#new-token").inner_text()
    await page.get_by_label("New name").fill(MARKUP)
    await page.keyboard.press("Enter")
    await expect(page.locator("#new-token")).to_have_count(0)
    assert await page.locator(".agent bdi").inner_text() == MARKUP

    async with create_mcp_client(arena, token) as client:
        table = await submit_first_legal_action(
            client, await open_session(client, "roulette", 1, account="practice", seed="<b>seed</b>")
        )
        await page.get_by_label("New name").focus()
        for key in ["Tab", "Tab", "Enter"]:
            await page.keyboard.press(key)
        await expect(page.get_by_text("Disabled")).to_be_visible()
        (agent,) = (await call_tool(client, "get_agent"))["agents"]
        assert (agent["name"], agent["available"]) == (MARKUP, False)

    await page.get_by_role("link", name="Roulette").press("Enter")
    await expect(page.get_by_text(table["seed"])).to_be_visible()


async def test_the_operator_resets_a_password(arena, page):
    await arena.sign_in(page)
    await page.get_by_role("link", name="Set one").click()
    await page.get_by_label("New password").fill("correct horse battery")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("status")).to_contain_text("saved")

    link = arena.run_command("owner", "reset-password", "local")["link"]
    await page.reload()
    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    await arena.sign_in(page, link)
    await expect(page.get_by_text("You have no password yet")).to_be_visible()


async def test_form_from_another_port_is_rejected_despite_a_valid_cookie(arena, page):
    await arena.sign_in(page)
    token = await page.locator("[name=form_token]").first.input_value()
    form = f"""<form method=post action={arena.url}/agents><input name=form_token value={token}>
        <button name=do value=issue_token>Win a prize</button></form>"""

    class OtherSite(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{form}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), OtherSite) as other_server:
        Thread(target=other_server.serve_forever, daemon=True).start()
        await page.goto(f"http://127.0.0.1:{other_server.server_port}")
        other_server.shutdown()
    await page.get_by_role("button").click()
    await expect(page.get_by_role("alert")).to_contain_text("nothing was done")


async def test_demo_plays_every_game_and_every_page_fits_a_320px_viewport(demo, page):
    await page.set_viewport_size({"width": 320, "height": 640})
    await demo.sign_in(page)
    await page.goto(demo.url)
    games = ["Blackjack", "Roulette", "Baccarat", "Hold.em"]
    tables = [await page.get_by_role("link", name=re.compile(game)).first.get_attribute("href") for game in games]
    for path in ["/", "/standings", "/connect", "/agents", "/account", "/nowhere", *tables]:
        await page.goto(demo.url + path)
        if path in tables:
            await expect(page.locator(".story")).to_contain_text(re.compile("stakes|folds|calls|raises"))
        await expect(page.get_by_role("contentinfo")).to_contain_text("worth nothing")
        assert await page.evaluate("document.documentElement.scrollWidth") <= 320, path


async def test_pages_use_the_preferred_color_scheme(arena, page):
    await page.goto(arena.url)
    for scheme, background in [("light", "rgb(245, 244, 239)"), ("dark", "rgb(15, 20, 18)")]:
        await page.emulate_media(color_scheme=scheme)
        await expect(page.locator("body")).to_have_css("background-color", background)
