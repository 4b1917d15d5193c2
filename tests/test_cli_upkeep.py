"""Indexing with progress, diagnosis, cleaning, help and completions."""

import json
import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from providers import Provider
from services import service  # noqa: F401
from shell import Terminal, run
from support import remove_tree, write
from systems import set_home

from freshdex import __version__
from freshdex.cli import completions
from freshdex.commands import arguments

DOCS = Path(__file__).parent.parent / "docs"
COMMANDS = dict(completions._walk("", arguments.build()))
NOTES = {f"note{n}.txt": f"The note about subject number {n}.\n" for n in range(6)}


@pytest.fixture(autouse=True)
def user(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("user")
    set_home(monkeypatch, folder)
    for name in ("XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def provider(monkeypatch):
    with Provider() as running:
        running.use(monkeypatch, batch_size=2, concurrency=1)
        yield running


@pytest.mark.usefixtures("service")
def test_index_estimates_first_then_waits_for_the_vectors(repo, provider):
    write(repo, NOTES)
    assert re.fullmatch(r"Still to embed: 6 inputs, about \d+ tokens.\n", run("index", "--dry-run", cwd=repo).stdout)
    assert not provider.requests
    provider.latency = 0.2
    done = run("index", "--json", cwd=repo)
    assert (json.loads(done.stdout)["vector_coverage"], done.stderr) == (1, "")


def test_index_shows_progress_and_keeps_its_work_on_ctrl_c(repo, provider):
    write(repo, NOTES)
    provider.faults.extend([None, "hang"])
    terminal = Terminal("index", "--no-service", cwd=repo)
    assert "Embedding repo" in terminal.read(until="33%")
    terminal.process.send_signal(signal.SIGINT)
    screen = terminal.read()
    assert terminal.process.returncode == 130 and "Finished work is kept" in screen and "Traceback" not in screen
    assert screen.rindex("\x1b[?25h") > screen.rindex("\x1b[?25l")  # the cursor is back
    assert json.loads(run("index", "--dry-run", "--json", "--no-service", cwd=repo).stdout)["inputs"] == 4


def test_a_bad_key_fails_index_and_doctor_but_not_search(repo, provider):
    write(repo, NOTES)
    provider.key = "another"
    assert "key" in run("index", "--no-service", cwd=repo, code=2).stderr
    assert re.search("PROBLEM model .*key", run("doctor", cwd=repo, code=1).stdout)
    assert "note3.txt" in run("search", "subject 3", "--no-service", cwd=repo).stdout


def test_a_query_is_answered_in_process_if_the_service_cannot_start(repo, home):
    write(repo, {"a.txt": "needle\n"})
    (home / "service.token").mkdir()  # which it needs where it has no socket
    done = run("grep", "needle", cwd=repo, FRESHDEX_SERVICE__SOCKET=str(repo / "a.txt" / "socket"))
    assert done.stdout == "a.txt:1:needle\n" and "without the service" in done.stderr


def test_clean_drops_the_index_of_a_vanished_folder(repo):
    run("index", "--no-service", write(repo, NOTES))
    remove_tree(repo)
    assert run("clean", "--no-service").stdout == f"Dropped the index of {repo}\n"


def test_doctor_gives_the_share_of_source_with_no_symbols(repo):
    write(repo, {"a.py": "x = 1\n", "b.jl": "x = 1\n"})
    run("index", "--no-service", cwd=repo)
    assert "1 of 2 source files (50%): julia" in run("doctor", cwd=repo).stdout


def test_doctor_names_each_fault_and_its_cure(repo, home, user, tmp_path):
    assert "PROBLEM" not in run("doctor", cwd=repo).stdout
    gone = write(tmp_path / "gone", NOTES)
    run("repos", "add", gone, "--no-service")
    remove_tree(gone)
    write(home, {"config.toml": "[index]\nworkrs = 2\n"})
    write(repo, {".freshdex.toml": "colour = 1\n"})
    write(user, {".cursor/mcp.json": '{"mcpServers": {"freshdex": {"command": "/missing/freshdex"}}}'})
    problems = "\n".join(re.findall("PROBLEM .*", run("doctor", cwd=repo, code=1, PATH=str(user)).stdout))
    for cure in ("'index.workers'", "Install it", "'colour'", "freshdex repos remove gone", "freshdex install cursor"):
        assert cure in problems


def test_version_and_help():
    assert run("--version").stdout == f"freshdex {__version__}\n"
    assert "examples:" in run("repos", "add", "--help").stdout
    assert "commands:\n  COMMAND\n    search " in run(code=2).stderr
    assert "commands:\n  COMMAND\n    add " in run("repos", "--help").stdout


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_examples_parse_and_its_flags_are_in_the_manual(name):
    examples = re.findall(r"^  freshdex (.*)", COMMANDS[name].epilog, re.MULTILINE)
    assert examples and all(arguments.parse(shlex.split(each)).command.startswith(name) for each in examples)
    manual = (DOCS / "cli.md").read_text("utf-8")
    assert f"`{name}" in manual
    for flag in (flag for action in COMMANDS[name]._actions for flag in action.option_strings):
        assert re.search(rf"(?<![\w-]){flag}\b", manual), flag


@pytest.mark.parametrize("page", ["cli.md", "agents.md"])
def test_the_manuals_commands_parse(page):
    commands = re.findall(r"^freshdex (.*)", (DOCS / page).read_text("utf-8"), re.MULTILINE)
    assert commands and all(arguments.parse(shlex.split(each, comments=True)) for each in commands)


@pytest.mark.parametrize("shell", arguments.SHELLS)
def test_completions_offer_commands_flags_and_values(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    script = write(tmp_path, {"script": run("completions", shell).stdout}) / "script"
    for typed, offered, absent in (
        ("re", "related", "--json"),
        ("repos a", "add", "search"),
        ("repos add --d", "--discover", "--daemon"),
        ("grep status --m", "--multiline", "--mode"),
        ("search x --mode s", "semantic", "status"),
        ("install c", "codex", "clean"),
    ):
        words = f"(freshdex {typed})"
        code = {
            "bash": f"COMP_WORDS={words}; COMP_CWORD={len(typed.split())}; _freshdex; echo ${{COMPREPLY[@]}}",
            "zsh": f'compadd() {{ echo "$@" }}; words={words}; CURRENT=$#words; _freshdex',
            "fish": f"complete -C 'freshdex {typed}' | cut -f1",
        }[shell]
        found = subprocess.run([shell, "-c", f"source {script}; {code}"], capture_output=True, text=True).stdout.split()
        assert offered in found and absent not in found, typed
