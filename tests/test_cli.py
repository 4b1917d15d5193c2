"""The executable, end to end: files in, output compared."""

import json
import re
import subprocess
import sys

import pytest
from shell import FRESHDEX, Terminal, run
from support import commit, git, write
from systems import not_on_windows, possible

SESSIONS = '''\
import hmac


class Signer:
    """Signs cookies."""

    def sign(self, value):
        """Sign the session cookie."""
        return hmac.digest(self.key, value, "sha256")
'''
FILES = {
    "src/sessions.py": SESSIONS,
    "src/app.py": "from sessions import Signer\n\n\ndef respond(body):\n    return Signer().sign(body)  # ->next\n",
    "docs/guide.md": "# Guide\n\nA Signer signs. Café 寿司.\n",
    ".env": "KEY=1\n",
}
EVIL = "\x1b]0;title\x07\x1b[2J"


@pytest.fixture
def fd(shared, repo, monkeypatch):
    """Runs a command in a small repository, through the service."""
    monkeypatch.setenv("FRESHDEX_HOME", str(shared.home))
    write(repo, FILES)
    return lambda *args, cwd=repo, **options: run(*args, cwd=cwd, **options)


def plain(screen):
    return re.sub(r"\x1b\[[0-9;]*m", "", screen)


def test_a_flag_of_the_usual_grep_gets_advice(fd):
    assert "those of grep -E" in fd("grep", "-P", "sign", code=2).stderr


def test_search_prints_the_place_the_symbol_and_numbered_lines(fd):
    out = fd("search", "where is the session cookie signed", "-k", 1).stdout
    assert re.match(r"src/sessions.py:\d+-9 Signer", out)
    assert "7: def sign(self, value):\n" in out and "\x1b" not in out


def test_json_has_one_shape_with_and_without_the_service(fd, repo):
    served, alone = (json.loads(fd("search", "cookie", "--json", *more).stdout) for more in ([], ["--no-service"]))
    assert list(served) == ["results", "total", "truncated", "took_ms", "fresh", "vector_coverage", "weak", "notes"]
    assert served["results"] == alone["results"]
    assert (served["results"][0]["root"], served["results"][0]["path"]) == (str(repo), "src/sessions.py")


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (
            ["-i", "HMAC"],
            ["src/sessions.py:1:import hmac", f"src/sessions.py:9:{SESSIONS.splitlines()[8]}  [Signer.sign]"],
        ),
        (["-lw", "Signer"], ["docs/guide.md", "src/app.py", "src/sessions.py"]),
        (["Signer", "-c", "src", "-g", "!sess*"], ["src/app.py:2"]),
        (["Signer", "docs", "-l", "src/app.py"], ["docs/guide.md", "src/app.py"]),
        (["Signer", "-l", "--lang", "md"], ["docs/guide.md"]),
        (["Signer", "-l", "--kind", "Docs"], ["docs/guide.md"]),
        (["-Fl", "Signer()."], ["src/app.py"]),
        (["-l", "--", "->next", "src"], ["src/app.py"]),
        (["-C1", "^import"], ["src/sessions.py:1:import hmac", "src/sessions.py-2-"]),
        (
            ["-U", r"hmac\n+class"],
            [f"src/sessions.py:{n + 1}:{line}" for n, line in enumerate(SESSIONS.split("\n")[:4])],
        ),
    ],
)
def test_piped_grep_reads_as_ripgreps_does(fd, args, expected):
    assert fd("grep", *args).stdout.splitlines() == expected


def test_symbol_refs_and_outline(fd, repo):
    heading = "src/sessions.py:7-9 method Signer.sign\n"
    assert fd("symbol", "Signer.sign").stdout == f"{heading}  def sign(self, value)\n    Sign the session cookie.\n"
    assert "9:         return hmac.digest" in fd("symbol", "sign", "--body").stdout
    assert fd("refs", "sign").stdout == "src/app.py:5:    return Signer().sign(body)  # ->next  [call in respond]\n"
    assert fd("refs", "./sessions.py", cwd=repo / "src").stdout == "app.py:1:from sessions import Signer  [import]\n"
    assert fd("outline", "src/sessions.py").stdout.splitlines() == [
        "src/sessions.py (9 lines)",
        "imports: hmac",
        "4-9 class Signer -- Signs cookies.",
        "  7-9 def sign(self, value) -- Sign the session cookie.",
    ]
    assert fd("outline", cwd=repo / "src").stdout == "app.py  respond:4\nsessions.py  Signer:4\n"


def test_related_takes_a_place_as_search_prints_it(fd, repo):
    write(repo, {"lib/copy.py": SESSIONS.replace("sha256", "sha512")})
    assert fd("related", "src/sessions.py:7-9").stdout.startswith("lib/copy.py:")


def test_a_file_in_a_new_folder_is_found_at_once(fd, repo):
    assert fd("grep", "-l", "sha[0-9]").stdout == "src/sessions.py\n"
    write(repo, {"lib/copy.py": SESSIONS.replace("sha256", "sha512")})
    done = fd("search", "sha512", "-k", 1, "--json")
    found = json.loads(done.stdout)
    assert (found["results"][0]["path"], found["fresh"]) == ("lib/copy.py", True)


def test_nothing_found_is_exit_1_with_an_empty_stdout(fd):
    done = fd("symbol", "Signr", code=1)
    assert (done.stdout, done.stderr) == (
        "",
        "No definition.\nSimilar names: Signer (src/sessions.py:4), Signer.sign (src/sessions.py:7).\n",
    )


def test_nothing_found_in_an_incomplete_index_is_exit_3(repo):
    write(repo, {f"m{n}.py": SESSIONS for n in range(300)})
    assert "Still indexing" in run("grep", "absent", "--wait", 0, "--no-service", cwd=repo, code=3).stderr


@pytest.mark.parametrize(
    ("args", "code", "cause"),
    [
        (["grep", "a.b("], "bad_pattern", ")"),
        (["search", "x", "-k", "1001"], "bad_request", "1,000"),
        (["search", "x", "--nope"], "bad_request", "--nope"),
        (["search"], "bad_request", "QUERY"),
        pytest.param(["search", "x" * 40_000], "too_large", "Shorten", marks=not_on_windows("no command is so long")),
        (["search", "x", "missing"], "not_found", "missing"),
        (["search", "x", ""], "bad_request", "empty"),
        (["related", "src/app.py"], "bad_request", "src/app.py:10"),
        (["serach", "x"], "bad_request", "search"),
    ],
)
def test_an_error_is_exit_2_and_names_its_cause(fd, args, code, cause):
    done = fd(*args, "--json", code=2)
    error = json.loads(done.stdout)["error"]
    assert error["code"] == code and cause in error["message"]
    assert done.stderr == f"freshdex: {error['message']}\n"


def test_offset_continues_an_answer(fd):
    first = fd("grep", "Signer", "-k", 3)
    assert "Continue with --offset 3." in first.stderr
    assert first.stdout + fd("grep", "Signer", "--offset", 3).stdout == fd("grep", "Signer").stdout


def test_paths_open_from_the_current_folder(fd, repo, tmp_path_factory):
    assert fd("grep", "-l", "Signer", "..", cwd=repo / "docs").stdout == "guide.md\n../src/app.py\n../src/sessions.py\n"
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    assert (
        fd("grep", "-l", "Signer", "--root", repo, "docs", cwd=elsewhere).stdout == f"{repo.as_posix()}/docs/guide.md\n"
    )


def test_odd_names_open_when_piped(fd, repo):
    names = possible(["-dash.txt", "a b'\".txt", "a b'.txt", "寿司/é.txt", f"{EVIL}.txt", "bad\udcff.txt"])
    write(repo, dict.fromkeys(names, "needle\n"))
    listed = fd("grep", "-l", "needle").stdout.split("\n")[:-1]
    assert sorted((repo / name) for name in listed) == sorted(repo / name for name in names)
    assert "./-dash.txt" in listed


@pytest.mark.parametrize("encoding", ["", "ascii", "latin-1"])
def test_the_locale_changes_nothing(fd, repo, encoding):
    write(repo, {"寿司.txt": "寿司\n"})
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": encoding}
    assert fd("grep", "寿司", "寿司.txt", **locale).stdout == "寿司.txt:1:寿司\n"


def test_a_closed_pipe_is_quiet(fd, repo):
    write(repo, {"many.txt": "a line with a needle in it\n" * 10_000})
    command = [FRESHDEX, "grep", "needle"]
    with subprocess.Popen(command, cwd=repo, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_terminal_gets_groups_and_colour(fd, repo):
    screen = Terminal("grep", "hm.c", cwd=repo).read()
    assert "src/sessions.py\n1:import hmac\n[Signer.sign]\n9:  " in plain(screen)
    assert "\x1b[1;31mhmac\x1b[0m" in screen
    screen = Terminal("symbol", "sign", "--body", cwd=repo).read()
    assert re.search(r"\x1b\[\d+mreturn\x1b\[0m", screen)
    assert fd("symbol", "sign", "--body").stdout in plain(screen)
    assert "\x1b" not in Terminal("symbol", "sign", "--body", cwd=repo, NO_COLOR="1").read()


@pytest.mark.parametrize(
    ("args", "painted"),
    [("grep -i HMAC", "hmac"), ("grep -w Sign|Signer", "Signer"), ("grep 寿.", "寿司"), ("refs Signer.sign", "sign")],
)
def test_a_terminal_paints_what_matched(fd, repo, args, painted):
    assert f"\x1b[1;31m{painted}\x1b[0m" in Terminal(*args.split(), cwd=repo).read()


@pytest.mark.parametrize(
    "args", ["search needle", "grep needle", "symbol needle", "outline", "files", f"files x{EVIL}"]
)
@not_on_windows("needs a pseudo-terminal")
def test_no_escape_from_a_file_reaches_a_terminal(fd, repo, args):
    source = f'def needle():\n    """needle {EVIL}"""\n' + "# Text enough that it is not taken for binary.\n" * 40
    write(repo, {f"{EVIL}.py": source})
    screen = Terminal(*args.split(), cwd=repo).read()
    assert r"\x1b]0;title\x07" in plain(screen)
    assert "\x1b]" not in screen and "\x07" not in screen and "\x1b[2J" not in screen


def test_a_query_through_the_service_loads_only_the_standard_library(fd, repo):
    code = "import sys; old = set(sys.modules); from freshdex.cli import main; main(); print(*set(sys.modules) - old)"
    done = subprocess.run([sys.executable, "-c", code, "search", "cookie"], cwd=repo, capture_output=True, text=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"freshdex"}
    assert not loaded & {"freshdex.engine", "asyncio", "http.client", "ssl", "subprocess"}


def test_index_status_and_files(fd):
    assert "repo: watching" in fd("index", "--force").stdout
    status = json.loads(fd("status", "--json").stdout)
    assert (status["status"], status["indexing_progress"], status["skipped_files"]) == ("watching", 1, 1)
    done = fd("files")
    assert done.stdout == "docs/guide.md\nsrc/app.py\nsrc/sessions.py\n" and "1 file skipped" in done.stderr
    assert re.fullmatch(r"\.env\t.*secret.*\n", fd("files", "--skipped").stdout)
    assert [each["path"] for each in json.loads(fd("files", "docs", "--json").stdout)["files"]] == ["docs/guide.md"]


@pytest.mark.parametrize("flags", [[], ["--no-service"]])
def test_repos_are_searched_from_anywhere(fd, repo, tmp_path_factory, flags):
    commit(repo)
    git(repo, "branch", "stable")
    write(repo, {"docs/guide.md": "Rewritten.\n"})
    commit(repo)
    assert fd("repos", "add", ".", "--name", "shop", *flags).stdout == f"Added shop\t{repo}\n"
    fd("repos", "add", repo.as_uri(), "--name", "old", "--branch", "stable", *flags)
    assert {each["name"] for each in json.loads(fd("repos", "list", "--json", *flags).stdout)["repos"]} == {
        "shop",
        "old",
    }
    done = fd(
        "grep", "Signer", "docs", "--repo", "shop", "--repo", "old", "--json", cwd=tmp_path_factory.mktemp("away")
    )
    assert [hit["repo"] for hit in json.loads(done.stdout)["results"]] == ["old"]
    for name in ("shop", "old"):
        fd("repos", "remove", name, *flags)
    assert fd("repos", "list", *flags).stdout == ""


def test_another_machines_service_is_asked_by_name_only(fd, shared, repo):
    fd("repos", "add", ".", "--name", "shop")
    remote = {"FRESHDEX_SERVICE__URL": shared.url, "FRESHDEX_SERVICE__TOKEN": shared.token}
    assert fd("grep", "-l", "hmac", "--repo", "shop", **remote).stdout == "shop/src/sessions.py\n"
    assert "--repo" in fd("grep", "hmac", "src", code=2, **remote).stderr
    assert "git URLs" in fd("repos", "add", ".", code=2, **remote).stderr
    fd("repos", "remove", "shop")
