"""A piped query is run whole by the service. It must print what the command itself would."""

import os
import subprocess
import sys

import pytest
from shell import run
from support import commit, write

from freshdex.api.operations import COMMANDS
from freshdex.cli import forward

has_sockets = pytest.mark.skipif(sys.platform == "win32", reason="a command is forwarded only over a Unix socket")
_PROGRAM = "import sys; from freshdex.cli import main; main(); print(*sys.modules)"


def is_forwarded(folder, *words, **environ):
    command = [sys.executable, "-c", _PROGRAM, *words]
    done = subprocess.run(command, cwd=folder, env=os.environ | environ, capture_output=True, text=True)
    return not {"argparse", "dataclasses", "typing", "json"} & set(done.stdout.splitlines()[-1].split())


@pytest.fixture
def project(running, repo):
    files = {"src/é.py": "def sign(cookie):\n    return cookie\n", "main.py": "from src.é import sign\nsign(1)\n"}
    commit(write(repo, files))
    run("index", cwd=repo)
    return repo


def test_every_query_is_one_that_may_be_forwarded():
    assert set(forward.QUERIES) == set(COMMANDS)


@has_sockets
@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["search", "sign a cookie", ".."], 0),
        (["grep", "-l", "sign", "--root", ".."], 0),
        (["callers", "é.py:1", ".."], 0),
        (["outline", "é.py"], 0),
        (["symbol", "sing"], 1),
    ],
)
def test_the_output_is_that_of_the_long_way(project, words, code):
    folder = project / "src"
    assert is_forwarded(folder, *words) and not is_forwarded(folder, *words, HF_TOKEN="other")
    short, long = run(*words, cwd=folder, code=code), run(*words, cwd=folder, code=code, HF_TOKEN="other")
    assert (short.stdout, short.stderr) == (long.stdout, long.stderr) and short.stdout + short.stderr


@has_sockets
def test_help_errors_and_other_settings_go_the_long_way(project, running):
    assert run("grep", "-nh", cwd=project).stdout.startswith("usage: freshdex grep")
    assert "usage" not in running.log
    assert "Bad pattern" in run("grep", "(", cwd=project, code=2).stderr
    assert "index.workers" in run("grep", "sign", cwd=project, FRESHDEX_INDEX__WORKERS="7").stderr
