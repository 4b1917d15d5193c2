"""`freshdex mcp`. Over stdio it is a small relay: each request becomes one POST to the service's /mcp."""

from __future__ import annotations

import json
import os
import select
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from freshdex.cli import service
from freshdex.client import Remote, launch
from freshdex.client.remote import ANSWER_SECONDS, quote
from freshdex.client.wire import MAX_BODY_BYTES, TOO_LARGE, Request, exchange
from freshdex.config import Settings
from freshdex.model import FreshdexError

ROOTS_SECONDS = 2.0  # for a client to say which folders it has open
DRAIN_SECONDS = 25.0  # for answers still owed when stdin closes
PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603

_ROOTS_ID = "freshdex-roots"
_REVISION = "io.modelcontextprotocol/protocolVersion"


def run(settings: Settings, *, transport: str, host: str | None, port: int | None) -> int:
    if transport == "http":
        return _hold_port(settings, host, port)
    if host is not None or port is not None:
        raise FreshdexError("bad_request", "--host and --port go with --transport http.")
    relay = Relay(Remote(settings), os.dup(1))
    os.dup2(2, 1)  # whatever else is printed cannot reach the protocol
    threading.Thread(target=_end_with_parent, daemon=True).start()
    while line := sys.stdin.buffer.readline(MAX_BODY_BYTES + 1):
        if len(line) > MAX_BODY_BYTES:
            while line and not line.endswith(b"\n"):
                line = sys.stdin.buffer.readline(MAX_BODY_BYTES)
            relay.refuse(None, INVALID_REQUEST, TOO_LARGE)
        elif line.strip():
            relay.receive(line.removeprefix(b"\xef\xbb\xbf"))
    relay.drain()
    return 0


class Relay:
    """Keeps the little that a session needs (its revision and folder), so the service need keep nothing."""

    def __init__(self, remote: Remote, output: int) -> None:
        self._remote = remote
        self._output = os.fdopen(output, "wb")
        self._writing = threading.Lock()
        self._owed: set[str] = set()
        self._revision = ""
        self._has_roots = False
        self._folder = os.environ.get("CLAUDE_PROJECT_DIR", "")
        self._fixed = os.path.isabs(self._folder)
        if not self._fixed:
            self._folder = ""
            with suppress(FileNotFoundError):
                self._folder = os.getcwd()
        self._folder_known = threading.Event()
        self._folder_known.set()

    def receive(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return self.refuse(None, PARSE_ERROR, "A line is not JSON.")
        if not isinstance(message, dict):
            return self.refuse(None, INVALID_REQUEST, "Send one JSON-RPC object a line.")
        method, params = message.get("method"), _object(message.get("params"))
        if method is None:
            if message.get("id") == _ROOTS_ID:
                self._take_roots(_object(message.get("result")).get("roots"))
        elif "id" not in message:
            self._notice(method, params)
        elif method == "ping":  # answered here, so that it neither starts the service nor keeps it up
            self._write({"id": message["id"], "result": {}})
        else:
            if method == "initialize":
                self._has_roots = "roots" in _object(params.get("capabilities")) and not self._fixed
            self._owed.add(repr(message["id"]))
            threading.Thread(target=self._forward, args=(message, line), name="request", daemon=True).start()
        return None

    def refuse(self, number: object, code: int, why: str) -> None:
        self._write({"id": number, "error": {"code": code, "message": why}})

    def drain(self) -> None:
        deadline = time.monotonic() + DRAIN_SECONDS
        for thread in threading.enumerate():
            if thread.name == "request":
                thread.join(max(0, deadline - time.monotonic()))

    def _notice(self, method: object, params: dict[str, Any]) -> None:
        if method == "notifications/cancelled":
            self._owed.discard(repr(params.get("requestId")))
        elif method in ("notifications/initialized", "notifications/roots/list_changed") and self._has_roots:
            self._folder_known.clear()
            self._write({"id": _ROOTS_ID, "method": "roots/list"})

    def _take_roots(self, roots: object) -> None:
        from urllib.parse import unquote

        uris = [_object(root).get("uri") for root in roots] if isinstance(roots, list) else []
        local = [uri[7:].removeprefix("localhost") for uri in uris if isinstance(uri, str) and uri[:7] == "file://"]
        paths = [unquote(each, errors="surrogateescape") for each in local]
        folders = [os.path.normpath(path.lstrip("/") if os.name == "nt" else path) for path in paths]
        if folders and self._folder not in folders:
            self._folder = folders[0]
        self._folder_known.set()

    def _forward(self, message: dict[str, Any], line: bytes) -> None:
        key = repr(message["id"])
        try:
            answer = self._ask(message, line)
        except FreshdexError as error:
            answer = {"error": {"code": INTERNAL_ERROR, "message": error.message}}
        if message["method"] == "initialize":
            self._revision = _object(answer.get("result")).get("protocolVersion", "")
        if key in self._owed:  # not cancelled
            self._owed.discard(key)  # first, as a client may use the id again once it has the answer
            self._write(answer | {"id": message["id"]})

    def _ask(self, message: dict[str, Any], line: bytes) -> dict[str, Any]:
        method, params = message["method"], _object(message.get("params"))
        if method == "tools/call" and not self._folder_known.wait(ROOTS_SECONDS):
            self._folder_known.set()
        # From revision 2026-07-28 on, HTTP repeats these parts of the body in headers.
        repeated = {
            "MCP-Protocol-Version": _object(params.get("_meta")).get(_REVISION, self._revision),
            "Mcp-Method": method,
            "Mcp-Name": params.get("name"),
        }
        headers = {name: value for name, value in repeated.items() if _fits_header(value)}
        headers |= {"Accept": "application/json, text/event-stream", "Freshdex-Folder": quote(self._folder)}
        reply = self._remote.send(Request("POST", "/mcp", line, headers, ANSWER_SECONDS))
        with suppress(ValueError):
            if "jsonrpc" in (answer := _object(json.loads(reply.body))):
                return answer
        reply.json()  # raises the guard's refusal, if that is what it is
        raise FreshdexError("service", "The service did not answer in MCP. Check service.url.")

    def _write(self, message: dict[str, Any]) -> None:
        with self._writing:
            try:
                self._output.write(json.dumps({"jsonrpc": "2.0", **message}, separators=(",", ":")).encode() + b"\n")
                self._output.flush()
            except OSError:
                os._exit(0)  # the client is gone


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _fits_header(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) < 256 and value.isascii() and value.isprintable()


def _end_with_parent() -> None:
    # stdin stays open after the client's death if one of its other children inherited the pipe.
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):
            select.select([os.pidfd_open(os.getppid())], [], [])
            os._exit(0)


def _hold_port(settings: Settings, host: str | None, port: int | None) -> int:
    """Has the service listen on TCP for as long as this command runs."""
    remote, wanted = service.local(settings), service.tcp_address(settings, host, port)
    found = remote.call("POST", "/_/listen", wanted)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    held = json.dumps(wanted | {"port": found["port"] if found["opened"] else 0}).encode()
    token = service.token_hint(remote.call("POST", "/_/hello"))
    try:
        print(f"MCP is at {found['url']}/mcp\nIts bearer token is {token}. Ctrl-C ends it.", file=sys.stderr)
        if address := launch.locate():
            with suppress(OSError):
                exchange(address, Request("POST", "/_/hold", held, {}, None))
    except KeyboardInterrupt:
        return 0
    raise FreshdexError("service", "The service has stopped. Run this command again to reopen the port.")
