"""Tests of owner forms with double clicks, reloads, dropped connections, throttling and other local servers."""

import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from uuid import uuid4

import httpx2
import pytest
from playwright.async_api import expect

pytestmark = pytest.mark.anyio

PASSWORD = "correct horse battery"


async def fill_credentials(page, password=PASSWORD):
    await page.get_by_label("Name", exact=True).fill("Ada")
    await page.get_by_label("Password", exact=True).fill(password)


async def sign_up_owner(arena, page):
    await page.goto(arena.run_command("owner", "invite")["link"])
    await fill_credentials(page)
    await page.get_by_role("button", name="Create account").dblclick()
    await expect(page.get_by_role("heading", name="My agents")).to_be_visible()


async def drop_next_response(page, pattern):
    """Forwards the next request that matches `pattern` to the server, and drops its response and cookie."""

    async def forward_and_abort(route):
        request = route.request
        async with httpx2.AsyncClient(trust_env=False) as client:
            await client.post(request.url, content=request.post_data, headers=await request.all_headers())
        await route.abort("connectionreset")

    await page.route(pattern, forward_and_abort, times=1)


def post_wrong_password(client, arena, name):
    return client.post(f"{arena.url}/sign-in", data={"name": name, "password": "a wrong guess"}).status_code


def read_cpu_seconds(pid):
    """Returns the run time plus run-queue wait time of process `pid`, which other load does not reduce."""
    statistics = [path.read_text().split() for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(running_ns) + int(waiting_ns) for running_ns, waiting_ns, _ in statistics) / 1e9


async def test_retry_after_a_lost_response_has_one_effect(arena, page):
    async def click_twice_losing_first_response(button_name, pattern):
        await drop_next_response(page, pattern)
        await page.get_by_role("button", name=button_name).click()
        await expect(page.get_by_role("alert")).to_contain_text(f"{button_name} failed")
        await page.get_by_role("button", name=button_name).click()

    await page.goto(arena.run_command("owner", "invite")["link"])
    await fill_credentials(page)
    await click_twice_losing_first_response("Create account", "**/sign-up")
    await page.get_by_label("Name of a new agent").fill("second")
    await click_twice_losing_first_response("Register agent", "**/agents")
    await expect(page.locator(".agent h2")).to_have_text(["Ada", "second"])

    await page.goto(arena.run_command("owner", "link", "local")["link"])
    await click_twice_losing_first_response("Sign in", "**/sign-in/link")
    await expect(page.get_by_text("Signed in as local")).to_be_visible()


async def test_double_click_and_reload_create_one_token(arena, page):
    await sign_up_owner(arena, page)
    await page.get_by_role("button", name="New token").dblclick()
    token = await page.locator("#new-token").inner_text()
    await page.reload()
    assert await page.locator("#new-token").inner_text() == token
    await expect(page.get_by_role("button", name="Revoke")).to_have_count(1)


async def test_second_click_of_a_double_click_does_not_act_on_the_next_page(arena, page):
    arena.run_command("owner", "token", "local")
    await arena.sign_in(page)
    revoke = page.get_by_role("button", name="Revoke")
    await revoke.first.click()
    await expect(revoke).to_have_count(1)
    await page.wait_for_load_state()

    await revoke.hover()
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)
    await page.get_by_role("button", name="Disable").click()
    await expect(page.get_by_role("button", name="Enable")).to_be_visible()
    assert await revoke.count() == 1


@pytest.mark.parametrize("fault", ["connection reset", "proxy error", "no response"])
async def test_failed_revocation_is_reported(arena, page, fault):
    handlers = {
        "connection reset": lambda route: route.abort("connectionreset"),
        "proxy error": lambda route: route.fulfill(status=502, body="Bad Gateway"),
        "no response": lambda route: None,
    }
    await arena.sign_in(page)
    revoke = page.get_by_role("button", name="Revoke")
    await page.route("**/agents", handlers[fault], times=1)
    await revoke.click(no_wait_after=True)
    await expect(page.get_by_role("alert")).to_contain_text("Revoke failed")
    await revoke.dblclick()
    await expect(revoke).to_have_count(0)
    await expect(page.get_by_role("heading", name="My agents")).to_be_visible()
    await expect(page.get_by_role("alert")).to_have_count(0)


async def test_new_browser_signs_in_after_another_client_exhausts_the_attempt_limit(arena, page):
    await sign_up_owner(arena, page)
    await page.context.clear_cookies()
    with httpx2.Client(trust_env=False) as other_client:
        assert [post_wrong_password(other_client, arena, "Ada") for _ in range(30)] == [403] * 10 + [429] * 20

    await page.goto(f"{arena.url}/agents")
    await fill_credentials(page, "a wrong password")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_contain_text("password is wrong")
    await fill_credentials(page)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("heading", name="My agents")).to_be_visible()


async def test_another_local_server_does_not_receive_the_cookie(arena, page):
    received_cookies = {}

    class OtherServer(BaseHTTPRequestHandler):
        def do_GET(self):
            received_cookies[self.path] = self.headers["Cookie"]
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\nAnother application")

    await arena.sign_in(page)
    with ThreadingHTTPServer(("127.0.0.1", 0), OtherServer) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        for path in ["/", "/oauth/callback"]:
            await page.goto(f"http://127.0.0.1:{server.server_port}{path}")
        server.shutdown()
    assert [received_cookies["/"], received_cookies["/oauth/callback"]] == [None, None]


def test_sign_in_flood_uses_less_than_one_core(arena):
    def send_sign_in_requests(_):
        statuses = set()
        while time.monotonic() < start_time + 3:
            statuses.add(post_wrong_password(client, arena, str(uuid4())))
        return statuses

    with httpx2.Client(trust_env=False, timeout=60) as client, ThreadPoolExecutor(16) as executor:
        start_time, start_cpu_seconds = time.monotonic(), read_cpu_seconds(arena.process.pid)
        assert set().union(*executor.map(send_sign_in_requests, range(16))) == {403}
    assert (read_cpu_seconds(arena.process.pid) - start_cpu_seconds) / (time.monotonic() - start_time) < 1
