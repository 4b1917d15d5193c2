"""Callers, callees and implementations as text: the certain ones as a tree, and the possible ones apart."""

from collections import Counter
from collections.abc import Iterator, Sequence

from freshdex.api.operations import References
from freshdex.core.results import Hit
from freshdex.render.view import View, clip, safe

_FEW_POSSIBLE = 20  # more than this are counted, if there are certain ones to show
_REASONS_COUNTED = 3
_MAX_INDENT = 20


def lines(request: References, offset: int, view: View, hits: Sequence[Hit]) -> Iterator[str]:
    if request.to is not None:  # a path reads only in its own order
        yield from (_line(request, view, hit) for hit in hits)
        return

    certain, possible = [hit for hit in hits if hit.certain], [hit for hit in hits if not hit.certain]
    is_ambiguous = request.relation != "callees" and len({hit.target for hit in certain if hit.depth == 1}) > 1
    heading = None
    for hit in certain:
        if is_ambiguous and hit.depth == 1 and hit.target != heading:
            yield from [""] if heading else []
            heading = hit.target
            yield view.paint("symbol", f"Of {_place(view, hit)}:")
        yield _line(request, view, hit)

    yield from [""] if certain and possible else []
    if certain and len(possible) > _FEW_POSSIBLE:
        yield view.paint("remark", counted(possible, view.offset.format(offset + len(certain))))
    elif possible:
        yield view.paint("remark", "Possible:")
        yield from (_line(request, view, hit) for hit in possible)


def counted(possible: Sequence[Hit], continuation: str) -> str:
    reasons = Counter((hit.reason or "").partition(": ")[0] for hit in possible).most_common(_REASONS_COUNTED)
    listed = "; ".join(f"{safe(reason)} ({number:,})" for reason, number in reasons)
    return f"{len(possible):,} possible, which {continuation} lists: {listed}."


def _place(view: View, hit: Hit) -> str:
    path, _, line = (hit.target or "").rpartition(":")
    return f"{view.locate(hit.repo, hit.root, path)}:{line}"


def _line(request: References, view: View, hit: Hit) -> str:
    depth = hit.depth or 1
    in_tree = hit.certain or request.to is not None
    label = (" " if request.relation == "impls" else " in ").join(filter(None, (hit.kind, hit.symbol)))
    remarks = [f"{label}, cell {hit.cell}" if hit.cell else label]
    if hit.target and request.relation == "callees":
        remarks.append(f"to {_place(view, hit)}")
    if hit.reason:
        remarks += [
            f"{'possible: ' if in_tree else ''}{hit.reason}",
            *([f"depth {depth}"] if depth > 1 and not in_tree else []),
        ]

    indent = "  " * min(depth - 1, _MAX_INDENT) if in_tree else ""
    place = f"{view.paint('path', view.path(hit))}:{view.paint('number', str(hit.start_line))}"
    margin = len(hit.text) - len(hit.text.lstrip())
    text = safe(clip(hit.text.strip(), view.width, (hit.column or 1) - 1 - margin))
    return f"{indent}{place}: {text}  " + view.paint("remark", safe(f"[{clip('; '.join(remarks), 2 * view.width)}]"))
