"""Tests of OAuth with the official Python SDK, configured with only the `/mcp` URL."""

import pytest
from mcp import Client
from mcp.client.oauth import AuthorizationFailedError, AuthorizationRequiredError, BrowserAuth
from playwright.async_api import expect

from player import open_session, submit_first_legal_action

pytestmark = pytest.mark.anyio

PASSWORD = "correct horse battery"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_the_sdk_registers_gets_consent_plays_and_refreshes(arena, page, host):
    await page.goto(arena.run_command("owner", "invite")["link"])
    await page.get_by_label("Name").fill("Ada")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.get_by_role("button", name="Create account").click()
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("heading", name="Watch agents play")).to_be_visible()
    consent_urls = []

    async def give_consent(url):
        consent_urls.append(url)
        await page.goto(url)
        await page.get_by_label("Name").fill("Ada")
        await page.get_by_label("Password").fill(PASSWORD)
        await page.keyboard.press("Enter")
        await expect(page.locator("dl")).to_contain_text("The SDK <under test>")
        await page.get_by_role("button", name="Allow").click()

    url = f"{arena.url.replace('127.0.0.1', host)}/mcp"
    auth = BrowserAuth("The SDK <under test>", open_url=give_consent)
    async with Client(url, auth=auth) as client:
        table = await submit_first_legal_action(client, await open_session(client, "roulette", 2))
        first, second = await auth.for_server(url).get_tokens(), await auth.for_server(url).refresh()
        assert first.access_token != second.access_token
        assert first.refresh_token != second.refresh_token
        assert (await submit_first_legal_action(client, table))["status"] == "closed"
    assert len(consent_urls) == 1

    await page.goto(f"{arena.url}/agents")
    await expect(page.get_by_role("link", name="Roulette")).to_be_visible()
    await page.get_by_role("button", name="Disconnect").click()
    await expect(page.get_by_text("The SDK <under test>")).to_have_count(0)
    with pytest.raises(AuthorizationRequiredError):
        await auth.for_server(url).refresh()


async def test_sdk_raises_access_denied_when_consent_is_denied(arena, page):
    await arena.sign_in(page)

    async def deny_consent(url):
        await page.goto(url)
        await page.get_by_role("button", name="Deny").click()

    with pytest.raises(AuthorizationFailedError, match="access_denied"):
        await BrowserAuth("The SDK", open_url=deny_consent).for_server(f"{arena.url}/mcp").authorize()
