"""The page's routes. All are private. The guard lets a browser's cookie reach those under /_/page/ and no others."""

import os
import posixpath
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from pydantic import Field

from freshdex.api.operations import COMMANDS, Mode, Outline
from freshdex.api.options import MAX_NUMBER
from freshdex.api.query import Query, make_query
from freshdex.core.errors import FreshdexError
from freshdex.core.places import KINDS, Where
from freshdex.languages import LANGUAGES
from freshdex.service import process
from freshdex.service.core import Caller, Service
from freshdex.service.fields import Fields, Filters, Name, Names, Place, Text, Words
from freshdex.service.guard import LOOPBACK_NAMES, reply
from freshdex.service.page import excerpts, visitors
from freshdex.service.page.shelf import Shelf, place
from freshdex.service.runtime import Runtime

WAIT_SECONDS = 1.0  # somebody is typing; the page asks again while an answer is not fresh
RANKED, LISTED, SKIPPED = 20, 100, 200  # how many hits, lines and skipped files go in one reply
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


class Entrance(Fields):
    token: Text


class Chosen(Fields):
    repos: Names = Field([])
    path: Name = ""
    offset: int = Field(0, ge=0, le=MAX_NUMBER)


class Question(Chosen):
    operation: Literal["search", "grep", "symbol", "refs"]
    text: Words
    filters: Filters = Field(default_factory=Filters)  # type: ignore[valid-type]
    mode: Mode = "auto"
    fixed: bool = False
    ignore_case: bool = False
    word: bool = False


def router(runtime: Runtime) -> APIRouter:
    routes, service, shelf = APIRouter(include_in_schema=False), runtime.service, Shelf(runtime.service)

    async def answer(work: Callable[[Service, Shelf, Any], Any], body: Chosen) -> Response:
        return await runtime.in_thread(lambda: reply(work(service, shelf, body), headers=HEADERS))

    async def static(request: Request) -> Response:
        file = visitors.FILES[request.scope["path"]]
        return Response(file.read_bytes(), headers=HEADERS, media_type=TYPES[file.suffix])

    for path in visitors.FILES:
        routes.add_route(path, static, ["GET"], include_in_schema=False)

    @routes.post("/_/ui")
    async def invite(body: Place, request: Request) -> Response:
        caller, where = request.state.caller, body.where()
        link = await runtime.in_thread(lambda: _opening(service, shelf, where, caller))
        url = await _loopback(runtime) if caller.owner else None
        link["token"] = runtime.visitors.invite(service.settings.service)
        return reply({"url": url, "fragment": "&".join(f"{key}={_quote(value)}" for key, value in link.items())})

    @routes.post("/_/page/enter")
    async def enter(body: Entrance, request: Request) -> Response:
        cookie, key = runtime.visitors.enter(body.token, service.settings.service)
        response = reply({"key": key}, headers=HEADERS)
        secure = request.headers.get("origin", "").startswith("https:")
        # With no path of its own, it goes only to this route's folder, under whatever prefix a proxy adds.
        name = runtime.visitors.cookie_name
        response.set_cookie(name, cookie, path=None, secure=secure, httponly=True, samesite="strict")
        return response

    @routes.post("/_/page/ask")
    async def ask(body: Question) -> Response:
        return await answer(_hits, body)

    @routes.post("/_/page/file")
    async def file(body: Chosen) -> Response:
        return await answer(_file, body)

    @routes.post("/_/page/repos")
    async def repositories(body: Chosen) -> Response:
        return await answer(_repositories, body)

    @routes.post("/_/page/skipped")
    async def skipped(body: Chosen) -> Response:
        return await answer(_skipped, body)

    return routes


async def _loopback(runtime: Runtime) -> str:
    """A port that is open already; else the usual one, which keeps links good across restarts; else any."""
    for listener in runtime.listeners.tcp:
        if listener.host in LOOPBACK_NAMES:
            return listener.url
    try:
        listener = await runtime.listen(process.LOOPBACK, runtime.service.settings.service.port or process.DEFAULT_PORT)
    except FreshdexError:
        listener = await runtime.listen(process.LOOPBACK, 0)
    return listener.url


def _opening(service: Service, shelf: Shelf, where: Where, caller: Caller) -> dict[str, str]:
    """Opens the repositories, and says what the page should start on. With several, it searches all."""
    where = service.admit(where, caller) if service.team else where
    opened = service.status(where, caller) if where != Where() else []
    names = {entry.root: name for name, entry in shelf.entries().items()}
    if len(opened) != 1:
        return {}
    root, given = opened[0].root, "".join(where.paths[:1])
    link = {"repo": names.get(root, opened[0].repo)}
    if service.team:  # its paths begin with the repository's name, unless that is given apart
        field, below = "in", posixpath.normpath(given if where.repos else given.partition("/")[2])
    else:
        path = os.path.realpath(os.path.join(root, given))
        field, below = "file" if os.path.isfile(path) else "in", os.path.relpath(path, root).replace(os.sep, "/")
    return link if below == "." else link | {field: below}


def _quote(text: str) -> str:
    """As static/state.js writes a value: an invalid byte of a file's name is %udcXX."""
    return "".join(f"%u{ord(each):x}" if "\ud800" <= each <= "\udfff" else quote(each) for each in text)


def _hits(service: Service, shelf: Shelf, body: Question) -> dict[str, Any]:
    entries = shelf.entries()
    operation, command = COMMANDS[body.operation]
    assert operation.text_parameter
    values = {
        **vars(body),
        **vars(body.filters),
        **command.preset,
        operation.text_parameter.name: body.text,
        "k": RANKED if operation.ranked else LISTED,
        "wait": 0 if service.team and not body.repos else WAIT_SECONDS,  # one of a team's is always being indexed
    }
    query = make_query(operation, place(entries, body.repos, body.path), values)
    mark = excerpts.marker(query)
    results = service.ask(query, Caller())

    names = {entry.root: name for name, entry in entries.items()}
    hits = [
        replace(hit, repo=names.get(hit.root, hit.repo), text="").to_dict() | excerpts.excerpt(hit, mark)
        for hit in results.results
    ]
    return results.to_dict() | {"results": hits, "more": results.truncated}


def _file(service: Service, shelf: Shelf, body: Chosen) -> dict[str, Any]:
    where = service.admit(place(shelf.entries(), body.repos, body.path), Caller())
    file = service.engine.read(where)
    outline = service.ask(Query(Outline(), where, wait=WAIT_SECONDS), Caller())
    return {
        "language": file.language,
        "text": file.text,
        "notes": () if outline.fresh else outline.notes,
        "summary": next((hit.summary for hit in outline.results), None),
        "outline": [
            {"name": hit.symbol, "kind": hit.kind, "line": hit.start_line, "depth": hit.depth or 0}
            for hit in outline.results
            if hit.symbol
        ],
    }


def _repositories(service: Service, shelf: Shelf, body: Chosen) -> dict[str, Any]:
    """Only the chosen ones are opened: looking at the list must not load every repository."""
    loaded = {each.root: each for each in service.engine.loaded()}
    listed = []
    for name, entry in shelf.entries().items():
        about: dict[str, Any] = {"root": entry.root, "status": "closed"}
        try:
            if status := service.status(entry.where, Caller())[0] if name in body.repos else loaded.get(entry.root):
                about = status.to_dict()
        except FreshdexError as error:
            about |= {"status": "error", "error": error.message}
        listed.append(about | {"repo": name})
    return {"repos": listed, "languages": sorted(LANGUAGES), "kinds": KINDS}


def _skipped(service: Service, shelf: Shelf, body: Chosen) -> dict[str, Any]:
    files = service.engine.files(service.admit(place(shelf.entries(), body.repos), Caller()), skipped=True)
    return {"files": [each.to_dict() for each in files[body.offset : body.offset + SKIPPED]], "total": len(files)}
