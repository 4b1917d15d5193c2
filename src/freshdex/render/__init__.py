"""Answers as compact text within a budget, for the command line and MCP alike. Standard library only."""

from __future__ import annotations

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
    choices = layout_of(query).forms(query.request, query, hits, view, budget is not None)
    if budget is None:
        return choices[0].lines(hits), notes + _onward(query, results, view, len(hits))
    notes = _within(notes, budget // 3, cut=True)
    for form in choices:
        said = _onward(query, results, view, len(hits)) + notes + [form.omits] * bool(form.omits)
        if (body := _whole(form.lines(hits), budget - _size(said))) is not None:
            return body, said
    return _page(query, results, view, choices[-1], notes, budget)


def _page(
    query: Query, results: Results, view: View, form: Form, notes: list[str], budget: int
) -> tuple[list[str], list[str]]:
    """As many hits as fit, then the files that hold the rest."""
    hits = results.results
    notes = notes + _within([form.omits] * bool(form.omits), budget // 4)
    room = budget - _size(notes + _onward(query, results, view, len(hits) - 1))
    share = room * 3 // 4 if form.counts_rest else room

    def too_many(number: int) -> bool:
        return _whole(form.lines(hits[:number]), share) is None

    most = 2
    while most < len(hits) and not too_many(most):
        most *= 2
    # Always one, or following the offsets would never end.
    shown = max(1, bisect_left(range(min(most, len(hits)) + 1), True, key=too_many) - 1)
    body = _within(form.lines(hits[:shown]), room, cut=True)
    if form.counts_rest:
        body += _rest(hits[shown:], view, room - _size(body))
    return body, _onward(query, results, view, shown) + notes


def _rest(hits: Sequence[Hit], view: View, room: int) -> list[str]:
    files = Counter(map(view.path, hits)).most_common()
    title = ["", f"The next {len(hits):,}, by file:"]
    listed = _within((f"{path} ({number:,})" for path, number in files), room - _size(title) - 32)
    others = [f"and {count(len(files) - len(listed), 'more file')}"] * (len(files) > len(listed))
    return title + listed + others if listed else []


def _onward(query: Query, results: Results, view: View, shown: int) -> list[str]:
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
        yield f"{layout_of(query).nothing}."
    if results.weak and results.results:
        yield "Weak matches: nothing here fits the query well."
    if results.suggestions:
        yield f"Similar names: {', '.join(results.suggestions)}."
    yield from results.notes
    found = {hit.repo for hit in results.results} if results.commits else set()
    for repo, commit in (results.commits or {}).items():
        if repo in found and not any(commit[:7] in note for note in results.notes):
            yield f"{repo} is at commit {commit[:12]}."


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode(errors="replace")) + 1 for line in lines)


def _cut(text: str, size: int) -> str:
    data = text.encode(errors="replace")
    return text if len(data) <= size else data[: max(0, size - 3)].decode(errors="ignore") + "…" * (size >= 3)


def _whole(lines: Iterable[str], room: int) -> list[str] | None:
    kept = []
    for line in lines:
        if (room := room - _size([line])) < 0:
            return None
        kept.append(line)
    return kept


def _within(lines: Iterable[str], room: int, *, cut: bool = False) -> list[str]:
    """The first lines that fit; with `cut`, also the start of the next."""
    kept: list[str] = []
    for line in lines:
        if (size := _size([line])) > room:
            return [*kept, _cut(line, room - 1)] if cut and room > 4 else kept
        room -= size
        kept.append(line)
    return kept


def status(statuses: Sequence[Status]) -> str:
    return "\n\n".join("\n".join(map(safe, _status(each))) for each in statuses) or "No repository is loaded."


def _status(each: Status) -> Iterator[str]:
    building = f" ({_percent(each.indexing_progress)})" if each.status == "indexing" else ""
    yield f"{each.repo}: {each.status}{building}"
    vectors = f"{_percent(each.vector_coverage)} ({each.model})" if each.model else "none"
    skipped = f", {each.skipped_files:,} skipped" if each.skipped_files else ""
    for label, value in (
        ("root", each.root),
        ("commit", each.commit),
        ("files", f"{each.total_files:,}{skipped}"),
        ("chunks", f"{each.indexed_chunks:,}"),
        ("vectors", vectors + ", in progress" * each.embedding),
        ("model", each.download_progress is not None and f"downloading, {_percent(each.download_progress)}"),
        ("sent", each.tokens_sent and count(each.tokens_sent, "token")),
        ("indexed", each.last_indexed),
        ("error", each.error),
        *(("note", note) for note in each.notes),
    ):
        if value:
            yield f"  {label:8} {value}"


def _percent(share: float) -> str:
    return f"{int(share * 100 + 1e-9)}%"  # rounded down: 100% means done
