"""Path patterns, compared with what git itself makes of them."""

import os
import random
import re
import subprocess

import pytest
from support import commit, git, write
from systems import not_on_windows
from workspaces import excluder

from freshdex import FreshdexError, Index
from freshdex.core import globs

NAMES = [
    "a",
    "b",
    "ab",
    "a.b",
    "B1",
    "a b",
    "a ",
    "[a]",
    "!a",
    "#a",
    "*",
    "a\\",
    "-",
    "]",
    "^",
    ":",
    "é",
    "\t",
    "{a,b}",
]
PIECES = [
    *("a", "b", "a", "b", ".", "1", "é", " ", "!", "#", "-", "]", "[", "\\", "*", "*", "*", "**", "?", "?"),
    *("\\a", "\\ ", "\\!", "\\#", "\\*", "\\[", "\\]", "\\\\", "\\/", "\\{a,b}", "{a\\,b}"),
]
CLASSES = "alnum alpha blank cntrl digit graph lower print punct space upper xdigit nonsense".split()  # noqa: SIM905
MEMBERS = [*"ab-]![^:/\\*é", "a-b", "b-a", "+-9", "\\]", "\\-", "[:", ":]", *(f"[:{name}:]" for name in CLASSES)]
# Some versions of git take the stars of "a**/b" for a whole name, against their own manual.
GIT_QUIRK = re.compile(r"[^*?\[\\]*[^*?\[\\/]\*\*+(\\?/| *$)")


def random_files(rng):
    paths = {"/".join(rng.choices(NAMES[: rng.choice([3, None])], k=rng.randint(1, 4))) for _ in range(250)}
    return sorted(path for path in paths if not any(other.startswith(f"{path}/") for other in paths))


def random_name(rng):
    form = rng.randrange(6)
    if form == 0:
        return rng.choice(["*", "**", "**", "***"])
    if form == 1:
        members = "".join(rng.choices(MEMBERS, k=rng.randint(1, 3)))
        return rng.choice(["[", "[", "[!", "[^"]) + members + rng.choice(["]", "]*"])
    if form == 2:
        return "".join(rng.choices(PIECES, k=rng.randint(0, 3)))
    if form == 3:
        return re.escape(rng.choice(NAMES))
    return rng.choice(NAMES[: rng.choice([3, -1])])


def random_patterns(rng):
    patterns = []
    for _ in range(rng.randint(1, 6)):
        body = rng.choice(["", "", "", "/"]) + "/".join(random_name(rng) for _ in range(rng.choice([1, 1, 2, 2, 3])))
        pattern = rng.choice(["", "", "!"]) + body + rng.choice(["", "", "", "/", "/", "  ", "/ "])
        extension = pattern.removeprefix("!").startswith("./") or "\\\\{" in pattern
        if not extension and not GIT_QUIRK.match(pattern.removeprefix("!")):
            patterns.append(pattern)
    return patterns


@pytest.fixture(autouse=True)
def as_git_reads_them(monkeypatch):
    """Without the second reading that a backslash has on Windows."""
    monkeypatch.setattr(globs, "_BACKSLASH_SEPARATES", False)


def listed(repo, *flags):
    return os.fsdecode(subprocess.check_output(["git", "-C", repo, "ls-files", "-z", *flags])).split("\0")[:-1]


@pytest.mark.parametrize("seed", range(3))
@not_on_windows("needs names that Windows does not allow")
def test_exclude_agrees_with_gitignore(repo, seed):
    rng = random.Random(seed)
    files = random_files(rng)
    write(repo, dict.fromkeys(files, ""))
    for _ in range(300):
        patterns = random_patterns(rng)
        write(repo, {".git/info/exclude": "\n".join(patterns) + "\n"})
        kept = listed(repo, "--others", "--exclude-from=.git/info/exclude")
        assert set(filter(globs.selector([], patterns), files)) == set(kept), patterns


@not_on_windows("needs names that Windows does not allow")
def test_include_agrees_with_a_sparse_checkout(repo):
    rng = random.Random(0)
    files = random_files(rng)
    commit(write(repo, dict.fromkeys(files, "")))
    git(repo, "config", "core.sparseCheckout", "true")
    for _ in range(100):
        patterns = ["b", *random_patterns(rng)]
        write(repo, {".git/info/sparse-checkout": "\n".join(patterns) + "\n"})
        git(repo, "read-tree", "-mu", "HEAD")
        kept = [line[2:] for line in listed(repo, "-t") if line.startswith("H")]
        assert set(filter(globs.selector(patterns, []), files)) == set(kept), patterns


@pytest.mark.parametrize(
    ("patterns", "matches", "misses"),
    [
        (["*.{js,ts}", "!{a,b}.js"], "c.js a.ts", "a.js b.js"),
        (["{a,{b,c}d}", "{e/f,g}"], "a bd cd e/f x/g", "b x/e/f"),
        ([r"\{a,b}", r"{c,d\}", "[{]e,f}"], "{a,b} {c,d} {e,f}", "a c e"),
        ([r"{a\,b,[c,]}", r"\\{d,e}"], r"a,b c , \d", "a b d"),
        (["{!a,#b}", "{c}"], "!a #b {c}", "a c"),
        (["./a/*", "!./a/b", "./c"], "a/a c", "a/b x/a/a x/c"),
        (["a**/b"], "a/b ax/b", "ab a/x/b"),
        (["\ud800", "[\ud800-a]", "\udcff"], "\udcff", "a"),
    ],
)
def test_forms_that_git_cannot_check(patterns, matches, misses):
    matcher = excluder(patterns)
    assert all(map(matcher, matches.split()))
    assert not any(map(matcher, misses.split()))


def test_comments_and_blanks_alone_restrict_nothing():
    assert globs.selector(["# sources", "", "  "], ["#a", ""])("#a")


def test_alternatives_are_capped():
    assert excluder(["{a,b}" * 8])("abababab") and excluder([r"\{a,b}" * 9])("{a,b}" * 9)
    for pattern in ("{a,b}" * 9, "{" + "a," * 256 + "a}"):
        with pytest.raises(FreshdexError, match="256 alternatives"):
            excluder([pattern])


@pytest.mark.timeout(60)
@pytest.mark.parametrize(
    ("start", "piece", "count"),
    [("", "*a", 100), ("", "**/a/", 200), ("", "[", 200_000), ("[", "[:", 100_000), ("{", ",", 200_000)],
)
def test_no_pattern_takes_long(start, piece, count):
    matcher = excluder([start + piece * count + "b"])
    assert not matcher("a/" * 2000 + "a" * 250)


def test_patterns_in_settings_and_queries(repo):
    files = ["app/[id]/page.js", "app/i/page.js", "app/made/page.js", "logs/keep.txt", "logs/old.txt"]
    settings = 'include = ["app/", "!app/made/", "*.txt"]\nexclude = ["logs/*", "!logs/keep.txt"]\n'
    write(repo, dict.fromkeys(files, "needle\n") | {".freshdex.toml": settings})
    with Index(repo) as index:

        def found(*patterns):
            return sorted(hit.path for hit in index.grep("needle", globs=patterns).results)

        assert found() == ["app/[id]/page.js", "app/i/page.js", "logs/keep.txt"]
        assert found(r"app/\[id\]/*") == ["app/[id]/page.js"]
        assert found(r"!\[id\]/", "*.js") == ["app/i/page.js"]
