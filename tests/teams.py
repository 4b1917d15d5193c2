"""A team's nodes as real processes, and git repositories for them to fetch over loopback."""

import os
import subprocess
import threading
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
from postgres import free_port
from services import COMMAND
from support import commit, git, until, write

from freshdex import Client

ADMIN, READER, GIT_SECRET = "admin-token-81b2", "read-token-77c0", "git-secret-93ad"


class _Git(BaseHTTPRequestHandler):
    """git's own CGI program. Shallow fetches need the smart protocol."""

    def __init__(self, folder, *args):
        self._folder = folder
        super().__init__(*args)

    def do_GET(self):
        path, _, query = self.path.partition("?")
        request = {"REQUEST_METHOD": self.command, "PATH_INFO": path, "QUERY_STRING": query}
        request |= {"CONTENT_TYPE": self.headers["Content-Type"] or "", "GIT_HTTP_EXPORT_ALL": "1"}
        request |= {"GIT_PROJECT_ROOT": str(self._folder), "PATH": os.environ["PATH"]}
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        reply = subprocess.run(["git", "http-backend"], input=body, env=request, capture_output=True).stdout
        status = reply[8:11] if reply.startswith(b"Status: ") else b"200"
        self.wfile.write(b"HTTP/1.0 " + status + b" Done\r\n" + reply)

    do_POST = do_GET


class Forge:
    def __init__(self, folder):
        self.folder = folder
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Git, folder))
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, name, secret=GIT_SECRET):
        return f"http://{f'ci:{secret}@' if secret else ''}127.0.0.1:{self._server.server_port}/{name}"

    def push(self, name, files):
        """Commits these files, and returns the commit."""
        root = write(self.folder / name, files)
        if not (root / ".git").exists():
            git(root, "init", "-q", "-b", "main")
        commit(root)
        return git(root, "rev-parse", "HEAD").strip()

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Node:
    def __init__(self, home, database, role, environment=(), port=None):
        self.home, port = home, port or free_port()
        self.url = f"http://127.0.0.1:{port}"
        own = {"STORE__URL": database, "SERVICE__ROLE": role, "SERVICE__TOKEN": ADMIN, "SERVICE__READ_TOKEN": READER}
        own |= {"HOME": str(home), "EMBEDDING__PROVIDER": "none", "INDEX__WORKERS": "1"}
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("FRESHDEX_")}
        self.environment |= {f"FRESHDEX_{name}": value for name, value in own.items()} | dict(environment)
        command = [*COMMAND, "service", "start", "--port", str(port)]
        self.process = subprocess.Popen(command, env=self.environment, stderr=subprocess.DEVNULL)

    def ready(self):
        until(lambda: self.process.poll() is not None or answers(self.url))
        assert self.process.poll() is None, self.log
        return self

    def http(self, method, route, token=READER, **options):
        headers = {"Authorization": f"Bearer {token}"} | options.pop("headers", {})
        return httpx2.request(method, self.url + route, headers=headers, timeout=60, trust_env=False, **options)

    def add(self, source, **more):
        reply = self.http("POST", "/repos", ADMIN, json={"source": source, **more})
        assert reply.status_code == 201, reply.text
        return reply.json()

    def statuses(self):
        reply = self.http("GET", "/_/status")
        return {each["repo"]: each for each in reply.json()} if reply.is_success else {}

    def client(self, root=None, token=READER):
        return Client(root, url=self.url, token=token)

    @property
    def log(self):
        return (self.home / "service.log").read_text()

    def close(self):
        self.process.terminate()
        self.process.wait(15)


def answers(url):
    try:
        return httpx2.get(f"{url}/health", trust_env=False).is_success
    except httpx2.TransportError:
        return False


@contextmanager
def nodes(folder, environment=(), **specs):
    """Starts a node for each `name=(database, role)`, all at once."""
    with ExitStack() as stack:
        started = [
            stack.enter_context(closing(Node(folder / name, *spec, environment))) for name, spec in specs.items()
        ]
        yield [node.ready() for node in started]
