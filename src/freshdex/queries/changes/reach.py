"""The tests that lead to some definitions, each by its surest and shortest path."""

import heapq
import math
import re
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from freshdex.core.terms import path_terms
from freshdex.languages import marks
from freshdex.languages.reading import expressions
from freshdex.queries.changes import routes
from freshdex.queries.graph import edges, hierarchy, strings
from freshdex.queries.graph.file import FUNCTIONS, OWNERS, TOP, TYPES, Declaration, File
from freshdex.queries.graph.meaning import Use
from freshdex.queries.graph.resolver import Resolver

MAX_FOLLOWED = 200  # definitions outside tests, in one query
_DOUBT_COST = 2  # a possible step counts as this many certain ones more
_FEW_DEFINITIONS = 3

_SET_UP = re.compile(r"(?i)(?:async)?(?:set_?up|tear_?down)")
_KEPT = re.compile(rb"\s*(?:self|this)\.(\w+) = ")
_TEST_NAME = re.compile(r"(?:test|Test|Benchmark|Fuzz|Example)(?![a-z])|test")
_TEST_MARKER = re.compile(rb"[@\[](?:\w+(?:\.|::))*(?:\w*Test|test|rstest|Fact|Theory)\b(?!\.)")
_TITLE = re.compile(rb"""(?m)^([ \t]*)(?:it|test|specify|scenario)\b[\w.]*[( ]\s*(["'`])((?:(?!\2).){1,200})\2""")


class Test(NamedTuple):
    file: File
    line: int
    name: str
    via: tuple[str, ...]  # from what it calls down to the definition
    doubt: str
    closeness: int  # how many words its path shares with the changed file's


class Reach(NamedTuple):
    tests: list[Test]  # the certain ones, nearest first; then the possible ones, those beside the change first
    stopped_at: int  # the length of the paths that were no longer followed; 0 if all were


class _Step(NamedTuple):
    to: Declaration | File | Use  # a template; or in a test file, a use that is in no named function
    doubt: str = ""


class _Path(NamedTuple):
    end: Declaration | File | Use
    via: tuple[str, ...]
    doubt: str  # the first on the way
    origin: str  # the changed file


def tests_of(resolver: Resolver, definitions: Iterable[Declaration]) -> Reach:
    order = count()  # of equally good paths, the one found first wins
    pending = [(0, next(order), _Path(one, (), "", one.file.path)) for one in definitions]
    seen, tests, followed, stopped_at = set[Declaration | File | Use](), dict[tuple[str, int], Test](), 0, 0
    while pending:
        cost, _, path = heapq.heappop(pending)
        if (current := path.end) in seen:
            continue
        seen.add(current)

        if isinstance(current, Use) or (isinstance(current, Declaration) and is_test(current)):
            line, name = _title(current) if isinstance(current, Use) else (current.line, current.qualified)
            test = Test(current.file, line, name, path.via, path.doubt, _closeness(current.file.path, path.origin))
            tests.setdefault((current.file.path, line), test)
            continue

        is_source = isinstance(current, File) or current.file.record.kind != "test"
        if is_source and (followed := followed + 1) > MAX_FOLLOWED:
            stopped_at = stopped_at or len(path.via) + 1
            continue
        via = (current.path if isinstance(current, File) else current.qualified, *path.via)
        for step in _steps(resolver, current):
            onward = _Path(step.to, via, path.doubt or step.doubt, path.origin)
            heapq.heappush(pending, (cost + 1 + _DOUBT_COST * bool(step.doubt), next(order), onward))
    return Reach(sorted(tests.values(), key=lambda test: -test.closeness if test.doubt else -math.inf), stopped_at)


def _closeness(test_path: str, changed_path: str) -> int:
    return len(set(path_terms(test_path).split()).intersection(path_terms(changed_path).split()))


def is_test(definition: Declaration) -> bool:
    file = definition.file
    if definition.role not in FUNCTIONS or definition.scope_role in FUNCTIONS:
        return False
    if file.record.kind == "test" and _TEST_NAME.match(definition.name):
        return definition.scope != TOP or b"fixture" not in file.prefix(definition)
    return bool(_TEST_MARKER.search(file.prefix(definition)))


def _title(use: Use) -> tuple[int, str]:
    """The line and title of the `it("...")` around a use. In none, it stands for its whole file."""
    file = use.file
    titles = list(_TITLE.finditer(file.text, 0, use.start))[-1:]
    for title in titles:
        is_over = re.search(rb"(?m)^%b(?:\}\)|end\b)" % title[1], file.code[title.end() : use.start])
        if not is_over:
            return file.line_of(title.start()), title[3].decode(errors="replace")
    return 1, ""


def _steps(resolver: Resolver, current: Declaration | File) -> Iterator[_Step]:
    if isinstance(current, File):
        for mention in strings.of_file(resolver, current.path):
            yield from _holders(mention.use, f"through the template {current.path}")
        return

    file = current.file
    around = [scope for scope in file.scopes_at(current.offset) if _is_around(current, scope)]
    if around and not current.holder:
        yield _Step(file.definition(around[0]))
    elif file.record.kind == "test":
        yield from _within_tests(resolver, current)
    else:
        yield from _within_source(resolver, current)


def _is_around(definition: Declaration, scope: int) -> bool:
    file = definition.file
    return scope != definition.node and file.roles[scope] in FUNCTIONS and bool(file.name_span(scope))


def _within_source(resolver: Resolver, definition: Declaration) -> Iterator[_Step]:
    owners = hierarchy.owners(resolver, definition)
    # Where many things have its name, a use that could not be resolved most likely means another.
    is_rare = len(resolver.project.definers(definition.name)) <= _FEW_DEFINITIONS
    uses = [
        edge
        for edge in edges.incoming(resolver, definition, edges.IN_CODE).edges
        if not edge.doubt or edge.doubt.startswith(("through", "one of")) or (is_rare and owners)
    ]
    mentions = list(_in_strings(resolver, definition, is_member=bool(owners))) if is_rare else []

    patterns = routes.of_decorators(definition)
    for use, _, doubt in uses + mentions:
        if route := routes.of_use(use):
            patterns.append(route)
        else:
            yield from _holders(use, doubt)
    for route in patterns:
        yield from _requests(resolver, route)

    is_special = definition.name.startswith("__") and definition.name != definition.file.rules.constructor
    if definition.role in FUNCTIONS and (is_special or not (uses or mentions)):
        yield from (_Step(owner, f"a library or the language may call {definition.name}") for owner in owners)


def _in_strings(resolver: Resolver, definition: Declaration, *, is_member: bool) -> Iterator[edges.Edge]:
    """Outside tests, which name what they replace with a mock. A template's plain variable is no function of ours."""
    for mention in strings.of_name(resolver, definition.name):
        file, start, end, _ = mention.use
        is_applied = file.text.endswith((b"|", b"| ", b"{% "), 0, start) or file.text.startswith(b"(", end)
        is_variable = file.record.role == "markup" and not (is_member or is_applied)
        if file.record.kind != "test" and not is_variable:
            doubt = strings.doubt(resolver, mention, definition)
            yield from [] if doubt is None else [edges.Edge(mention.use, definition, doubt)]


def _holders(use: Use, doubt: str) -> Iterator[_Step]:
    """The function, class or template that a use is in; in a test file with none, the use itself."""
    file = use.file
    owners = (file.definition(scope) for scope in file.scopes_at(use.start) if file.roles[scope] in OWNERS)
    if holder := _decorated(use) or edges.caller_of(use) or next((owner for owner in owners if owner.name), None):
        yield _Step(holder, doubt)
    elif file.record.role == "test":
        yield _Step(use, doubt)
    elif file.record.role == "markup":
        yield _Step(file, doubt)


def _decorated(use: Use) -> Declaration | None:
    file, following = use.file, use.file.last_node(use.start) + 1
    if following < file.count and file.roles[following] in FUNCTIONS:
        is_above = expressions.decorated_start(file.code, file.starts[following]) <= use.start
        return file.definition(following) if is_above else None
    return None


def _requests(resolver: Resolver, route: bytes) -> Iterator[_Step]:
    for use in routes.requests(resolver, route):
        file, doubt = use.file, f"by the URL {route.decode(errors='replace')}"
        # A set-up often keeps a URL that only some of its tests use.
        kept = _KEPT.match(file.code, file.line_starts[file.line_of(use.start) - 1])
        fields = file.variables_on(file.line_of(use.start), kept[1].decode()) if kept else []
        yield from [_Step(fields[0], doubt)] if fields else _holders(use, doubt)


def _within_tests(resolver: Resolver, definition: Declaration) -> Iterator[_Step]:
    """A class's set-up runs for each of its tests, and a fixture for each test that has it as a parameter."""
    file, name = definition.file, definition.name
    if definition.role in TYPES:
        methods = (file.definition(node) for node in file.children.get(definition.node, ()))
        yield from (_Step(method) for method in methods if is_test(method))
    if b"fixture" in file.prefix(definition):
        yield from map(_Step, _with_fixture(resolver, definition))
        return

    owners = hierarchy.owners(resolver, definition)
    if not owners:
        uses = edges.incoming(resolver, definition, edges.IN_CODE).edges
    elif _SET_UP.match(name):
        uses = []
    else:  # only its class's own file and its subclasses', as many test classes have a helper of one name
        files = [other for owner in owners for other in resolver.project.holding(owner.name, file.family)]
        uses = edges.uses_at(resolver, definition, [(other, name) for other in files], edges.IN_CODE).edges

    for use, _, doubt in uses:
        yield from _holders(use, doubt) if not doubt else ()
    yield from map(_Step, () if uses else owners)


def _with_fixture(resolver: Resolver, fixture: Declaration) -> Iterator[Declaration]:
    folder, _, name = fixture.file.path.rpartition("/")
    files = resolver.project.holding(fixture.name, fixture.file.family) if name == "conftest.py" else [fixture.file]
    for file in (file for file in files if file.path.startswith(folder)):
        for start, end in marks.whole_words(file.code, fixture.name.encode(), "_"):
            scope = next(file.scopes_at(start))
            if file.roles[scope] in FUNCTIONS and end <= file.head_end(scope):
                yield file.definition(scope)
