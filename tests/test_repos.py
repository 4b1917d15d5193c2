import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from support import commit, git, write
from systems import CAN_LINK, needs_whole_git
from workspaces import listed, make_repo

from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.workspace import remote, repos, roots
from freshdex.workspace.repos import Repo


def code_of(call, *args, **options):
    with pytest.raises(FreshdexError) as error:
        call(*args, **options)
    return error.value.code


def test_folders_are_added_renamed_and_removed(tmp_path):
    write(tmp_path, {"a/my app/x.py": "", "b/my app/x.py": ""})
    first, second = str(tmp_path / "a/my app"), str(tmp_path / "b/my app")
    assert repos.add(first) == repos.add(first) == Repo("my-app", first)
    assert repos.add(second).name == "my-app-2"
    assert code_of(repos.add, second, "MY-APP") == "bad_request"
    repos.add(first, "main")
    assert [repo.name for repo in repos.registered()] == ["main", "my-app-2"]
    assert repos.remove("main").root == first
    assert repos.registered() == [Repo("my-app-2", second)]
    assert os.listdir(first) == ["x.py"]


def test_bad_input_changes_nothing(repo):
    for name in ("", "../x", "-x", "a b", "a\n"):
        assert code_of(repos.add, str(repo), name) == "bad_request"
    assert code_of(repos.add, str(repo), branch="main") == "bad_request"
    assert code_of(repos.add, repo.as_uri(), discover=True) == "bad_request"
    assert code_of(repos.add, str(repo / "missing")) == code_of(repos.add, "") == "not_found"
    assert code_of(repos.add, "/") == code_of(repos.add, str(repo / ".git")) == "bad_root"
    assert code_of(repos.remove, "nothing") == "not_found"
    assert repos.registered() == []


@pytest.mark.parametrize(
    ("text", "code"), [('{"format": 2}', "newer_format"), ('{"form', "storage"), ("[]", "storage")]
)
def test_a_list_that_cannot_be_read_is_never_overwritten(repo, home, text, code):
    write(home, {"repos.json": text})
    assert code_of(repos.registered) == code_of(repos.add, str(repo)) == code
    assert (home / "repos.json").read_text() == text
    assert roots.resolve(Where((str(repo),)))[0].name == "repo"


@pytest.mark.parametrize("encoding", ["ascii", "utf-8-sig", "utf-16"])
def test_format_1_is_read_however_it_was_saved(home, encoding):
    entry = {"name": "a", "root": "/src/a", "url": None, "branch": None, "discover": False}
    text = json.dumps({"format": 1, "repos": [entry], "found": [], "removed": []}, indent=2)
    write(home, {"repos.json": text.replace("\n", "\r\n").encode(encoding)})
    assert repos.registered() == [Repo("a", "/src/a")]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ('{"format": 1, "repos": [{"name": "café", "root": "/a"}]}'.encode("cp1252"), "not saved as UTF-8"),
        ('{"format": "1"}', '"format" must be a number'),
        ('{"format": 1, "repos": [{"name": "a"}]}', 'must have "name" and "root"'),
        ('{"format": 1, "repos": []}', 'needs the keys .*"found"'),
    ],
)
def test_a_mistake_in_an_edited_list_is_named(home, saved, cause):
    write(home, {"repos.json": saved})
    with pytest.raises(FreshdexError, match=cause):
        repos.registered()


def test_a_name_with_capitals_is_taken_in_any_letter_case(tmp_path):
    write(tmp_path, {"one/x": "", "api/x": ""})
    repos.add(str(tmp_path / "one"), "API")
    assert code_of(repos.add, str(tmp_path / "api"), "api") == "bad_request"
    assert repos.add(str(tmp_path / "api")).name == "api-2"


def test_processes_that_add_at_once_lose_nothing(tmp_path):
    write(tmp_path, {f"{worker}/{n}/x": "" for worker in "abc" for n in range(10)})
    script = "import sys; from freshdex.workspace import repos; [repos.add(f'{sys.argv[1]}/{n}') for n in range(10)]"
    workers = [subprocess.Popen([sys.executable, "-c", script, tmp_path / worker]) for worker in "abc"]
    assert [worker.wait() for worker in workers] == [0, 0, 0]
    assert len({repo.name for repo in repos.registered()}) == 30


def test_projects_are_discovered_until_removed(tmp_path):
    folder = write(tmp_path / "code", {"one/a.py": "", ".cache/x": "", "notes.txt": ""})
    if CAN_LINK:
        (folder / "link").symlink_to(tmp_path)
    repos.add(str(folder), discover=True)
    assert repos.discover() == [Repo("one", str(folder / "one"))]
    assert repos.discover() == []
    make_repo(folder / "two", {"b.py": ""})
    assert [repo.name for repo in repos.discover()] == ["two"]
    assert [target.name for target in roots.resolve(Where(repos=("code",)))] == ["one", "two"]
    repos.remove("one")
    (folder / "two").rename(folder / "three")
    assert [repo.name for repo in repos.discover()] == ["three"]
    assert [repo.name for repo in repos.registered()] == ["code", "three"]


def test_a_url_is_cloned_updated_and_deleted(tmp_path, home):
    origin = make_repo(tmp_path / "lib.git", {"a.py": ""})
    git(origin, "tag", "v1")
    added = repos.add(origin.as_uri())
    clone = Path(added.root)
    assert added.name == "lib" and clone.is_relative_to(home) and listed(clone) == ["a.py"]
    git(origin, "mv", "a.py", "b.py")
    commit(origin)
    write(clone, {"stray.py": "", ".git/index.lock": ""})
    assert repos.add(origin.as_uri()) == added and listed(clone) == ["b.py"]
    assert listed(Path(repos.add(origin.as_uri(), "old", branch="v1").root)) == ["a.py"]
    repos.remove("lib")
    assert not clone.exists()


def test_fetch_follows_a_rewritten_branch_and_keeps_the_clone_when_it_fails(tmp_path):
    origin, clone = make_repo(tmp_path / "origin", {"a.py": ""}), tmp_path / "clones/one"
    assert code_of(remote.fetch, origin.as_uri(), "missing", clone) == "git"
    assert not clone.exists()
    first = remote.fetch(origin.as_uri(), "main", clone)
    git(origin, "commit", "-q", "--amend", "-m", "rewritten")
    assert first != remote.fetch(origin.as_uri(), "main", clone) == git(origin, "rev-parse", "HEAD").strip()
    origin.rename(tmp_path / "moved")
    assert code_of(remote.fetch, origin.as_uri(), "main", clone) == "git"
    assert listed(clone) == ["a.py"]


def test_a_url_or_branch_is_never_an_option_or_a_command(repo, tmp_path):
    for url in ("https://example.invalid/a.git", "git@example.invalid:a/b.git", "ssh://git@example.invalid:22/a"):
        assert remote.is_url(url)
    for url in ("ext::true", "--upload-pack=true", "ssh://-oX/a", "ssh://a@-oX/a", "a@-oX:b", "a@b:-c", "C:\\a", "a\n"):
        assert not remote.is_url(url)
        assert code_of(remote.fetch, url, None, tmp_path / "clone") == "bad_request"
    for branch in ("--upload-pack=true", "a:b", "+a", "", "a\0"):
        assert code_of(remote.fetch, repo.as_uri(), branch, tmp_path / "clone") == "bad_request"


@needs_whole_git
def test_a_server_that_wants_a_password_fails_without_a_prompt_or_a_leak(monkeypatch):
    class Refuse(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            self.end_headers()

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Refuse) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for login in ("", "me:hunter2@", "hunter2@"):
            url = f"http://{login}127.0.0.1:{server.server_port}/a.git"
            with pytest.raises(FreshdexError, match=r"Cannot fetch.*(prompts disabled|Authentication)") as error:
                repos.add(url)
            assert "hunter2" not in error.value.message + str(Repo("a", "/a", url).to_dict())
        server.shutdown()
    assert repos.registered() == []
