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
from freshdex.service import browsers, tcp
from freshdex.service.core import Caller, Service
from freshdex.service.fields import Fields, Filters, Name, Names, Place, Text, Words
from freshdex.service.guard import LOOPBACK_NAMES, reply
from freshdex.service.page import excerpts
from freshdex.service.page.repositories import RepositoryList, resolve
from freshdex.service.runtime import Runtime

WAIT_SECONDS = 1.0  # somebody is typing; the page asks again while an answer is not fresh
MAX_HITS, MAX_LINES, MAX_SKIPPED = 20, 100, 200  # how many hits, lines and skipped files go in one reply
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


class Selection(Fields):
    repos: Names = Field([])
    path: Name = ""
    offset: int = Field(0, ge=0, le=MAX_NUMBER)


class Question(Selection):
    operation: Literal["search", "grep", "symbol", "refs"]
    text: Words
    filters: Filters = Field(default_factory=Filters)  # type: ignore[valid-type]
    mode: Mode = "auto"
    fixed: bool = False
    ignore_case: bool = False
    word: bool = False


def router(runtime: Runtime) -> APIRouter:
    routes, service, repositories = APIRouter(include_in_schema=False), runtime.service, RepositoryList(runtime.service)

    def add_reader(path: str, body_type: type[Selection], read: Callable[[Service, RepositoryList, Any], Any]) -> None:
        @routes.post(path)
        async def answer(body: body_type) -> Response:  # type: ignore[valid-type]
            return await runtime.in_thread(lambda: reply(read(service, repositories, body), headers=HEADERS))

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

    add_reader("/_/page/ask", Question, _hits)
    add_reader("/_/page/file", Selection, _file)
    add_reader("/_/page/repos", Selection, _repositories)
    add_reader("/_/page/skipped", Selection, _skipped)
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
    names = {entry.root: name for name, entry in repositories.entries().items()}
    if len(opened) != 1:
        return {}

    root, given_path = opened[0].root, "".join(where.paths[:1])
    link = {"repo": names.get(root, opened[0].repo)}
    if not service.catalog.has_folders:  # a team's paths begin with the repository's name, unless that is given apart
        field, below = "in", posixpath.normpath(given_path if where.repos else given_path.partition("/")[2])
    else:
        path = os.path.realpath(os.path.join(root, given_path))
        field, below = "file" if os.path.isfile(path) else "in", os.path.relpath(path, root).replace(os.sep, "/")
    return link if below == "." else link | {field: below}


def _quote(text: str) -> str:
    """As static/state.js writes a value: an invalid byte of a file's name is %udcXX."""
    return "".join(f"%u{ord(char):x}" if "\ud800" <= char <= "\udfff" else quote(char) for char in text)


def _hits(service: Service, repositories: RepositoryList, body: Question) -> dict[str, Any]:
    entries = repositories.entries()
    operation, command = COMMANDS[body.operation]
    assert operation.text_parameter
    values = {
        **vars(body),
        **vars(body.filters),
        **command.preset,
        operation.text_parameter.name: body.text,
        "k": MAX_HITS if operation.ranked else MAX_LINES,
        # Among all of a team's repositories, one or another is always being indexed.
        "wait": WAIT_SECONDS if body.repos or service.catalog.has_folders else 0,
    }
    query = make_query(operation, resolve(entries, body.repos, body.path), values)
    mark = excerpts.marker(query)
    results = service.ask(query, Caller())

    names = {entry.root: name for name, entry in entries.items()}
    hits = [
        replace(hit, repo=names.get(hit.root, hit.repo), text="").to_dict() | excerpts.excerpt(hit, mark)
        for hit in results.results
    ]
    return results.to_dict() | {"results": hits, "more": results.truncated}


def _file(service: Service, repositories: RepositoryList, body: Selection) -> dict[str, Any]:
    where = service.admit(resolve(repositories.entries(), body.repos, body.path), Caller())
    file = service.engine.read_file(where)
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


def _repositories(service: Service, repositories: RepositoryList, body: Selection) -> dict[str, Any]:
    """Only the chosen ones are opened: looking at the list must not load every repository."""
    loaded = {state.root: state for state in service.catalog.loaded()}
    listed = []
    for name, entry in repositories.entries().items():
        about: dict[str, Any] = {"root": entry.root, "status": "closed"}
        try:
            if status := service.status(entry.where, Caller())[0] if name in body.repos else loaded.get(entry.root):
                about = status.to_dict()
        except FreshdexError as error:
            about |= {"status": "error", "error": error.message}
        listed.append(about | {"repo": name})
    return {"repos": listed, "languages": sorted(LANGUAGES), "kinds": KINDS}


def _skipped(service: Service, repositories: RepositoryList, body: Selection) -> dict[str, Any]:
    files = service.engine.files(service.admit(resolve(repositories.entries(), body.repos), Caller()), skipped=True)
    return {"files": [file.to_dict() for file in files[body.offset : body.offset + MAX_SKIPPED]], "total": len(files)}
