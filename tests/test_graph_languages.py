"""What each language's calls bind to. Each name that a program's comments list must have exactly those callers."""

import re
from collections import defaultdict

import pytest
from programs import GO, PROJECTS, PYTHON, TYPESCRIPT
from support import write

from freshdex import Index


def marked_calls(files):
    """For each name, the lines that call it, and whether certainly."""
    calls = defaultdict(set)
    for path, text in files.items():
        for number, line in enumerate(text.split("\n"), 1):
            if comment := re.search(r"(?:#|//) ([=?]> .*)", line):
                for mark, names in re.findall(r"([=?])>((?: (?![=?]>)\S+)+)", comment[1]):
                    for name in names.split():
                        calls[name].add((path, number, mark == "="))
    return calls


def found(results):
    return {(hit.path, hit.start_line, hit.certain) for hit in results.results}


@pytest.mark.parametrize("language", PROJECTS)
def test_callers_are_the_marked_lines_and_callees_agree(repo, language):
    expected = marked_calls(PROJECTS[language])
    with Index(write(repo, PROJECTS[language])) as index:
        answers = {name: index.callers(name) for name in expected}
        assert {name: wrong for name in expected if (wrong := found(answers[name]) ^ expected[name])} == {}

        for hit in (hit for answer in answers.values() for hit in answer.results if hit.certain and hit.symbol):
            callees = index.callees(f"{hit.path}:{hit.start_line}").results
            reached = {other.target for other in callees if other.start_line == hit.start_line}
            assert hit.target in reached, hit


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
    ids=["crlf", "bom", "utf-16"],
)
def test_line_ends_and_encodings_change_nothing(repo, save):
    files = PYTHON | GO | TYPESCRIPT
    expected = marked_calls(files)
    with Index(write(repo, {path: save(text) for path, text in files.items()})) as index:
        assert {name: found(index.callers(name)) for name in expected} == expected


@pytest.mark.parametrize(
    ("language", "name", "expected"),
    [
        ("python", "Transport", {("Sms", True)}),
        ("python", "Transport.notify", {("Sms.notify", True)}),
        ("python", "Notifier", {("Transport", False), ("Sms", False), ("Radio", False)}),
        ("typescript", "Shape", {("Square", True)}),
        ("typescript", "Square.area", {("Tile.area", True)}),
        ("go", "Saver", {("Disk", True), ("Cached", True)}),
        ("go", "Saver.Save", {("Disk.Save", True)}),
        ("rust", "Save", {("Disk", True)}),
        ("rust", "Save::save", {("Disk.save", True)}),
        ("java", "Store.load", {("Disk.load", True)}),
        ("java", "Disk", {("Main.run", True)}),
        ("ruby", "Base", {("User", True)}),
        ("kotlin", "Cart", {("Basket", True)}),
    ],
)
def test_implementations(repo, language, name, expected):
    with Index(write(repo, PROJECTS[language])) as index:
        assert {(hit.symbol, hit.certain) for hit in index.impls(name).results} == expected
