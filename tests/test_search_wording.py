"""Questions in a user's words find the function, and the hit is named for it."""

import re

import pytest
from indexes import function, many_files, paths
from shell import run
from support import write

from freshdex import Index
from freshdex.languages import kind_of, language_of
from freshdex.languages.roles import role_of
from freshdex.parsing.parse import parse

READING_TIME = """package reading

// EstimateReadingTime says how long it takes to read an article.
func EstimateReadingTime(article string, speed int) int {
	if isCJK(article) {
		return len(article) / speed
	}
	return len(fields(article)) / speed
}

func isCJK(text string) bool {
	total := 0
	for _, letter := range text {
		if unicode.Is(unicode.Han, letter) {
			total++
		}
		if unicode.Is(unicode.Hangul, letter) {
			total++
		}
		if total > 50 {
			return true
		}
	}
	return false
}
"""


def search(repo, files, query, **options):
    with Index(write(repo, many_files(12, 3) | files)) as index:
        return index.search(query, **options)


def test_a_near_word_stands_in_for_one_that_the_code_lacks(repo):
    files = {f"{verb}.py": function(f"{verb}_sessions") for verb in ("count", "cleanup", "list", "open")}
    assert paths(search(repo, files, "purge sessions", mode="keyword"))[0] == "cleanup.py"


def test_near_words_alone_find_nothing(repo):
    assert search(repo, {"a.py": function("cleanup_pictures")}, "purge photos").total == 0


@pytest.mark.parametrize(
    ("query", "path"),
    [("удаление заказов", "ru.py"), ("ЗАКАЗЫ", "ru.py"), ("Gebühr", "de.py"), ("gebuhr", "de.py"), ("费", "zh.py")],
)
def test_other_forms_of_a_foreign_word_are_found(repo, query, path):
    files = {
        "ru.py": "def drop(x):\n    # Удаляет заказ из базы\n    pass\n",
        "de.py": "def fee(x):\n    # Berechnet die Versandgebühren\n    pass\n",
        "zh.py": "def fee(x):\n    # 计算运费和税\n    pass\n",
    }
    assert paths(search(repo, files, query)) == [path]


@pytest.mark.parametrize(
    ("query", "symbol"),
    [("how long is an article to read", "EstimateReadingTime"), ("count hangul letters", "isCJK")],
)
def test_a_hit_is_named_for_the_definition_that_matches(repo, query, symbol):
    hit = search(repo, {"reading.go": READING_TIME}, query).results[0]
    assert (hit.start_line, hit.end_line, hit.symbol) == (1, 25, symbol)


@pytest.mark.parametrize(("query", "first", "last"), [("how long to read", 4, 9), ("count hangul letters", 11, 25)])
def test_the_lines_that_are_shown_are_those_of_that_definition(repo, query, first, last):
    text = run("search", query, "--no-service", cwd=write(repo, {"reading.go": READING_TIME})).stdout
    assert [int(number) for number in re.findall(r"(?m)^ *(\d+):", text)] == list(range(first, last + 1))


def test_a_function_beats_templates_styles_and_request_samples(repo):
    words = "phone number digits hide "
    files = {
        "templates/phone_number.html": f"<form>{words * 3}</form>\n",
        "static/phone.css": f".phone-number {{ content: {words * 3} }}\n",
        "api/Phone number.bru": f"meta {{\n  name: {words * 3}\n}}\n",
        "text.py": "def mask(phone):\n    # digits of a number\n" + "    phone = hide(phone)\n" * 8,
    }
    assert paths(search(repo, files, "hide most digits of a phone number"))[0] == "text.py"


def test_a_word_that_is_a_files_name_does_not_lift_that_file(repo):
    files = {"query.py": function("parse_query", 12), "limits.py": function("cancel_slow_query_after_timeout", 12)}
    assert paths(search(repo, files, "where is a slow query cancelled"))[0] == "limits.py"
    assert paths(search(repo, files, "query"))[0] == "query.py"


def test_a_files_second_good_function_comes_before_other_files_poor_ones(repo):
    signing = [function(f"{verb}_signed_session_cookie", 45) for verb in ("open", "save")]
    files = {f"other{at}.py": function("read_cookie", 10) for at in range(8)} | {"sessions.py": "\n\n".join(signing)}
    hits = search(repo, files, "how is the session cookie signed").results
    assert [hit.path for hit in hits[:3]] == ["sessions.py"] * 3
    assert {hit.symbol for hit in hits[:3]} == {"open_signed_session_cookie", "save_signed_session_cookie"}


def test_a_reports_title_and_code_count_for_more_than_its_template(repo):
    files = {
        "about.py": function("describe_operating_system_version") + function("expected_behaviour_steps_reproduce"),
        "dates.py": function("parse_offset"),
        "zones.py": function("load_zone"),
    }
    report = (
        "Negative offsets are parsed wrongly\n<!-- Describe the steps to reproduce the behaviour -->\n"
        "### Steps to reproduce\nCall `load_zone` with one\n### Expected behaviour\nNo crash\n"
        "**Operating system and version**\nAny\n- [x] I described the expected behaviour\n"
    )
    assert sorted(paths(search(repo, files, report))) == ["dates.py", "zones.py"]


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("src/app.py", "code"),
        ("shaders/glow.glsl", "code"),
        ("templates/form.html", "markup"),
        ("api/Refresh feed.bru", "markup"),
        ("tests/test_app.py", "test"),
        ("tests/ref/grid.json", "data"),
        ("static/app.min.js", "data"),
        ("locale/de/django.po", "translation"),
        ("res/values-de/strings.xml", "translation"),
        ("src/locales/de-DE.json", "translation"),
        ("docs/use.md", "docs"),
        ("ci.yml", "config"),
    ],
)
def test_a_files_role(path, role):
    assert role_of(path, language_of(path), kind_of(path, language_of(path))) == role


def test_a_handler_with_no_name_counts_as_a_function(repo):
    body = "  // Handle shortcut for focusing search input\n" + "  step();\n" * 20
    files = {
        "keys.js": f'document.addEventListener("keydown", (event) => {{\n{body}}});\n',
        "trap.js": "function trap(input) {\n  input.focus(); // not the search\n" + "  step();\n" * 20 + "}\n",
    }
    assert parse("keys.js", files["keys.js"].encode())[1].chunks[0].functions == "1 23"
    with Index(write(repo, files)) as index:
        assert index.search("shortcut to focus the search box").results[0].path == "keys.js"
