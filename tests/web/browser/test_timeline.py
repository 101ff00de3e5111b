"""The timeline pages of `redeal sim` and `redeal eval`, opened as files."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from playwright.async_api import expect

from conftest import REDEAL_PATH

pytestmark = pytest.mark.anyio

CORPUS = Path(__file__).parents[3] / "corpus/schedules"


@pytest.fixture
async def offline_page(browser):
    """A page for which any console message, or any request for something other than a page, fails the test."""
    violations = []
    async with await browser.new_context() as context:
        context.on("console", lambda message: violations.append(message.text))
        context.on("request", lambda request: request.is_navigation_request() or violations.append(request.url))
        yield await context.new_page()
    assert violations == []


def run_command(command, directory):
    """Runs a `redeal` command line in `directory`, and returns its exit status and standard output."""
    program, *arguments = shlex.split(command)
    assert program == "redeal"
    process = subprocess.run([REDEAL_PATH, *arguments], cwd=directory, stdout=subprocess.PIPE, text=True, check=False)
    return process.returncode, process.stdout


async def open_output(page, command, directory, name):
    run_command(command, directory)
    await page.goto((directory / name).as_uri())


@pytest.mark.parametrize(
    ("arguments", "command_count", "expected_status", "expected_output"),
    [
        ("--seed 9 --bug legal-order-leak", 3, 1, "violates no_leak"),
        (f"{shlex.quote(str(CORPUS / 'wait-on-a-slow-store.json'))} --store sqlite", 2, 0, "invariant held"),
        ("--seed 7 --transport direct", 2, 0, "Every invariant held"),
    ],
)
async def test_each_command_on_a_simulator_page_reproduces_the_run(
    offline_page, tmp_path, arguments, command_count, expected_status, expected_output
):
    await open_output(offline_page, f"redeal sim {arguments} --html page.html", tmp_path, "page.html")
    schedule = offline_page.locator(".file")
    (tmp_path / await schedule.get_attribute("data-name")).write_text(await schedule.inner_text())
    commands = await offline_page.locator(".command").all_inner_texts()
    assert len(commands) == command_count
    for command in commands:
        status, output = run_command(command, tmp_path)
        assert (status, expected_output in output) == (expected_status, True), command


async def test_distant_rows_of_a_long_timeline_are_laid_out_only_after_scrolling(offline_page, tmp_path):
    await open_output(offline_page, "redeal sim --seed 7 --html page.html", tmp_path, "page.html")
    last_row = offline_page.locator(".row").last
    is_rendered = "row => row.checkVisibility({contentVisibilityAuto: true})"
    assert not await last_row.evaluate(is_rendered)
    await last_row.evaluate("row => row.scrollIntoView()")
    await expect(last_row).to_be_in_viewport()
    assert await last_row.evaluate(is_rendered)


async def test_filter_shows_one_table_and_a_link_reveals_a_filtered_row(offline_page, tmp_path):
    command = f"redeal sim {shlex.quote(str(CORPUS / 'no-limit-recheck.json'))} --html page.html"
    await open_output(offline_page, command, tmp_path, "page.html")
    commits, link = offline_page.locator(".row.commit:visible"), offline_page.locator(".citations a").last
    all_texts = await commits.all_inner_texts()
    tables = [label.strip() for label in await offline_page.locator(".filter label").all_inner_texts()][1:]
    assert len(tables) > 1
    for table in tables:
        await offline_page.get_by_role("radio", name=table).check()
        assert await commits.all_inner_texts() == [text for text in all_texts if table in text] != []

    cited_row, link_text = offline_page.locator(await link.get_attribute("href")), await link.inner_text()
    await offline_page.get_by_role("radio", name=next(table for table in tables if table not in link_text)).check()
    await expect(cited_row).to_be_hidden()
    await link.click()
    await expect(cited_row).to_be_in_viewport()
    await cited_row.locator("summary").click()
    await expect(cited_row.locator("pre")).to_contain_text("session_id")


async def test_links_of_an_evaluation_resolve_and_its_commands_reproduce_it(offline_page, tmp_path):
    command = "redeal eval --agent new-key --scenario baseline,late-open --from 0 --seeds 2 --out results"
    await open_output(offline_page, command, tmp_path, "results/report.html")
    for link in await offline_page.locator("a").evaluate_all("links => links.map(link => link.getAttribute('href'))"):
        assert (
            await offline_page.locator(link).count() == 1 if link[0] == "#" else (tmp_path / "results" / link).exists()
        )

    collapsed_episode = offline_page.locator("#late-open-1")
    await expect(collapsed_episode).to_be_hidden()
    await offline_page.goto(f"{offline_page.url}#late-open-1")
    await expect(collapsed_episode.get_by_text("reopened-in-doubt")).to_be_in_viewport()

    episodes = json.loads((tmp_path / "results/report.json").read_text())["episodes"]
    expected = {episode["rerun"]: [episode] for episode in episodes}
    run_command_line, *episode_commands = await offline_page.locator(".command").all_text_contents()
    assert sorted(episode_commands) == sorted(expected)
    for command, expected_episodes in (expected | {run_command_line: episodes}).items():
        run_command(command, tmp_path)
        assert json.loads((tmp_path / "rerun/report.json").read_text())["episodes"] == expected_episodes, command


async def test_page_fits_a_narrow_screen_and_follows_the_color_scheme(offline_page, tmp_path):
    await offline_page.set_viewport_size({"width": 360, "height": 700})
    for command, name in [
        (f"redeal sim {shlex.quote(str(CORPUS / 'legal-order-leak.json'))} --html page.html", "page.html"),
        ("redeal eval --agent same-key --scenario stale-version --seeds 1 --out results", "results/report.html"),
    ]:
        await open_output(offline_page, command, tmp_path, name)
        assert await offline_page.evaluate("document.documentElement.scrollWidth") <= 360
        for scheme, color in [("light", "rgb(255, 255, 255)"), ("dark", "rgb(20, 23, 28)")]:
            await offline_page.emulate_media(color_scheme=scheme)
            await expect(offline_page.locator("body")).to_have_css("background-color", color)
