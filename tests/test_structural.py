"""`grep --structural`."""

import sys

import pytest
from shell import run
from support import write

from freshdex import FreshdexError, Index

FILES = {
    "net.py": "def fetch(url):\n    # requests.get(url)\n    é = requests.get(\n        url\n    )\n"
    '    return requests.get(url, timeout=1, verify="ü")\n',
    "net.go": "package net\n\nfunc Fetch() {\n\thttp.Get(url)\n}\n",
    "net.c": "void drop(char *p) {\n  free(p);\n}\n",
    "Page.vue": "<template>é</template>\n<script>\nhttp.Get(address);\n</script>\n",
    "net.pl": "sub drop { free($p); }\n",
    "notes.md": "requests.get(url)\n",
}


@pytest.fixture
def index(repo):
    with Index(write(repo, FILES)) as opened:
        yield opened


def found(index, pattern, **options):
    results = index.grep(pattern, structural=True, **options).results
    return [(hit.path, hit.start_line, hit.end_line, hit.symbol, hit.captures) for hit in results]


def test_hits_have_their_symbol_and_captures(index, repo):
    assert found(index, "requests.get($URL)") == [("net.py", 3, 5, "fetch", {"URL": "url"})]
    assert found(index, "requests.get(url, $$$REST)")[-1][4] == {"REST": 'timeout=1, verify="ü"'}
    assert index.grep("requests.get($URL)", structural=True, only_matching=True).results[0].text.startswith("requests")
    assert [hit.count for hit in index.grep("requests.get($$$)", structural=True, per_file=True).results] == [2]
    assert found(index, "http.Get($URL)") == [
        ("Page.vue", 3, 3, "Page", {"URL": "address"}),
        ("net.go", 4, 4, "Fetch", {"URL": "url"}),
    ]

    write(repo, {"net.py": FILES["net.py"].replace("        url\n", "        url, 1\n").encode("utf-16")})
    assert not found(index, "requests.get($URL)")
    done = run("grep", "--structural", "free($P)", "--no-service", cwd=repo)
    assert done.stdout == "net.c:2:  free(p);  [drop; $P=p]\n" and "net.pl (ast-grep lacks its language)" in done.stderr


def test_a_pattern_that_does_not_parse_is_an_error(index):
    for pattern in ("requests.get($URL", "http.Get($URL", "nowhere(]", "$$$"):
        with pytest.raises(FreshdexError, match="Bad pattern in") as raised:
            index.grep(pattern, structural=True)
        assert raised.value.code == "bad_pattern" and "backtrace" not in raised.value.message
    assert not found(index, "nowhere($A)")
    with pytest.raises(FreshdexError, match="ignore_case is for patterns of text"):
        index.grep("free($P)", structural=True, ignore_case=True)


def test_without_the_extra_one_line_says_how_to_install_it(index, monkeypatch):
    monkeypatch.setitem(sys.modules, "ast_grep_py", None)
    with pytest.raises(FreshdexError, match=r"^[^\n]*pip install 'freshdex\[structural\]'\.$"):
        index.grep("free($P)", structural=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap a heap")
def test_a_file_that_kills_its_worker_is_named_and_harms_no_other(repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_INDEX__PARSE_SECONDS", "0.2")
    with Index(write(repo, {"a.py": "f = " + "(f, " * 900_000, "b.py": "f(1)\n"})) as index:
        results = index.grep("f($A)", structural=True)
    assert [hit.path for hit in results.results] == ["b.py"] and "a.py (too slow" in results.notes[0]
