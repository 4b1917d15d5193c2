"""The files that an answer could not see into. "No definition" makes people delete code, so they are named."""

from collections.abc import Iterable, Sequence
from itertools import islice

from freshdex import languages
from freshdex.core.records import WHY_NO_SYMBOLS, FileRecord
from freshdex.languages.roles import is_program
from freshdex.queries.source import Source
from freshdex.workspace import reading

_PATHS_IN_NOTE = 2


def first_few(paths: Iterable[str]) -> str:
    listed = list(islice(paths, _PATHS_IN_NOTE + 1))
    return ", ".join(listed[:_PATHS_IN_NOTE]) + (" and more" if len(listed) > _PATHS_IN_NOTE else "")


def of_pattern(pattern: str, sources: Sequence[Source], found: bool) -> list[str]:
    """The skipped files that were asked for, or may hold a match."""
    asked_for, others = list[FileRecord](), list[FileRecord]()
    for source in sources:
        for record in filter(source.wanted, source.snapshot.skipped()):
            if record.path in source.prefixes:
                asked_for.append(record)
            elif record.skipped == reading.SECRET and not is_source(record):
                # Most projects have such a file, and it holds little but the names of variables.
                others += [record] if pattern.isupper() or not found else []
            elif record.skipped not in (reading.BINARY, reading.SYMLINK, reading.SPECIAL) or (
                record.skipped == reading.BINARY and is_source(record)
            ):
                others.append(record)
    return skipped([*asked_for, *sorted(others, key=lambda record: not is_source(record))])


def of_outline(sources: Sequence[Source]) -> list[str]:
    """The files whose outline is missing or may be short: all that were asked for, and the source in folders."""
    partial = (
        _with_first_error(source, record)
        for source in sources
        for record in source.files
        if not record.skipped and record.parse_status != "parsed"
        if record.path in source.prefixes or is_source(record)
    )
    listed = first_few(partial)
    notes = [f"Not fully parsed, so definitions may be missing: {listed}."] if listed else []
    return notes + skipped(record for source in sources for record in source.files if _is_skipped_source(record))


def _with_first_error(source: Source, record: FileRecord) -> str:
    errors = source.facts(record.id).errors if record.parse_status == "errors" else []
    if start := next((start for start, end in errors if start < end), None):
        line = source.text(record.id).count(b"\n", 0, start) + 1
        return f"{record.path} (syntax errors, the first on line {line})"
    return described(record)


def described(record: FileRecord) -> str:
    return f"{record.path} ({WHY_NO_SYMBOLS.get(record.parse_status, 'syntax errors')})"


def is_source(record: FileRecord) -> bool:
    """Whether it may define or call anything. A skipped file is judged by its name."""
    language = record.language or languages.language_of(record.path)
    return (
        languages.is_parsed_whole(language) or is_program(record.path, language) or languages.is_notebook(record.path)
    )


def skipped_source(source: Source) -> list[FileRecord]:
    return [record for record in source.snapshot.skipped() if _is_skipped_source(record) and source.wanted(record)]


def _is_skipped_source(record: FileRecord) -> bool:
    return record.skipped not in ("", reading.SPECIAL, reading.SYMLINK) and is_source(record)


def skipped(records: Iterable[FileRecord]) -> list[str]:
    listed = first_few(f"{record.path} ({record.skipped.partition(':')[0]})" for record in records)
    return [f"Skipped, so not searched: {listed}."] if listed else []
