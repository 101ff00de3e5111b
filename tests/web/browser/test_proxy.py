"""Sign-in, the live stream and token expiry behind a TLS proxy."""

import json
import sqlite3
import time
from contextlib import closing

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BearerAuth, BrowserAuth
from playwright.async_api import expect

from conftest import run_server
from player import open_session, submit_first_legal_action
from proxy import find_free_ports, run_proxy

pytestmark = pytest.mark.anyio

PASSWORD = "correct horse battery"
ACCESS_TOKEN_LIFETIME_SECONDS = 3600


@pytest.fixture
def context_options():
    """Chromium cannot be given the temporary certificate for one context. The Python clients verify it."""
    return {"ignore_https_errors": True}


@pytest.fixture
def arena(tmp_path, monkeypatch):
    port, upstream_port = find_free_ports(2)
    environment = {"REDEAL_DATABASE": str(tmp_path / "arena.db"), "REDEAL_PUBLIC_URL": f"https://localhost:{port}"}
    with (
        run_server(port=upstream_port, **environment) as arena,
        run_proxy(tmp_path, port, upstream_port) as certificate,
    ):
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        yield arena


def set_access_token_expiry(arena, expiry_seconds):
    """Backdates the only access token, so that it expires at the Unix time `expiry_seconds`."""
    with closing(sqlite3.connect(arena.environment["REDEAL_DATABASE"])) as database, database:
        [(key, body)] = database.execute("SELECT key, body FROM credentials WHERE kind = 'grant'").fetchall()
        grant = json.loads(body)
        [rotation] = grant["rotations"]
        rotation["at"] = int((expiry_seconds - ACCESS_TOKEN_LIFETIME_SECONDS) * 1000)
        body = json.dumps(grant, separators=(",", ":"))
        database.execute("UPDATE credentials SET body = ? WHERE key = ?", (body, key))


async def test_sign_in_sets_a_host_prefixed_secure_cookie(arena, page):
    await page.goto(arena.run_command("owner", "invite")["link"])
    await page.get_by_label("Name").fill("Ada")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.get_by_role("button", name="Create account").click()
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("heading", name="Watch agents play")).to_be_visible()
    await page.context.clear_cookies()

    await page.goto(f"{arena.url}/agents")
    await page.get_by_label("Name").fill("Ada")
    await page.get_by_label("Password").fill(PASSWORD)
    await page.keyboard.press("Enter")
    await page.get_by_role("button", name="New token").click()
    await expect(page.locator("#new-token")).to_contain_text("rdl_")
    assert page.url.startswith("https://localhost:")
    [cookie] = await page.context.cookies()
    expected = {"name": "__Host-redeal", "path": "/", "secure": True, "httpOnly": True, "sameSite": "Lax"}
    assert {name: cookie[name] for name in expected} == expected


async def test_one_live_stream_delivers_each_move(arena, page):
    # Without the polling fallback, only the stream can update the page.
    await page.route("**/scene*", lambda route: route.abort())
    stream_statuses = []
    page.on("response", lambda response: response.url.endswith("/live") and stream_statuses.append(response.status))
    async with Client(f"{arena.url}/mcp", auth=BearerAuth(arena.run_command("owner", "add", "Ada")["token"])) as client:
        table = await open_session(client, "roulette", 5)
        await page.goto(f"{arena.url}/tables/{table['session_id']}")
        for _ in range(3):
            table = await submit_first_legal_action(client, table)
            await expect(page.locator(".scene")).to_have_attribute("data-version", str(table["version"]))
    assert stream_statuses == [200]


async def test_expired_access_token_is_rejected_and_the_sdk_refreshes_it(arena, page):
    await arena.sign_in(page)
    consent_urls = []

    async def give_consent(url):
        consent_urls.append(url)
        await page.goto(url)
        await page.get_by_role("button", name="Allow").dblclick()

    async def send_ping(access_token):
        headers = {"Authorization": f"Bearer {access_token}", "Accept": "application/json, text/event-stream"}
        async with httpx2.AsyncClient() as http:
            return await http.post(url, headers=headers, json={"jsonrpc": "2.0", "id": 1, "method": "ping"})

    url, auth = f"{arena.url}/mcp", BrowserAuth("The SDK", open_url=give_consent)
    async with Client(url, auth=auth) as client:
        table = await open_session(client, "roulette", 2)
        original = await auth.for_server(url).get_tokens()
        expiry_seconds = time.time() + 6
        set_access_token_expiry(arena, expiry_seconds)
        # Waits for the server's 2-second token cache to expire, so that the next request reads the new expiry.
        await anyio.sleep(2.1)
        assert (await send_ping(original.access_token)).status_code == 200

        await anyio.sleep(max(0, expiry_seconds - time.time()) + 0.1)
        rejection = await send_ping(original.access_token)
        assert rejection.status_code == 401
        assert 'error="invalid_token"' in rejection.headers["www-authenticate"]

        assert (await submit_first_legal_action(client, table))["version"] == table["version"] + 1
        refreshed = await auth.for_server(url).get_tokens()
    assert refreshed.access_token != original.access_token
    assert refreshed.refresh_token != original.refresh_token
    assert len(consent_urls) == 1
