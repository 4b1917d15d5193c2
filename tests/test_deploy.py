"""The files in deploy/, checked by the programs that read them."""

# ruff: noqa: F811

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
import yaml
from postgres import free_port, lacking, server, url  # noqa: F401
from services import FILES, cli, gone, service  # noqa: F401
from support import until, write
from systems import needs_sh, set_home
from teams import ADMIN, READER, Forge, answers
from units import Unit, read_keys

import freshdex
from freshdex.client import Remote, launch
from freshdex.workspace import config

DEPLOY = Path(__file__).parent.parent / "deploy"
SECRETS = "POSTGRES_PASSWORD=p\nADMIN_TOKEN=a\nREAD_TOKEN=r\n"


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


def ports(pid):
    return [link.laddr.port for link in psutil.Process(pid).net_connections() if link.status == psutil.CONN_LISTEN]


def test_the_node_units_share_one_file_of_settings(url, tmp_path):
    port = free_port()
    address = f"http://127.0.0.1:{port}"
    shared = {"STORE__URL": url, "EMBEDDING__PROVIDER": "none", "SERVICE__ROLE": "all", "SERVICE__PORT": port}
    shared |= {"SERVICE__TOKEN": ADMIN, "SERVICE__READ_TOKEN": READER}
    write(tmp_path, {"env": "".join(f"FRESHDEX_{name}={value}\n" for name, value in shared.items())})
    moved = {"/etc/freshdex": tmp_path, "%S": tmp_path, "/opt/freshdex/bin": Path(sys.executable).parent, "9328": port}
    inherited = {"HOME": str(tmp_path), "PYTHONPATH": str(Path(freshdex.__file__).parents[1])}
    admin = {"FRESHDEX_SERVICE__URL": address, "FRESHDEX_SERVICE__TOKEN": ADMIN}
    with (
        Unit(DEPLOY / "systemd/freshdex-worker.service", moved, inherited) as worker,
        Unit(DEPLOY / "systemd/freshdex-search.service", moved, inherited) as search,
        closing(Forge(tmp_path)) as forge,
    ):
        until(lambda: answers(address))
        forge.push("shop", FILES)
        assert cli("repos", "add", forge.url("shop"), env=admin).returncode == 0
        assert "shop/src/sessions.py" in cli("search", "sign cookie", "--repo", "shop", env=admin).stdout
        assert (worker.starts, search.starts) == (1, 1)
        assert (ports(worker.process.pid), ports(search.process.pid)) == ([], [port])
        for unit, role in ((worker, "worker"), (search, "search")):
            assert psutil.Process(unit.process.pid).environ()["FRESHDEX_SERVICE__ROLE"] == role


@pytest.mark.parametrize("role", ["worker", "search"])
def test_the_node_units_may_read_keys_in_a_home_folder(role):
    assert read_keys((DEPLOY / f"systemd/freshdex-{role}.service").read_text("utf-8"))["ProtectHome"] == ["read-only"]


@pytest.fixture
def newer(tmp_path):
    """A folder that holds this package as version 99."""
    package = shutil.copytree(Path(freshdex.__file__).parent, tmp_path / "newer/freshdex")
    write(
        package, {"__init__.py": (package / "__init__.py").read_text("utf-8").replace(freshdex.__version__, "99.0.0")}
    )
    return package.parent


def install(user, source):
    script = f'#!/bin/sh\nPYTHONPATH="{source}" exec "{sys.executable}" -P -m freshdex "$@"\n'
    (write(user, {".local/bin/freshdex": script}) / ".local/bin/freshdex").chmod(0o755)


@pytest.fixture
def user_unit(service, tmp_path, monkeypatch):
    """The unit, started while a command's own service runs, with its state in the usual place."""
    for name in ("FRESHDEX_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    set_home(monkeypatch, tmp_path)
    install(tmp_path, Path(freshdex.__file__).parents[1])
    service.start()
    with Unit(DEPLOY / "systemd/freshdex.service", {"%h": tmp_path}, dict(os.environ)) as unit:
        until(lambda: serves(unit))
        yield unit


def serves(unit):
    try:
        health = Remote(config.load()).health()
    except freshdex.FreshdexError:  # a service that is stopping answers with an error
        return False
    return health and unit.process and health["pid"] == unit.process.pid


@needs_sh
def test_the_user_unit_runs_the_service_again_after_an_upgrade(user_unit, newer, repo, tmp_path):
    install(tmp_path, newer)
    write(repo, FILES)

    # This client is quicker than the unit to start a service whenever there is none.
    busy = (
        "import freshdex, sys, pathlib\n"
        "while not pathlib.Path(sys.argv[2]).exists(): assert freshdex.Client(sys.argv[1]).grep('hmac').results"
    )
    done = tmp_path / "done"
    with subprocess.Popen(
        [sys.executable, "-c", busy, repo, done], env=os.environ | {"PYTHONPATH": str(newer)}
    ) as client:
        try:
            until(lambda: user_unit.starts > 1 and serves(user_unit))
        finally:
            done.touch()
    assert (client.returncode, user_unit.starts, launch.record()["version"]) == (0, 2, "99.0.0")


@needs_sh
def test_the_user_unit_waits_out_a_newer_copy_that_is_installed_elsewhere(user_unit, newer):
    def waits():
        with suppress(psutil.NoSuchProcess):
            return any(child.name() == "sleep" for child in psutil.Process(user_unit.process.pid).children())

    assert cli("service", "start", "--daemon", env={"PYTHONPATH": str(newer)}).returncode == 0
    theirs = launch.record()["pid"]
    until(waits)
    assert launch.record()["pid"] == theirs
    launch.stop()
    until(lambda: serves(user_unit))
    assert user_unit.starts == 2


def compose(tmp_path, variables):
    folder = write(shutil.copytree(DEPLOY, tmp_path / "deploy", dirs_exist_ok=True), {".env": variables})
    return run("docker-compose", "-f", folder / "compose.yaml", "config")


def nodes(tmp_path, variables):
    done = compose(tmp_path, SECRETS + variables)
    assert done.returncode == 0, done.stderr
    services = yaml.safe_load(done.stdout)["services"]
    return {role: services[role] for role in ("worker", "search")}


def mount(node, target):
    """The type and source of a mount, and whether it is writable. Compose 1 leaves the short form as text."""
    for volume in node["volumes"]:
        if isinstance(volume, str):
            source, place, mode = volume.split(":")
            volume = {"type": "bind" if "/" in source else "volume", "source": source, "target": place}
            volume["read_only"] = mode == "ro"
        if volume["target"] == target:
            return volume["type"], volume["source"], not volume.get("read_only")
    pytest.fail(f"nothing is mounted at {target}")


def test_the_compose_file_is_valid_and_has_no_default_secret(tmp_path):
    assert compose(tmp_path, SECRETS).stdout.count("healthcheck:") >= 3
    assert compose(tmp_path, "").returncode != 0


def test_compose_passes_settings_on_and_keeps_each_role(tmp_path):
    variables = "FRESHDEX_EMBEDDING__PROVIDER=openai\nOPENAI_API_KEY=key\nFRESHDEX_SERVICE__ROLE=all\n"
    for role, node in nodes(tmp_path, variables).items():
        wanted = {"FRESHDEX_EMBEDDING__PROVIDER": "openai", "OPENAI_API_KEY": "key", "FRESHDEX_SERVICE__ROLE": role}
        assert wanted.items() <= node["environment"].items()


def test_compose_nodes_can_store_another_model(tmp_path):
    models = re.search(r"HF_HOME=(\S+)", (DEPLOY / "Dockerfile").read_text("utf-8"))[1]
    for role, node in nodes(tmp_path, "").items():
        assert mount(node, models) == ("volume", f"{role}-models", True)


@pytest.mark.parametrize("folder", ["", "repos", "./repos", "/srv/repos"])
def test_the_workspace_is_always_a_folder(tmp_path, folder):
    kind, source, writable = mount(nodes(tmp_path, f"WORKSPACE={folder}\n")["worker"], "/workspace")
    assert (kind, writable) == ("bind", False)
    assert tmp_path / "deploy" / source == tmp_path / "deploy" / (folder or "workspace")


def test_every_setting_that_they_name_exists():
    text = "".join(
        file.read_text("utf-8") for file in (*DEPLOY.glob("[Dcs]*.*"), *DEPLOY.glob("systemd/*"), DEPLOY / "Dockerfile")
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
        environment |= {"FRESHDEX_SERVICE__READ_TOKEN": READER, "FRESHDEX_SERVICE__PORT": str(port)}
        supervisor = subprocess.Popen(["supervisord", "-n", "-s", "-c", conf], env=os.environ | environment)
        try:
            until(lambda: answers(address))
            forge.push("shop", FILES)
            assert cli("repos", "add", forge.url("shop"), env=admin).returncode == 0
            assert "shop/src/sessions.py" in cli("search", "sign cookie", "--repo", "shop", env=reader).stdout
            worker = int(run("supervisorctl", "-c", conf, "pid", "worker", **environment).stdout)
            assert worker and not ports(worker)
            os.kill(worker, signal.SIGKILL)
            tip = forge.push("shop", {"later.py": "def pushed_later(): pass\n"})
            assert tip in cli("index", "--repo", "shop", "--json", env=admin).stdout
            children = psutil.Process(supervisor.pid).children(recursive=True)
        finally:
            supervisor.terminate()
            supervisor.wait(30)
    until(lambda: all(map(gone, children)))
