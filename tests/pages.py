"""A real Chromium, and a tab in it that is signed in to the page."""

import os
import shutil
from contextlib import contextmanager

import pytest

from freshdex.client import Remote
from freshdex.core.places import Where
from freshdex.workspace import config

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")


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
