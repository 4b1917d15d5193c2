"""A pasted message finds the line that holds it, and a translated one also the code that uses its key."""

import pytest
from indexes import function, many_files
from support import write

from freshdex import Index

# These have each word of the messages more often than their sources do.
CROWD = {
    f"crowd/url_required_{at}.py": function("required_url_feed_fetch_unable_quota_disk_items_deleted_mark_read", 12)
    for at in range(30)
}


@pytest.fixture
def search(repo):
    def search(files, query, **options):
        with Index(write(repo, many_files(6, 2) | CROWD | files)) as index:
            return index.search(query, **options)

    return search


@pytest.mark.parametrize(
    ("path", "line", "pasted"),
    [
        ("a.go", 'return errors.New("url is required")', "url is required"),
        ("a.go", 'return errors.New("url is required")', "2026-01-05 10:00:01 [ERROR] save: url is required"),
        ("a.go", 'fmt.Errorf("unable to fetch feed #%d: %w", id, err)', "unable to fetch feed #42: connection reset"),
        ("a.go", 'log("Deleted %d of %d items\\n", n, all)', "Deleted 3 of 1,200 items"),
        ("a.py", 'fail(f"The disk {disk.name} is over its quota")', "The disk /dev/sda1 is over its quota"),
        ("a.py", 'fail("%(user)s may not fetch this feed")', "alice may not fetch this feed"),
        ("a.py", 'fail("The feed is over "\n     f"its disk quota")', "The feed is over its disk quota"),
        ("a.js", "fail(`Feed ${feed.id} is unable to fetch`)", "Feed 7 is unable to fetch"),
        ("a.js", "fail('Feed ' + feed.id + ' isn\\'t deleted')", "Feed 7 isn't deleted"),
        ("a.rb", 'fail("Unable to mark #{item} as read")', "unable to mark 12 as read"),
        ("a.c", 'debug("%s: fetch required", name);', "42: fetch required"),
        ("a.py", 'fail(f"Feed unable for {seconds}s")', "Feed unable for 30s"),
        ("a.rb", 'fail("Unable to fetch " \\\n  "#{url}")', "Unable to fetch example.org"),
        ("a.sh", 'printf "\\e[31mUnable to fetch the feed\\e[0m"', "Unable to fetch the feed"),
        ("a.py", 'fail("Feed fu\u0308r alle")', "Feed für alle"),
        ("a.html", "<button>Mark as read</button>", "Mark as read"),
        ("a.html", "<p>Your feed is <b>over</b> its\r\n   disk quota</p>", "Your feed is over its disk quota"),
        ("a.py", 'fail("磁盘配额已满")', "磁盘配额已满"),
    ],
)
def test_the_line_that_holds_a_message_is_first(search, path, line, pasted):
    results = search({path: f"{line}\n", f"tests/test_{path}": f'check("{pasted}")\n'}, pasted)
    assert (results.results[0].path, results.weak) == (path, False)
    scores = [hit.score for hit in results.results]
    assert scores == sorted(scores, reverse=True)
    assert len({(hit.path, hit.start_line) for hit in results.results}) == len(scores)


def test_the_hit_is_named_for_the_function_that_has_the_line(search):
    source = function("check_required_url", 12) + '\n\ndef save():\n    fail("url is required")\n'
    assert search({"a.py": source}, "url is required").results[0].symbol == "save"


@pytest.mark.parametrize(
    ("line", "question"),
    [
        ('log("%s is required", name)', "where do we check that a feed url is required"),
        ('log("%s in the %s", a, b)', "required url in the feed"),
        ("// so the feed url is kept", "feed url"),
        ('link("/new") // the feed url is kept', "the feed url"),
        ('log("feed url")', "how is a required feed url fetched"),
    ],
)
def test_a_question_is_not_taken_for_a_message(search, line, question):
    assert search({"a.go": f"{line}\n"}, question).results[0].path.startswith("crowd/")


@pytest.mark.parametrize(
    ("path", "text", "use"),
    [
        ("locale/{}.json", '{\n  "menu.mark_read": "Mark as read"\n}\n', 't("menu.mark_read")'),
        ("locales/{}.json", '{\n  "menu": {\n    "a": "B",\n    "done": "Mark as read"\n  }\n}\n', "t('menu.done')"),
        ("locales/{}.yml", "en:\n  menu:\n    done:\n      one: Mark as read\n", 't("menu.done")'),
        ("i18n/{}.json", '{\n  "menu.done": [\n    "Mark it",\n    "Mark as read"\n  ]\n}\n', 'plural("menu.done", n)'),
        (
            "res/values-{}/strings.xml",
            '<r>\n  <string name="done_message">Mark as read</string>\n</r>\n',
            "show(R.string.done_message)",
        ),
        ("locale/{}/app.po", 'msgid "Als gelesen markieren"\nmsgstr "Mark as read"\n', '_("Als gelesen markieren")'),
        ("i18n/messages_{}.properties", "menu.a=B\nmenu.done=Mark as read\n", 'get("menu.done")'),
    ],
)
def test_a_translation_is_followed_by_the_code_that_uses_its_key(search, path, text, use):
    files = {path.format(locale): text for locale in ("de", "en", "fr")}
    files["menu.py"] = function("draw", 9) + f"\n\ndef button():\n    return {use}\n"
    files["longer_key.py"] = 't("menu.done.twice")\nshow(R.string.done_message_twice)\nt("menu.mark_read_all")\n'
    results = search(files, "Mark as read")
    translation, user, after = results.results[:3]
    assert (translation.path, user.path, user.symbol) == (path.format("en"), "menu.py", "button")
    assert use in user.text and user.end_line - user.start_line < 5
    assert after.path != "longer_key.py"
    assert "under the key" in results.notes[0]


@pytest.mark.parametrize("question", ["respect `is_url_kept` when a feed is fetched", "feed fetch: is_url_kept"])
def test_an_identifier_is_ranked_and_not_taken_for_a_message(search, question):
    assert search({"a.go": 'option("is_url_kept")\n'}, question).results[0].score < 1


def test_another_texts_key_is_not_taken_for_this_ones(search):
    files = {"locales/en.json": '{\n  "menu.add": "Add", "menu.done": "Mark as read"\n}\n', "a.py": 't("menu.add")\n'}
    results = search(files, "Mark as read")
    assert (results.results[0].path, results.notes) == ("locales/en.json", ())


def test_filters_and_paging_apply_to_a_pasted_message(search):
    files = {"a.go": 'fail("url is required")\n'}
    assert "a.go" not in [hit.path for hit in search(files, "url is required", languages="python").results]
    assert search(files, "url is required", k=3, offset=1).results == search(files, "url is required", k=4).results[1:]
