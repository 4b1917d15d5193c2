"""The page's routes. All are private. The guard lets a browser's cookie reach those under /_/page/ and no others."""

import os
import posixpath
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.spelling import real_path
from freshdex.service import browsers, tcp
from freshdex.service.core import Caller, Service
from freshdex.service.fields import Fields, Place, Text
from freshdex.service.guard import LOOPBACK_NAMES, reply
from freshdex.service.page.repositories import RepositoryList
from freshdex.service.page.views import FileRequest, Position, Question, Selection, Tree, Views
from freshdex.service.runtime import Runtime

TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class SignIn(Fields):
    token: Text


def router(runtime: Runtime) -> APIRouter:
    routes, service, repositories = APIRouter(include_in_schema=False), runtime.service, RepositoryList(runtime.service)

    views = Views(service, repositories)

    def add_reader(path: str, body_type: type[Selection], read: Callable[[Any], Any]) -> None:
        @routes.post(path)
        async def answer(body: body_type) -> Response:  # type: ignore[valid-type]
            return await runtime.in_thread(lambda: reply(read(body), headers=HEADERS))

    async def static(request: Request) -> Response:
        file = browsers.FILES[request.scope["path"]]
        return Response(file.read_bytes(), headers=HEADERS, media_type=TYPES[file.suffix])

    for path in browsers.FILES:
        routes.add_route(path, static, ["GET"], include_in_schema=False)

    @routes.post("/_/ui")
    async def invite(body: Place, request: Request) -> Response:
        caller, where = request.state.caller, body.where()
        link = await runtime.in_thread(lambda: _start_page(service, repositories, where, caller))
        url = await _loopback(runtime) if caller.owner else None
        link["token"] = runtime.browsers.invite(service.settings.service)
        return reply({"url": url, "fragment": "&".join(f"{key}={_quote(value)}" for key, value in link.items())})

    @routes.post("/_/page/enter")
    async def enter(body: SignIn, request: Request) -> Response:
        cookie, key = runtime.browsers.sign_in(body.token, service.settings.service)
        response = reply({"key": key}, headers=HEADERS)
        secure = request.headers.get("origin", "").startswith("https:")
        # With no path of its own, it goes only to this route's folder, under whatever prefix a proxy adds.
        name = runtime.browsers.cookie_name
        response.set_cookie(name, cookie, path=None, secure=secure, httponly=True, samesite="strict")
        return response

    add_reader("/_/page/ask", Question, views.hits)
    add_reader("/_/page/file", FileRequest, views.file)
    add_reader("/_/page/colours", Selection, views.colours)
    add_reader("/_/page/name", Position, views.name)
    add_reader("/_/page/tree", Tree, views.tree)
    add_reader("/_/page/repos", Selection, views.repositories)
    add_reader("/_/page/skipped", Selection, views.skipped)
    return routes


async def _loopback(runtime: Runtime) -> str:
    """A port that is open already; else the usual one, which keeps links good across restarts; else any."""
    for listener in runtime.listeners.tcp:
        if listener.host in LOOPBACK_NAMES:
            return listener.url
    try:
        listener = await runtime.listen(tcp.LOOPBACK, runtime.service.settings.service.port or tcp.DEFAULT_PORT)
    except FreshdexError:
        listener = await runtime.listen(tcp.LOOPBACK, 0)
    return listener.url


def _start_page(service: Service, repositories: RepositoryList, where: Where, caller: Caller) -> dict[str, str]:
    """Opens the repositories, and says what the page should start on. With several, it searches all."""
    where = where if service.catalog.has_folders else service.admit(where, caller)
    opened = service.status(where, caller) if where != Where() else []
    repositories.list_again(status.root for status in opened)
    names = {entry.root: name for name, entry in repositories.entries().items()}
    if len(opened) != 1:
        return {}

    root, given_path = opened[0].root, "".join(where.paths[:1])
    link = {"repo": names.get(root, opened[0].repo)}
    if not service.catalog.has_folders:  # a team's paths begin with the repository's name, unless that is given apart
        field, below = "in", posixpath.normpath(given_path if where.repos else given_path.partition("/")[2])
    else:
        path = real_path(os.path.join(root, given_path))
        field, below = "file" if os.path.isfile(path) else "in", os.path.relpath(path, root).replace(os.sep, "/")
    return link if below == "." else link | {field: below}


def _quote(text: str) -> str:
    """As static/state.js writes a value: an invalid byte of a file's name is %udcXX."""
    return "".join(f"%u{ord(char):x}" if "\ud800" <= char <= "\udfff" else quote(char) for char in text)
