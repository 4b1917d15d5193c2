"""Who uses a name, and who imports a file. Both come from what the parser marked, so nothing is parsed here."""

import json
import os
from collections.abc import Iterator, Sequence

from freshdex.model import FileRecord, Hit, Query, Results
from freshdex.parsing import imports, languages, marks
from freshdex.search.source import Source, enclosing, page
from freshdex.search.symbols import split_name
from freshdex.terms import terms

_STRENGTH = ("use", "import", "call")


def references(query: Query, sources: Sequence[Source]) -> Results:
    named = [(source, paths) for source in sources if (paths := _files_named(source, query.text.strip()))]
    if named:
        hits = (hit for source, paths in named for hit in _importers(source, paths))
        note = f"These files import {', '.join(sorted(named[0][1])[:3])}, judged by the paths in their imports."
    else:
        name = split_name(query.text)[-1].encode(errors="replace").decode()
        hits = (hit for source in sources for hit in _uses(source, name))
        note = f"Matched by name: other things called {name[:80]} are included, and aliases are not."
    return page(query, hits, notes=(note,))


def _files_named(source: Source, text: str) -> set[str]:
    """The indexed files that `text` is the path of, or the end of the path of."""
    if languages.language_of(text) == "text":
        return set()
    path = os.path.realpath(text) if os.path.isabs(text) else os.path.normpath(text)
    path = path.replace(os.sep, "/").removeprefix(source.root.replace(os.sep, "/") + "/")
    paths = [record.path for record in source.snapshot.files()]
    return {path} & set(paths) or {each for each in paths if each.endswith(f"/{path}")}


def _importers(source: Source, targets: set[str]) -> Iterator[Hit]:
    resolve = imports.resolver(record.path for record in source.snapshot.files())
    listed = source.snapshot.part("imports", [record.id for record in source.files])
    for record in source.files:
        modules = json.loads(listed.get(record.id, "[]"))
        if found := {line for module, line in modules if targets & set(resolve(record.path, record.language, module))}:
            lines = source.text(record.id).split(b"\n")
            yield from (source.hit(record, at, at, None, lines[at - 1].decode(), kind="import") for at in sorted(found))


def _uses(source: Source, name: str) -> Iterator[Hit]:
    term = terms(name).split()[:1]
    records = source.among(source.snapshot.keywords.files_with("body", term[0])) if term else source.files
    for record in sorted(records, key=lambda record: record.kind != "code"):
        if not record.skipped and languages.LANGUAGES[record.language].grammar:
            yield from _uses_in(source, record, name)


def _uses_in(source: Source, record: FileRecord, name: str) -> Iterator[Hit]:
    text = source.text(record.id)
    if name.encode() not in text:
        return
    marked = source.snapshot.part("marks", [record.id])[record.id]
    assert isinstance(marked, bytes)
    by_line: dict[int, tuple[int, str]] = {}
    line, counted = 1, 0
    for at, kind in marks.uses(text, marked, name, record.language):
        line, counted = line + text.count(b"\n", counted, at), at
        if line not in by_line or _STRENGTH.index(kind) > _STRENGTH.index(by_line[line][1]):
            by_line[line] = at, kind
    around = enclosing(source.symbols(record.id) if by_line else [], by_line)
    for (line, (at, kind)), symbol in zip(by_line.items(), around, strict=True):
        start, end = text.rfind(b"\n", 0, at) + 1, text.find(b"\n", at)
        shown, column = text[start : end if end >= 0 else None].decode(), len(text[start:at].decode()) + 1
        yield source.hit(record, line, line, symbol.qualified if symbol else None, shown, kind=kind, column=column)
