"""Commits as text."""

from collections.abc import Iterator, Sequence

from freshdex.core.results import Hit
from freshdex.render.view import View, clip, count, safe


def lines(view: View, max_body: int | None, hits: Sequence[Hit]) -> Iterator[str]:
    """`max_body` is the most lines of a message to show below its subject."""
    places = {(hit.root, hit.path, hit.start_line, hit.symbol) for hit in hits}
    if is_one_place := len(places) == 1:
        yield _place(view, hits[0])

    for hit in hits:
        subject, *body = [line.rstrip() for line in hit.text.split("\n") if line.strip()] or [""]
        about = view.paint("remark", safe(f"{(hit.date or '')[:10]} {clip(hit.author or '', 60)}"))
        remarks = "; ".join(filter(None, ("" if is_one_place else _place(view, hit), safe(hit.reason or ""))))
        heading = f"{view.paint('number', (hit.commit or '')[:10])} {about}: {safe(clip(subject, view.width))}"
        yield heading + (f"  [{remarks}]" if remarks else "")

        yield from (f"    {safe(clip(line, view.width))}" for line in body[:max_body])
        if max_body and len(body) > max_body:
            yield f"    … {count(len(body) - max_body, 'more line')}"


def _place(view: View, hit: Hit) -> str:
    line = f":{hit.start_line}" if hit.end_line > 1 else ""
    return f"{view.paint('path', view.path(hit))}{line} {view.paint('symbol', safe(hit.symbol or ''))}".rstrip()
