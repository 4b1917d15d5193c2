"""The answers of `callers`, `callees` and `impls`: trees of links, and the shortest paths along them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

from freshdex.api.operations import MAX_DEPTH, References
from freshdex.api.query import MAX_K, Query
from freshdex.core.places import file_and_line
from freshdex.core.results import Hit, Results
from freshdex.languages.names import bare_name, split_name
from freshdex.languages.reading import expressions
from freshdex.queries import definitions
from freshdex.queries.graph import edges, hierarchy, imported, meaning, notes, targets, types
from freshdex.queries.graph.file import Declaration
from freshdex.queries.graph.meaning import Use
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.graph.values import Instance
from freshdex.queries.source import Source, page

MAX_DEFINITIONS = 50  # of an ambiguous name
_DEFINITIONS_IN_NOTE = 12
_NAMED_IN_REASON = 2


class Link(NamedTuple):
    use: Use  # the line that shows it
    target: Declaration  # what the name there means
    next: Declaration | None  # where a deeper search goes on from
    doubt: str = ""
    symbol: str | None = None  # if it is not the definition around the line


class Row(NamedTuple):
    resolver: Resolver
    link: Link
    depth: int = 1


Step = Callable[[Declaration], list[Link]]


def related(request: References, query: Query, sources: Sequence[Source]) -> Results:
    resolvers = list(map(Resolver, sources))
    starts = targets.find(resolvers, request.name)
    goals = targets.find(resolvers, request.to) if request.to is not None else []
    if not starts or (request.to is not None and not goals):
        return undefined(query, (request.to or "") if starts else request.name, resolvers)

    steps: dict[Resolver, Step] = {
        resolver: cache(partial(_STEPS[request.relation], resolver)) for resolver in resolvers
    }
    if goals:
        rows, remarks = _paths_answer(request, steps, starts[:MAX_DEFINITIONS], goals)
    else:
        rows, remarks = _trees_answer(request, steps, starts)
    remarks = [*notes.narrowed(sources), *remarks, *notes.unread(resolvers)]

    hits = (hit_of(*row) for row in rows[query.offset :])
    return page(replace(query, k=query.k or MAX_K), hits, len(rows), notes=tuple(dict.fromkeys(remarks)))


def undefined(query: Query, text: str, resolvers: Sequence[Resolver]) -> Results:
    near = definitions.suggestions(text, [resolver.project.whole for resolver in resolvers])
    remarks = [f"No definition was found for {text.strip()[:80]!r}.", *near.pop("notes", ())]
    if not file_and_line(text):
        remarks[1:1] = [note for resolver in resolvers for note in imported.advice(resolver.project, text)]
        remarks += [note for one in resolvers for note in notes.blind_spots(one, split_name(bare_name(text))[-1])]
    return page(query, [], 0, notes=tuple(remarks), **near)


def hit_of(resolver: Resolver, link: Link, depth: int = 1) -> Hit:
    if link.doubt:
        return use_hit(resolver, link.use, link.symbol, depth, certain=False, reason=link.doubt)
    return use_hit(resolver, link.use, link.symbol, depth, certain=True, target=link.target.place)


def use_hit(resolver: Resolver, use: Use, symbol: str | None = None, depth: int = 1, **fields: Any) -> Hit:
    file = use.file
    line = file.line_of(use.start)
    if symbol is None and (around := file.symbol_around(line)):
        symbol = around.qualified
    column = len(file.text[file.line_starts[line - 1] : use.start].decode(errors="replace")) + 1
    return resolver.project.source.hit(
        file.record, line, line, symbol, file.line(line), kind=use.kind, column=column, depth=depth, **fields
    )


# One step of each relation.


def _callers(resolver: Resolver, definition: Declaration) -> list[Link]:
    found = edges.incoming(resolver, definition, edges.CALLS).edges
    return one_a_line(Link(use, definition, edges.caller_of(use), doubt) for use, _, doubt in found)


def _callees(resolver: Resolver, definition: Declaration) -> list[Link]:
    found = edges.outgoing(resolver, definition) if resolver.project.is_wanted(definition.file) else []
    found += [override for edge in found if not edge.doubt for override in edges.dispatched(resolver, edge)]
    return one_a_line(Link(use, callee, callee, doubt) for use, callee, doubt in found)


def _impls(resolver: Resolver, base: Declaration) -> list[Link]:
    links = []
    for heir, doubt in hierarchy.heirs(resolver, base):
        file, start, kind = heir.file, heir.offset, heir.role
        following: Declaration | None = heir
        if heir.role == "extension":
            implementers = types.instance_of(resolver, heir) if file.rules.semantics else ()
            following, kind = next((one.declaration for one in implementers if isinstance(one, Instance)), None), "impl"
        elif heir.role == "object":  # an anonymous class is shown by the name of its base
            written = types.base_spans(heir)
            start, kind = written[0][0] if written else start, "class"
        elif heir.binding:
            kind = "field"
        use = Use(file, start, expressions.name_end(file.code, start), kind)
        links.append(Link(use, base, following, doubt, heir.qualified if heir.name else None))
    return [link for link in links if resolver.project.is_wanted(link.use.file)]


_STEPS = {"callers": _callers, "callees": _callees, "impls": _impls}


def one_a_line(links: Iterable[Link]) -> list[Link]:
    """One for each line and target, the surest, with source before tests."""
    best: dict[tuple[bool, str, int, Declaration], Link] = {}
    for link in links:
        file = link.use.file
        key = file.record.kind != "code", file.path, file.line_of(link.use.start), link.target
        if key not in best or _strength(link) > _strength(best[key]):
            best[key] = link
    return [best[key] for key in sorted(best, key=lambda key: key[:3])]


def _strength(link: Link) -> tuple[bool, bool]:
    return not link.doubt, link.use.kind == "call"


# Trees.


def _trees_answer(
    request: References, steps: dict[Resolver, Step], starts: list[tuple[Resolver, Declaration]]
) -> tuple[list[Row], list[str]]:
    depth, shown = request.depth or 1, starts[:MAX_DEFINITIONS]
    trees = [_tree(resolver, steps[resolver], start, depth) for resolver, start in shown]
    rows = certain_first([row for tree in trees for row in tree], name_targets=request.relation == "callees")

    remarks = ambiguity(request.name, starts, trees)
    resolver, start = starts[0]
    if request.relation != "callees":
        remarks += [
            note
            for one, shown_start in shown
            for note in notes.blind_spots(one, shown_start.name, shown_start.file.family, found=bool(rows))
        ]
    else:
        remarks += notes.of_body(start)
    if request.relation == "callers" and len(starts) == 1:
        remarks += _not_listed(resolver, start)
    if request.relation == "impls" and len(starts) == 1:
        below = len(_tree(resolver, steps[resolver], start, MAX_DEPTH)) - len(trees[0])
        remarks += [f"A greater depth lists {below:,} more, below these."] if below > 0 else []
    if depth > 1 and any(row.link.doubt and row.depth < depth for row in rows):
        remarks.append("Possible ones are not followed further.")
    return rows, remarks


def _tree(resolver: Resolver, step: Step, root: Declaration, max_depth: int) -> list[Row]:
    """Each definition is followed once, from the place nearest to the root. That also cuts cycles."""
    reached_by: dict[Declaration, Link | None] = {root: None}
    level = [root]
    for _ in range(max_depth - 1):
        links = [link for definition in level for link in step(definition) if not link.doubt]
        level = [link.next for link in links if link.next and reached_by.setdefault(link.next, link) is link]
    return list(_in_order(resolver, step, root, lambda link: reached_by.get(link.next or root) is link))


def _in_order(
    resolver: Resolver, step: Step, definition: Declaration, is_followed: Callable[[Link], bool], depth: int = 1
) -> Iterator[Row]:
    for link in step(definition):
        yield Row(resolver, link, depth)
        if link.next and is_followed(link):
            yield from _in_order(resolver, step, link.next, is_followed, depth + 1)


def certain_first(rows: list[Row], *, name_targets: bool = False) -> list[Row]:
    """A use that may mean several definitions is listed once."""
    certain = [row for row in rows if not row.link.doubt]
    possible: dict[tuple[Resolver, Use], list[Row]] = {}
    for row in rows:
        if row.link.doubt:
            possible.setdefault((row.resolver, row.link.use), []).append(row)
    if name_targets:
        return certain + [_with_targets(same) for same in possible.values()]
    settled = {(row.resolver, row.link.use) for row in certain}
    return certain + [min(same, key=lambda row: row.depth) for key, same in possible.items() if key not in settled]


def _with_targets(same: list[Row]) -> Row:
    named = ", ".join(f"{row.link.target.qualified} ({row.link.target.place})" for row in same[:_NAMED_IN_REASON])
    more = f" or {len(same) - _NAMED_IN_REASON:,} more" if len(same) > _NAMED_IN_REASON else ""
    return same[0]._replace(link=same[0].link._replace(doubt=f"{same[0].link.doubt}: {named}{more}"))


def ambiguity(text: str, starts: list[tuple[Resolver, Declaration]], found: list[list[Row]]) -> list[str]:
    """`found` has the rows of each definition that was looked at."""
    if len(starts) == 1:
        return []
    counts = [sum(row.depth == 1 and not row.link.doubt for row in rows) for rows in found[:_DEFINITIONS_IN_NOTE]]
    listed = [f"{one.qualified} ({one.place}) has {count:,}" for (_, one), count in zip(starts, counts, strict=False)]
    listed += ["`symbol` lists the rest"] if len(starts) > len(listed) else []
    cut = f" Only the first {len(found)} were followed." if len(starts) > len(found) else ""
    return [
        f"{text.strip()[:80]} has {len(starts):,} definitions: qualify it, or give FILE:LINE.{cut} {'; '.join(listed)}."
    ]


def _not_listed(resolver: Resolver, definition: Declaration) -> Iterator[str]:
    if definition.file.rules.semantics is None and definition.name == definition.file.rules.constructor:
        yield "A constructor is also called by the name of its class, whose uses `refs` lists."
    others = edges.incoming(resolver, definition, edges.OTHER_USES).edges
    if not_calls := sum(not edge.doubt for edge in others):
        yield f"Uses that are not calls, which `refs {definition.place}` lists: {not_calls:,}."
    elif others and not edges.incoming(resolver, definition, edges.CALLS).edges:
        yield f"Possible uses that are not calls, which `refs {definition.place}` lists: {len(others):,}."
    if other_meanings := edges.incoming(resolver, definition, edges.CALLS).other_meanings:
        yield f"Left out, as they call another definition or a library: {other_meanings:,}."


# Paths.


def _paths_answer(
    request: References,
    steps: dict[Resolver, Step],
    starts: list[tuple[Resolver, Declaration]],
    goals: list[tuple[Resolver, Declaration]],
) -> tuple[list[Row], list[str]]:
    """Possible links are taken only if the certain ones give no path."""
    rows, limit = list[Row](), request.depth or MAX_DEPTH
    for resolver, pairs in groupby(starts, lambda pair: pair[0]):
        own, ends = [start for _, start in pairs], [goal for other, goal in goals if other is resolver]
        search = partial(_shortest_paths, resolver, steps[resolver], own, ends, limit)
        rows += search(only_certain=True) or search(only_certain=False)
    if rows:
        return rows, []

    reverse = {"callers": " `callees` looks the other way.", "callees": " `callers` looks the other way."}
    return [], [f"No path of up to {limit} steps was found.{reverse.get(request.relation, '')}"]


def _shortest_paths(
    resolver: Resolver, step: Step, starts: list[Declaration], goals: list[Declaration], limit: int, only_certain: bool
) -> list[Row]:
    def is_goal(link: Link) -> bool:
        return any(link.next and meaning.is_same(link.next, goal) for goal in goals)

    levels: list[list[tuple[Declaration, Link]]] = []
    seen, level = set(starts), starts
    while not (levels and any(is_goal(link) for _, link in levels[-1])):
        if not level or not goals or len(levels) == limit:
            return []
        links = [(one, link) for one in level for link in step(one) if not (only_certain and link.doubt)]
        levels.append([(one, link) for one, link in links if link.next not in seen or is_goal(link)])
        level = list(dict.fromkeys(link.next for _, link in levels[-1] if link.next))
        seen.update(level)

    on_path: dict[Declaration, list[Link]] = {}
    reached_by: dict[Declaration | None, Link] = {}
    for pairs in reversed(levels):
        kept = [(one, link) for one, link in pairs if (is_goal(link) if pairs is levels[-1] else link.next in on_path)]
        for one, link in kept:
            on_path.setdefault(one, []).append(link)
            if not is_goal(link):
                reached_by.setdefault(link.next, link)

    def is_followed(link: Link) -> bool:
        return reached_by.get(link.next) is link

    return [
        row for start in starts for row in _in_order(resolver, lambda one: on_path.get(one, []), start, is_followed)
    ]
