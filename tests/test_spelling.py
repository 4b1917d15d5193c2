"""Where the file system ignores letter case or normalisation, a path means the same however it is spelled."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest
from folding import mounted
from shell import run
from support import commit, git, write
from systems import set_home
from workspaces import listed, make_repo

from freshdex import FreshdexError, Index
from freshdex.core import system
from freshdex.core.places import Where
from freshdex.store.sqlite.store import stored_indexes
from freshdex.workspace import repos
from freshdex.workspace.roots import Target, resolve

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"
SOURCE = "def needle():\n    return 1\n"


class Disk(NamedTuple):
    writable: Path
    seen: Path  # the same folder, through a file system that ignores case


@pytest.fixture
def disk(tmp_path):
    """It holds the repository Project."""
    folder = tmp_path / "disk"
    make_repo(folder / "Project", {"src/app.py": SOURCE, "docs/guide.md": "needle\n"})
    git(folder / "Project", "config", "core.ignoreCase", "true")
    if (tmp_path / "DISK").exists():
        yield Disk(folder, folder)
        return

    with ExitStack() as stack:
        (tmp_path / "view").mkdir()
        if sys.platform != "linux" or not stack.enter_context(mounted(folder, tmp_path / "view")):
            pytest.skip("needs a file system that ignores case, or the right to mount one with FUSE")
        yield Disk(folder, tmp_path / "view")


@pytest.fixture
def normalizing(disk):
    write(disk.writable / "Project", {f"{COMPOSED}/menu.py": SOURCE})
    if not (disk.seen / "Project" / DECOMPOSED).exists():
        pytest.skip("this file system tells Unicode's normalisation forms apart")
    return disk


def respell(path, name):
    """In two steps, as Wine takes a rename that changes only case for no rename."""
    path.rename(path.with_name("between")).rename(path.with_name(name))


def hits(results):
    return sorted(hit.path for hit in results.results)


def indexed_roots():
    return [root for root, _ in stored_indexes(system.state_dir())]


def test_a_root_or_path_in_another_case_is_the_same_repository(disk):
    root = disk.seen / "Project"
    for typed in ("PROJECT/SRC", "project/Src/../SRC"):
        assert resolve(Where((str(disk.seen / typed),))) == [Target(root, "Project", ("src",))]
    assert resolve(Where(("SRC/APP.PY",), root=str(disk.seen / "project"))) == [
        Target(root, "Project", ("src/app.py",))
    ]

    with Index(root) as one, Index(disk.seen / "PROJECT") as other:
        assert hits(one.grep("needle", paths="src")) == hits(other.grep("needle", paths="SRC")) == ["src/app.py"]
        assert other.outline("SRC/App.py").results == one.outline("src/app.py").results
    assert indexed_roots() == [root]


def test_the_command_line_prints_the_disks_spelling(disk):
    found = run(
        "grep", "-l", "needle", "SRC", "--root", disk.seen / "project", "--no-service", cwd=disk.seen / "PROJECT"
    )
    assert found.stdout == "src/app.py\n"


def test_a_place_in_another_case_names_the_definition(disk):
    with Index(disk.seen / "Project") as index:
        assert [hit.symbol for hit in index.symbol("SRC/App.py:2").results] == ["needle"]


@pytest.mark.parametrize("git_ignores_case", ["true", "false"])
def test_a_rename_that_changes_only_case_is_seen_and_leaves_no_duplicate(disk, git_ignores_case):
    project, root = disk.writable / "Project", disk.seen / "Project"
    git(project, "config", "core.ignoreCase", git_ignores_case)
    with Index(root) as index:
        assert hits(index.symbol("needle")) == ["src/app.py"]
        respell(project / "src/app.py", "App.py")
        assert hits(index.symbol("needle")) == ["src/App.py"]
        respell(project / "src", "SRC")
        assert hits(index.symbol("needle", paths="src")) == ["SRC/App.py"]
        assert sorted(file.path for file in index.files()) == ["SRC/App.py", "docs/guide.md"]

    # A watcher may name either spelling.
    assert listed(root, "SRC") == listed(root, "SRC/App.py") == ["SRC/App.py"]
    assert listed(root, "src") == listed(root, "src/app.py") == []


def test_history_and_changes_follow_a_file_that_git_spells_otherwise(disk):
    project = disk.writable / "Project"
    first = git(project, "rev-parse", "HEAD").strip()
    respell(project / "src", "SRC")
    with Index(disk.seen / "Project") as index:
        assert [hit.commit for hit in index.history("needle").results] == [first]
        write(project, {"SRC/app.py": SOURCE.replace("1", "22")})
        assert [(hit.path, hit.kind) for hit in index.changes(paths="src").results] == [("SRC/app.py", "changed")]


def test_another_normalisation_form_is_the_same_path(normalizing):
    project, root = normalizing.writable / "Project", normalizing.seen / "Project"
    commit(project)
    with Index(root) as index:
        assert hits(index.grep("needle", paths=DECOMPOSED)) == [f"{COMPOSED}/menu.py"]
        respell(project / COMPOSED, DECOMPOSED)  # git keeps the composed name, as it always does on a Mac
        for typed in (COMPOSED, DECOMPOSED, COMPOSED.upper()):
            assert hits(index.grep("needle", paths=typed)) == [f"{DECOMPOSED}/menu.py"]
    assert listed(root, DECOMPOSED) == [f"{DECOMPOSED}/menu.py"]
    assert resolve(Where(root=str(root / COMPOSED))) == [Target(root / DECOMPOSED, DECOMPOSED, ())]


def test_a_repository_is_registered_once_and_keeps_its_name(disk, home):
    # As an earlier release wrote it.
    entry = {"name": "mine", "root": str(disk.seen / "project")}
    write(home, {"repos.json": json.dumps({"format": 1, "repos": [entry], "found": [], "removed": []})})
    root = disk.seen / "Project"
    assert resolve(Where((str(root),))) == resolve(Where(repos=("mine",))) == [Target(root, "mine", ())]

    repos.add(str(disk.seen / "PROJECT"), "mine")
    assert repos.registered() == [repos.Repo("mine", str(root))]


def test_a_respelled_project_is_not_discovered_again_and_its_old_index_is_cleaned(disk):
    repos.add(str(disk.seen), "all", discover=True)
    assert len(repos.discover()) == 1
    run("index", "--repo", "Project", "--no-service")

    respell(disk.writable / "Project", "PROJECT")
    assert repos.discover() == []
    run("index", "--repo", "Project", "--no-service")
    run("clean", "--no-service")
    assert [root.name for root in indexed_roots()] == ["PROJECT"]


def test_the_home_folder_is_refused_in_any_case(disk, monkeypatch):
    set_home(monkeypatch, disk.seen / "project")
    with pytest.raises(FreshdexError, match="your home folder"):
        resolve(Where(root=str(disk.seen / "PROJECT")))


def test_where_case_matters_a_path_in_another_case_is_refused_with_the_right_one(repo, tmp_path):
    write(repo, {"src/app.py": SOURCE, "Both/a.py": ""})
    if (repo / "SRC").exists():
        pytest.skip("this file system ignores case")
    write(repo, {"both/b.py": ""})
    write(tmp_path, {"outside/secret.py": ""})
    (repo / "link").symlink_to(tmp_path / "outside")

    assert (
        f"Did you mean {str(repo / 'src')!r}?" in run("grep", "needle", "SRC", "--no-service", cwd=repo, code=2).stderr
    )
    with pytest.raises(FreshdexError, match=r"Did you mean 'src/app\.py'"):
        resolve(Where(("SRC/App.py",), root=str(repo)))
    with pytest.raises(FreshdexError, match="Check the path"):
        resolve(Where(("LINK/secret.py",), root=str(repo)))
    assert resolve(Where(("Both", "both"), root=str(repo))) == [Target(repo, "repo", ("Both", "both"))]
    assert listed(repo, "both") == ["both/b.py"]
