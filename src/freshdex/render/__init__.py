"""Answers as compact text within a budget, for the command line and MCP alike. Standard library only."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from freshdex.api.query import Query
from freshdex.core.results import Hit, Results, Status
from freshdex.render.forms import Form, layout_of
from freshdex.render.view import View, count, safe

BUDGET = 8192


def answer(query: Query, results: Results, *, budget: int | None = None, base: str | None = None) -> str:
    """The whole answer in at most `budget` bytes, with paths that open from `base` (absolute without one)."""
    body, notes = parts(query, results, View(base, remote=results.commits is not None), budget)
    text = "\n\n".join(filter(None, ("\n".join(body), "\n".join(notes))))
    return text if budget is None else _cut(text, budget)


def parts(query: Query, results: Results, view: View, budget: int | None) -> tuple[Iterable[str], list[str]]:
    """The lines of the results, and the sentences that go with them."""
    hits = results.results
    notes = [safe(note) for note in _notes(query, results)]
    if not hits:
        return [], notes

    forms = layout_of(query).forms(query.request, query, results, view, budget is not None)
    if budget is None:
        return forms[0].lines(hits), notes + _continuation(query, results, view, len(hits))

    notes = _first_that_fit(notes, budget // 3, cut=True)
    for form in forms:
        remarks = _continuation(query, results, view, len(hits)) + notes + ([form.omits] if form.omits else [])
        if (body := _all_or_none(form.lines(hits), budget - _size(remarks))) is not None:
            return body, remarks
    return _page(query, results, view, forms[-1], notes, budget)


def _page(
    query: Query, results: Results, view: View, form: Form, notes: list[str], budget: int
) -> tuple[list[str], list[str]]:
    """As many hits as fit, then the files that hold the rest."""
    hits = results.results
    notes = notes + _first_that_fit([form.omits] if form.omits else [], budget // 4)
    room = budget - _size(notes + _continuation(query, results, view, len(hits) - 1))
    share = room * 3 // 4 if form.counts_rest else room

    def too_many(number: int) -> bool:
        return _all_or_none(form.lines(hits[:number]), share) is None

    upper_bound = 2
    while upper_bound < len(hits) and not too_many(upper_bound):
        upper_bound *= 2

    # Always one, or following the offsets would never end.
    shown = max(1, bisect_left(range(min(upper_bound, len(hits)) + 1), True, key=too_many) - 1)
    body = _first_that_fit(form.lines(hits[:shown]), room, cut=True)
    if form.counts_rest:
        body += _remaining_files(hits[shown:], view, room - _size(body))
    return body, _continuation(query, results, view, shown) + notes


def _remaining_files(hits: Sequence[Hit], view: View, room: int) -> list[str]:
    files = Counter(map(view.path, hits)).most_common()
    title = ["", f"The next {len(hits):,}, by file:"]
    listed = _first_that_fit((f"{path} ({number:,})" for path, number in files), room - _size(title) - 32)
    others = [f"and {count(len(files) - len(listed), 'more file')}"] if len(files) > len(listed) else []
    return title + listed + others if listed else []


def _continuation(query: Query, results: Results, view: View, shown: int) -> list[str]:
    if shown == len(results.results) and not results.truncated:
        return []
    end = query.offset + shown
    total = f" of {results.total:,}" if results.total > end else ""
    return [f"Results {query.offset + 1:,}-{end:,}{total}. Continue with {view.offset.format(end)}."]


def _notes(query: Query, results: Results) -> Iterator[str]:
    if not results.results and results.total:
        yield f"No more results: there are {results.total:,} in all."
    elif not results.fresh:  # its own notes name the cause, and so whether waiting will help
        yield f"{'The' if results.results else 'Nothing so far, but the'} index may not be up to date."
    elif not results.results:
        yield f"{layout_of(query).nothing(query.request)}."

    if results.weak and results.results:
        yield "Weak matches: nothing here fits the query well."
    # A note gives them with their places, unless the service is an older one.
    if results.suggestions and not any(note.startswith("Similar names") for note in results.notes):
        yield f"Similar names: {', '.join(results.suggestions)}."
    yield from results.notes

    repos_with_hits = {hit.repo for hit in results.results} if results.commits else set()
    for repo, commit in (results.commits or {}).items():
        if repo in repos_with_hits and not any(commit[:7] in note for note in results.notes):
            yield f"{repo} is at commit {commit[:12]}."


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode(errors="replace")) + 1 for line in lines)


def _cut(text: str, size: int) -> str:
    data = text.encode(errors="replace")
    if len(data) <= size:
        return text
    return data[: size - 3].decode(errors="ignore") + "…" if size >= 3 else ""


def _all_or_none(lines: Iterable[str], room: int) -> list[str] | None:
    kept = []
    for line in lines:
        if (room := room - _size([line])) < 0:
            return None
        kept.append(line)
    return kept


def _first_that_fit(lines: Iterable[str], room: int, *, cut: bool = False) -> list[str]:
    """The first lines that fit; with `cut`, also the start of the next."""
    kept: list[str] = []
    for line in lines:
        if (size := _size([line])) > room:
            return [*kept, _cut(line, room - 1)] if cut and room > 4 else kept
        room -= size
        kept.append(line)
    return kept


def status(statuses: Sequence[Status]) -> str:
    return "\n\n".join("\n".join(map(safe, _status(state))) for state in statuses) or "No repository is loaded."


def _status(state: Status) -> Iterator[str]:
    building = f" ({_percent(state.indexing_progress)})" if state.status == "indexing" else ""
    yield f"{state.repo}: {state.status}{building}"
    vectors = f"{_percent(state.vector_coverage)} ({state.model})" if state.model else "none"
    skipped = f", {state.skipped_files:,} skipped" if state.skipped_files else ""
    for label, value in (
        ("root", state.root),
        ("commit", state.commit),
        ("files", f"{state.total_files:,}{skipped}"),
        ("chunks", f"{state.indexed_chunks:,}"),
        ("vectors", f"{vectors}, in progress" if state.embedding else vectors),
        ("model", None if state.download_progress is None else f"downloading, {_percent(state.download_progress)}"),
        ("sent", count(state.tokens_sent, "token") if state.tokens_sent else None),
        ("indexed", state.last_indexed),
        ("error", state.error),
        *(("note", note) for note in state.notes),
    ):
        if value:
            yield f"  {label:8} {value}"


def _percent(share: float) -> str:
    return f"{int(share * 100 + 1e-9)}%"  # rounded down: 100% means done
