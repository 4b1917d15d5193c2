"""One suite for `Index` and `Client`: a program can use either."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from proxies import HOST, LOGIN, HttpProxy, SocksProxy, clear_proxies
from services import FILES, paths, service  # noqa: F401
from support import git, write
from workspaces import make_repo

from freshdex import Client, FreshdexError, Index


@pytest.fixture(params=[Index, Client], ids=["Index", "Client"])
def library(request, running):
    opened = []

    def open_at(root):
        opened.append(request.param(root))
        return opened[-1]

    yield open_at
    for index in opened:
        index.close()


def places(results):
    return [(Path(hit.root).name, hit.path) for hit in results.results]


def test_a_path_in_another_or_a_nested_repository(library, repo, tmp_path):
    needle = {"a.py": "needle = 1\n"}
    make_repo(repo, needle | {".gitignore": "ignored/\n"})
    for folder in (repo / "nested", repo / "ignored/clone", tmp_path / "other"):
        make_repo(folder, needle)
    write(tmp_path / "plain", needle)
    git(repo, "worktree", "add", "-q", "tree")
    index = library(repo)
    for given, expected in (
        ("nested", [("repo", "nested/a.py")]),
        ("nested/a.py", [("repo", "nested/a.py")]),
        ("ignored/clone", [("clone", "a.py")]),
        ("tree", [("tree", "a.py")]),
        ("../other", [("other", "a.py")]),
        (tmp_path / "plain", [("plain", "a.py")]),
        (["a.py", tmp_path / "other/a.py"], [("repo", "a.py"), ("other", "a.py")]),
    ):
        assert places(index.grep("needle", paths=given)) == expected
    assert places(index.outline(tmp_path / "other/a.py"))[0] == ("other", "a.py")
    assert places(library(tmp_path / "plain").grep("needle", paths="../other")) == [("other", "a.py")]


@pytest.mark.parametrize(
    ("given", "plain"),
    [
        ({"k": np.int64(2), "offset": np.uint8(1)}, {"k": 2, "offset": 1}),
        ({"k": 2.0, "context": np.float32(1)}, {"k": 2, "context": 1}),
        ({"k": "2", "wait": np.float32(30)}, {"k": 2}),
        ({"ignore_case": None, "context": None, "offset": None, "paths": None, "wait": float("inf")}, {}),
        ({"ignore_case": np.True_, "word": 0}, {"ignore_case": True}),
        ({"ignore_case": "false"}, {}),
        ({"paths": ["src"] * 1001}, {}),
    ],
)
def test_arguments_as_programs_pass_them(library, repo, given, plain):
    index = library(write(repo, FILES | {"src/loud.py": "SIGN_COOKIE = 1\n"}))
    got, expected = (replace(index.grep("sign_cookie", **options), took_ms=0) for options in (given, plain))
    assert got == expected and got.results


@pytest.mark.parametrize("given", [{"k": 2.5}, {"k": "many"}, {"k": float("nan")}, {"offset": -1}, {"wait": []}])
def test_a_bad_argument_is_the_same_error(library, repo, given):
    with pytest.raises(FreshdexError) as raised:
        library(repo).grep("x", **given)
    assert raised.value.code == "bad_request"


def test_none_is_the_default_of_every_flag(library, repo):
    index = library(write(repo, FILES))
    assert index.index(force=None).total_files == len(index.files(skipped=None)) == 2


def test_waiting_for_the_index(library, repo):
    index = library(write(repo, {f"m{number}.py": f"x = {number}\n" for number in range(500)}))
    with pytest.raises(TimeoutError):
        index.wait_for_ready(0)
    assert index.wait_for_ready(60).total_files == index.wait_for_ready(vectors=True).total_files == 500


def test_a_token_that_can_only_read_can_wait(service, repo, monkeypatch):  # noqa: F811
    monkeypatch.setenv("FRESHDEX_SERVICE__READ_TOKEN", "reader")
    client = Client(write(repo, FILES), url=service.listen(), token="reader")
    assert client.wait_for_ready(60).total_files == 2
    with pytest.raises(FreshdexError, match="only read"):
        client.index()


@pytest.mark.parametrize(("kind", "variable"), [(HttpProxy, "HTTP_PROXY"), (SocksProxy, "ALL_PROXY")])
def test_a_service_at_a_url_is_reached_through_the_proxy(service, repo, monkeypatch, kind, variable):  # noqa: F811
    clear_proxies(monkeypatch)
    monkeypatch.setenv("FRESHDEX_SERVICE__ALLOWED_HOSTS", HOST)
    direct = service.listen()
    client = Client(write(repo, FILES), url=direct.replace("127.0.0.1", HOST), token=service.token)
    with kind(LOGIN) as proxy:
        monkeypatch.setenv(variable, proxy.url(LOGIN))
        assert paths(client.symbol("respond")) == ["src/app.py"] and proxy.asked
        proxy.asked.clear()
        assert Client(repo, url=direct, token=service.token).symbol("respond").total == 1 and not proxy.asked
        monkeypatch.setenv(variable, proxy.url("someone:wrong"))
        with pytest.raises(FreshdexError, match="user name and password"):
            client.symbol("respond")
