"""What an answer about uses cannot vouch for. "No caller" makes people delete code, so each blind spot is named."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from freshdex import languages
from freshdex.core.records import FileRecord
from freshdex.languages import imports, marks
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.source import Source

_PATHS_IN_NOTE = 2


def first_few(paths: Iterable[str]) -> str:
    listed = list(islice(paths, _PATHS_IN_NOTE + 1))
    return ", ".join(listed[:_PATHS_IN_NOTE]) + (" and more" if len(listed) > _PATHS_IN_NOTE else "")


def narrowed(sources: Sequence[Source]) -> list[str]:
    """The path of a definition is easily given for its uses, and then "no reference" reads as "dead code"."""
    prefixes = first_few(prefix for source in sources for prefix in source.prefixes if prefix)
    return [f"Looked only in {prefixes}, not in the whole repository."] if prefixes else []


def unparsed(resolvers: Sequence[Resolver], name: str) -> list[str]:
    """A template or a settings file may be all that uses a name."""
    others = [
        (resolver.project.source, record)
        for resolver in resolvers
        for record in resolver.project.mentioning(name)
        if record.kind != "docs"
        and not languages.has_grammar(record.language)
        and resolver.project.source.wanted(record)
    ]
    paths = first_few(
        record.path
        for source, record in sorted(others, key=lambda pair: pair[1].language == "text")
        if any(marks.uses(source.text(record.id), b"", name, record.language))
    )
    return [f"The name is also in files that are not parsed, which grep searches: {paths}."] if paths else []


def blind_spots(resolver: Resolver, name: str, family: str | None = None) -> Iterator[str]:
    """`family` is that of the languages that can use the name, if it is known."""
    project = resolver.project
    yield from unparsed([resolver], name)

    def is_relevant(record: FileRecord) -> bool:
        language = record.language or languages.language_of(record.path)
        is_related = languages.has_grammar(language) and family in (None, imports.family_of(language))
        return is_related and project.source.wanted(record)

    partial = [record for record in project.mentioning(name) if record.parse_status != "parsed" and is_relevant(record)]
    if paths := first_few(file.path for file in project.stream(partial) if name.encode(errors="replace") in file.text):
        yield f"The name is in files that are not fully parsed, so it may be missed or misread: {paths}."
    if paths := first_few(record.path for record in project.records.values() if record.skipped and is_relevant(record)):
        yield f"Skipped files were not read, and `freshdex files --skipped` says why: {paths}."


def unread(resolvers: Sequence[Resolver]) -> list[str]:
    paths = sorted(path for resolver in resolvers for path in resolver.unread)
    if not paths:
        return []
    return [f"Stopped at the limit of one query, and left out the rest, in {first_few(paths)}. Narrow it with a path."]
