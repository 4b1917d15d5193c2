"""The web page, in a real browser, against a real service."""

# ruff: noqa: F811

import os
import re
import shutil
import time
from contextlib import contextmanager

import httpx2
import pytest
from pages import HITS, ask, browser, enter, link, page, paths, press, project, tab  # noqa: F401
from playwright.sync_api import Error, expect
from services import FILES, cli, service, shared_service, taken_port  # noqa: F401
from support import until, write
from systems import CAN_LINK

from freshdex.client import launch
from freshdex.core.errors import FreshdexError
from freshdex.core.settings import ServiceSettings
from freshdex.service import browsers


@contextmanager
def signed_in(running, path):
    with httpx2.Client(base_url=running.url, trust_env=False, timeout=60) as client:
        key = client.post("/_/page/enter", json={"token": link(path).rpartition("token=")[2]}).json()["key"]
        client.headers["Freshdex-Key"] = key
        yield client


def test_the_token_works_once_and_leaves_no_trace(browser, tab, running, project):
    url = link(project)
    token = url.rpartition("token=")[2]
    tab.goto(url)
    expect(tab.get_by_label("Query")).to_be_focused()
    entries = tab.context.new_cdp_session(tab).send("Page.getNavigationHistory")["entries"]
    assert tab.url == f"{running.url}/#repo=shop" and all(token not in entry["url"] for entry in entries)
    (cookie,) = tab.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], cookie["path"]) == (True, "Strict", "/_/page")
    assert token not in running.log
    with browser.new_context() as stranger:
        other = stranger.new_page()
        other.goto(url)
        expect(other.locator("#locked-reason")).to_contain_text("used already")
        expect(other.locator("#app")).to_be_hidden()


def test_a_shared_link_says_what_to_run_and_opens_once_that_is_done(tab, running, project):
    tab.goto(f"{running.url}/#repo=shop&mode=symbol&q=sign_cookie&file=src/sessions.py&line=4-6")
    expect(tab.get_by_text("Run freshdex ui in a terminal")).to_be_visible()
    enter(tab.context.new_page(), project)
    tab.bring_to_front()
    expect(paths(tab)).to_have_text(["src/sessions.py"])
    expect(tab.locator(".chosen .line")).to_have_text(["4", "5", "6"])


def test_the_cookie_only_reads_and_only_what_is_listed(running, project, tmp_path):
    outside = write(tmp_path / "outside", {"a.py": "hidden = 1\n"})
    if CAN_LINK:
        (project / "link").symlink_to(outside)
    with signed_in(running, project) as client:
        assert "hmac" in client.post("/_/page/file", json={"repos": ["shop"], "path": "src/sessions.py"}).text
        for path in ("../outside/a.py", str(outside / "a.py"), "link/a.py", ".env", ".git/config", ""):
            assert client.post("/_/page/file", json={"repos": ["shop"], "path": path}).status_code in (400, 404)
        assert client.post("/_/page/file", json={"repos": [str(outside)], "path": "a.py"}).status_code == 404
        cookie = {"Cookie": "; ".join(f"{name}={value}" for name, value in client.cookies.items())}
        for route in ("/index", "/shutdown", "/repos", "/search", "/mcp", "/_/ui", "/_/clean"):
            assert client.post(route, json={}, headers=cookie).status_code == 401
        for half in ({"Freshdex-Key": ""}, {"Cookie": "a=b"}):
            assert client.post("/_/page/repos", json={}, headers=half).status_code == 401
        for foreign in ({"Host": "evil.example"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}):
            assert client.get("/", headers=foreign).status_code == 403
            for route in ("repos", "enter"):
                assert client.post(f"/_/page/{route}", json={}, headers=foreign).status_code == 403
    with running.http() as own:
        assert not [path for path in own.get("/openapi.json").json()["paths"] if path == "/" or "/_/" in path]


def test_a_token_runs_out(monkeypatch):
    sessions, settings = browsers.BrowserSessions(), ServiceSettings()
    token, later = sessions.invite(settings), time.time() + browsers.TOKEN_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(FreshdexError, match="too old"):
        sessions.sign_in(token, settings)


def test_ui_opens_a_port_in_the_running_service_and_the_page_sees_it_stop(tab, service, home, project):
    assert "url:" not in service.start()
    pid = service.process.pid
    with taken_port() as port:
        write(home, {"config.toml": f"[service]\nport = {port}\n"})
        done = cli("ui", "src", cwd=project, env={"BROWSER": "true"})
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/#repo=shop&in=src&token=[\w-]+\n", done.stdout), done.stderr
    assert f":{port}/" not in done.stdout and service.process.pid == pid
    tab.goto(done.stdout.strip())
    ask(tab, "cookie", "Grep")
    expect(paths(tab)).to_have_text(["src/app.py", "src/sessions.py"])
    launch.stop()
    ask(tab, "hmac", "Grep")
    expect(tab.locator("#summary")).to_contain_text("The service does not answer")
    expect(tab.locator(HITS)).to_have_count(0)


def test_a_remote_read_token_signs_in_until_it_is_changed(running, project, monkeypatch):
    try:
        write(running.home, {"config.toml": '[service]\nread_token = "read"\n'})
        monkeypatch.setenv("FRESHDEX_SERVICE__URL", running.url)
        monkeypatch.setenv("FRESHDEX_SERVICE__TOKEN", "read")
        with signed_in(running, project) as client:
            assert client.post("/_/page/repos", json={}).status_code == 200
            write(running.home, {"config.toml": '[service]\nread_token = "another"\n'})
            assert client.post("/_/page/repos", json={}).status_code == 401
    finally:
        (running.home / "config.toml").unlink()


def test_every_mode_answers_as_you_type_with_highlights_and_colours(page):
    page.keyboard.type("where are cookies signed")
    first = page.locator(HITS).first
    expect(first.locator(".path")).to_have_text("src/sessions.py")
    expect(first.locator("mark")).to_have_text(["sign", "cookie", "Sign", "cookie"])
    expect(first.locator(".keyword")).to_contain_text(["def", "return"])
    expect(first.locator(".string").first).to_have_text('"""Sign the session cookie."""')
    expect(page.locator("#summary")).to_contain_text("up to date")
    ask(page, r"c\w+E'", "Grep")
    expect(page.locator("#hits mark")).to_have_text(["cookie'"])
    page.get_by_label("Match case").check()
    expect(page.locator("#summary")).to_contain_text("Nothing found")
    ask(page, "readCookie(", "Grep")
    expect(page.locator("#summary .error")).to_contain_text("Bad pattern")
    page.get_by_label("Literal").check()
    expect(page.locator("#hits mark")).to_have_text(["readCookie", "("])
    ask(page, "sign_cokie", "Symbol")
    page.get_by_role("link", name="sign_cookie", exact=True).click()
    expect(page.locator("#hits .doc")).to_have_text(["Sign the session cookie."])
    page.get_by_role("radio", name="Refs").check()
    expect(page.locator("#hits .tag")).to_have_text(["import", "call", "import", "call"])
    ask(page, "migratory patterns of arctic cookie terns in winter")
    expect(page.locator("#summary")).to_contain_text("Weak matches")


def test_filters_narrow_the_hits(page):
    ask(page, "cookie", "Grep")
    expect(paths(page)).to_have_count(4)
    page.get_by_label("Language").select_option("python")
    expect(paths(page)).to_have_count(3)
    page.get_by_label("Kind of file").select_option("code")
    expect(paths(page)).to_have_count(2)
    page.get_by_label("Files", exact=True).fill("*.py !app.py")
    expect(paths(page)).to_have_text(["src/sessions.py"])
    page.reload()
    expect(paths(page)).to_have_text(["src/sessions.py"])
    expect(page.get_by_label("Language")).to_have_value("python")


def test_two_folders_of_one_name_stay_apart(page, tmp_path):
    twin = write(tmp_path.resolve() / "other" / "shop", {"src/app.py": "def respond():\n    return 'twin'\n"})
    enter(page, twin)
    expect(page.get_by_label("Repository", exact=True)).to_have_value("shop~2")
    page.get_by_label("Repository", exact=True).select_option("")
    ask(page, "respond", "Symbol")
    expect(page.locator(HITS)).to_have_count(2)
    page.locator(HITS, has_text="shop~2").click()
    expect(page.locator("#rows")).to_contain_text("'twin'")
    shutil.rmtree(twin)


def test_a_name_leads_to_its_definition_and_uses_and_history_follows(page):
    page.get_by_role("radio", name="Symbol").check()
    page.get_by_label("Query").press_sequentially("respond", delay=150)
    page.locator(HITS, has_text="respond").click()
    expect(page.locator("#symbols span")).to_have_text(["respond"])
    page.locator("#rows .name", has_text="sign_cookie").last.click()
    page.get_by_role("button", name="Go to definition").click()
    expect(page.locator("#crumbs strong")).to_have_text("sessions.py")
    expect(page.locator(".chosen").first).to_contain_text("def sign_cookie")
    page.go_back()
    expect(page.locator(".chosen")).to_have_text([re.compile("return sign_cookie")])
    page.go_forward()
    page.locator("#rows .name", has_text="hmac").first.click()
    page.get_by_role("button", name="Find uses").click()
    expect(page.locator("#summary")).to_contain_text("2 uses")
    page.evaluate("history.go(-3)")
    expect(page.get_by_label("Query")).to_have_value("respond")
    expect(page.locator("#file")).to_be_hidden()
    page.go_back()  # all the keystrokes are one step
    expect(page.get_by_label("Query")).to_have_value("")
    expect(page.locator("#home")).to_be_visible()


def test_the_keyboard_alone_is_enough(page):
    press(page, "Alt+4")
    page.keyboard.type("sign_cookie")
    press(page, "Enter")
    expect(page.locator(HITS).first).to_be_focused()
    press(page, "ArrowDown", "Enter")
    expect(page.locator(".cursor")).to_contain_text("return sign_cookie")
    press(page, "ArrowRight", "Enter")
    expect(page.get_by_role("button", name="Go to definition")).to_be_focused()
    press(page, "Escape", "d")
    expect(page.locator(".cursor")).to_contain_text("def sign_cookie")
    press(page, "Home")
    expect(page.locator(".cursor")).to_contain_text("import hmac")
    press(page, "o", "s", "i", "Enter")
    expect(page.locator(".cursor")).to_contain_text("def sign_cookie")
    press(page, "Escape")
    expect(page.locator(HITS).nth(1)).to_be_focused()
    press(page, "?")
    expect(page.get_by_role("dialog")).to_be_visible()
    press(page, "Escape", "r", "Tab", "Enter")
    expect(page.locator("#repos td")).to_contain_text([".env", "secret"])
    press(page, "/")
    expect(page.get_by_label("Query")).to_be_focused()


def test_the_theme_follows_the_system_until_it_is_chosen(page):
    light, dark = "rgb(246, 247, 249)", "rgb(15, 18, 22)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_label("Switch theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_a_late_reply_is_never_shown(page):
    # The first reply is held back after it has arrived whole, when cancelling can no longer stop it.
    page.evaluate("""() => {
        const real = fetch;
        window.fetch = async (url, options) => {
            const response = await real(url, options);
            if (!options.body.includes("hmac")) return response;
            const data = await response.json();
            return {json: () => new Promise((resolve) => (window.release = () => resolve(data)))};
        };
    }""")
    ask(page, "hmac", "Grep")
    until(lambda: page.evaluate("'release' in window"))
    ask(page, "readCookie", "Grep")
    expect(paths(page)).to_have_text(["web/cookie.js"])
    page.evaluate("async () => { release(); await new Promise(requestAnimationFrame); }")
    assert paths(page).all_inner_texts() == ["web/cookie.js"]


def test_an_edit_shows_in_the_next_answer_and_in_the_open_file(page, project):
    ask(page, "respond", "Symbol")
    page.locator(HITS).click()
    expect(page.locator(".chosen .line").first).to_have_text("4")
    write(project, {"src/app.py": "# moved\n" * 9 + "def respond(): ...\n"})
    page.get_by_label("Query").press("Enter")
    expect(page.locator("#hits .line")).to_have_text(["10"])
    page.locator(HITS).click()
    expect(page.locator(".chosen")).to_have_text([re.compile("def respond")])


def test_a_build_shows_as_progress_and_a_stale_answer_mends_itself(tab, service, project, monkeypatch):
    # The service's git waits at a gate before it lists any files.
    gate, tools = project.parent / "gate", project.parent / "tools"
    script = f'case "$*" in *ls-files*--others*) until [ -e "{gate}" ]; do sleep 0.05; done;; esac'
    write(tools, {"git": f'#!/bin/sh\n{script}\nexec "{shutil.which("git")}" "$@"\n'})
    (tools / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")
    service.listen()
    try:
        enter(tab, project)
        expect(tab.locator("#health")).to_have_text("Indexing 0%")
        ask(tab, "respond", "Symbol")
        expect(tab.locator("#summary")).to_contain_text(re.compile("Nothing found so far.*May be stale"))
    finally:
        gate.touch()
    expect(paths(tab)).to_have_text(["src/app.py"])
    expect(tab.locator("#summary")).to_contain_text("up to date")
    write(project, {".freshdex.toml": "exclude = ["})
    tab.get_by_label("Query").press("Enter")
    expect(tab.locator("#summary .error")).to_contain_text("not valid TOML")
    tab.get_by_title("Repositories").click()
    expect(tab.locator("#repos .error")).to_contain_text("not valid TOML")
    expect(tab.locator("#health")).to_have_text("Needs attention")


def test_large_files_and_thousands_of_hits_draw_only_a_little(page, project):
    lines = [f"needle {number}" for number in range(1, 5001)] + [""] * 500_000 + ["x " * 50_000 + "haystack"]
    write(project, {"big.txt": "\n".join(lines)})
    ask(page, "needle", "Grep")
    expect(page.locator("#summary")).to_contain_text("5,000 matching lines, 100 shown")
    page.locator(HITS).last.scroll_into_view_if_needed()
    page.mouse.move(600, 400)
    page.mouse.wheel(0, 1000)
    expect(page.locator("#hits .line")).to_have_text([str(number) for number in range(1, 201)])
    ask(page, "haystack", "Grep")
    expect(page.locator("#hits mark")).to_have_text(["haystack"])
    page.locator(HITS).click()
    expect(page.locator(".chosen .line")).to_have_text("505001")
    expect(page.locator(".chosen .line")).to_be_in_viewport()
    expect(page.locator(".chosen em")).to_have_text("98,008 more characters")
    press(page, "Home", *["PageDown"] * 3)
    expect(page.locator(".cursor .line")).to_be_in_viewport()
    drawn = page.locator("#rows .row").all_text_contents()
    assert 20 < len(drawn) < 100 and all(re.fullmatch(r"(\d+)needle \1", row) for row in drawn)


@pytest.mark.parametrize("lines", [300, 5000])
def test_the_wheel_scrolls_a_file_and_closes_the_menu(page, project, lines):
    write(project, {"long.py": "first = 0\n" + "later = 1\n" * lines})
    ask(page, "first", "Grep")
    page.locator(HITS).click()
    name = page.locator("#rows .name", has_text="first")
    name.click()
    expect(page.locator("#menu")).to_be_visible()
    page.mouse.wheel(0, 2000)
    expect(page.locator("#menu")).to_be_hidden()
    expect(name).not_to_be_in_viewport()
    page.mouse.wheel(0, -2000)
    expect(name).to_be_in_viewport()


def test_a_glob_may_hold_an_escaped_space(page, project):
    write(project, {"My Docs/a.md": "cookie\n", "Docs/b.md": "cookie\n"})
    ask(page, "cookie", "Grep")
    page.locator("[name=glob]").fill(r"My\ Docs/  *.js")
    expect(paths(page)).to_have_text(["My Docs/a.md", "web/cookie.js"])


def test_no_handler_cancels_its_event_by_what_it_returns():
    """An `on...` property that returns false does so. What a listener returns is ignored."""
    scripts = list(browsers.STATIC.glob("*.js"))
    assert scripts and not [
        script.name for script in scripts if re.search(r"\.on[a-z]+ *=[^=]", script.read_text("utf-8"))
    ]


def test_hostile_names_and_contents_stay_text(page, project):
    markup = "<img src=x onerror=alert(1)>"
    names = {
        f"{markup}.md": f"{markup}.md",
        "a&line=9#%41+ b.md": "a&line=9#%41+ b.md",
        "new\nline\u202e.md": r"new\x0aline\u202e.md",
        os.fsdecode(b"\xff.md"): r"\xff.md",
    }
    write(project, {name: f"# {markup}\n</script>payload {at}\u202e\n" for at, name in enumerate(names)})
    write(project, {f"{markup}.png": b"\0"})
    ask(page, "payload", "Grep")
    expect(paths(page)).to_have_text(list(names.values()))
    for at, shown in enumerate(names.values()):
        page.locator(HITS).nth(at).click()
        page.reload()
        expect(page.locator("#crumbs strong")).to_have_text(shown)
        expect(page.locator("#rows code")).to_have_text([f"# {markup}", rf"</script>payload {at}\u202e"])
        expect(page.locator("#symbols span")).to_contain_text(["onerror"])
    page.get_by_title("Repositories").click()
    page.get_by_text("2 skipped files").click()
    expect(page.locator("#repos .path")).to_have_text([".env", f"{markup}.png"])
    assert page.locator("main img, main script").count() == 0
    other = page.context.new_page()
    other.goto(page.url)
    with pytest.raises(Error, match="TrustedHTML"):
        other.evaluate("document.body.innerHTML = '<b>'")
