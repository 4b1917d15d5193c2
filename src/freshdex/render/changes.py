"""A review of changes as text, in sections: stale uses, definitions, other files, callers and tests."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from freshdex.core.results import Hit
from freshdex.render.view import View, clip, count, safe

_MANY_USES = 20  # of one definition, past which they would bury the rest of the review
_TITLES = {
    "stale": "Uses of what is gone, which are probably bugs:",
    "definition": "Definitions:",
    "file": "Other files:",
    "caller": "Callers:",
    "test": "Tests:",
}


def _section(hit: Hit) -> str:
    if hit.kind in ("caller", "test"):
        return "stale" if hit.kind == "caller" and hit.depth == 0 else hit.kind
    return "definition" if hit.symbol else "file"


def summary(hits: Sequence[Hit]) -> str:
    """For an answer that takes several pages."""
    nouns = {"stale": "stale use", "file": "other file"}
    return ", ".join(count(number, nouns.get(name, name)) for name, number in Counter(map(_section, hits)).items())


def lines(view: View, brief: frozenset[str], hits: Sequence[Hit]) -> Iterator[str]:
    """The `brief` sections take a line for each file, or for each definition that is called."""
    for rank, (section, group) in enumerate(groupby(hits, _section)):
        yield from ["", view.paint("symbol", _TITLES[section])] if rank else [view.paint("symbol", _TITLES[section])]
        own = list(group)
        if section == "caller":
            yield from _callers(view, own, 0 if section in brief else _MANY_USES)
        elif section in brief:
            yield from (_brief_file(view, section, same) for same in _by_file(own))
        else:
            yield from (_line(view, section, hit) for hit in own)


def _by_file(hits: Sequence[Hit]) -> list[list[Hit]]:
    files: dict[tuple[str, str], list[Hit]] = {}
    for hit in hits:
        files.setdefault((hit.root, hit.path), []).append(hit)
    return list(files.values())


def _place(view: View, hit: Hit) -> str:
    return f"{view.paint('path', view.path(hit))}:{view.paint('number', str(hit.start_line))}"


def _remark(view: View, *parts: str | None) -> str:
    text = "; ".join(filter(None, parts))
    return view.paint("remark", f"  [{safe(clip(text, 2 * view.width))}]") if text else ""


def _path_to_change(hit: Hit) -> str:
    return f"via {' > '.join(hit.via)}" if hit.via else "itself changed"


def _line(view: View, section: str, hit: Hit) -> str:
    doubt = f"possible: {hit.reason}" if hit.certain is False else None
    if section == "file":
        return f"{view.paint('path', view.path(hit))}: {hit.kind}{_remark(view, hit.reason)}"
    if section == "test":
        return (
            f"{_place(view, hit)}: {safe(hit.symbol or 'the whole file')}{_remark(view, _path_to_change(hit), doubt)}"
        )
    if section == "definition":
        has_new_signature = "its signature was" in (hit.reason or "")
        title = f"{hit.symbol}, now {hit.signature}" if has_new_signature else hit.symbol or ""
        return f"{_place(view, hit)}: {hit.kind} {safe(title)}{_remark(view, hit.reason)}"

    margin = len(hit.text) - len(hit.text.lstrip())
    text = safe(clip(hit.text.strip(), view.width, (hit.column or 1) - 1 - margin))
    about = [hit.reason] if section == "stale" else [f"uses {' '.join(hit.via)}", doubt]
    return f"{_place(view, hit)}: {text}{_remark(view, hit.symbol and f'in {hit.symbol}', *about)}"


def _brief_file(view: View, section: str, hits: list[Hit]) -> str:
    path = view.paint("path", view.path(hits[0]))
    if section == "test":
        nearest = hits[0]
        first = f"{nearest.symbol or 'the whole file'} {_path_to_change(nearest)}"
        return f"{path}: {count(len(hits), 'test')}{_remark(view, first, None if nearest.certain else 'possible')}"

    names: dict[str | None, list[str]] = {}
    for hit in hits:
        mark = " (new signature)" if "its signature was" in (hit.reason or "") else ""
        names.setdefault(hit.kind, []).append(f"{hit.symbol}:{hit.start_line}{mark}")
    return f"{path}: " + safe("; ".join(f"{kind} {', '.join(listed)}" for kind, listed in names.items()))


def _callers(view: View, hits: list[Hit], most_in_full: int) -> Iterator[str]:
    """A definition with more uses than `most_in_full` takes one line, which has their places without their code."""
    for (via, certain), group in groupby(hits, lambda hit: (hit.via, hit.certain)):
        uses = list(group)
        if len(uses) <= most_in_full:
            yield from (_line(view, "caller", hit) for hit in uses)
            continue
        places = (f"{view.path(same[0])}:{','.join(str(hit.start_line) for hit in same)}" for same in _by_file(uses))
        yield f"{safe(' '.join(via))}{'' if certain else ', possibly'}: {' '.join(places)}"
