"""The tests that lead to some definitions, each by its surest and shortest path."""

import heapq
import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from freshdex.languages import marks
from freshdex.queries.changes import routes
from freshdex.queries.graph import edges, hierarchy
from freshdex.queries.graph.file import FUNCTIONS, OWNERS, TOP, TYPES, Declaration, File
from freshdex.queries.graph.meaning import Use
from freshdex.queries.graph.resolver import Resolver

MAX_FOLLOWED = 200  # definitions outside tests, in one query
_DOUBT_COST = 2  # a possible step counts as this many certain ones more

_TEST_NAME = re.compile(r"(?:test|Test|Benchmark|Fuzz|Example)(?![a-z])|test")
_TEST_MARKER = re.compile(rb"[@\[](?:\w+(?:\.|::))*(?:\w*[Tt]est|Fact|Theory)\b")
_TITLE = re.compile(rb"""(?m)^([ \t]*)(?:it|test|specify|scenario)\b[\w.]*[( ]\s*(["'`])((?:(?!\2).){1,200})\2""")


class Test(NamedTuple):
    file: File
    line: int
    name: str
    via: tuple[str, ...]  # from what it calls down to the definition
    doubt: str


class Reach(NamedTuple):
    tests: list[Test]
    stopped_at: int  # the length of the paths that were no longer followed; 0 if all were


class _Step(NamedTuple):
    to: Declaration | Use  # a use, if it is in no named function
    doubt: str = ""


def tests_of(resolver: Resolver, definitions: Iterable[Declaration]) -> Reach:
    order = count()
    pending: list[tuple[int, int, _Step, tuple[str, ...]]] = [(0, next(order), _Step(one), ()) for one in definitions]
    seen, tests, followed, stopped_at = set[Declaration | Use](), dict[tuple[str, int], Test](), 0, 0
    while pending:
        cost, _, (current, doubt), via = heapq.heappop(pending)
        if current in seen:
            continue
        seen.add(current)

        if isinstance(current, Use) or is_test(current):
            line, name = _title(current) if isinstance(current, Use) else (current.line, current.qualified)
            tests.setdefault((current.file.path, line), Test(current.file, line, name, via, doubt))
            continue

        followed += current.file.record.kind != "test"
        if followed > MAX_FOLLOWED and current.file.record.kind != "test":
            stopped_at = stopped_at or len(via) + 1
            continue
        for step in _steps(resolver, current):
            more = 1 + _DOUBT_COST * bool(step.doubt)
            onward = _Step(step.to, doubt or step.doubt)
            heapq.heappush(pending, (cost + more, next(order), onward, (current.qualified, *via)))
    return Reach(list(tests.values()), stopped_at)


def is_test(definition: Declaration) -> bool:
    file = definition.file
    if definition.role not in FUNCTIONS or definition.scope_role in FUNCTIONS:
        return False
    prefix = file.prefix(definition)
    is_named = file.record.kind == "test" and _TEST_NAME.match(definition.name) and b"fixture" not in prefix
    return bool(is_named or _TEST_MARKER.search(prefix))


def _title(use: Use) -> tuple[int, str]:
    """The line and title of the `it("...")` around a use. In none, it stands for its whole file."""
    file = use.file
    titles = list(_TITLE.finditer(file.text, 0, use.start))[-1:]
    for title in titles:
        is_over = re.search(rb"(?m)^%b(?:\}\)|end\b)" % title[1], file.code[title.end() : use.start])
        if not is_over:
            return file.line_of(title.start()), title[3].decode(errors="replace")
    return 1, ""


def _steps(resolver: Resolver, definition: Declaration) -> Iterator[_Step]:
    file = definition.file
    uses = edges.incoming(resolver, definition, edges.IN_CODE).edges
    for use, _, doubt in uses:
        yield from _holders(use, doubt)
        if use.kind == "use" and (route := routes.of_use(use)):
            yield from _requests(resolver, route)
    for route in routes.of_decorators(definition) if file.record.kind != "test" else ():
        yield from _requests(resolver, route)

    outer = next((scope for scope in file.scopes_at(definition.offset) if _is_around(definition, scope)), TOP)
    if outer != TOP:
        yield _Step(file.definition(outer))
    elif definition.role in FUNCTIONS and (_is_special(definition) or not any(not edge.doubt for edge in uses)):
        doubt = "" if file.record.kind == "test" else f"a library or the language may call {definition.name}"
        yield from (_Step(owner, doubt) for owner in hierarchy.owners(resolver, definition))

    if file.record.kind == "test":
        yield from _within_tests(resolver, definition)


def _is_around(definition: Declaration, scope: int) -> bool:
    file = definition.file
    return scope != definition.node and file.roles[scope] in FUNCTIONS and bool(file.name_span(scope))


def _is_special(method: Declaration) -> bool:
    """A constructor's calls are known. Those of `__eq__` are not."""
    return method.name.startswith("__") and method.name != method.file.rules.constructor


def _holders(use: Use, doubt: str) -> Iterator[_Step]:
    """The function or the class that a use is in; in a test file with neither, the use itself."""
    file = use.file
    owners = (file.definition(scope) for scope in file.scopes_at(use.start) if file.roles[scope] in OWNERS)
    if holder := edges.caller_of(use) or next((owner for owner in owners if owner.name), None):
        yield _Step(holder, doubt)
    elif file.record.role == "test":
        yield _Step(use, doubt)


def _requests(resolver: Resolver, route: bytes) -> Iterator[_Step]:
    for use in routes.requests(resolver, route):
        yield from _holders(use, f"by the URL {route.decode(errors='replace')}")


def _within_tests(resolver: Resolver, definition: Declaration) -> Iterator[_Step]:
    """A test class's set-up runs for each of its tests, and a fixture for each test that has it as a parameter."""
    file = definition.file
    if definition.role in TYPES:
        methods = (file.definition(node) for node in file.children.get(definition.node, ()))
        yield from (_Step(method) for method in methods if is_test(method))
    elif b"fixture" in file.prefix(definition):
        folder, _, name = file.path.rpartition("/")
        users = resolver.project.holding(definition.name, file.family) if name == "conftest.py" else [file]
        for user in (user for user in users if user.path.startswith(folder)):
            for start, end in marks.whole_words(user.code, definition.name.encode(), "_"):
                scope = next(user.scopes_at(start))
                if user.roles[scope] in FUNCTIONS and end <= user.head_end(scope):
                    yield _Step(user.definition(scope))
