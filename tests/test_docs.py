"""The manual is true: its commands run, its settings load, its links open, and it leaves nothing public out."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from support import commit, git, write
from systems import home_variables, needs_sh

from freshdex.client import launch
from freshdex.core.settings import REPO_SETTINGS, Settings
from freshdex.workspace import config

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MANUAL = "\n".join(page.read_text("utf-8") for page in PAGES)
# These install freshdex, serve until stopped, or need a database server or a benchmark's data.
ELSEWHERE = re.compile(r"pip install|check\.py|bench/|--transport http|docker|pg_dump|psql|SERVICE__URL")

SAMPLE = {
    "src/flask/sessions.py": "def sign(cookie):\n    # TODO: the session cookie is signed here; see node->next\n"
    + "    cookie = mix(cookie)\n" * 330,
    "src/flask/app.py": "class Flask:\n    def run(self, cookie):\n        return url_for(mix(cookie))\n",
    "src/flask/cli.py": "from .app import Flask\n\nFlask().run(None)\n",
}


def blocks(language):
    return [
        pytest.param(textwrap.dedent(code), id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
        if not ELSEWHERE.search(code)
    ]


@pytest.fixture
def shell(repo, tmp_path):
    """Runs a command in a small project, as a user with an empty home folder."""
    commit(write(repo, SAMPLE))
    user = write(tmp_path / "user", {"src/api/cookies.py": "session = cookie\n", ".cursor/mcp.json": "{}"})
    write(repo, {"setup.py": "import flask\n"})  # for `changes`
    git(tmp_path, "clone", "-q", "--bare", repo, "flask.git")
    environment = os.environ | {
        **home_variables(user),
        "XDG_CONFIG_HOME": str(user / ".config"),
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "BROWSER": "true",
        "SOCKET": launch.start().socket,
    }
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        environment.pop(name, None)

    def run(*command):
        *program, code = command
        code = code.replace("https://github.com/pallets/flask", (tmp_path / "flask.git").as_uri())
        code = code.replace('"/src/flask"', f'"{repo.as_posix()}"').replace("path/to/project", repo.as_posix())
        assert not re.search(r"https?://(?!localhost)", code), "a test stays on this machine"
        done = subprocess.run([*program, code], cwd=repo, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert '"error"' not in done.stdout and (done.stdout or done.stderr)

    yield run
    launch.stop()


@pytest.mark.parametrize("code", blocks("sh"))
@needs_sh
def test_commands_run(shell, code):
    setup = "freshdex repos add . --name flask\n" * ("--repo flask" in code and "repos add" not in code)
    shell("bash", "-ec", f"freshdex service start --daemon --port 0 2>/dev/null\n{setup}{code}")


@pytest.mark.parametrize("code", blocks("python"))
def test_programs_run(shell, code):
    shell(sys.executable, "-c", code)


@pytest.mark.parametrize("code", blocks("toml"))
def test_settings_load(home, repo, code, monkeypatch):
    monkeypatch.delenv("FRESHDEX_EMBEDDING__PROVIDER")
    if "allow_remote" in code:
        own = config.load_repo(write(repo, {REPO_SETTINGS: code}))
        assert (own.allow_remote, own.warnings) == (False, ())
    else:
        write(home, {"config.toml": code})
        assert config.load() != Settings()


def test_every_command_flag_route_tool_and_setting_is_documented():
    for line in (ROOT / "tests/surface.txt").read_text("utf-8").splitlines():
        area, *words = line.split()
        named = [word for word in words if word.startswith(("-", "/"))] or words[:1]
        if area in ("freshdex", "http", "mcp", "setting"):
            assert named[0].partition("{")[0] in MANUAL, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_open(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


def test_each_promise_names_a_test_that_exists():
    named = re.findall(r"`(test_\w+\.py)::(\w+)`", (ROOT / "ARCHITECTURE.md").read_text("utf-8"))
    assert len(named) >= 7
    for file, test in named:
        assert f"def {test}(" in (ROOT / "tests" / file).read_text("utf-8")
