"""A test of a web application names no handler, only its URL. So a route's pattern is looked for in tests' strings."""

import re
from collections.abc import Iterator

from freshdex.languages import has_grammar
from freshdex.languages.reading import expressions
from freshdex.queries.graph.file import FUNCTIONS, Declaration, File
from freshdex.queries.graph.meaning import Use
from freshdex.queries.graph.resolver import Resolver

_REACH = 300  # bytes before a handler's name in which its route's pattern may be
_ROUTE = re.compile(
    rb"""(?i)(?:path|url|route|get|post|put|patch|delete|handle|handlefunc|mapping)\(\s*r?"""
    rb"""(["'`])(?:[A-Z]+ )?((?:(?!\1)\S)*/(?:(?!\1)\S)*|[\w.-]+)\1"""
)
_PARAMETER = re.compile(rb"<[^<>]*>|\{[^{}]*\}|\([^()]*\)|:\w+|\*")
_ANY_VALUE = rb"""(?:\{[^{}\n]*\}|[^/\s"'`])+"""


def of_use(use: Use) -> bytes:
    """The pattern in `path("checks/", views.checks)`, for the use of `checks`. Empty if it is in no such call."""
    opener = expressions.enclosing_call(use.file.code, use.start)
    if opener is None or use.start - opener > _REACH:
        return b""
    routes = _ROUTE.finditer(use.file.text, expressions.name_start(use.file.code, opener), use.start)
    return next((route[2] for route in routes if route.start() < opener), b"")


def of_decorators(function: Declaration) -> list[bytes]:
    """The patterns in `@app.get("/checks")`."""
    file = function.file
    if function.role not in FUNCTIONS:
        return []
    start = function.offset - len(file.prefix(function))
    return [route[2] for route in _ROUTE.finditer(file.text, start, function.offset)]


def requests(resolver: Resolver, route: bytes) -> Iterator[Use]:
    """The places in tests where a URL ends as the route does. A route may be mounted below any other."""
    literals = _PARAMETER.split(route.strip(b"^$/"))
    words = re.findall(r"[A-Za-z]\w+", b" ".join(literals).decode(errors="replace"))
    if not words:
        return
    url = re.compile(b"/" + _ANY_VALUE.join(map(re.escape, literals)) + rb"""/?["'`?#]""")

    records = [one for one in resolver.project.mentioning(*words) if one.role == "test" and has_grammar(one.language)]
    for file in resolver.project.load(records):
        yield from (Use(file, *found.span(), "string") for found in url.finditer(file.text) if _is_text(file, found))


def _is_text(file: File, found: re.Match[bytes]) -> bool:
    return file.code[found.start()] == ord('"')
