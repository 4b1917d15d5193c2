"""The files that an answer could not see into. "No definition" makes people delete code, so they are named."""

from collections.abc import Iterable, Sequence
from itertools import islice

from freshdex import languages
from freshdex.core.records import FileRecord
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
        for record in source.files:
            if record.skipped and record.path in source.prefixes:
                asked_for.append(record)
            elif record.skipped == reading.SECRET and not _is_source(record):
                # Most projects have such a file, and it holds little but the names of variables.
                others += [record] if pattern.isupper() or not found else []
            elif record.skipped not in ("", reading.BINARY, reading.SYMLINK, reading.SPECIAL) or (
                record.skipped == reading.BINARY and _is_source(record)
            ):
                others.append(record)
    return _skipped([*asked_for, *sorted(others, key=lambda record: not _is_source(record))])


def _is_source(record: FileRecord) -> bool:
    language = record.language or languages.language_of(record.path)
    return language != "text" and languages.LANGUAGES[language].kind == "code"


def _skipped(records: Iterable[FileRecord]) -> list[str]:
    listed = first_few(f"{record.path} ({record.skipped.partition(':')[0]})" for record in records)
    return [f"Skipped, so not searched: {listed}."] if listed else []
