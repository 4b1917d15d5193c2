"""Reading code on the page: browsing, following the disk, the graph, colours, the reader's place, and recovery."""

# ruff: noqa: F811

import re
import shutil

from pages import HITS, ask, browser, enter, page, paths, press, project, tab  # noqa: F401
from playwright.sync_api import expect
from providers import Provider
from services import cli, service  # noqa: F401
from support import until, write

from freshdex.client import launch


def open_file(page, path, line=""):
    page.goto(f"{page.url.partition('#')[0]}#repo=shop&file={path}&line={line}")
    expect(page.locator("#crumbs strong")).to_have_text(path.rpartition("/")[2])
    expect(page.locator("#rows .row").first).to_be_attached()


def click_name(page, line, name):
    row = page.locator("#rows .row", has=page.locator(".line", has_text=re.compile(f"^{line}$")))
    row.locator(".name", has_text=name).first.click()


def scroll(page, selector, pixels):
    """With the wheel. Gives the new position."""
    pane = page.locator(selector)
    before = pane.evaluate("pane => pane.scrollTop")
    pane.hover()
    page.mouse.wheel(0, pixels)
    page.wait_for_function(
        "([pane, top]) => Math.abs(pane.scrollTop - top) < 2", arg=[pane.element_handle(), before + pixels]
    )
    return before + pixels


def needles(count, start=0):
    return "".join(f"needle {number}\n" for number in range(start, count))


def test_any_file_is_reached_by_the_tree_or_by_its_path(page, project):
    page.get_by_role("button", name="src").click()
    page.get_by_role("link", name="sessions.py").click()
    expect(page.locator("#rows")).to_contain_text("import hmac")
    write(project, {"src/added.py": "x = 1\n"})
    expect(page.locator("#tree a span:first-child")).to_contain_text(["src", "added.py", "app.py", ".env"])

    press(page, "p")
    page.keyboard.type("wbcook")
    press(page, "Enter")
    expect(page.locator(HITS)).to_be_focused()
    press(page, "Enter")
    expect(page.locator("#crumbs strong")).to_have_text("cookie.js")


def test_an_open_file_and_its_hits_follow_the_disk(page, project):
    ask(page, "hmac", "Grep")
    page.locator(HITS).last.click()
    expect(page.locator(".chosen .line")).to_have_text(["6"])
    write(project, {"src/sessions.py": "\n" * 20 + "import hmac\n"})
    expect(page.locator("#facts")).to_contain_text("21 lines")
    expect(page.locator("#hits .line")).to_have_text(["21"])
    expect(page.locator(".chosen")).to_have_count(0)

    (project / "src/sessions.py").unlink()
    expect(page.locator("#file-notes .error")).to_contain_text("does not exist")
    expect(page.locator("#rows .row")).to_have_count(0)


def test_with_no_poll_a_jump_and_a_next_page_still_see_a_save(page, project):
    write(project, {"big.txt": needles(250), "own.py": "def first(): ...\ndef second(): first()\n"})
    open_file(page, "own.py")
    page.route("**/page/repos", lambda route: None)
    write(project, {"own.py": "\n\n\ndef first(): ...\ndef second(): first()\n"})
    click_name(page, 2, "first")
    press(page, "d")
    expect(page.locator("#facts")).to_contain_text("5 lines")
    click_name(page, 5, "first")
    press(page, "d")
    expect(page.locator(".chosen")).to_have_text(["4def first(): ..."])

    ask(page, "needle", "Grep")
    expect(page.locator(HITS)).to_have_count(100)
    write(project, {"big.txt": needles(250, 30)})
    page.locator("#results").hover()
    page.mouse.wheel(0, 5000)
    expect(page.locator("#hits code")).to_have_text([f"needle {number}" for number in range(30, 230)])


def test_the_lists_of_repositories_and_skipped_files_stay_true(page, project, tmp_path):
    other = write(tmp_path / "other", {"a.py": "a = 1\n"})
    for command in (["repos", "add", other], ["index", other]):
        assert cli(*command).returncode == 0
    page.get_by_text("1 skipped file").click()
    (project / ".env").rename(project / ".npmrc")
    expect(page.locator("#repos .path")).to_have_text([".npmrc"])

    card = page.locator(".repo", has=page.get_by_role("link", name="other"))
    expect(card).to_contain_text("Watching")
    shutil.rmtree(other)
    expect(card).to_contain_text("does not exist")
    write(other, {"a.py": "a = 1\n"})
    cli("index", other)
    cli("repos", "remove", "other")
    expect(card).to_have_count(0)


def test_a_name_leads_to_what_it_means_there(page, project):
    write(
        project,
        {
            "shapes.py": "class Shape:\n    def area(self): ...\nclass Box(Shape):\n"
            "    def area(self): return side()\ndef side(): ...\ndef measure(box: Box):\n    return f'{box.area()}'\n",
            "app.rb": "class App\n  def dispatch; end\n  def dispatch!; end\n  def development?; end\n"
            '  def use(a); end\n  def call\n    dispatch! if development?\n    "#{use(1)}"\n  end\nend\n',
            "edit.js": "const $cm = 1, cm = 2;\nclass A {\n  #priv() {}\n  priv() {}\n"
            "  run() { this.#priv($cm); }\n}\n",
        },
    )
    jumps = [("shapes.py", 7, "area", 4), ("edit.js", 5, "priv", 3), ("edit.js", 5, "$cm", 1)]
    jumps += [("app.rb", 7, "dispatch!", 3), ("app.rb", 7, "development?", 4), ("app.rb", 8, "use", 5)]
    for path, line, name, defined in jumps:
        open_file(page, path)
        click_name(page, line, name)
        page.get_by_role("button", name="Go to definition").click()
        expect(page.locator(".chosen .line")).to_have_text([str(defined)])

    open_file(page, "shapes.py")
    for line, button, listed in [(4, "Callers", "7"), (4, "Callees", "4"), (2, "Implementations", "4")]:
        click_name(page, line, "area")
        page.get_by_role("button", name=button).click()
        expect(page.get_by_label("Relation").locator(":checked")).to_have_text(button)
        expect(page.locator("#hits .line")).to_have_text([listed])


def test_colours_come_from_a_real_lexer(page, project):
    samples = {
        "a.rb": "text = <<~END\n  it's\nEND\nurl = %r{/\"}\ndef last; end\n",
        "a.js": 'const quote = /["`]/, text = `a \\` 🍪`;\nfunction last() {}\n',
        "a.html": '<a href="{% url "it\'s" %}">it\'s</a>\n<last></last>\n',
        "large.py": "x = 1\n" * 6000 + '"""\ndef no\n"""\ndef last(): ...\n',
    }
    write(project, samples)
    for path, text in samples.items():
        open_file(page, path, text.count("\n"))
        expect(page.locator(".chosen :is(.call, .keyword)", has_text="last").first).to_have_text("last")
        expect(page.locator(".chosen .string")).to_have_count(0)
    expect(page.locator("#rows .string", has_text="def no")).to_be_visible()


def test_back_forward_and_reload_keep_the_readers_place(page, project):
    write(project, {"big.txt": needles(1000)})
    ask(page, "needle", "Grep")
    expect(page.locator(HITS)).to_have_count(100)
    page.locator("#results").hover()
    page.mouse.wheel(0, 5000)
    expect(page.locator(HITS)).to_have_count(200)
    scroll(page, "#results", 900)
    hit = page.locator(HITS, has_text="needle 125")
    hit.click()
    expect(page.locator(".chosen")).to_be_in_viewport()
    scroll(page, "#code", 4000)
    far = page.locator("#rows .row", has_text="needle 335")
    expect(far).to_be_in_viewport()

    page.reload()
    expect(far).to_be_in_viewport()
    expect(hit).to_be_in_viewport()
    page.go_back()
    expect(hit).to_be_focused()
    expect(hit).to_be_in_viewport()
    page.go_forward()
    expect(far).to_be_in_viewport()


def test_back_returns_to_a_query_that_was_read(page):
    page.keyboard.type("hmac")
    expect(paths(page).first).to_have_text("src/sessions.py")
    page.clock.set_system_time("2100-01-01")
    page.get_by_label("Query").fill("readCookie")
    expect(paths(page).first).to_have_text("web/cookie.js")
    page.go_back()
    expect(page.get_by_label("Query")).to_have_value("hmac")


def test_keys_and_shift_click_go_on_from_a_scroll(page, project):
    write(project, {"big.txt": needles(5000)})
    open_file(page, "big.txt")
    page.locator("#rows .line").nth(9).click()
    scroll(page, "#code", 2000)
    for last in ("110", "115"):
        page.locator("#rows .line", has_text=last).click(modifiers=["Shift"])
        expect(page).to_have_url(re.compile(f"line=10-{last}$"))
    assert page.locator("#code").evaluate("pane => pane.scrollTop") == 2000
    press(page, "ArrowDown")
    expect(page.locator(".cursor .line")).to_have_text("102")


def test_a_failed_request_says_so_and_is_made_again(page, project):
    write(project, {"big.txt": needles(150)})
    ask(page, "needle", "Grep")
    expect(page.locator(HITS)).to_have_count(100)
    page.route(
        "**/page/ask", lambda route: route.abort() if '"offset":100' in route.request.post_data else route.fallback()
    )
    page.locator("#results").hover()
    page.mouse.wheel(0, 5000)
    expect(page.locator("#more-problem")).to_contain_text("There are more hits")
    page.unroute("**/page/ask")
    expect(page.locator(HITS)).to_have_count(150)

    page.route("**/page/file", lambda route: route.abort())
    page.locator(HITS).last.click()
    expect(page.locator("#file-notes .error")).to_be_visible()
    page.unroute("**/page/file")
    expect(page.locator(".chosen")).to_contain_text("needle 149")


def test_it_works_while_vectors_are_made_and_after_a_restart_elsewhere(tab, service, project, tmp_path, monkeypatch):
    with Provider("openai") as provider:
        provider.use(monkeypatch)
        provider.fault = lambda body: "hang"
        port = service.listen().rpartition(":")[2]
        enter(tab, project)
        ask(tab, "sign the session cookie")
        until(lambda: provider.active)
        expect(tab.locator("#health")).to_have_text("Vectors 0%")
        tab.locator(HITS, has_text="respond").first.click()
        click_name(tab, 5, "sign_cookie")
        press(tab, "d")
        expect(tab.locator(".chosen").first).to_contain_text("def sign_cookie")

        launch.stop()
        service.start("--port", port)
        enter(tab.context.new_page(), write(tmp_path / "elsewhere", {"a.py": ""}))
        tab.bring_to_front()
        expect(tab.locator("#summary .error")).to_contain_text("No repository called 'shop'")
        cli("status", project)
        expect(tab.locator(".chosen").first).to_contain_text("def sign_cookie")
        expect(paths(tab).first).to_have_text("src/sessions.py")


def test_what_matched_is_shown_even_in_a_narrow_window(page, project):
    path = "src/a/very/long/path/to/some/deeply/nested/folder/jobs.py"
    body = "".join(f"    total = run(total, {number})\n" for number in range(25))
    write(project, {path: f"def run(total):\n{body}    {'step = ' * 9}broken\n    return total\n"})
    ask(page, f'Traceback (most recent call last):\n  File "/srv/{path}", line 27, in run\nValueError: total')
    expect(page.locator(HITS).first.locator(".row", has_text="broken")).to_be_visible()

    page.set_viewport_size({"width": 400, "height": 700})
    ask(page, "broken", "Grep")
    expect(page.locator("#hits .one-line mark")).to_be_in_viewport(ratio=1)
    assert paths(page).evaluate("path => path.scrollWidth <= path.clientWidth")
    page.locator(HITS).click()
    expect(page.locator("#outline")).to_be_hidden()
    page.get_by_role("button", name="Outline").click()
    expect(page.locator("#outline")).to_be_visible()
    page.get_by_role("button", name="Outline").click()
    click_name(page, 26, "run")
    page.get_by_role("button", name="Callers").click()
    expect(page.locator(HITS).first).to_contain_text("run(total, 0)")
    expect(page.locator(HITS).first).to_be_in_viewport()


def test_focus_is_never_dropped_and_input_is_taken_as_people_type_it(page, project):
    write(project, {"big.txt": needles(150), "notes.rst": "cookie\n"})
    ask(page, "needle", "Grep")
    press(page, "Enter")
    expect(page.locator(HITS).first).to_be_focused()
    press(page, "Tab")
    expect(page.locator(HITS).nth(100)).to_be_focused()

    ask(page, "sign_cokie", "Symbol")
    press(page, "Enter")
    expect(page.get_by_role("link", name="sign_cookie", exact=True)).to_be_focused()

    ask(page, "", "Grep")
    page.get_by_label("Literal").check()
    page.get_by_label("Query").focus()
    page.keyboard.insert_text("def respond(request):\r\n    return sign")
    expect(page.locator("#hits .line")).to_have_text(["4", "5"])
    expect(page.locator("#hits mark").last).to_have_text("sign")
    page.get_by_label("Literal").uncheck()
    ask(page, "respond(", "Grep")
    expect(page.locator("#summary .error")).to_contain_text("“literal” matches plain text")

    ask(page, "cookie", "Grep")
    page.locator("[name=glob]").fill("app.py, *.{rst,js}")
    expect(paths(page)).to_have_text(["notes.rst", "src/app.py", "web/cookie.js"])
