"""The files in deploy/, checked by the programs that read them."""

# ruff: noqa: F811

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from postgres import free_port, lacking, server, url  # noqa: F401
from services import FILES, cli, gone
from support import until
from teams import ADMIN, READER, Forge, answers

from freshdex import config

DEPLOY = Path(__file__).parent.parent / "deploy"


def run(program, *args, **environment):
    if not shutil.which(program):
        lacking(program)
    return subprocess.run([program, *args], env=os.environ | environment, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("unit", ["freshdex", "freshdex-worker", "freshdex-search"])
def test_the_units_are_valid(unit, tmp_path):
    scope = ["--user"] if unit == "freshdex" else []
    file = DEPLOY / "systemd" / f"{unit}.service"
    done = run("systemd-analyze", *scope, "verify", file, XDG_RUNTIME_DIR=str(tmp_path))
    assert done.returncode == 0 and file.name not in done.stderr, done.stderr  # a misspelt key only warns


def test_the_compose_file_is_valid_and_has_no_default_secret(tmp_path):
    (tmp_path / "env").write_text("POSTGRES_PASSWORD=p\nADMIN_TOKEN=a\nREAD_TOKEN=r\n")
    (tmp_path / "empty").touch()
    compose = ("docker-compose", "-f", DEPLOY / "compose.yaml", "--env-file")
    done = run(*compose, tmp_path / "env", "config")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("healthcheck:") >= 3
    assert run(*compose, tmp_path / "empty", "config").returncode != 0


def test_every_setting_that_they_name_exists():
    text = "".join(
        file.read_text() for file in (*DEPLOY.glob("[Dcs]*.*"), *DEPLOY.glob("systemd/*"), DEPLOY / "Dockerfile")
    )
    named = config.overrides(dict.fromkeys(re.findall(r"FRESHDEX_\w+", text), ""))
    assert len(named) >= 5 and set(named) <= set(config.known_keys())


def test_supervisord_runs_the_stack_and_restarts_a_killed_worker(url, tmp_path):
    if not shutil.which("supervisord"):
        lacking("supervisord")
    port, conf = free_port(), DEPLOY / "supervisord.conf"
    address = f"http://127.0.0.1:{port}"
    admin = {"FRESHDEX_SERVICE__URL": address, "FRESHDEX_SERVICE__TOKEN": ADMIN}
    reader = admin | {"FRESHDEX_SERVICE__TOKEN": READER}
    # A short folder, as supervisord's socket goes in it.
    with tempfile.TemporaryDirectory(dir="/tmp") as data, closing(Forge(tmp_path)) as forge:
        environment = {"DATA": data, "PORT": str(port), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        environment |= {"FRESHDEX_STORE__URL": url, "FRESHDEX_SERVICE__TOKEN": ADMIN}
        environment |= {"FRESHDEX_SERVICE__READ_TOKEN": READER}
        supervisor = subprocess.Popen(["supervisord", "-n", "-s", "-c", conf], env=os.environ | environment)
        try:
            until(lambda: answers(address))
            forge.push("shop", FILES)
            assert cli("repos", "add", forge.url("shop"), env=admin).returncode == 0
            assert "shop/src/sessions.py" in cli("search", "sign cookie", "--repo", "shop", env=reader).stdout
            os.kill(int(run("supervisorctl", "-c", conf, "pid", "worker", **environment).stdout), signal.SIGKILL)
            tip = forge.push("shop", {"later.py": "def pushed_later(): pass\n"})
            assert tip in cli("index", "--repo", "shop", "--json", env=admin).stdout
            children = psutil.Process(supervisor.pid).children(recursive=True)
        finally:
            supervisor.terminate()
            supervisor.wait(30)
    until(lambda: all(map(gone, children)))
