"""grep reads only the files that its index says may match. That must never cost a match."""

import random

import pytest
import re2
from workspaces import write

from freshdex import Index
from freshdex.queries import literals
from freshdex.store.sqlite.records import Records


@pytest.mark.parametrize(
    ("pattern", "alternatives"),
    [
        ("TODO", [["TODO"]]),
        (r"fn [a-z_]+_timeout\(", [["fn ", "_timeout("]]),
        ("(get|set)_name", [["get", "_name"], ["set", "_name"]]),
        ("colou?r", [["colo"]]),
        ("first(second)?third", [["first", "third"]]),
        ("(first)+?last", [["last"]]),
        (r"\Qa.b\E{0,2}cde", [["cde"]]),
        ("abcd(?i)*", [["abc"]]),
        ("(?P<name>abc){2}", [["abc"]]),
        ("long|a", []),
        (r"\d+\x41bc", []),
        ("ça va", [["a va"]]),
    ],
)
def test_the_texts_that_a_match_must_hold(pattern, alternatives):
    assert literals.required(pattern) == [[text.encode() for text in texts] for texts in alternatives]


def test_every_match_of_a_random_pattern_holds_its_required_texts():
    rng, options, checked = random.Random(1), re2.Options(), 0
    options.log_errors = False
    pieces = ["ab", "ba", "aab", "a", "b", "abb", *"()()|?*+.^", "(?:", "(?i)", "{2}", "{0,1}", "[ab]", r"\b", r"\Qa\E"]
    texts = ["".join(rng.choices("ab", k=rng.randint(1, 10))) for _ in range(60)]
    for _ in range(3000):
        pattern = "".join(rng.choices(pieces, k=rng.randint(2, 7)))
        try:
            regex = re2.compile(pattern, options)
        except re2.error:
            continue
        alternatives = literals.required(pattern)
        for text in filter(regex.search, texts) if alternatives else ():
            assert any(all(part in text.encode() for part in parts) for parts in alternatives), (pattern, text)
            checked += 1
    assert checked > 1000


def test_only_files_that_may_match_are_read(repo, monkeypatch):
    write(repo, {f"f{number}.txt": f"plain words, number {number}\n" for number in range(30)})
    write(repo, {"a.txt": "a rare NEEDLE\n"})
    with Index(repo) as index:
        index.index()
        read, texts = set(), Records.texts
        monkeypatch.setattr(Records, "texts", lambda self, files: read.update(files) or texts(self, files))
        assert index.grep("needle", ignore_case=True).total == 1
        assert len(read) == 1

        write(repo, {"f3.txt": "needle\n", "new.txt": "needle", "a.txt": "gone\n"})
        assert [hit.path for hit in index.grep("needle", ignore_case=True).results] == ["f3.txt", "new.txt"]
        assert index.grep("needle", invert=True).total == 30


def test_a_match_is_found_wherever_it_stands_and_however_it_folds(repo):
    slice_bytes = 1 << 18
    files = {f"long{shift}.txt": "\n" * (slice_bytes - shift) + "ask" for shift in range(4)}
    write(repo, files | {"short.txt": "ask", "kelvin.txt": "a\u017f\u212a\n", "empty.txt": ""})
    with Index(repo) as index:
        assert (index.grep("ask").total, index.grep("ASK", ignore_case=True).total) == (5, 6)
