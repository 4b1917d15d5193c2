"""`history`, on real repositories."""

import pytest
from shell import run
from support import commit, git, write

from freshdex import FreshdexError, Index
from freshdex.core import system
from freshdex.queries.history import words
from freshdex.store.sqlite.commits import CommitIndex

RETRY = """def retry(request, attempts):
    for attempt in range(attempts):
        response = request.send(timeout=30)
        if response.status < 500:
            return response
    raise ConnectionError(request.url)
"""
OTHER = "".join(f"def other{number}(value):\n    return value + {number}\n\n\n" for number in range(20))


def subjects(results):
    return [hit.text.partition("\n")[0] for hit in results.results]


@pytest.fixture
def index(repo):
    commit(write(repo, {"net.py": OTHER + RETRY, "app.ini": "a = 1\nb = 2\n"}), "Add retries")
    commit(write(repo, {"net.py": OTHER + RETRY.replace("30", "60")}), "Wait longer\n\nThe payment gateway is slow.")
    commit(write(repo, {"net.py": OTHER.replace("+ 3", "+ 33") + RETRY.replace("30", "60")}), "Fix a sum")
    with Index(repo) as opened:
        yield opened


def test_a_function_is_followed_through_moves_and_renames(index, repo):
    other, moved = OTHER.replace("+ 3", "+ 33"), RETRY.replace("30", "60")
    commit(write(repo, {"net.py": moved + "\n\n" + other}), "Reorder")
    commit(write(repo, {"net.py": other, "http.py": "import os\n\n\n" + moved}), "Split")
    git(repo, "mv", "http.py", "web.py")
    commit(repo, "Rename the file")
    renamed = moved.replace("def retry", "def insist")
    newest = commit(write(repo, {"web.py": "import os\n\n\n" + renamed}), "Rename the function")

    results = index.history("insist")
    assert subjects(results) == ["Rename the function", "Split", "Reorder", "Wait longer", "Add retries"]
    reasons = ["renamed it from retry", "moved it from net.py", "moved it within its file", None, "added it"]
    assert [hit.reason for hit in results.results] == reasons
    first = results.results[0]
    assert (first.commit, first.author, first.path, first.start_line) == (newest, "test", "web.py", 4)
    assert first.date == git(repo, "log", "-1", "--format=%aI").strip()
    assert index.history("web.py:6").results == results.results
    assert "    The payment gateway is slow.\n" in run("history", "web.py:6", "--no-service", cwd=repo).stdout


def test_uncommitted_edits_do_not_mislead_it(index, repo):
    write(
        repo,
        {"net.py": "def new(): ...\n" + "\n" * 50 + RETRY.replace("500", "501"), "app.ini": "z = 0\na = 1\nb = 2\n"},
    )
    results = index.history("retry")
    assert subjects(results) == ["Wait longer", "Add retries"] and "not committed" in results.notes[0]
    assert (index.history("new").results, index.history("new").notes) == ((), ("new is not committed yet.",))
    assert subjects(index.history("app.ini:3")) == ["Add retries"] and not index.history("app.ini:1").results


def test_words_find_messages_and_changed_names(index, repo):
    assert not CommitIndex(system.state_dir(), repo).database.path.exists()
    assert subjects(index.history("why is the gateway given so long")) == ["Wait longer"]
    assert subjects(index.history("other3 changed"))[0] == "Fix a sum"
    assert subjects(index.history("retries", paths="app.ini")) == ["Add retries"]
    assert not index.history('"gateway" NOT* (', paths="app.ini").results

    commit(write(repo, {"net.py": OTHER}), "Simplify")
    gone = index.history("retry")
    assert ("Simplify", "retry") in [(hit.text, hit.symbol) for hit in gone.results]
    assert "Nothing here defines retry" in gone.notes[0]


def test_it_follows_new_commits_and_rewritten_branches(index, repo):
    assert not index.history("cache tokens").results
    commit(write(repo, {"cache.py": ""}), "Cache the tokens")
    assert subjects(index.history("cache tokens")) == ["Cache the tokens"]
    git(repo, "commit", "-q", "--amend", "-m", "Keep tokens in a cache")
    assert subjects(index.history("cache tokens")) == ["Keep tokens in a cache"]

    CommitIndex(system.state_dir(), repo).database.path.write_bytes(b"no" * 5000)
    assert subjects(index.history("cache tokens")) == ["Keep tokens in a cache"]
    git(repo, "reset", "-q", "--hard", "HEAD~1")
    assert not index.history("cache tokens").results


def test_an_answer_that_could_not_wait_says_so_and_the_next_reads_on(index, monkeypatch):
    monkeypatch.setattr(words, "_BATCH", 2)
    index.wait_for_ready()
    first = index.history("add retries", wait=0)
    assert not first.fresh and "Only 2 of 3 commits" in " ".join(first.notes)
    assert subjects(index.history("add retries"))[0] == "Add retries"


def test_a_shallow_clone_says_that_its_history_is_cut(index, repo, tmp_path):
    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), "shallow")
    with Index(tmp_path / "shallow") as shallow:
        for question in ("retry", "the payment gateway"):
            assert "its history is cut" in shallow.history(question).notes[-1]
        assert [hit.reason for hit in shallow.history("retry").results] == [None]

        git(tmp_path / "shallow", "fetch", "-q", "--unshallow")
        assert subjects(shallow.history("retry")) == ["Wait longer", "Add retries"]
        assert subjects(shallow.history("the payment gateway")) == ["Wait longer"]


def test_no_commit_and_no_git_are_told_apart(repo, tmp_path):
    with Index(write(repo, {"net.py": RETRY})) as index:
        assert index.history("retry").notes == ("repo has no commit yet.",)
    with Index(write(tmp_path / "plain", {"net.py": RETRY})) as index, pytest.raises(FreshdexError, match="not in git"):
        index.history("retry")
