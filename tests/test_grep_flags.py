"""grep takes the flags of grep and ripgrep, and its classes know Unicode."""

import random
import re

import pytest
from support import write

from freshdex import FreshdexError, Index
from freshdex.api.operations import Grep
from freshdex.api.query import Query
from freshdex.cli import queries
from freshdex.commands import arguments
from freshdex.queries.pattern import pattern_of

FILES = {
    "a.py": "alpha\nbeta\nAlpha beta alpha\n\n-x gamma\n",
    "b.js": "alpha()\n",
    "tests/c.py": "alpha = 1\n",
    "test_d.py": "alpha.beta\n",
}


@pytest.fixture
def grep(repo, monkeypatch, capsys):
    monkeypatch.chdir(write(repo, FILES))

    def run(*words):
        code = queries.run(arguments.parse(["grep", "--no-service", *words]))
        out, err = capsys.readouterr()
        return out.splitlines() if code == 0 else err

    return run


def test_the_everyday_flags_mean_what_they_do_elsewhere(grep):
    def files(*words):
        return grep("-l", "alpha", *words)

    assert grep("-rnHE", "^alpha|^beta", "a.py") == ["a.py:1:alpha", "a.py:2:beta"]
    assert grep("-A1", "-x", "alpha") == ["a.py:1:alpha", "a.py-2-beta"]
    assert grep("-B", "1", "-x", "beta") == ["a.py-1-alpha", "a.py:2:beta"]
    assert grep("-C1", "-B0", "-x", "beta") == ["a.py:2:beta", "a.py-3-Alpha beta alpha"]
    assert grep("-vi", "alpha") == ["a.py:2:beta", "a.py:4:", "a.py:5:-x gamma"]
    assert grep("-vc", "alpha") == ["a.py:3"]
    assert grep("-oS", "a.pha", "a.py") == ["a.py:1:alpha", "a.py:3:Alpha", "a.py:3:alpha"]
    assert grep("-oS", r"A\Spha", "a.py") == ["a.py:3:Alpha"]
    assert grep("-m2", "a", "a.py") == ["a.py:1:alpha", "a.py:2:beta"]
    assert grep("-rne", "-x", "-e", "^beta", "a.py") == ["a.py:2:beta", "a.py:5:-x gamma"]
    assert grep("-F", "-e", "a(", "-e", "a.b") == ["b.js:1:alpha()", "test_d.py:1:alpha.beta"]
    assert files("-t", "js") == files("-Tpy") == ["b.js"]
    assert files("--include=test*") == ["test_d.py"]
    assert files("--include", "*.py", "--exclude", "test*") == ["a.py", "tests/c.py"]
    assert files("--include=*.py", "--exclude-dir=test*") == ["a.py", "test_d.py"]


def test_a_habit_that_finds_nothing_gets_a_hint(grep):
    assert "write a|b" in grep(r"alpha\|beta")
    assert "write a|b" not in grep(r"alpha\\|zeta\\") + grep("-F", r"alpha\|beta")
    with pytest.raises(FreshdexError, match="Give a PATTERN"):
        grep("-rn")


def test_a_match_by_itself_keeps_its_line_and_column(repo):
    with Index(write(repo, {"a.txt": "é ab ab\nb a\nb\n"})) as index:
        hits = index.grep(r"a\n?b", only_matching=True, multiline=True).results
    assert [(hit.start_line, hit.end_line, hit.column, hit.text) for hit in hits] == [
        (1, 1, 3, "ab"),
        (1, 1, 6, "ab"),
        (2, 3, 3, "a\nb"),
    ]


def test_classes_and_boundaries_agree_with_pythons_on_any_script():
    atoms = [r"\w", r"\W", r"\d", r"\D", r"\s", r"\S", r"[\w-]", r"[^\w\s]", r"[\W_]", "[^a]", "a", "я", "查", ".", " "]
    chance = random.Random(1)
    for _ in range(150):
        parts = [chance.choice(atoms) + chance.choice(["", "", "+", "{2}"]) for _ in range(chance.randint(1, 3))]
        parts.insert(chance.randint(0, len(parts)), chance.choice([r"\b", r"\b", r"\B", "^", "$", ""]))
        text = "".join(parts)
        pattern = pattern_of(Query(Grep(text)))
        for _ in range(12):
            line = "".join(chance.choices(chance.choice(["aя查é٣1_ \u00a0-—", "ab1 -_"]), k=chance.randint(1, 9)))
            assert list(pattern.spans(line)) == [match.span() for match in re.finditer(text, line)], (text, line)


def test_unicode_boundaries_hold_in_a_scan(repo):
    with Index(write(repo, {"a.py": "# права\n# правая\ndef 查询(): pass\nnaïve\n"})) as index:

        def lines(pattern, **options):
            return [(hit.start_line, hit.end_line, hit.column) for hit in index.grep(pattern, **options).results]

        assert lines(r"\bправа\b") == lines("ПРАВА", word=True, ignore_case=True) == [(1, 1, 3)]
        assert lines(r"def \w+\(") == [(3, 3, 1)]
        assert lines(r"\bve\b") == []
        assert lines(r"\bправая$\s+^def\b", multiline=True) == [(2, 3, 3)]
        with pytest.raises(FreshdexError, match=r"missing \): \(\\w"):
            lines(r"(\w")


def test_a_skipped_file_is_named_where_it_may_hold_a_match(repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_INDEX__MAX_FILE_BYTES", "100")
    files = {"a.py": "API_URL = url\n", ".env": "API_URL=x\n", "logo.png": b"\x89PNG", "big/b.py": "url = 1\n" * 20}
    with Index(write(repo, files)) as index:
        assert index.grep("url", globs="!big/").notes == ()
        assert index.grep("url").notes == ("Skipped, so not searched: big/b.py (too large).",)
        assert index.grep("API_URL", globs="!big/").notes == ("Skipped, so not searched: .env (holds secrets).",)
        assert index.grep("PNG", paths="logo.png").notes == ("Skipped, so not searched: logo.png (binary).",)
