"""Fixtures that run `redeal serve` and Chromium. A script error, a content security policy violation or a
request to an external host fails the current test."""

import json
import os
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.async_api import async_playwright, expect

REDEAL_PATH = os.environ.get("REDEAL", Path(__file__).parents[3] / "target/debug/redeal")
CHROMIUM_PATH = os.environ.get("CHROMIUM", "/usr/bin/chromium")
TIMEOUT_MS = 60_000

expect.set_options(timeout=TIMEOUT_MS)


class ArenaServer:
    def __init__(self, link, environment, process):
        self.process = process
        self.link = link
        self.url = link.split("/sign-in")[0]
        self.environment = environment | {"REDEAL_PUBLIC_URL": self.url}

    def run_command(self, *arguments):
        """Runs `redeal` with `arguments` on the server's database, and returns its parsed JSON output."""
        return json.loads(subprocess.check_output([REDEAL_PATH, *arguments, "--json"], env=self.environment))

    async def sign_in(self, page, link=None):
        await page.goto(link or self.link)
        await page.get_by_role("button", name="Sign in").click()
        await expect(page.get_by_role("heading", name="My agents")).to_be_visible()


@contextmanager
def run_server(*options, port=0, **environment):
    command = [REDEAL_PATH, "serve", "--listen", f"127.0.0.1:{port}", "--print-credentials", *options]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            links = (re.search(r"http\S+/sign-in/link\?link=\w+", line) for line in server.stdout)
            yield ArenaServer(next(link for link in links if link)[0], environment, server)
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.fixture
def arena(tmp_path):
    with run_server(REDEAL_DATABASE=str(tmp_path / "arena.db")) as arena:
        yield arena


@pytest.fixture
def demo(tmp_path):
    with run_server("--demo", HOME=str(tmp_path), TMPDIR=str(tmp_path)) as arena:
        yield arena
    assert list(tmp_path.iterdir()) == [], "--demo must delete its temporary files"


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
async def browser():
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=CHROMIUM_PATH)


@pytest.fixture
def context_options():
    return {}


@pytest.fixture
async def page(browser, context_options):
    violations = []

    def record_csp_violation(message):
        if "Content Security Policy" in message.text:
            violations.append(message.text)

    def record_external_request(request):
        if urlsplit(request.url).hostname not in ("127.0.0.1", "localhost"):
            violations.append(request.url)

    async with await browser.new_context(**context_options) as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.on("console", record_csp_violation)
        context.on("request", record_external_request)
        context.on("weberror", lambda failure: violations.append(failure.error))
        yield await context.new_page()
    assert violations == []
