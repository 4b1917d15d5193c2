"""`--deps`, on packages laid out as each ecosystem's installer does. bench/dependencies.py uses real installs."""

import json
from pathlib import Path

import httpx2
import pytest
from providers import Provider
from services import service  # noqa: F401
from shell import run
from support import write
from systems import needs_links

from freshdex import Index
from freshdex.indexing import maintenance
from freshdex.parsing.pool import ParsePool

SITE = ".venv/lib/python3.11/site-packages"


def distribution(name, version, files, requires=""):
    info = f"{SITE}/{name}-{version}.dist-info"
    return {f"{SITE}/{path}": text for path, text in files.items()} | {
        f"{info}/METADATA": f"Name: {name}\nVersion: {version}\n"
        + (f"Requires-Dist: {requires}\n" if requires else ""),
        f"{info}/RECORD": "".join(f"{path},,\n" for path in [*files, "../../../../outside.py"]),
    }


def node_package(folder, name, version, source):
    return {f"{folder}/package.json": json.dumps({"name": name, "version": version}), f"{folder}/index.js": source}


PYTHON = {
    ".gitignore": ".venv\nnode_modules\noutside.py\n",
    ".venv/pyvenv.cfg": "",
    "outside.py": "class Schedule: ...\n",
    "app.py": "from os import getcwd\n\nfrom cron import Schedule, Clock\n",
    **distribution(
        "py_cron",
        "2.7",
        {"cron/__init__.py": "from tick import Clock\n\n\nclass Schedule:\n    def next_weekday(self): ...\n"},
        requires="tick>=1",
    ),
    **distribution("tick", "1.0", {"tick.py": "class Clock: ...\n"}),
    **distribution("other", "3.0", {"other.py": "class Schedule: ...\nclass Clock: ...\nclass Rare: ...\n"}),
}


def places(results):
    for hit in results.results:
        assert Path(hit.root, hit.path).is_file()
    return [(hit.package, hit.version, hit.path, hit.start_line) for hit in results.results]


@pytest.fixture
def parsed(monkeypatch):
    """The paths that queries have had parsed."""
    seen, original = [], ParsePool.map

    def spy(pool, task, jobs, seconds):
        jobs = list(jobs)
        seen.extend(path for path, *_ in jobs)
        return original(pool, task, jobs, seconds)

    monkeypatch.setattr(ParsePool, "map", spy)
    return seen


def test_a_miss_on_an_imported_name_suggests_it(repo):
    with Index(write(repo, PYTHON)) as index:
        for results in (index.symbol("Schedule"), index.callers("Schedule")):
            assert not results.results and any(
                "from cron, which app.py:3" in note and "--deps" in note for note in results.notes
            )
        assert not any("--deps" in note for note in index.symbol("getcwd").notes)
        assert not index.grep("next_weekday").results


def test_only_the_packages_that_are_needed_are_read_and_only_once(repo, tmp_path, parsed):
    with Index(write(repo, PYTHON)) as index:
        assert places(index.symbol("Schedule", deps=True)) == [("py-cron", "2.7", "cron/__init__.py", 4)]
        assert parsed == ["cron/__init__.py"]
        assert places(index.symbol("Clock", deps=True)) == [("tick", "1.0", "tick.py", 1)]
        assert places(index.symbol("other.Clock", deps=True)) == [("other", "3.0", "other.py", 2)]
        assert places(index.symbol("Rare", deps=True)) == [("other", "3.0", "other.py", 3)]
        assert "def next_weekday" in index.symbol("Schedule", deps=True, body=True).results[0].text

    second = write(tmp_path / "second", PYTHON)
    with Index(second) as index:
        assert [hit.root for hit in index.grep("class Clock", deps=True).results] == [str(second / SITE)] * 2
        assert len(parsed) == 3

        write(second, {f"{SITE}/tick.py": "\r\n\r\nclass Clock: ...\r\n"})  # patched, in this project alone
        assert places(index.grep(r"Clock: \.+$", deps=True, globs="tick.py")) == [("tick", "1.0", "tick.py", 3)]
        maintenance.clean()
        assert places(index.grep("class Rare: $A", structural=True, deps=True)) == [("other", "3.0", "other.py", 3)]
    printed = run("symbol", "Clock", "--deps", "--no-service", cwd=repo).stdout
    assert printed.startswith(f"{SITE}/tick.py:1 class Clock (tick 1.0)")


@needs_links
def test_npm_and_pnpm(repo):
    store = "node_modules/.pnpm"
    files = {
        ".gitignore": "node_modules\n",
        "package.json": '{"dependencies": {"@web/router": "1"}}',
        "api/package.json": '{"dependencies": {"plain": "1"}}',
        "app.js": 'import { route } from "@web/router";\n',
        **node_package(
            f"{store}/router@1/node_modules/@web/router", "@web/router", "1.2.0", "export function route() {}\n"
        ),
        **node_package(f"{store}/match@2/node_modules/match", "match", "2.0.0", "\nexports.match = function () {};\n"),
        **node_package(f"{store}/match@1/node_modules/match", "match", "1.0.0", "function match() {} // left over\n"),
        **node_package("api/node_modules/plain", "plain", "1.0.0", ""),
        **node_package("api/node_modules/plain/node_modules/inner", "inner", "3.0.0", "class Inner {}\n"),
    }
    write(repo, files)
    (repo / "node_modules/@web").mkdir()
    (repo / "node_modules/@web/router").symlink_to("../.pnpm/router@1/node_modules/@web/router")
    (repo / store / "router@1/node_modules/match").symlink_to("../../match@2/node_modules/match")
    (repo / "node_modules/loop").symlink_to("loop")
    with Index(repo) as index:
        assert places(index.symbol("route", deps=True)) == [("@web/router", "1.2.0", "index.js", 1)]
        assert places(index.symbol("match", deps=True)) == [("match", "2.0.0", "index.js", 2)]
        assert places(index.symbol("Inner", deps=True)) == [("inner", "3.0.0", "index.js", 1)]


@pytest.fixture
def compiled(repo, tmp_path, monkeypatch):
    """A project in Go and Rust, whose packages are outside it."""
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "mod"))
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    crate = '[[package]]\nname = "{}"\nversion = "{}"\nsource = "{}"\n'.format
    write(
        tmp_path,
        {
            "mod/example.org/!big/mux@v1.8.0/mux.go": "package mux\n\nfunc NewRouter() {}\n",
            "mod/example.org/!big/mux@v1.7.0/mux.go": "package mux\nfunc NewRouter() {}\n",
            "mod/example.org/fork@v2.0.0/a.go": "package old\nfunc Forked() {}\n",
            "cargo/registry/src/index-1/to-json-1.0.5/src/lib.rs": "\npub fn from_str() {}\n",
            "cargo/registry/src/index-1/to-json-1.0.4/src/lib.rs": "pub fn from_str() {}\n",
            "cargo/git/checkouts/tools-1/abc1234/log/Cargo.toml": '[package]\nname = "log"\n',
            "cargo/git/checkouts/tools-1/abc1234/log/src/lib.rs": "pub struct Logger;\n",
        },
    )
    files = {
        "go.mod": "module app\r\n\r\nrequire (\r\n\texample.org/Big/mux v1.8.0\r\n"
        "\texample.org/old v1.0.0 // indirect\r\n)\r\n"
        "require example.org/absent v1.0.0\r\nreplace example.org/old => example.org/fork v2.0.0\r\n",
        "main.go": 'package main\n\nimport "example.org/Big/mux"\n\nfunc main() { mux.NewRouter() }\n',
        "Cargo.toml": '[package]\nname = "app"\n',
        "Cargo.lock": crate("to-json", "1.0.5", "registry+index") + crate("log", "0.1.0", "git+tools#abc1234def"),
        "src/main.rs": "fn main() { to_json::from_str(); }\n",
    }
    return write(repo, files)


def test_go_and_cargo(compiled):
    with Index(compiled) as index:
        assert "from example.org/Big/mux" in index.symbol("NewRouter").notes[0]
        assert "from to_json" in index.symbol("from_str").notes[0]
        results = index.symbol("mux.NewRouter", deps=True)
        assert places(results) == [("example.org/Big/mux", "v1.8.0", "mux.go", 3)]
        assert "Not installed, so not searched: example.org/absent v1.0.0." in results.notes
        assert places(index.symbol("Forked", deps=True)) == [("example.org/fork", "v2.0.0", "a.go", 2)]
        assert places(index.symbol("to_json::from_str", deps=True)) == [("to-json", "1.0.5", "src/lib.rs", 2)]
        assert places(index.symbol("Logger", deps=True)) == [("log", "0.1.0", "src/lib.rs", 1)]


def test_a_read_token_reads_nothing_outside_the_repository(compiled, home, service):  # noqa: F811
    write(home, {"config.toml": '[service]\ntoken = "full"\nread_token = "read"\n'})
    write(compiled, PYTHON)
    url = service.listen()

    def packages(token):
        body = {"pattern": "func NewRouter|class Rare", "deps": True, "paths": [str(compiled)]}
        reply = httpx2.post(
            f"{url}/grep", json=body, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
        )
        return {hit["package"] for hit in reply.json()["results"]}

    assert packages("full") == {"example.org/Big/mux", "other"} and packages("read") == {"other"}


def test_search_finds_a_dependency_and_sends_none_of_it_to_a_model(repo, monkeypatch):
    with Provider("openai") as embedder, Provider("cohere") as reranker:
        embedder.use(monkeypatch)
        reranker.use(monkeypatch, "rerank")
        with Index(write(repo, PYTHON)) as index:
            index.index()
            results = index.search("the next weekday of a schedule", deps=True)
            index.index()
        assert (results.results[0].package, results.vector_coverage) == ("py-cron", 1)
        assert embedder.requests and "next_weekday" not in str(embedder.requests + reranker.requests)


def test_a_project_with_nothing_installed_says_so(repo):
    with Index(write(repo, {"app.py": "x = 1\n", "package.json": "[", "Cargo.lock": "package = 3"})) as index:
        assert "No installed dependency was found" in index.grep("x", deps=True).notes[0]
