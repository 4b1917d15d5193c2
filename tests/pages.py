"""A real Chromium, and a tab in it that is signed in to the page."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from services import FILES, cli
from support import write

from freshdex.client import Remote
from freshdex.core.places import Where
from freshdex.workspace import config

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
PROJECT = FILES | {
    "tests/test_app.py": "from sessions import sign_cookie\n\n\ndef test_it():\n    assert sign_cookie(b'', b'')\n",
    "web/cookie.js": "// Reads the cookie.\nexport function readCookie() {\n  return '🍪 cookie';\n}\n",
    ".env": "KEY=1\n",
}
HITS = "#hits a"


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"None of {', '.join(BROWSERS)} is on PATH.")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


def link(path):
    return Remote(config.load()).ui_url(Where((str(path),)))


def enter(page, path):
    page.goto(link(path))
    page.locator("#app").wait_for()


def ask(page, text, mode="Search"):
    page.get_by_role("radio", name=mode).check()
    page.get_by_label("Query").fill(text)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def project(tmp_path):
    root = write(tmp_path.resolve() / "shop", PROJECT)
    subprocess.run(["git", "init", "-q", root], check=True)
    yield root
    shutil.rmtree(root)  # which takes it off the page's list


@pytest.fixture
def tab(browser):
    """No test may cause a script error, a breach of the page's policy, a dialog or a request to another host."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 720}), []
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda line: line.type == "error" and "Failed to load" not in line.text and faults.append(line))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    context.close()
    assert not faults


@pytest.fixture
def page(tab, running, project):
    assert cli("index", project).returncode == 0
    enter(tab, project)
    return tab


def paths(page):
    return page.locator("#hits .path")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
