"""What a reader needs beside a ranked hit: its definition, the line that matched, and the best ones' neighbours."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from freshdex.core.records import FUNCTION_KINDS, Symbol
from freshdex.core.results import Detail, Hit
from freshdex.core.terms import terms
from freshdex.queries.graph import edges, targets
from freshdex.queries.graph.file import Declaration, File
from freshdex.queries.graph.project import Project
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.search import naming
from freshdex.queries.search.candidates import Candidate
from freshdex.queries.search.intent import Intent

_NEIGHBOURS = 4  # callers, and as many callees
_MAX_USES, _MAX_FILES = 300, 60  # that are read for them, as a search must stay quick
_MAX_LINES = 2000  # of a function that is given whole
_SMALL = 25  # lines, up to which any other definition is
_BEFORE, _AFTER = 3, 10  # lines around the match, in a hit that is no such definition
_OVERHEAD = 15  # lines added to each length when two hits are compared, so that a stub does not always win
_LICENCE = re.compile(rb"(?i)copyright|licen[cs]e")


def of_all(found: Sequence[tuple[Candidate, Hit]], intent: Intent, *, with_bodies: bool) -> tuple[Detail, ...]:
    """The first comes whole, and so does whichever of the next two has the higher score for its length."""
    described = [_detail(candidate, hit, intent, whole=False) for candidate, hit in found]

    def worth(rank: int) -> float:
        place = described[rank].place
        return (found[rank][1].score or 0) / (place.end_line - place.start_line + _OVERHEAD)

    if with_bodies and found:
        others = [rank for rank, detail in enumerate(described[:3]) if detail.place != described[0].place]
        for rank in {0, max(others, key=worth, default=0)}:
            described[rank] = _detail(*found[rank], intent, whole=True)
    return tuple(described)


def _detail(candidate: Candidate, hit: Hit, intent: Intent, *, whole: bool) -> Detail:
    source, chunk = candidate.source, candidate.chunk
    file = Project(source).load([candidate.record])[0]
    near = [one for one in file.symbols if one.start_line <= chunk.end_line and one.end_line >= chunk.start_line]
    named = [one for one in near if one.qualified == hit.symbol]
    own = [number for one in named for number in _lines(file, one) if chunk.start_line <= number <= chunk.end_line]

    boilerplate = _boilerplate(file)
    line = candidate.line or _best_line(file, own or range(chunk.start_line, chunk.end_line + 1), intent, boilerplate)
    symbol = next((one for one in named if line in _lines(file, one)), None)
    if (
        not symbol or symbol.kind not in FUNCTION_KINDS
    ):  # a hit that is named after a class may have matched in a method
        symbol = next((one for one in near if one.kind in FUNCTION_KINDS and line in _lines(file, one)), symbol)
    is_function = bool(symbol and symbol.kind in FUNCTION_KINDS)

    if symbol and len(lines := _lines(file, symbol)) <= (_MAX_LINES if is_function else _SMALL):
        first, last = lines[0], lines[-1]
    else:
        first, last = _around(line, range(chunk.start_line, chunk.end_line + 1), boilerplate)
    text = "\n".join(map(file.line, range(first, last + 1))) if whole else ""
    name, signature = (symbol.qualified, symbol.signature) if symbol else (hit.symbol, None)
    place = source.hit(file.record, first, last, name, text, signature=signature)

    beside = [one for one in near if one.kind in FUNCTION_KINDS and not first <= one.start_line <= last]
    others = [one.qualified if symbol and one.name == symbol.name else one.name for one in beside]
    detail = Detail(place, place.start_line + line - first, file.line(line), tuple(dict.fromkeys(others)))
    if whole and symbol and is_function and not hit.package and (declaration := file.declaration_of(symbol)):
        return _with_neighbours(detail, Resolver(Project(source).whole, _MAX_USES), declaration)
    return detail


def _lines(file: File, symbol: Symbol) -> range:
    return range(targets.first_line(file, symbol), symbol.end_line + 1)


def _boilerplate(file: File) -> set[int]:
    """The lines of its imports, and of a licence at its head."""
    spans = [(file.starts[node], file.ends[node] - 1) for node, role in enumerate(file.roles) if role == "import"]
    header = file.text[: len(file.code) - len(file.code.lstrip())].rstrip()
    if licences := list(_LICENCE.finditer(header)):
        spans.append((0, (header + b"\n\n").index(b"\n\n", licences[-1].start())))
    return {line for start, end in spans for line in range(file.line_of(start), file.line_of(end) + 1)}


def _best_line(file: File, lines: Iterable[int], intent: Intent, boilerplate: set[int]) -> int:
    """The first with the most of the query. An import or a licence is chosen only if nothing else matches."""

    def merit(line: int) -> tuple[bool, bool, float, bool]:
        score = naming.score(terms(file.line(line)[:2000]), intent)
        return score > 0, line not in boilerplate, score, bool(file.line(line).strip())

    return max(lines, key=merit)


def _around(line: int, within: range, boilerplate: set[int]) -> tuple[int, int]:
    def is_shown(other: int) -> bool:
        return other in within and (other not in boilerplate or line in boilerplate)

    first = last = line
    while line - first < _BEFORE and is_shown(first - 1):
        first -= 1
    while last - line < _AFTER and is_shown(last + 1):
        last += 1
    return first, last


def _with_neighbours(detail: Detail, resolver: Resolver, function: Declaration) -> Detail:
    """Only certain ones, and none in tests unless it is in one itself."""
    project, kinds = resolver.project, {"code", function.file.record.kind}
    callees = {edge.definition: None for edge in edges.outgoing(resolver, function) if not edge.doubt}
    callees.pop(function, None)
    # A function says more than a class or a constant, and a long one more than a helper.
    main = sorted(callees, key=lambda one: one.file.starts[one.node] - one.file.ends[one.node])[:_NEIGHBOURS]

    is_common = len(project.mentioning(function.name)) > _MAX_FILES
    callers: dict[str, Hit] = {}
    for use, _, doubt in () if is_common else edges.incoming(resolver, function, edges.IN_CODE).edges:
        if not doubt and use.file.record.kind in kinds and (caller := edges.caller_of(use)) is not function:
            line, name = use.file.line_of(use.start), caller.qualified if caller else None
            callers.setdefault(f"{use.file.path} {name}", project.source.hit(use.file.record, line, line, name, ""))

    return replace(
        detail,
        callers=tuple(callers.values())[:_NEIGHBOURS],
        callees=tuple(project.source.hit(one.file.record, one.line, one.line, one.qualified, "") for one in main),
        has_more_callers=len(callers) > _NEIGHBOURS or bool(resolver.unread),
        has_more_callees=len(callees) > _NEIGHBOURS,
    )
