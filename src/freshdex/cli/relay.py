"""`freshdex mcp`. Over stdio it is a small relay: each request becomes one POST to the service's /mcp."""

import json
import os
import select
import signal
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from freshdex.cli import folders, service, variables
from freshdex.client import Remote, jsonrpc, launch
from freshdex.client.jsonrpc import INTERNAL_ERROR, INVALID_REQUEST, PARSE_ERROR, Message
from freshdex.client.remote import ANSWER_SECONDS, in_work_tree, quote
from freshdex.client.wire import MAX_BODY_BYTES, TOO_LARGE, Request, exchange
from freshdex.core import cancellation
from freshdex.core.errors import FreshdexError
from freshdex.workspace import config

ROOTS_SECONDS = 2.0  # for a client to say which folders it has open
DRAIN_SECONDS = 25.0  # for pending answers when stdin closes

_ROOTS_ID = "freshdex-roots"
_REVISION = "io.modelcontextprotocol/protocolVersion"


def run(args: Namespace) -> int:
    if args.transport == "http":
        return _hold_port(args.host, args.port)
    if args.host is not None or args.port is not None:
        raise FreshdexError("bad_request", "--host and --port go with --transport http.")

    variables.drop_unfilled()
    relay = Relay(Remote(config.load(), stand_in=True), os.dup(1))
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
        self._pending: dict[str, threading.Event] = {}  # by request id; each event cancels its request
        self._revision = ""
        self._has_roots = False
        self._folder = os.environ.get("CLAUDE_PROJECT_DIR", "")
        self._folder_is_fixed = os.path.isabs(self._folder)
        if not self._folder_is_fixed:
            self._folder = _starting_folder()
        self._folder_known = threading.Event()
        self._folder_known.set()

    def receive(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            return self.refuse(None, PARSE_ERROR, "A line is not JSON.")
        if isinstance(message, list):
            self._receive_batch(message)
        elif not isinstance(message, dict):
            self.refuse(None, INVALID_REQUEST, "Send one JSON-RPC object or batch a line.")
        elif not jsonrpc.is_request(message):
            self._receive_notification(message)
        elif message["method"] == "ping":  # no thread is needed
            self._write(self._answer(message, line))
        else:
            if message["method"] == "initialize":
                capabilities = _object(_object(message.get("params")).get("capabilities"))
                self._has_roots = "roots" in capabilities and not self._folder_is_fixed
            self._pending[repr(message["id"])] = threading.Event()
            _start(self._forward, message, line)
        return None

    def refuse(self, request_id: object, code: int, reason: str) -> None:
        self._write(jsonrpc.error(request_id, code, reason))

    def drain(self) -> None:
        """Waits for the pending answers, for as long as anybody could read them."""
        deadline = time.monotonic() + DRAIN_SECONDS
        for thread in threading.enumerate():
            while thread.name == "request" and thread.is_alive():
                if time.monotonic() > deadline or _has_no_reader(self._output.fileno()):
                    return
                thread.join(cancellation.POLL_SECONDS)

    def _receive_batch(self, batch: list[Any]) -> None:
        if refusal := jsonrpc.check_batch(batch):
            self._write(refusal)
            return

        members, refusals = jsonrpc.split_batch(batch)
        for member in members:
            if jsonrpc.is_request(member):
                self._pending[repr(member["id"])] = threading.Event()
            else:
                self._receive_notification(member)
        _start(self._forward_batch, list(filter(jsonrpc.is_request, members)), refusals)

    def _receive_notification(self, message: Message) -> None:
        """Takes in a notification or a response."""
        method = message.get("method")
        if method is None and message.get("id") == _ROOTS_ID:
            self._take_roots(_object(message.get("result")).get("roots"))
        elif method == "notifications/cancelled":
            if cancelled := self._pending.pop(repr(_object(message.get("params")).get("requestId")), None):
                cancelled.set()
        elif method in ("notifications/initialized", "notifications/roots/list_changed") and self._has_roots:
            self._folder_known.clear()
            self._write({"jsonrpc": "2.0", "id": _ROOTS_ID, "method": "roots/list"})

    def _take_roots(self, roots: object) -> None:
        open_folders = folders.from_roots(_object(root).get("uri") for root in roots) if isinstance(roots, list) else []
        if open_folders and self._folder not in open_folders:
            self._folder = open_folders[0]
        self._folder_known.set()

    def _forward(self, request: Message, line: bytes) -> None:
        for answer in self._not_cancelled([self._answer(request, line)]):
            self._write(answer)

    def _forward_batch(self, requests: list[Message], refusals: list[Message]) -> None:
        """One POST for each request, so that each can be cancelled, and a service of any version can answer."""
        answers: list[Message] = []
        slots = threading.Semaphore(jsonrpc.BATCH_CONCURRENCY)

        def forward(request: Message) -> None:
            with slots:
                answers.append(self._answer(request, json.dumps(request).encode()))

        for thread in [_start(forward, request) for request in requests]:
            thread.join()
        if batch := refusals + self._not_cancelled(answers):
            self._write(batch)

    def _not_cancelled(self, answers: list[Message]) -> list[Message]:
        """Frees their ids now, as a client may use one again once it is answered."""
        wanted_answers = [answer for answer in answers if repr(answer["id"]) in self._pending]
        for answer in wanted_answers:
            self._pending.pop(repr(answer["id"]), None)
        return wanted_answers

    def _answer(self, request: Message, line: bytes) -> Message:
        if request["method"] == "ping":  # answered here, so that it neither starts the service nor keeps it up
            return {"jsonrpc": "2.0", "id": request["id"], "result": {}}
        try:
            if (cancelled := self._pending.get(repr(request["id"]))) is None:
                raise cancellation.Cancelled
            answer = cancellation.run(lambda: self._ask(request, line), cancelled)
        except FreshdexError as error:
            return jsonrpc.error(request["id"], INTERNAL_ERROR, error.message)
        if request["method"] == "initialize":
            self._revision = _object(answer.get("result")).get("protocolVersion", "")
        return answer | {"id": request["id"]}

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

    def _write(self, message: Message | list[Message]) -> None:
        with self._writing:
            try:
                self._output.write(json.dumps(message, separators=(",", ":")).encode() + b"\n")
                self._output.flush()
            except OSError:
                os._exit(0)  # the client is gone


def _starting_folder() -> str:
    """The current folder, unless Cursor, which starts servers in the home folder, names a better one."""
    current = ""
    with suppress(FileNotFoundError):
        current = os.getcwd()
    opened = folders.from_cursor()
    if not opened or current in opened:
        return current
    # An agent that was started from Cursor inherits its variable, and may be at work in another project.
    at_home = current == os.path.realpath(os.path.expanduser("~"))
    return current if current and not at_home and in_work_tree(current) else opened[0]


def _has_no_reader(descriptor: int) -> bool:
    if sys.platform == "win32":
        return False
    poller = select.poll()
    poller.register(descriptor, select.POLLERR | select.POLLHUP)
    return bool(poller.poll(0))


def _start(work: Callable[..., None], *args: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=args, name="request", daemon=True)
    thread.start()
    return thread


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


def _hold_port(host: str | None, port: int | None) -> int:
    """Has the service listen on TCP for as long as this command runs."""
    settings = config.load()
    remote, wanted = service.local(settings), service.tcp_address(settings, host, port)
    listener = remote.call("POST", "/_/listen", wanted)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    body = json.dumps(wanted | {"port": listener["port"] if listener["opened"] else 0}).encode()
    token = service.token_hint(remote.call("POST", "/_/hello"))
    try:
        print(f"MCP is at {listener['url']}/mcp\nIts bearer token is {token}. Ctrl-C ends it.", file=sys.stderr)
        if address := launch.locate():
            with suppress(OSError):
                exchange(address, Request("POST", "/_/hold", body, {}, None))
    except KeyboardInterrupt:
        return 0
    raise FreshdexError("service", "The service has stopped. Run this command again to reopen the port.")
