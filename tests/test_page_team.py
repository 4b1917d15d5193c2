"""The web page on a team's node, which has no checkout."""

# ruff: noqa: F811

from contextlib import closing

from pages import ask, chromium
from playwright.sync_api import expect
from postgres import server, url  # noqa: F401
from services import FILES, cli
from support import git, until
from teams import ADMIN, GIT_SECRET, READER, Forge, nodes


def test_a_clone_opens_the_teams_page_on_its_own_repository(url, tmp_path):
    with closing(Forge(tmp_path / "forge")) as forge, nodes(tmp_path, node=(url, "all")) as (node,):
        commit = forge.push("shop", FILES | {"notes.py": "respond = 1\n", "logo.png": b"\0"})
        node.add(forge.url("shop"))
        until(lambda: node.statuses().get("shop", {}).get("status") == "ready")
        git(tmp_path, "clone", "-q", forge.url("shop"), "mine")
        remote = {"FRESHDEX_SERVICE__URL": node.url, "FRESHDEX_SERVICE__TOKEN": READER, "BROWSER": "true"}
        done = cli("ui", cwd=tmp_path / "mine/src", env=remote)
        assert done.stdout.startswith(f"{node.url}/#repo=shop&in=src&token="), done.stderr
        with chromium() as browser:
            page = browser.new_page()
            page.goto(done.stdout.strip())
            page.get_by_text("1 skipped file").click()
            expect(page.locator("#repos .path")).to_have_text(["logo.png"])
            assert GIT_SECRET not in page.content()
            ask(page, "respond", "Grep")
            expect(page.locator("#hits .path")).to_have_text(["src/app.py"])
            expect(page.locator("#summary")).to_contain_text(f"shop at {commit[:10]}")
            page.locator("#hits a").click()
            expect(page.locator("#symbols span")).to_have_text(["respond"])
            page.locator("#rows .name", has_text="sign_cookie").last.click()
            page.keyboard.press("d")
            expect(page.locator(".chosen").first).to_contain_text("def sign_cookie")

            page.get_by_label("Query").fill("")
            expect(page.locator("#tree [aria-current]")).to_have_text("sessions.py")
            forge.push("shop", {"src/sessions.py": "def pushed(): ...\n"})
            node.http("POST", "/index", ADMIN, json={"repos": ["shop"]})
            expect(page.locator("#symbols span")).to_have_text(["pushed"])
