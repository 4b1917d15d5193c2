"""Who uses a name, and who imports a file. Both come from what the parser marked, so nothing is parsed here."""

import json
import os
from collections.abc import Iterator, Sequence
from itertools import islice

from freshdex.model import FileRecord, FreshdexError, Hit, Query, Results
from freshdex.parsing import imports, languages, marks
from freshdex.search.source import Source, enclosing, page
from freshdex.search.symbols import bare_name, split_name
from freshdex.terms import terms

_STRENGTH = ("use", "import", "call")
_NAMED = 2  # paths in a note


def references(query: Query, sources: Sequence[Source]) -> Results:
    text = query.text.strip()
    if named := [(source, paths) for source in sources if (paths := _files_named(source, text))]:
        hits = (hit for source, paths in named for hit in _importers(source, paths))
        notes = [f"Imports of {', '.join(sorted(named[0][1])[:3])} are judged by their paths."]
    elif "/" in text and languages.language_of(text) != "text":
        raise FreshdexError("not_found", f"{text[:200]!r} is not an indexed file. `freshdex files` lists them.")
    else:
        name = split_name(bare_name(text))[-1].encode(errors="replace").decode()
        candidates = [(source, record) for source in sources for record in _candidates(source, name)]
        hits = (hit for source, record in candidates if _parsed(record) for hit in _uses_in(source, record, name))
        notes = [f"Matched by name: other things called {name[:80]} are included, and aliases are not."]
        notes += _unparsed_note(candidates, name)
    # The path of a definition is easily given for its uses, and then "no reference" reads as "dead code".
    if prefixes := [prefix for source in sources for prefix in source.prefixes if prefix]:
        notes.insert(0, f"Looked only in {_some(prefixes)}, not in the whole repository.")
    return page(query, hits, notes=tuple(notes))


def _some(paths: list[str]) -> str:
    return ", ".join(paths[:_NAMED]) + " and more" * (len(paths) > _NAMED)


def _unparsed_note(candidates: list[tuple[Source, FileRecord]], name: str) -> list[str]:
    """A template or a settings file may be all that uses a name."""
    others = [(source, record) for source, record in candidates if not _parsed(record) and record.kind != "docs"]
    holding = (
        record.path
        for source, record in sorted(others, key=lambda each: each[1].language == "text")
        if marks.uses(source.text(record.id), b"", name, record.language)
    )
    paths = list(islice(holding, _NAMED + 1))
    return [f"The name is also in files that are not parsed, which grep searches: {_some(paths)}."] * bool(paths)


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


def _candidates(source: Source, name: str) -> list[FileRecord]:
    term = terms(name).split()[:1]
    records = source.among(source.snapshot.keywords.files_with("body", term[0])) if term else source.files
    return sorted((record for record in records if not record.skipped), key=lambda record: record.kind != "code")


def _parsed(record: FileRecord) -> bool:
    return bool(languages.LANGUAGES[record.language].grammar)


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
