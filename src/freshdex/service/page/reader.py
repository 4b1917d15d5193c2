"""What the page reads besides hits: a file, the meaning of a name in it, folders, and paths."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from freshdex.api.operations import Outline
from freshdex.core.records import FileRecord
from freshdex.queries import symbols
from freshdex.queries.graph import at_position, targets
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.source import Source, indexed_file
from freshdex.queries.workers import Workers

MAX_COLOURED_BYTES = 500_000  # Pygments reads about that much in a few seconds
_COLOURED_AT_ONCE = 30_000
MAX_ENTRIES = 500  # of one folder


def _record(source: Source) -> FileRecord:
    return indexed_file(source.snapshot, source.prefixes[0] if source.prefixes else "")


def file(source: Source, known_digest: str, workers: Workers) -> dict[str, Any]:
    """Its text and its outline, of one version. Only its digest, if the page has that version."""
    record = _record(source)
    if record.digest.hex() == known_digest:
        return {"digest": known_digest}
    outline = symbols.outline(Outline(), source.query, [source]).results
    coloured = {"colours": colours(source, workers)["lines"]} if record.size <= _COLOURED_AT_ONCE else {}
    return coloured | {
        "digest": record.digest.hex(),
        "language": record.language,
        "text": source.text(record.id).decode(),
        "summary": record.summary or None,
        "outline": [
            {"name": hit.symbol, "kind": hit.kind, "line": hit.start_line, "depth": hit.depth or 0}
            for hit in outline
            if hit.symbol
        ],
    }


def colours(source: Source, workers: Workers) -> dict[str, Any]:
    """Those of a large file follow its text, which can so be shown at once."""
    record = _record(source)
    jobs = [(record.path, source.text(record.id), record.language, False)] if record.size <= MAX_COLOURED_BYTES else []
    return {"digest": record.digest.hex(), "lines": next(workers.map("colours.colour", jobs), None)}


def name(source: Source, line: int, column: int) -> dict[str, Any]:
    record, resolver = _record(source), Resolver(source)
    spelling, definitions = at_position.meant(resolver, resolver.project.load([record])[0], line, column)
    places = []
    for definition in definitions:
        symbol, is_local = targets.as_symbol(definition), not targets.has_place(definition)
        last_line = symbol.start_line if is_local else symbol.end_line
        place = {"path": definition.file.path, "start_line": symbol.start_line, "end_line": last_line}
        places.append(place | {"repo": source.name, "is_local": is_local})
    return {"digest": record.digest.hex(), "name": spelling, "definitions": places}


def folders(source: Source, opened: Sequence[str]) -> dict[str, Any]:
    """What is directly in each of these folders, and in the root: folders with their counts, then files."""
    counts: dict[str, Counter[str]] = {folder: Counter() for folder in ("", *opened)}
    files: dict[str, list[dict[str, Any]]] = {folder: [] for folder in counts}
    for record in source.files:
        folder, *rest = "", *record.path.split("/")
        for part in rest[:-1]:
            if folder in counts:
                counts[folder][part] += 1
            folder = f"{folder}/{part}" if folder else part
        if folder in files:
            files[folder].append({"name": rest[-1], "skipped": record.skipped})

    listed = {}
    for folder in counts:
        entries = [{"name": name, "files": count} for name, count in sorted(counts[folder].items())] + files[folder]
        listed[folder] = {"entries": entries[:MAX_ENTRIES], "more": max(len(entries) - MAX_ENTRIES, 0)}
    return listed


def paths(sources: Sequence[Source], typed: str) -> list[tuple[Source, FileRecord]]:
    """The files whose paths hold the typed letters in order. The best has them together, in its own name."""
    words = typed.lower().replace("\\", "/").split()
    letters = re.compile("".join(f"[^{re.escape(letter)}]*+." for letter in "".join(words)[:200]), re.DOTALL)

    def order(found: tuple[Source, FileRecord]) -> tuple[bool, bool, bool, bool, int]:
        path = found[1].path.lower()
        own, last = path.rpartition("/")[2], words[-1].rpartition("/")[2]
        is_scattered = not all(word in path for word in words)
        return is_scattered, not own.startswith(last), last not in own, not letters.match(own), len(path)

    records = ((source, record) for source in sources for record in source.files if not record.skipped)
    return sorted((found for found in records if letters.match(found[1].path.lower())), key=order) if words else []
