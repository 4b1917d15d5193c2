"""The layouts of each kind of answer, from the fullest to the shortest."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from freshdex.api.operations import Changes, Grep, History, Outline, References, Related, Search, Symbols
from freshdex.api.query import Query
from freshdex.core.results import Detail, DetailedResults, Hit, Results
from freshdex.render import changes, graph, history, ranked
from freshdex.render.view import View, clip, count, package, safe, span

Hits = Sequence[Hit]
_SMALL_ANSWER = 160  # bytes, below which labels are kept whatever share they take
_FEW_IMPORTS = 12  # in an outline that does not fit, where definitions matter more


class Form(NamedTuple):
    lines: Callable[[Hits], Iterator[str]]  # lazy, so that finding it too long costs little
    omits: str = ""  # what the reader is told about it
    counts_rest: bool = True  # a page of it is followed by the files that hold the other hits


class Layout(NamedTuple):
    # Takes the request, its query, the results, the view and whether there is a budget.
    # The last form is used for a page, when no form holds every hit.
    forms: Callable[[Any, Query, Results, View, bool], list[Form]]
    nothing: Callable[[Any], str] = lambda request: "No match"  # what an empty answer says
    is_map: Callable[[Query, Hits], bool] = lambda query, hits: False  # an overview, of use only if it is short


def layout_of(query: Query) -> Layout:
    return LAYOUTS[type(query.request)]


def _ranked_forms(request: Search | Related, query: Query, results: Results, view: View, bounded: bool) -> list[Form]:
    stems = ranked.words(" ".join([query.text, *getattr(request, "hints", ())]))
    if not bounded:
        return [Form(partial(ranked.in_full, view, stems))]

    # An older service gives no details.
    details = [Detail(replace(hit, text=""), hit.start_line, hit.text.partition("\n")[0]) for hit in results.results]
    rooms = [1 << 20, 6000, 4000, ranked.ROOM, 1500, 700, 300, 0]
    if isinstance(results, DetailedResults):
        details, rooms = list(results.details), rooms[3:] if results.is_unsure and query.k is None else rooms
    return [Form(partial(ranked.compact, view, stems, details, room), counts_rest=False) for room in rooms]


def _definition_forms(request: Symbols, query: Query, results: Results, view: View, bounded: bool) -> list[Form]:
    body_limits = (160, 120, 80, 40, 20, 10) if request.body else ()
    cut = "Long bodies are cut: read the file for the rest."
    omits = f"{'Bodies and docstrings' if request.body else 'Docstrings'} are left out: narrow the query to see them."
    return [
        Form(partial(_definitions, view, None)),
        *(Form(partial(_definitions, view, limit), cut) for limit in body_limits),
        Form(partial(_definitions, view, 0), omits),
    ]


def _grep_forms(request: Grep, query: Query, results: Results, view: View, bounded: bool) -> list[Form]:
    if request.per_file:
        return [
            Form(
                lambda shown: (f"{view.paint('path', view.path(hit))}:{hit.count}" for hit in shown), counts_rest=False
            )
        ]

    label = _labeller(results.results, view) if bounded else str
    in_parts = request.only_matching
    lines = partial(_matches, view, (lambda symbol: "") if in_parts and view.flat else label, in_parts=in_parts)
    has_more = (
        request.context or request.before_context or request.after_context or request.multiline or request.structural
    )
    omits = "Context and the rest of long matches are left out: ask for fewer results to see them."
    return [
        Form(partial(lines, True)),
        Form(partial(lines, False), omits if has_more else ""),
    ]


def _reference_forms(request: References, query: Query, results: Results, view: View, bounded: bool) -> list[Form]:
    if request.relation == "refs":
        return [Form(partial(_references, view))]
    return [Form(partial(graph.lines, request, query.offset, view))]


def _references(view: View, hits: Hits) -> Iterator[str]:
    def title(hit: Hit) -> str:
        return "In strings:" if hit.kind == "string" else "Possible:" if hit.reason else ""

    for rank, (heading, group) in enumerate(groupby(hits, title)):
        if heading and not view.flat:  # in a pipe, each line says so itself
            yield from ["", view.paint("remark", heading)] if rank else [view.paint("remark", heading)]
        yield from _matches(view, str, True, list(group))


def _no_reference(request: References) -> str:
    nouns = {"refs": "reference", "callers": "caller", "callees": "callee", "impls": "implementation"}
    return f"No {nouns[request.relation]}" if request.to is None else "No path"


def _change_forms(request: Changes, query: Query, results: Results, view: View, bounded: bool) -> list[Form]:
    omits = f"In short: {changes.summary(results.results)}. Narrow it with a path, or page with k, to see each in full."
    brief = [("test",), ("test", "caller"), ("test", "caller", "definition")]
    shorter = [Form(partial(changes.lines, view, frozenset(names)), omits, counts_rest=False) for names in brief]
    return [Form(partial(changes.lines, view, frozenset())), *shorter]


def _history_forms(request: History, query: Query, results: Results, view: View, bounded: bool) -> list[Form]:
    omits = "Messages are cut: `git show COMMIT` gives the rest."
    shorter = [Form(partial(history.lines, view, limit), omits, counts_rest=False) for limit in (12, 4, 1, 0)]
    return [Form(partial(history.lines, view, None)), *shorter]


def _outline_forms(request: Outline, query: Query, results: Results, view: View, bounded: bool) -> list[Form]:
    forms = _folder_forms(results.results, view) if _is_folder(query, results.results) else _file_forms(view)
    return [form._replace(counts_rest=False) for form in forms]


def _is_folder(query: Query, hits: Hits) -> bool:
    """Whether an outline is of a folder."""
    target = os.path.basename(query.where.paths[0]) if query.where.paths else ""
    return hits[0].path != hits[-1].path or hits[0].path.rpartition("/")[2] != target


LAYOUTS: dict[type, Layout] = {
    Search: Layout(_ranked_forms),
    Grep: Layout(_grep_forms),
    Symbols: Layout(_definition_forms, lambda request: "No definition"),
    References: Layout(_reference_forms, _no_reference),
    Outline: Layout(_outline_forms, lambda request: "No indexed file", _is_folder),
    Related: Layout(_ranked_forms),
    Changes: Layout(_change_forms, lambda request: "No change"),
    History: Layout(_history_forms, lambda request: "No commit"),
}


def _by_file(hits: Hits) -> Iterator[list[Hit]]:
    return (list(group) for _, group in groupby(hits, lambda hit: (hit.root, hit.path)))


def _definitions(view: View, limit: int | None, hits: Hits) -> Iterator[str]:
    for rank, hit in enumerate(hits):
        if rank and limit != 0:
            yield ""
        yield view.heading(hit)
        if limit != 0 and hit.text and hit.text != hit.signature:
            lines = hit.text.removesuffix("\n").split("\n")
            shown = [clip(line, view.width) for line in lines[:limit]]
            yield from view.numbered(hit, shown, range(len(shown)))
            if len(lines) > len(shown):
                yield f"… {count(len(lines) - len(shown), 'more line')}"
            continue

        if hit.signature:
            yield "  " + view.code([view.short(hit.signature)], hit.language)[0]
        if hit.docstring and limit != 0:
            for line in hit.docstring.split("\n"):
                yield view.paint("remark", f"    {safe(clip(line, view.width))}".rstrip())


def _labeller(hits: Hits, view: View) -> Callable[[str], str]:
    """The fullest labels with which an answer stays within one and a half times the size of `git grep -n`."""
    plain_size = sum(len(hit.path) + len(str(hit.start_line)) + len(hit.text) + 3 for hit in hits)
    spare = max(plain_size * 1.45, _SMALL_ANSWER) - plain_size
    labels = []
    for group in _by_file(hits):
        spare += len(group) * (len(group[0].path) + 1) - len(view.path(group[0])) - 2
        labels += [symbol for symbol, _ in groupby(hit.symbol for hit in group) if symbol]

    choices: tuple[Callable[[str], str], ...] = (str, lambda symbol: symbol.rpartition(".")[2])
    fitting = (label for label in choices if sum(len(label(symbol)) + 3 for symbol in labels) <= spare)
    return next(fitting, lambda symbol: "")


def _matches(
    view: View, label: Callable[[str], str], in_full: bool, hits: Hits, in_parts: bool = False
) -> Iterator[str]:
    """As ripgrep prints them: a colon after the number of a matching line, a dash after that of a context line.

    `in_parts`: each hit is only part of its line, which can so give several.
    """
    context = in_full and any(hit.before or hit.after for hit in hits)
    for rank, group in enumerate(_by_file(hits)):
        path = view.path(group[0])
        if not view.flat:
            heading = f"{view.paint('path', path)} {package(group[0])}".rstrip()
            yield from ["", heading] if rank else [heading]
        elif rank and context:
            yield "--"

        last_printed, symbol = 0, ""
        for index, hit in enumerate(group):
            lines = hit.text.split("\n") if in_full else [hit.text.partition("\n")[0]]
            start, end = hit.start_line, hit.start_line + len(lines)
            following = group[index + 1].start_line if index + 1 < len(group) else end + len(hit.after)
            rows = [(number, ":", line) for number, line in enumerate(lines, start)]
            if context:
                rows[:0] = [(number, "-", line) for number, line in enumerate(hit.before, start - len(hit.before))]
                rows += [(number, "-", line) for number, line in zip(range(end, following), hit.after, strict=False)]
            may_share_lines = in_parts or hit.captures is not None
            rows = [row for row in rows if row[0] > last_printed or (may_share_lines and row[1] == ":")]
            if context and last_printed and rows and rows[0][0] > last_printed + 1:
                yield "--"

            name = label(hit.symbol) if hit.symbol else ""
            name = ", ".join(filter(None, (name, f"cell {hit.cell}" if hit.cell else "")))
            for number, mark, line in rows:
                is_first, last_printed = number == start, number
                text = safe(clip(line, view.width, (hit.column or 1) - 1 if is_first else 0))
                remark = _remark(hit) if is_first else ""
                if view.flat:
                    tag = " in ".join(filter(None, (hit.kind, name))) if is_first else ""
                    tag = "; ".join(filter(None, (tag, remark, package(hit).strip("()") if is_first else "")))
                    yield f"{path}{mark}{number}{mark}{text}" + (f"  [{view.short(tag)}]" if tag else "")
                    continue
                if is_first and name != symbol:
                    symbol = name
                    yield view.paint("symbol", f"[{view.short(name) or 'top'}]")
                text = view.paint("match", text) if mark == ":" else text
                text += view.paint("remark", f"  [{view.short(remark)}]") if remark else ""
                yield view.paint("number", str(number)) + mark + (f"{hit.kind}: {text.lstrip()}" if hit.kind else text)


def _remark(hit: Hit) -> str:
    if hit.captures:
        return ", ".join(f"${name}={clip(' '.join(text.split()), 60)}" for name, text in hit.captures.items())
    return f"possible: {hit.reason}" if hit.reason and hit.kind != "string" else ""


def _file_forms(view: View) -> list[Form]:
    return [
        Form(partial(_outline, view, 2)),
        Form(partial(_outline, view, 1), "Docstrings are left out."),
        Form(partial(_outline, view, 0), "Signatures and docstrings are left out."),
    ]


def _summary(view: View, hit: Hit) -> str:
    return view.paint("remark", f"  Summary (model-written): {safe(' '.join((hit.summary or '').split())[:1000])}")


def _outline(view: View, detail: int, hits: Hits) -> Iterator[str]:
    for group in _by_file(hits):
        head = group[0]
        yield view.paint("path", view.path(head)) + (
            f" ({count(head.end_line, 'line')})" if head.kind == "file" else ""
        )
        if head.summary:
            yield _summary(view, head)
        if modules := dict.fromkeys(view.short(hit.text) for hit in group if hit.kind == "import"):
            shown = list(modules)[: None if detail == 2 else _FEW_IMPORTS]
            yield f"imports: {', '.join(shown)}" + (
                f", +{len(modules) - len(shown)}" if len(modules) > len(shown) else ""
            )

        for hit in group:
            if hit.kind in ("file", "import"):
                continue
            title = view.short(hit.signature if detail and hit.signature else f"{hit.kind} {_unqualified_name(hit)}")
            line = f"{'  ' * min(hit.depth or 0, 20)}{view.paint('number', span(hit))} "
            line += view.code([title], hit.language)[0]
            about = hit.docstring.partition("\n")[0] if hit.docstring and detail == 2 else ""
            yield line + (view.paint("remark", f" -- {view.short(about)}") if about else "")


def _unqualified_name(hit: Hit) -> str:
    # A heading's dots are part of it, and a top-level name has no line above it to show its scope.
    symbol = hit.symbol or ""
    return symbol.rpartition(".")[2] if hit.depth and hit.kind != "section" else symbol


def _folder_forms(hits: Hits, view: View) -> list[Form]:
    hint = "Outline a file or a subfolder for all of its symbols."
    forms = [Form(partial(_map, view, None, True))]
    forms += [Form(partial(_map, view, limit, False), hint) for limit in (24, 12, 6, 3)]

    # Folders of documents and data give way before the last symbols do.
    code_files = {(hit.root, hit.path) for hit in hits if hit.kind not in ("file", "section")}
    if kept := {(root, path[:index]) for root, path in code_files for index, char in enumerate(path) if char == "/"}:
        forms += [Form(partial(_code_map, view, limit, kept), hint) for limit in (6, 3, 2, 1)]
    forms += [Form(partial(_map, view, limit, False), hint) for limit in (1, 0)]

    folders = [path.split("/")[:-1] for path in {hit.path for hit in hits}]
    levels = list(zip(*folders, strict=False))
    top = next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), len(levels))
    deepest = min(max(map(len, folders)), top + 6)
    return forms + [Form(partial(_tree, view, depth), hint) for depth in range(deepest - 1, top - 1, -1)]


def _map(view: View, limit: int | None, summaries: bool, hits: Hits) -> Iterator[str]:
    for group in _by_file(hits):
        symbols = [hit for hit in group if hit.kind != "file"]
        main = sorted(sorted(symbols, key=_importance)[:limit], key=lambda hit: hit.start_line)
        names = [f"{view.paint('symbol', view.short(hit.symbol or ''))}:{hit.start_line}" for hit in main]
        if names and len(symbols) > len(names):
            names.append(f"+{len(symbols) - len(names)}")
        yield f"{view.paint('path', view.path(group[0]))}  {', '.join(names)}".rstrip()
        if summaries and group[0].summary:
            yield _summary(view, group[0])


def _code_map(view: View, limit: int, kept: set[tuple[str, str]], hits: Hits) -> Iterator[str]:
    """The files of the `kept` folders with their symbols, and a count for each other folder."""

    def folded(files: list[Hit]) -> tuple[str, str, str] | None:
        first = files[0]
        above = (first.path[:index] for index, char in enumerate(first.path) if char == "/")
        return next(((first.repo, first.root, path) for path in above if (first.root, path) not in kept), None)

    for folder, files in groupby(_by_file(hits), folded):
        if folder:
            yield f"{view.paint('path', view.locate(*folder))}/ ({count(sum(1 for _ in files), 'file')})"
        else:
            yield from (line for group in files for line in _map(view, limit, False, group))


def _importance(hit: Hit) -> tuple[bool, bool, int]:
    """Public before private, then types and functions before values, then the longest."""
    return (hit.symbol or "").startswith("_"), hit.kind in ("constant", "variable"), hit.start_line - hit.end_line


def _tree(view: View, depth: int, hits: Hits) -> Iterator[str]:
    """Files down to `depth` folders below the root, and a count for each folder below that."""
    entries: Counter[tuple[str, str, str, bool]] = Counter()
    for group in _by_file(hits):
        parts = group[0].path.split("/")
        entries[group[0].repo, group[0].root, "/".join(parts[: depth + 1]), len(parts) > depth + 1] += 1
    for (repo, root, path, folder), files in entries.items():
        yield view.paint("path", view.locate(repo, root, path)) + (f"/ ({count(files, 'file')})" if folder else "")
