"""Who uses a name, and who imports a file. Both come from what the parser marked, so nothing is parsed here."""

import os
from array import array
from collections.abc import Iterator, Sequence
from itertools import islice

from freshdex import languages
from freshdex.api.operations import References
from freshdex.api.query import Query
from freshdex.core.errors import FreshdexError
from freshdex.core.records import FileRecord
from freshdex.core.results import Hit, Results
from freshdex.core.terms import terms
from freshdex.languages import imports, marks
from freshdex.languages.names import bare_name, split_name
from freshdex.queries.source import Packed, Source, after_offset, enclosing, page

_STRENGTH = ("use", "import", "call")  # a line with several kinds is shown as the last of them
_FIELDS = 3  # packed for each line with a use: its number, the offset, and the strength
_PATHS_IN_NOTE = 2


def references(request: References, query: Query, sources: Sequence[Source]) -> Results:
    text = request.name.strip()
    if named := [(source, paths) for source in sources if (paths := _files_named(source, text))]:
        hits: Iterator[Hit] = (hit for source, paths in named for hit in _importers(source, paths))
        total = None
        notes = [f"Imports of {', '.join(sorted(named[0][1])[:3])} are judged by their paths."]
    elif "/" in text and languages.language_of(text) != "text":
        raise FreshdexError("not_found", f"{text[:200]!r} is not an indexed file. `freshdex files` lists them.")
    else:
        name = split_name(bare_name(text))[-1].encode(errors="replace").decode()
        candidates = [(source, record) for source in sources for record in _candidates(source, name)]
        files = [(source, record, _uses_in(source, record, name)) for source, record in candidates if _parsed(record)]
        hits = (hit for file in after_offset(files, query.offset * _FIELDS) for hit in _hits(*file))
        total = sum(len(uses) for _, _, uses in files) // _FIELDS
        notes = [f"Matched by name: other things called {name[:80]} are included, and aliases are not."]
        notes += _unparsed_note(candidates, name)

    # The path of a definition is easily given for its uses, and then "no reference" reads as "dead code".
    if prefixes := [prefix for source in sources for prefix in source.prefixes if prefix]:
        notes.insert(0, f"Looked only in {_first_few(prefixes)}, not in the whole repository.")
    return page(query, hits, total, notes=tuple(notes))


def _first_few(paths: list[str]) -> str:
    return ", ".join(paths[:_PATHS_IN_NOTE]) + (" and more" if len(paths) > _PATHS_IN_NOTE else "")


def _unparsed_note(candidates: list[tuple[Source, FileRecord]], name: str) -> list[str]:
    """A template or a settings file may be all that uses a name."""
    others = [(source, record) for source, record in candidates if not _parsed(record) and record.kind != "docs"]
    paths_with_name = (
        record.path
        for source, record in sorted(others, key=lambda pair: pair[1].language == "text")
        if any(marks.uses(source.text(record.id), b"", name, record.language))
    )
    paths = list(islice(paths_with_name, _PATHS_IN_NOTE + 1))
    return (
        [f"The name is also in files that are not parsed, which grep searches: {_first_few(paths)}."] if paths else []
    )


def _files_named(source: Source, text: str) -> set[str]:
    """The indexed files that `text` is the path of, or the end of the path of."""
    if languages.language_of(text) == "text":
        return set()
    path = os.path.realpath(text) if os.path.isabs(text) else os.path.normpath(text)
    path = path.replace(os.sep, "/").removeprefix(source.root.replace(os.sep, "/") + "/")
    paths = [record.path for record in source.snapshot.files()]
    return {path} & set(paths) or {other for other in paths if other.endswith(f"/{path}")}


def _importers(source: Source, targets: set[str]) -> Iterator[Hit]:
    resolve = imports.resolver(record.path for record in source.snapshot.files())
    facts = source.snapshot.facts([record.id for record in source.files])
    for record in source.files:
        modules = facts[record.id].imports if record.id in facts else []
        if numbers := {
            line for module, line in modules if targets & set(resolve(record.path, record.language, module))
        }:
            lines = source.text(record.id).split(b"\n")
            yield from (
                source.hit(record, number, number, None, lines[number - 1].decode(), kind="import")
                for number in sorted(numbers)
            )


def _candidates(source: Source, name: str) -> list[FileRecord]:
    term = terms(name).split()[:1]
    records = source.among(source.snapshot.keywords.files_with("body", term[0])) if term else source.files
    return sorted((record for record in records if not record.skipped), key=lambda record: record.kind != "code")


def _parsed(record: FileRecord) -> bool:
    return languages.has_grammar(record.language)


def _uses_in(source: Source, record: FileRecord, name: str) -> Packed:
    uses, text = array("I"), source.text(record.id)
    if name.encode() not in text:
        return uses

    marked = source.facts(record.id).marks
    line, counted_to = 1, 0
    for offset, kind in marks.uses(text, marked, name, record.language):
        line, counted_to, strength = line + text.count(b"\n", counted_to, offset), offset, _STRENGTH.index(kind)
        if not uses or uses[-3] != line:
            uses.extend((line, offset, strength))
        elif strength > uses[-1]:
            uses[-2], uses[-1] = offset, strength
    return uses


def _hits(source: Source, record: FileRecord, uses: Packed) -> Iterator[Hit]:
    text, lines = source.text(record.id), uses[::_FIELDS]
    symbols = enclosing(source.facts(record.id).symbols, lines)
    for line, offset, strength, symbol in zip(lines, uses[1::_FIELDS], uses[2::_FIELDS], symbols, strict=True):
        start, end = text.rfind(b"\n", 0, offset) + 1, text.find(b"\n", offset)
        shown, column = text[start : end if end >= 0 else None].decode(), len(text[start:offset].decode()) + 1
        label = symbol.qualified if symbol else None
        yield source.hit(record, line, line, label, shown, kind=_STRENGTH[strength], column=column)
