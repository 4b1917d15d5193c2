"""Ranked hits as text: the best one or two whole, and a line or two for each of the rest."""

import re
from collections.abc import Iterator, Sequence

from freshdex.core.lines import indent
from freshdex.core.results import Detail, Hit
from freshdex.render.view import View, clip, count, safe

ROOM = 2400  # characters that the two bodies may take together, for the second to be shown
_BRIEF_WIDTH = 110
_OTHERS = 3
_HEAD_LINES = 2  # of a body that is cut
_MAX_WORDS = 40  # bounds the work for a pasted page


def words(query: str) -> list[str]:
    """The query's words, split at case and underscores and without their endings, to be found inside a line."""
    parts = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", query).lower())
    stems = (re.sub(r"(?<=...)(?:ing|ion|ed|es|s|e)$", "", part) for part in parts)
    return list(dict.fromkeys(stems))[:_MAX_WORDS]


def in_full(view: View, stems: list[str], hits: Sequence[Hit]) -> Iterator[str]:
    for rank, hit in enumerate(hits):
        lines = hit.text.removesuffix("\n").split("\n")
        yield from ["", view.heading(hit)] if rank else [view.heading(hit)]
        yield from view.numbered(hit, [_clip(line, view.width, stems) for line in lines], range(len(lines)))


def compact(view: View, stems: list[str], details: Sequence[Detail], room: int, hits: Sequence[Hit]) -> Iterator[str]:
    """`room` is for the first body, which is cut if it is longer."""
    listed, left, was_body = list[Hit](), min(room, ROOM), False
    for rank, detail in enumerate(details[: len(hits)]):
        place = detail.place
        if any(_is_within(detail, shown) for shown in listed):
            continue  # another part of a long definition
        is_body = bool(place.text and room and (not rank or len(place.text) <= left))
        if listed and (is_body or was_body):
            yield ""
        listed.append(place)
        was_body = is_body
        if is_body:
            yield from _body(view, stems, detail, room)
            yield from _neighbours(view, "called by", place, detail.callers, detail.has_more_callers)
            yield from _neighbours(view, "calls", place, detail.callees, detail.has_more_callees)
            left -= len(place.text)
        else:
            yield from _brief(view, stems, detail)


def _is_within(detail: Detail, shown: Hit) -> bool:
    place = detail.place
    return (place.root, place.path) == (shown.root, shown.path) and shown.start_line <= detail.line <= shown.end_line


def _clip(line: str, width: int, stems: list[str]) -> str:
    """Around the longest of the query's words."""
    lower = line.lower() if len(line) > width else ""
    return clip(line, width, max(0, lower.find(max((stem for stem in stems if stem in lower), key=len, default=""))))


def _body(view: View, stems: list[str], detail: Detail, room: int) -> Iterator[str]:
    place = detail.place
    lines = place.text.split("\n")
    margin = min((indent(line) for line in lines if line.strip()), default=0)
    lines = [_clip(line[margin:], view.width, stems) for line in lines]
    kept = _kept([len(line) for line in lines], min(max(detail.line - place.start_line, 0), len(lines) - 1), room)

    yield view.heading(place)
    if place.signature and place.signature.split()[0] not in "\n".join(lines):
        yield view.paint("remark", f"in {view.short(place.signature)}")
    rest = view.whole.format(f"{view.path(place)}:{detail.line}")
    numbered = dict(zip(kept, view.numbered(place, [lines[index] for index in kept], kept), strict=True))
    for before, index in zip([-1, *kept], [*kept, len(lines)], strict=True):
        if index - before > 1:
            yield view.paint("remark", f"… {count(index - before - 1, 'line')} left out; {rest} gives them")
        if index in numbered:
            yield numbered[index]


def _kept(sizes: list[int], match: int, room: int) -> list[int]:
    """The positions of the lines that fit: the first few, and those nearest to the match, with more after it."""
    kept = set(range(min(_HEAD_LINES, len(sizes)))) | {match}
    room -= sum(sizes[index] for index in kept)
    for index in sorted(range(len(sizes)), key=lambda index: max(index - match, 2 * (match - index))):
        if index not in kept and (room := room - sizes[index]) >= 0:
            kept.add(index)
    return sorted(kept)


def _neighbours(view: View, title: str, of: Hit, hits: Sequence[Hit], has_more: bool) -> Iterator[str]:
    def place(hit: Hit) -> str:
        return f"line {hit.start_line}" if hit.path == of.path else f"{view.path(hit)}:{hit.start_line}"

    listed = [f"{view.short(hit.symbol)} ({place(hit)})" if hit.symbol else place(hit) for hit in hits]
    if listed:
        yield view.paint("remark", f"{title}: {', '.join(listed)}{', and more' if has_more else ''}")


def _brief(view: View, stems: list[str], detail: Detail) -> Iterator[str]:
    place, matched = detail.place, " ".join(detail.matched.split())
    signature = " ".join((place.signature or "").split())
    is_signature = bool(signature) and (matched.startswith(signature) or signature.startswith(matched.rstrip("{:( ")))

    heading = view.heading(place)
    if signature:
        heading += f": {view.code([safe(clip(signature, _BRIEF_WIDTH))], place.language)[0]}"
    beside = f" [beside {view.short(', '.join(detail.others[:_OTHERS]))}]" if detail.others else ""
    yield heading + view.paint("remark", beside)
    if matched and not is_signature:
        code = view.code([safe(_clip(matched, _BRIEF_WIDTH, stems))], place.language)[0]
        yield f"  {view.paint('number', str(detail.line))}: {code}"
