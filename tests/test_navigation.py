"""grep, symbol, refs, outline and related, through the library."""

import shutil
import subprocess
from pathlib import Path

import pytest
from indexes import function, paths, places
from support import write

from freshdex import FreshdexError, Index

APP = '''"""The application."""
import os
from shop.cart import total


class Flask:
    """An app.

    More about it.
    """

    def run(self, port=80):
        """Serve for ever."""
        # total is only mentioned here
        print("total")
        return total([port])

    def stop(self):
        handler = total
        return f"{total(1)} subtotal"


def run():
    pass
'''
FILES = {
    "shop/app.py": APP,
    "shop/cart.py": "def total(prices):\n    return sum(prices)\n",
    "tests/test_app.py": "from shop import app\n\n\ndef run():\n    app.run()\n",
    "src/io/util/copy.rs": "/// Copies bytes.\npub fn copy() {}\n",
    "src/fs/copy.rs": "pub fn copy() {}\n",
    "README.md": "# run\n\nCall total.\n",
}


@pytest.fixture
def index(repo):
    with Index(write(repo, FILES)) as opened:
        yield opened


def test_grep_lines_equal_git_greps(repo):
    for package in ("json", "http", "logging"):
        shutil.copytree(Path(shutil.__file__).parent / package, repo / package, ignore=shutil.ignore_patterns("*.pyc"))
    write(repo, {"edges.txt": "\nself\n\nno end self", "empty.txt": "", "one.txt": "\n"})
    patterns = [
        "self",
        "^$",
        "^",
        "x*",
        r"^class [A-Z]",
        ":$",
        "[^a-z]{12}",
        r"raise (Value|Type)Error\(",
        r"e\s+[^ ]",
        r"\bid\b",
    ]
    cases = [(pattern, {}, []) for pattern in patterns]
    cases += [
        ("http", {"ignore_case": True}, ["-i"]),
        ("log", {"word": True}, ["-w"]),
        ("[0]", {"fixed": True}, ["-F"]),
    ]
    texts = {path.relative_to(repo).as_posix(): path.read_bytes() for path in repo.rglob("*.*") if path.is_file()}
    past_the_end = {f"{path}:{len(text.splitlines()) + 1}:" for path, text in texts.items()}
    with Index(repo) as index:
        for pattern, options, flags in cases:
            command = ["git", "grep", "--untracked", "-n", "-E", *flags, "-e", pattern]
            expected = subprocess.run(command, cwd=repo, capture_output=True, text=True).stdout.split("\n")[:-1]
            # Some versions of git match an empty line after a file's last.
            expected = [line for line in expected if line not in past_the_end]
            found = index.grep(pattern, **options).results
            assert expected
            assert [f"{hit.path}:{hit.start_line}:{hit.text}" for hit in found] == expected, pattern


def test_grep_labels_counts_and_pages(index):
    hit = index.grep("print", context=1).results[0]
    assert (hit.symbol, hit.column, hit.before, hit.after) == (
        "Flask.run",
        9,
        (APP.split("\n")[13],),
        (APP.split("\n")[15],),
    )
    assert [(hit.path, hit.count) for hit in index.grep("total", per_file=True, kinds="code").results] == [
        ("shop/app.py", 6),
        ("shop/cart.py", 1),
    ]
    every, some = index.grep("total"), index.grep("total", k=2, offset=3)
    assert (some.results, some.total, some.truncated, every.truncated) == (every.results[3:5], 8, True, False)


def test_grep_names_what_it_skipped(index, repo):
    write(repo, {".env": "KEY=1\n"})
    assert index.grep("KEY").notes == ("Skipped, so not searched: .env (holds secrets).",)


def test_grep_knows_where_a_file_begins_and_ends(index):
    assert paths(index.grep(r"\Adef total")) == paths(index.grep(r"prices\)\s*\z", multiline=True)) == ["shop/cart.py"]
    assert places(index.grep("(?-m)^pub")) == [("src/fs/copy.rs", 1)]


def test_grep_across_lines(index, repo):
    hit = index.grep(r"def total.*\n\s+return", multiline=True).results[0]
    assert (hit.start_line, hit.end_line, hit.text) == (1, 2, FILES["shop/cart.py"].rstrip())
    write(repo, {"chain.txt": "a\nb a\nb\nc\na\nb\n"})
    found = index.grep(r"a\nb", multiline=True, paths="chain.txt").results
    assert [(hit.start_line, hit.end_line) for hit in found] == [(1, 3), (5, 6)]


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [("a(", "missing \\)"), ("(?<=a)b", "look-around"), (r"(a)\1", "escape"), (r"a\nb", "multiline")],
)
def test_a_bad_pattern_names_its_cause(index, pattern, cause, capfd):
    with pytest.raises(FreshdexError, match=cause) as caught:
        index.grep(pattern)
    assert (caught.value.code, capfd.readouterr().err) == ("bad_pattern", "")


def test_a_pattern_that_stalls_backtracking_engines_is_answered(repo):
    with Index(write(repo, {"a.txt": "a" * 100_000 + "!\naa\n"})) as index:
        assert places(index.grep("(a+)+$")) == [("a.txt", 2)]


def test_symbols_by_exact_and_qualified_name(index):
    assert places(index.symbol("run")) == [("shop/app.py", 12), ("shop/app.py", 23), ("tests/test_app.py", 4)]
    (method,) = index.symbol("Flask.run").results
    assert (method.kind, method.signature, method.docstring) == ("method", "def run(self, port=80)", "Serve for ever.")
    assert index.symbol("Flask.run()", body=True).results[0].text == "\n".join(APP.split("\n")[11:16])
    assert paths(index.symbol("io::copy")) == ["src/io/util/copy.rs"]
    assert index.symbol("Django.run").total == 0


def test_a_name_may_be_spelt_as_a_use_or_a_backtrace_has_it(index, repo):
    mail = "impl<A> Ask for Mailbox<A> {\n    fn ask(&self) {}\n}\nmacro_rules! shout {\n    () => {};\n}\n"
    write(repo, {"my-actors/src/mail.rs": mail, "user.rb": "def save\nend\n", "notes.md": "# Mailbox<A>\n"})
    for spelling in (
        "Mailbox<A>::ask",
        "Mailbox::<Vec<u8>>::ask()",
        "Self::ask",
        "self.ask",
        "my_actors::mail::Mailbox<A>::ask::{{closure}}::h0123456789abcdef",
        "<my_actors::mail::Mailbox<A> as my_actors::Ask<M>>::ask::{closure#0}",
    ):
        assert places(index.symbol(spelling)) == [("my-actors/src/mail.rs", 2)], spelling
    assert places(index.symbol("shout!")) == [("my-actors/src/mail.rs", 4)]
    assert paths(index.symbol("Mailbox<A>")) == ["notes.md"]
    assert index.symbol("save!").total == index.symbol("Inbox<A>::ask").total == 0


@pytest.mark.parametrize(("typed", "meant"), [("Flsak", "Flask"), ("FLASK", "Flask"), ("totals", "total")])
def test_a_miss_suggests_and_does_not_answer(index, typed, meant):
    results = index.symbol(typed)
    assert (results.results, results.suggestions[0], results.fresh) == ((), meant, True)


def test_refs_leave_out_comments_strings_and_the_definition(index):
    results = index.refs("cart.total")
    assert [(hit.path, hit.start_line, hit.kind, hit.symbol) for hit in results.results] == [
        ("shop/app.py", 3, "import", None),
        ("shop/app.py", 16, "call", "Flask.run"),
        ("shop/app.py", 19, "use", "Flask.stop"),
        ("shop/app.py", 20, "call", "Flask.stop"),
    ]
    assert {hit.target for hit in results.results} == {"shop/cart.py:1"}
    assert "by name" in index.refs("total").notes[0]


def test_refs_of_a_file_are_its_importers(index, repo):
    for spelling in ("shop/cart.py", "./shop/cart.py", "cart.py", str(repo / "shop/cart.py")):
        assert places(index.refs(spelling)) == [("shop/app.py", 3)]
    assert places(index.refs("shop/app.py")) == [("tests/test_app.py", 1)]


def test_refs_of_a_mistyped_file_are_refused(index):
    with pytest.raises(FreshdexError, match=r"'shop/carts.py' is not an indexed file"):
        index.refs("shop/carts.py")


def test_refs_say_where_they_did_not_look(index, repo):
    assert len(index.refs("total").notes) == 1  # a mention in the README is no use of it
    for name in ("total", "cart.py"):
        narrowed = index.refs(name, paths="shop/cart.py")
        assert (narrowed.total, narrowed.notes[0]) == (0, "Looked only in shop/cart.py, not in the whole repository.")
    write(repo, {"shop/cart.html": "<b>{{ total() }}</b>\n", "shop/sum.html": "<b>{{ sub_total }}</b>\n"})
    assert index.refs("total").notes[1].endswith("not parsed, which grep searches: shop/cart.html.")


def test_outline_of_a_file_and_of_a_folder(index):
    assert [
        (hit.kind, hit.symbol or hit.text, hit.start_line, hit.depth, hit.docstring)
        for hit in index.outline("shop/app.py").results
    ] == [
        ("file", "", 1, None, None),
        ("import", "os", 2, None, None),
        ("import", "shop.cart", 3, None, None),
        ("class", "Flask", 6, 0, "An app."),
        ("method", "Flask.run", 12, 1, "Serve for ever."),
        ("method", "Flask.stop", 18, 1, None),
        ("function", "run", 23, 0, None),
    ]
    assert [hit.symbol or hit.path for hit in index.outline("shop").results] == [
        "shop/app.py",
        "Flask",
        "run",
        "shop/cart.py",
        "total",
    ]


def test_a_skipped_file_has_no_outline_and_says_why(index, repo):
    write(repo, {"logo.png": "x"})
    with pytest.raises(FreshdexError, match="not indexed: binary"):
        index.outline("logo.png")


def test_related_finds_like_code_elsewhere(index, repo):
    parse = "def {}(stream):\n    head = stream.read_header()\n    verify_checksum(head)\n    decode_frames(stream)\n"
    write(
        repo, {"a/wav.py": parse.format("load_wav"), "b/ogg.py": parse.format("load_ogg"), "c.py": function("stream")}
    )
    assert paths(index.related("a/wav.py", 3))[0] == "b/ogg.py"
    assert "a/wav.py" not in paths(index.related("a/wav.py", 3))
    assert paths(index.related("a/wav.py", 3, paths="c.py")) == ["c.py"]
    with pytest.raises(FreshdexError, match="has 4 lines"):
        index.related("a/wav.py", 99)


@pytest.mark.parametrize("line", ["cache[total] = total(1)", "total(1) or cache[total]"])
def test_a_call_outranks_a_use_on_its_line(repo, line):
    with Index(write(repo, {"a.py": f"{line}\n"})) as index:
        (hit,) = index.refs("total").results
    assert (hit.kind, hit.column) == ("call", line.index("total(") + 1)


def test_only_a_pattern_may_be_all_spaces(index):
    assert index.grep("    ").results
    for method in (index.search, index.symbol, index.refs):
        with pytest.raises(FreshdexError, match="empty"):
            method("    ")
