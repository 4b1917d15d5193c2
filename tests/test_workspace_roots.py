import pytest
from support import commit, git, remove_tree, write
from systems import CAN_LINK, set_home
from workspaces import make_repo

from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.workspace import repos
from freshdex.workspace.roots import Target, resolve, siblings


def at(*paths):
    return Where(tuple(map(str, paths)))


def refusal(where):
    with pytest.raises(FreshdexError) as error:
        resolve(where)
    return error.value.code


def test_paths_are_grouped_by_work_tree_without_running_git(repo, tmp_path, monkeypatch):
    write(tmp_path, {"repo/src/a.py": "", "repo/docs/b.md": "", "plain/d/c.py": ""})
    link = tmp_path / "link" if CAN_LINK else repo
    if CAN_LINK:
        link.symlink_to(repo)
    monkeypatch.setenv("PATH", "")
    assert resolve(at(repo / "src/a.py", tmp_path / "plain/d/c.py", link / "docs", repo / "src/../docs")) == [
        Target(repo, "repo", ("src/a.py", "docs")),
        Target(tmp_path / "plain/d", "d", ("c.py",)),
    ]
    assert resolve(at(repo / "src", repo)) == [Target(repo, "repo", ())]


def test_a_given_root_holds_its_paths(repo, tmp_path):
    write(tmp_path, {"repo/src/a.py": "", "repo/b.py": ""})
    root = repo / "src"
    if CAN_LINK:
        (root / "out").symlink_to(repo)
        assert refusal(Where(("out/b.py",), root=str(root))) == "bad_root"
    assert resolve(Where(("a.py", str(root / "a.py")), root=str(root))) == [Target(root, "src", ("a.py",))]
    for path in ("../b.py", "../missing.py", str(repo)):
        assert refusal(Where((path,), root=str(root))) == "bad_root"
    for path in ("missing.py", "nul\0", "x" * 5000):
        assert refusal(Where((path,), root=str(root))) == "not_found"


def test_named_repositories_share_relative_paths(tmp_path):
    write(tmp_path, {"one/src/a.py": "", "two/src/b.py": "", "two/docs/c.md": ""})
    one, two = tmp_path / "one", tmp_path / "two"
    repos.add(str(one), "first")
    repos.add(str(two))
    assert resolve(at(one)) == [Target(one, "first", ())]
    assert resolve(Where(("src",), ("two", "FIRST"))) == [Target(two, "two", ("src",)), Target(one, "first", ("src",))]
    assert resolve(Where(("docs",), ("first", "two"))) == [Target(two, "two", ("docs",))]
    assert refusal(Where(repos=("third",))) == "not_found"


def test_home_and_the_whole_disk_are_refused(tmp_path, monkeypatch, home):
    user = make_repo(tmp_path / "user", {".profile": "", "project/a.py": ""})
    set_home(monkeypatch, user)
    for where in (at(user), at(user / ".profile"), at(user.anchor), Where(root=str(user)), at(home)):
        assert refusal(where) == "bad_root"
    assert resolve(at(user / "project")) == [Target(user / "project", "project", ())]


def test_other_bad_requests_are_refused(repo):
    if CAN_LINK:
        (repo / "loop").symlink_to("loop")
        assert refusal(at(repo / "loop")) == "bad_root"
    assert refusal(Where()) == refusal(at("relative")) == refusal(Where(repos=("a",), root=str(repo))) == "bad_request"
    assert refusal(at(repo / "missing")) == "not_found"
    assert refusal(at(repo.anchor + "nul\0")) == "bad_root"
    assert refusal(Where(root=str(repo / ".git/HEAD"))) == "bad_root"


def test_siblings_are_the_other_living_work_trees(repo, tmp_path):
    commit(repo)
    assert siblings(repo) == siblings(tmp_path) == []
    for name in ("a", "b", "gone"):
        git(repo, "worktree", "add", "-q", tmp_path / name)
    remove_tree(tmp_path / "gone")
    assert siblings(repo) == [tmp_path / "a", tmp_path / "b"]
    assert siblings(tmp_path / "a") == [repo, tmp_path / "b"]
