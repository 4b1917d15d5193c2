"""An answer names the files that it could not see into, and the settings can say what language a file is in."""

import pytest
from indexes import assert_clean, paths
from support import write

from freshdex import FreshdexError, Index

SOUND = {"a.py": "class Craft:\n    def moor(self): ...\n", "README.md": "moor Craft\n"}
HIDING = {
    "b.jl": "moor(Craft) = 1\n",
    "b.py": "def one(:\n    moor Craft ]\n",
    "b.js": "function moor(Craft){};" * 2000,
    "big.py": "moor = Craft\n" * 10_000,
}


@pytest.fixture
def index(repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_INDEX__MAX_FILE_BYTES", "100000")
    with Index(write(repo, SOUND)) as index:
        yield index


def notes(answer):
    return " ".join(answer.notes)


@pytest.mark.parametrize("path", HIDING)
def test_every_answer_names_a_file_that_may_hide_the_name(index, repo, path):
    (repo / "a.py").unlink()
    write(repo, {path: HIDING[path]})
    answers = index.symbol("moor"), index.refs("moor"), index.callers("moor"), index.impls("Craft"), index.outline(".")
    assert [path in notes(answer) for answer in answers] == [True] * 5


def test_a_file_that_lacks_the_name_is_not_named(index, repo):
    write(repo, {path: text.replace("moor", "sail") for path, text in HIDING.items() if path != "big.py"})
    write(repo, {"logo.png": b"\x89PNG", ".env": "moor=1\n"})
    assert index.symbol("moor").notes == index.callers("moor").notes == index.outline("a.py").notes == ()


def test_no_caller_says_that_the_name_may_be_passed_around(index, repo):
    write(repo, {"b.py": "def run(thing):\n    return [thing.moor]\n"})
    assert "Possible uses that are not calls" in notes(index.callers("moor"))


def test_status_and_the_list_of_files_say_what_has_no_symbols(index, repo):
    write(repo, {path: HIDING[path] for path in ("b.jl", "b.js")} | {"c.jl": "x = 1\n", "data.json": "{}\n"})
    assert {file.path: file.reason for file in index.files() if file.reason} == {"b.js": "no symbols: minified"}
    share = "No symbols in 3 of 4 source files (75%): julia 50% (no grammar), javascript 25% (minified)."
    assert share in notes(index.status())


def test_index_tries_again_a_file_that_took_too_long(repo, monkeypatch):
    write(repo, {"a.py": "def moor(): ...\n" + "x = [(1, 2)]\n" * 60_000})
    monkeypatch.setenv("FRESHDEX_INDEX__PARSE_SECONDS", "0.01")
    with Index(repo) as index:
        assert "a.py (too slow or hard to parse)" in notes(index.symbol("moor"))

    monkeypatch.setenv("FRESHDEX_INDEX__PARSE_SECONDS", "60")
    with Index(repo) as index:
        index.index()
        assert paths(index.symbol("moor")) == ["a.py"]


def test_a_declaration_file_is_no_secret_and_a_nul_hides_no_source(repo):
    files = {".env.d.ts": "interface Env { KEY: string }\n", ".env.local": "KEY=1\n", "a.c": 'char KEY[] = "\0";\n'}
    with Index(write(repo, files | {"clip.ts": b"G@\0\x10KEY" + b"\0\1\2" * 100})) as index:
        assert paths(index.grep("KEY")) == [".env.d.ts", "a.c"]


@pytest.mark.parametrize("watcher", ["auto", "portable"])
def test_the_nearest_settings_give_a_file_its_language(repo, home, monkeypatch, watcher):
    monkeypatch.setenv("FRESHDEX_SERVICE__WATCHER", watcher)
    write(home, {"config.toml": '[index.languages]\n"*.tac" = "Py"\n'})
    with Index(write(repo, {"a.tac": "def moor(): ...\n", "web/b.tac": "function moor() {}\n"})) as index:
        assert paths(index.symbol("moor")) == ["a.tac"]

        write(repo, {"web/.freshdex.toml": '[index]\nlanguages = { "*.tac" = "javascript" }\n'})
        assert sorted(hit.language for hit in index.symbol("moor").results) == ["javascript", "python"]
        assert_clean(index, repo)

        (repo / "web/.freshdex.toml").unlink()
        assert paths(index.symbol("moor")) == ["a.tac"]


def test_an_unknown_language_in_the_settings_is_named(repo):
    files = {"a.py": "def moor(): ...\n", ".freshdex.toml": '[index.languages]\n"*.py" = "pyhton"\n'}
    with Index(write(repo, files)) as index:
        answer = index.symbol("moor")
        assert paths(answer) == ["a.py"] and "pyhton" in notes(answer) + notes(index.status())


def test_languages_that_are_no_table_are_refused(repo, home):
    write(home, {"config.toml": '[index]\nlanguages = ["*.tac"]\n'})
    with pytest.raises(FreshdexError, match=r"index\.languages"), Index(repo) as index:
        index.files()
