import hashlib
import os
import shutil
import subprocess

import pytest
from support import commit, git, write
from systems import WINDOWS, needs_links, needs_modes, needs_sh, possible
from workspaces import add_submodule, listed, make_repo, unprivileged

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import IndexSettings
from freshdex.workspace import git as our_git
from freshdex.workspace.listing import Problems, left_out_notes, list_files


@pytest.fixture
def git_calls(monkeypatch):
    calls, spawn = [], our_git.spawn
    monkeypatch.setattr(our_git, "spawn", lambda args, *rest: calls.append(args) or spawn(args, *rest))
    return calls


def touch(root, *names):
    return write(root, dict.fromkeys(names, "x\n"))


def test_ignore_rules_agree_with_git(repo, tmp_path):
    write(tmp_path, {"excludes": "*.mine\n"})
    git(repo, "config", "core.excludesFile", tmp_path / "excludes")
    write(repo, {".gitignore": "*.log\n!keep.log\nout/\n", "a/.gitignore": "/x.py\n", ".dockerignore": "*\n"})
    write(repo, {".git/info/exclude": "private\n"})
    wanted = ["keep.log", "a/b/x.py", "build/tool.py", "out/forced.py", "x.py"]
    touch(repo, *wanted, "b.log", "a/x.py", "out/made.py", "private/p.py", "n.mine")
    git(repo, "add", "-f", "out/forced.py", "build")
    assert listed(repo) == sorted([*wanted, ".gitignore", "a/.gitignore", ".dockerignore"])
    assert listed(repo) == sorted(git(repo, "ls-files", "-co", "--exclude-standard").split())
    assert listed(repo, "out", "out/made.py", "b.log", "private/p.py", "missing/x") == ["out/forced.py"]


def test_a_plain_folder_honours_gitignore_and_is_not_written_to(tmp_path):
    root = touch(write(tmp_path / "plain", {".gitignore": "\ufeffout/\r\n"}), "a.py", "out/b.py")
    assert listed(root) == [".gitignore", "a.py"]
    assert sorted(os.listdir(root)) == [".gitignore", "a.py", "out"]


def test_a_root_inside_a_work_tree_keeps_the_rules_above_it(repo):
    touch(write(repo, {".gitignore": "*.log\n"}), "top.py", "s[1]/a.py", "s[1]/b.log", "s[1]/d/c.py", "s1/no.py")
    git(repo, "add", ":(literal)s[1]/a.py")
    assert listed(repo / "s[1]") == ["a.py", "d/c.py"]
    assert listed(repo / "s[1]", "d") == ["d/c.py"]


def test_an_ignored_folder_is_explained_and_can_be_its_own_root(repo):
    touch(write(repo, {".gitignore": "deps/\n*.log\n"}), "deps/lib/a.js", "src/a.py", "a.log")
    file_note, folder_note = left_out_notes(repo, ["a.log", "deps/lib", "src"], IndexSettings())
    assert "git add -f" in file_note and f"--root {str(repo / 'deps/lib')!r}" in folder_note
    assert listed(repo / "deps/lib") == ["a.js"]


def test_submodules_and_nested_repositories_use_their_own_rules(repo, tmp_path):
    library = make_repo(tmp_path / "library", {"l.py": "", ".gitignore": "*.tmp\n"})
    write(repo, {".gitignore": "*.txt\nhidden/\n"})
    add_submodule(repo, library, "deps/sub")
    touch(repo, "deps/sub/new.txt", "deps/sub/x.tmp")
    make_repo(repo / "more/nested", {"n.txt": "", "d/e.py": ""})
    make_repo(repo / "hidden/nested", {"h.py": ""})
    inner = ["deps/sub/.gitignore", "deps/sub/l.py", "deps/sub/new.txt", "more/nested/d/e.py", "more/nested/n.txt"]
    assert listed(repo) == [".gitignore", ".gitmodules", *inner]
    assert listed(repo, "deps", "more/nested") == inner
    assert listed(repo, *inner, "deps/sub/x.tmp", "hidden/nested/h.py", "more/nested/.git/HEAD") == inner
    git(repo, "submodule", "deinit", "-f", "deps/sub")
    touch(repo, "deps/sub/d/stray.py")
    assert listed(repo, "deps") == listed(repo, "deps/sub/d/stray.py") == []


def test_a_folder_of_repositories_survives_a_broken_one(tmp_path):
    root = touch(tmp_path / "all", "notes.md")
    make_repo(root / "one", {"a.py": ""})
    make_repo(root / "two", {"b.py": ""})
    assert listed(root) == ["notes.md", "one/a.py", "two/b.py"]
    (root / "one/.git/index").write_bytes(b"damaged" * 20)
    problems = Problems()
    assert listed(root, problems=problems) == ["notes.md", "two/b.py"]
    assert problems.unreadable == {"one"}
    with pytest.raises(FreshdexError, match="git status") as error:
        listed(root / "one")
    assert error.value.code == "git"


def test_a_nested_worktree_answers_only_for_itself(repo):
    commit(touch(repo, "a.py"))
    git(repo, "worktree", "add", "-q", "trees/fix")
    touch(repo, "trees/fix/b.py")
    assert listed(repo) == ["a.py"]
    assert listed(repo, "trees/fix/b.py") == []
    assert listed(repo / "trees/fix") == ["a.py", "b.py"]


def test_a_worktree_cut_off_from_its_repository_is_a_plain_folder(tmp_path):
    assert listed(write(tmp_path / "tree", {".git": "gitdir: /nowhere/.git/worktrees/x\n", "a.py": ""})) == ["a.py"]


def test_a_conflicted_file_is_listed_once(repo):
    commit(touch(repo, "a.py"))
    for step in (["checkout", "-qb", "other"], ["checkout", "-q", "main"]):
        git(repo, *step)
        commit(write(repo, {"a.py": step[-1]}))
    with pytest.raises(subprocess.CalledProcessError):
        git(repo, "merge", "other")
    assert git(repo, "ls-files").split() == ["a.py"] * 3
    assert listed(repo) == ["a.py"]


@needs_links
def test_links_are_listed_but_never_entered(repo, tmp_path):
    outside = make_repo(tmp_path / "outside", {"a.py": "", "b.py": ""})
    commit(touch(repo, "src/a.py"))
    shutil.rmtree(repo / "src")
    (repo / "src").symlink_to(outside)
    (repo / "up").symlink_to("..")
    assert listed(repo) == ["src", "up"]
    assert listed(repo, "src/a.py", "src/b.py", "up/outside") == []


def test_any_name_is_listed_as_it_is(repo):
    names = [
        "文書/設計.py",
        "a b.py",
        'q"uote',
        "new\nline",
        "t\tab",
        "-rf",
        "*",
        ":(glob)x",
        "b\\s",
        "\udcff.py",
    ]
    names = possible(names)
    touch(repo, *names)
    for _ in ("untracked", "tracked"):
        assert listed(repo) == sorted(names)
        assert [listed(repo, name) for name in names] == [[name] for name in names]
        commit(repo)


def test_a_few_paths_or_very_many_take_one_short_git_call(repo, git_calls):
    touch(repo, "src/a.py", "src/b.py", "src-old/a.py", "d7/e/f7.py", "d7/e/other.py")
    assert listed(repo, "src", "src/a.py") == ["src/a.py", "src/b.py"]
    assert listed(repo, *(f"d{n % 500}/e/f{n}.py" for n in range(30_000))) == ["d7/e/f7.py"]
    assert len(git_calls) == 2 and len(git_calls[1]) < 100


def test_unwanted_files_and_our_own_state_are_left_out(repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_HOME", str(repo / "state"))
    touch(repo, "a.py", "b.md", "state/x.py", "state-of-art.py")
    assert sorted(list_files(repo, [""], lambda path: path.endswith(".py"), Problems())) == ["a.py", "state-of-art.py"]


@needs_sh
def test_git_runs_nothing_that_the_repository_names_and_writes_nothing(repo, tmp_path):
    commit(touch(write(repo, {"d/.gitignore": "x\n"}), "a.py", "d/b.py"))
    marker = tmp_path / "ran"
    script = write(tmp_path, {"script": f"#!/bin/sh\ntouch {marker}\nexit 1\n"}) / "script"
    script.chmod(0o755)
    # A partial clone that lacks an ignore file, which git would fetch through the configured command.
    blob = git(repo, "rev-parse", "HEAD:d/.gitignore").strip()
    git(repo, "update-index", "--skip-worktree", "d/.gitignore")
    (repo / "d/.gitignore").unlink()
    (repo / ".git/objects" / blob[:2] / blob[2:]).unlink()
    settings = {"remote.origin.url": tmp_path, "remote.origin.promisor": "true", "remote.origin.uploadpack": script}
    for key, value in (settings | {"core.fsmonitor": script, "core.worktree": tmp_path}).items():
        git(repo, "config", key, value)
    before = {path: path.stat().st_mtime_ns for path in repo.rglob("*")}
    assert listed(repo) == ["a.py", "d/.gitignore", "d/b.py"]
    assert left_out_notes(repo, ["d/b.py"], IndexSettings()) == []
    assert not marker.exists()
    assert {path: path.stat().st_mtime_ns for path in repo.rglob("*")} == before


def test_the_variables_of_a_git_hook_change_nothing(repo, tmp_path, monkeypatch):
    other = make_repo(tmp_path / "other", {"other.py": ""})
    touch(repo, "a.py")
    for name, value in {"DIR": other / ".git", "INDEX_FILE": other / ".git/index", "GLOB_PATHSPECS": 1}.items():
        monkeypatch.setenv(f"GIT_{name}", str(value))
    assert listed(repo) == listed(repo, "a.py") == ["a.py"]


def test_an_index_cannot_name_a_file_outside_the_root(repo):
    commit(touch(repo, "aa/x.py", "b.py"))
    body = (repo / ".git/index").read_bytes()[:-20].replace(b"aa/x.py", b"../x.py")
    (repo / ".git/index").write_bytes(body + hashlib.sha1(body).digest())
    assert "../x.py" in git(repo, "ls-files")
    assert listed(repo) == ["aa/x.py", "b.py"]


@pytest.mark.skipif(WINDOWS or os.geteuid() != 0, reason="only root can give a folder away")
def test_a_checkout_that_another_user_owns_is_listed(repo):
    commit(touch(repo, "a.py"))
    subprocess.run(["chown", "-R", "12345", repo], check=True)
    with pytest.raises(subprocess.CalledProcessError):
        git(repo, "status")
    assert listed(repo) == ["a.py"]


@needs_modes
def test_unreadable_is_not_empty(repo):
    commit(touch(repo, "a.py", "tracked/b.py"))
    locked = ["tracked", *(f"d/new{n}" for n in range(6))]
    for name in locked:
        touch(repo, f"{name}/c.py").joinpath(name).chmod(0)
    script = """if True:
        import json, pathlib, sys
        from freshdex.workspace.listing import Problems
        from freshdex.workspace.listing import list_files
        found = []
        for root, under in (("", ""), ("", "d/new0/c.py"), ("d", "new1")):
            problems = Problems()
            files = list(list_files(pathlib.Path(sys.argv[1], root), [under], bool, problems))
            found.append([files, sorted(problems.unreadable), problems.notes()])
        print(json.dumps(found))"""
    whole, part, inner = unprivileged(script, repo)
    assert whole[:2] == [["a.py"], sorted(locked)]
    assert "Permission denied" in whole[2][0] and whole[2][5:] == ["2 more could not be read."]
    assert part[:2] == [[], ["d/new0"]]
    assert inner[:2] == [[], ["new1"]]


def test_a_missing_root_or_git_is_an_error_not_an_empty_list(repo, monkeypatch):
    with pytest.raises(FreshdexError, match="no longer a folder"):
        listed(repo / "gone")
    monkeypatch.setenv("PATH", str(repo))
    with pytest.raises(FreshdexError, match="Install git"):
        listed(repo)
