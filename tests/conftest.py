import os
import signal
import subprocess

import pytest
from services import shared_service

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A background job ignores Ctrl-C, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test has its own state and settings, and no model unless it asks for one."""
    for name in [name for name in os.environ if name.startswith("FRESHDEX_") and "__" in name]:
        monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("FRESHDEX_HOME", str(folder))
    monkeypatch.setenv("FRESHDEX_EMBEDDING__PROVIDER", "none")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    return folder


@pytest.fixture
def repo(tmp_path):
    """An empty git work tree."""
    root = tmp_path.resolve() / "repo"
    subprocess.run(["git", "init", "-q", "-b", "main", root], check=True)
    return root


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One service for a whole module."""
    with shared_service(tmp_path_factory.mktemp("service")) as service:
        yield service
        assert "Traceback" not in service.log


@pytest.fixture
def running(shared, home, monkeypatch):
    monkeypatch.setenv("FRESHDEX_HOME", str(shared.home))
    return shared
