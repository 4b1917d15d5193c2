"""What every request passes before it is routed: Host, Origin, token, size and version."""

import asyncio
import hmac
import json
import os
import re
import threading
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from freshdex import __version__
from freshdex.api.operations import OPERATIONS
from freshdex.client import environment
from freshdex.client.wire import MAX_BODY_BYTES, PING_HEADER, TOO_LARGE
from freshdex.core import cancellation, origins
from freshdex.core.errors import FreshdexError
from freshdex.service import browsers
from freshdex.service.core import Caller
from freshdex.service.listeners import Listener
from freshdex.service.runtime import Runtime

OPEN = {"/health"}  # needs no token
# Any other POST needs the full token.
READING_POSTS = {"/mcp", "/_/ui", *(operation.route for operation in OPERATIONS.values())}
LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}
FAULT = "The service met a fault of its own. The details are in its log; `freshdex service status` says where."
STATUS = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "newer_format": 409,
    "bad_settings": 409,
    "too_large": 413,
    "git": 424,
    "provider": 424,
    "service": 500,
    "storage": 507,
}  # the others are 400

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?")


def reply(data: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # ASCII with escapes, which carries the lone surrogates that stand for a path's invalid bytes.
    return Response(json.dumps(data, separators=(",", ":")), status, headers, "application/json")


def refusal(error: FreshdexError) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if error.code == "unauthorized" else None
    return reply(error.to_dict(), STATUS.get(error.code, 400), challenge)


_STOPPING = reply(FreshdexError("service", "The service is stopping. Try again.").to_dict(), 503)


def guarded(app: ASGIApp, runtime: Runtime) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        counted = scope["path"] not in OPEN  # looking at an idle service does not keep it up
        runtime.requests += counted
        try:
            headers = Headers(scope=scope)
            if counted or PING_HEADER not in headers:
                await runtime.refresh()
            _check_source(scope, headers, runtime)
            scope["state"]["caller"] = caller = _identify(scope, headers, runtime)
            from_newer_client = _release(headers.get("freshdex-version", "")) > _release(__version__)
            if from_newer_client and caller.owner and counted and scope["path"] != "/shutdown":
                runtime.stop("a newer version takes over")
            body = await _read_body(Request(scope, receive))
        except FreshdexError as error:
            await refusal(error)(scope, receive, send)
        else:
            await _serve(_STOPPING if runtime.stopping.is_set() else app, scope, body, receive, send)
        finally:
            if counted:
                runtime.requests -= 1
                runtime.last_used = time.monotonic()

    return guard


def _check_source(scope: Scope, headers: Headers, runtime: Runtime) -> None:
    """Keeps out web pages: those on a name rebound to this machine (Host), and those that call it outright (Origin)."""
    listener: Listener = scope["state"]["listener"]
    allowed = {_host_name(entry) or entry for entry in runtime.service.settings.service.allowed_hosts}
    host = headers.get("host", "").lower()
    if listener.host and _host_name(host) not in {*LOOPBACK_NAMES, *allowed, listener.host.lower(), scope["server"][0]}:
        raise FreshdexError("forbidden", "This Host is not allowed. If it is yours, add it to service.allowed_hosts.")

    for origin in headers.getlist("origin"):
        scheme, _, authority = origin.lower().partition("://")
        if scheme not in ("http", "https") or not (authority == host or _host_name(authority) in allowed):
            raise FreshdexError("forbidden", "Pages from this Origin may not call the service.")


def _host_name(authority: str) -> str | None:
    match = _AUTHORITY.fullmatch(authority.lower())
    return (match[1] or match[2]) if match else None


def _identify(scope: Scope, headers: Headers, runtime: Runtime) -> Caller:
    listener: Listener = scope["state"]["listener"]
    settings = runtime.service.settings.service
    if scope["path"] in browsers.OPEN:
        return Caller()
    if scope["path"].startswith(browsers.PREFIX):
        runtime.browsers.check(headers, settings)
        return Caller()

    scheme, _, token = headers.get("authorization", "").partition(" ")

    def has_token(wanted: str) -> bool:
        given = token.strip().encode("latin-1")
        return (
            bool(wanted.strip())
            and scheme.lower() == "bearer"
            and hmac.compare_digest(given, os.fsencode(wanted.strip()))
        )

    full_token = runtime.generated_token if listener.private else settings.token or runtime.generated_token
    writes = not listener.host or has_token(full_token)
    if not (writes or has_token(settings.read_token) or scope["path"] in OPEN):
        message = "Send `Authorization: Bearer TOKEN`. `freshdex service status`, beside the service, says where it is."
        raise FreshdexError("unauthorized", message)

    overrides, folder = headers.get("freshdex-overrides"), headers.get("freshdex-folder")
    caller = Caller(
        writes,
        owner=writes and listener.private,
        overrides=None if overrides is None else _fingerprints(overrides),
        variables=_fingerprints(headers.get(environment.HEADER, "")) if writes and listener.private else {},
        folder=os.fsdecode(unquote_to_bytes(folder).replace(b"\0", b"")) if folder else None,
        clone=origins.Clone.from_header(headers.get(origins.HEADER, "")),
    )
    if scope["method"] not in ("GET", "HEAD") and scope["path"] not in READING_POSTS | OPEN:
        caller.must_write()
    return caller


def _fingerprints(header: str) -> dict[str, str]:
    return dict(re.findall(r"([\w.]{1,64})=(\w+)", header)[:64])


def _release(version: str) -> tuple[int, ...]:
    """In the order of release: 1.0.0rc1 and 1.0.0.dev1 come before 1.0.0, and 1.0.0.post1 does not."""
    match = re.match(r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})(\.?[a-oq-z])?", version)
    return (*map(int, match.groups()[:3]), not match[4]) if match else ()


async def _read_body(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise FreshdexError("too_large", TOO_LARGE)

    body = bytearray()
    try:
        async for part in request.stream():
            body += part
            if len(body) > MAX_BODY_BYTES:
                raise FreshdexError("too_large", TOO_LARGE)
    except ClientDisconnect:
        raise FreshdexError("bad_request", "The request was cut short.") from None
    return bytes(body)


def replay(body: bytes, receive: Receive) -> Receive:
    """Gives `body`, and then whatever becomes of the connection."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def receive_again() -> Message:
        return unread.pop() if unread else await receive()

    return receive_again


async def _serve(app: ASGIApp, scope: Scope, body: bytes, receive: Receive, send: Send) -> None:
    """Gives the app the body again, and cancels its work if the client leaves."""
    cancelled = scope["state"]["cancelled"] = threading.Event()

    async def listen() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        cancelled.set()

    async def disconnect() -> Message:
        await asyncio.wait([listening])
        return {"type": "http.disconnect"}

    listening = asyncio.create_task(listen())
    try:
        with cancellation.bind(cancelled):
            await app(scope, replay(body, disconnect), send)
    finally:
        listening.cancel()
