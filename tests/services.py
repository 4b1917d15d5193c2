"""Real service processes for tests. Import the `service` fixture, which stops whatever a test has started."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx2
import psutil
import pytest

from freshdex.client import launch
from freshdex.core import system

COMMAND = [sys.executable, "-m", "freshdex"]
FILES = {
    "src/sessions.py": '''import hmac


def sign_cookie(secret, value):
    """Sign the session cookie."""
    return hmac.digest(secret, value, "sha256")
''',
    "src/app.py": """from sessions import sign_cookie


def respond(request):
    return sign_cookie(request.secret, request.body)
""",
}


def cli(*args, cwd=None, env=None):
    environment = {**os.environ, **(env or {})}
    command = [*COMMAND, *map(str, args)]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, encoding="utf-8", timeout=120)


def paths(results):
    return sorted({hit.path for hit in results.results})


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Service:
    """The service of the current FRESHDEX_HOME."""

    def start(self, *flags):
        done = cli("service", "start", "--daemon", *flags)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def listen(self):
        """Opens a free loopback port, and returns its URL."""
        return re.findall(r"url: (\S+)", self.start("--port", "0"))[-1]

    def http(self):
        address = launch.locate()
        if address.url:  # on Windows
            headers = {"Authorization": f"Bearer {address.token}"}
            return httpx2.Client(base_url=address.url, headers=headers, timeout=60, trust_env=False)
        transport = httpx2.HTTPTransport(uds=address.socket)
        return httpx2.Client(transport=transport, base_url="http://localhost", timeout=60, trust_env=False)

    @property
    def process(self):
        return psutil.Process(launch.record()["pid"])

    @property
    def token(self):
        return self._read(launch.TOKEN)

    @property
    def log(self):
        return self._read(launch.LOG)

    def _read(self, name):
        return (system.state_dir() / name).read_text("utf-8")


@pytest.fixture
def service(home, monkeypatch):
    yield Service()
    launch.stop()


@contextmanager
def shared_service(folder):
    """One service for a whole module, since each takes a second to start. Its tests set FRESHDEX_HOME to `folder`."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("FRESHDEX_")]:
            patch.delenv(name)
        patch.setenv("FRESHDEX_HOME", str(folder))
        patch.setenv("FRESHDEX_EMBEDDING__PROVIDER", "none")
        patch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        running = Service()
        running.home, running.url = folder, running.listen()
        try:
            yield running
        finally:
            patch.setenv("FRESHDEX_HOME", str(folder))
            launch.stop()


@contextmanager
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        yield holder.getsockname()[1]


class Stdio:
    """`freshdex mcp`, spoken to a line at a time."""

    def __init__(self, cwd, env=None, capabilities=None):
        environment = {name: value for name, value in os.environ.items() if name != "CLAUDE_PROJECT_DIR"} | (env or {})
        self.process = subprocess.Popen(
            [*COMMAND, "mcp"], cwd=cwd, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._capabilities, self._count = capabilities or {}, 0

    def __enter__(self):
        client = {"name": "test", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": self._capabilities, "clientInfo": client}
        self.greeting = self.ask("initialize", hello)
        self.send({"method": "notifications/initialized"})
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(line + b"\n")
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, method, params=None):
        self._count += 1
        self.send({"id": self._count, "method": method, "params": params or {}})
        answer = self.read()
        assert answer["id"] == self._count
        return answer

    def call(self, tool, /, *, fails=False, **arguments):
        result = self.ask("tools/call", {"name": tool, "arguments": arguments})["result"]
        assert result.get("isError", False) == fails and "structuredContent" not in result, result
        return result["content"][0]["text"]
