"""The requests that our own clients make most, answered without FastAPI, which takes longer to load than many a build.

A client of this version has checked its query as the in-process engine would, so no model validates it again.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from freshdex import __version__
from freshdex.api.operations import COMMANDS, OPERATIONS
from freshdex.api.query import make_query
from freshdex.client.wire import DETAIL_HEADER, PING_HEADER
from freshdex.commands import arguments
from freshdex.commands.queries import ShellView, exit_code, output_of, query_of
from freshdex.core import cancellation, user
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.render.view import safe_lines
from freshdex.service.core import Caller, Service, explain
from freshdex.service.files import log
from freshdex.service.guard import FAULT, refusal, reply
from freshdex.service.runtime import Runtime

_QUERY_ROUTES = {operation.route: operation for operation in OPERATIONS.values()}
_CHECKSUM = user.checksum()
_DECLINED = Response(status_code=204)


def before(load_routes: Callable[[], ASGIApp], runtime: Runtime) -> ASGIApp:
    """Passes every other request on to the routes, which are loaded for the first of them."""
    loading: asyncio.Task[ASGIApp] | None = None

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        nonlocal loading
        request = Request(scope, receive)
        if handler := _handler(request):
            respond: ASGIApp = await _response(handler, request, runtime)
        else:
            if loading is None:
                with cancellation.bind(None):  # other requests wait for it too
                    loading = asyncio.create_task(runtime.in_thread(load_routes))
            respond = await asyncio.shield(loading)
        await respond(scope, receive, send)

    return app


Handler = Callable[[Request, Runtime], Awaitable[Response]]


def _handler(request: Request) -> Handler | None:
    method, path = request.method, request.scope["path"]
    if (method, path) == ("GET", "/health") and PING_HEADER in request.headers:
        return _ping
    if method != "POST" or not request.state.caller.owner:
        return None
    if path == "/shutdown":
        return shutdown
    if path == "/_/command":
        return _command
    return _query if path in _QUERY_ROUTES and _is_our_version(request) else None


def _is_our_version(request: Request) -> bool:
    return request.headers.get("freshdex-version") == __version__


async def _response(handler: Handler, request: Request, runtime: Runtime) -> Response:
    try:
        return await handler(request, runtime)
    except FreshdexError as error:
        return refusal(explain(error, request.state.caller))
    except Exception:  # noqa: BLE001 - logged, and the client must still get a reply
        log.exception("%s failed.", request.scope["path"])
        return refusal(FreshdexError("service", FAULT))


async def _ping(request: Request, runtime: Runtime) -> Response:
    return reply({"status": "ok"})


async def shutdown(request: Request, runtime: Runtime) -> Response:
    runtime.stop("asked to")
    return reply({"status": "stopping"}, 202)


async def _query(request: Request, runtime: Runtime) -> Response:
    operation, body = _QUERY_ROUTES[request.scope["path"]], json.loads(await request.body())
    first = (body["path"],) if operation.path_description else ()
    where = Where((*first, *body["paths"]), tuple(body["repos"]), body["root"])
    detailed = DETAIL_HEADER in request.headers
    query = make_query(operation, where, body | body["filters"], detail="whole" if detailed else "")
    return await runtime.in_thread(lambda: reply(runtime.service.ask(query, request.state.caller).to_dict()))


async def _command(request: Request, runtime: Runtime) -> Response:
    """See cli/forward.py. The body is a folder and arguments; the reply is the exit code, stderr and stdout."""
    service = runtime.service
    if not _is_our_version(request) or request.headers.get(user.HEADER) != _CHECKSUM:
        return _DECLINED
    if service.settings.service.url or "settings" in service.problems:
        return _DECLINED

    folder, *argv = (await request.body()).decode(errors="surrogateescape").split("\0")
    try:
        return Response(await runtime.in_thread(lambda: _run(service, request.state.caller, folder, argv)))
    except (FreshdexError, arguments.HelpWanted):
        return _DECLINED


def _run(service: Service, caller: Caller, folder: str, argv: list[str]) -> bytes:
    if not argv or argv[0] not in COMMANDS:
        raise FreshdexError("bad_request", "Only a query can be forwarded.")

    args = arguments.parse(argv)
    query = query_of(args, service.settings, folder)
    results = service.ask(query, caller)

    view = ShellView(folder, is_terminal=False, remote=results.commits is not None)
    lines, notes = output_of(args, query, results, view)
    stderr = "".join([f"{safe_lines(note)}\n" for note in notes])
    stdout = "".join([f"{line}\n" for line in lines])
    return f"{exit_code(results)}\0{stderr}\0{stdout}".encode(errors="surrogateescape")
