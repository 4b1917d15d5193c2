"""What an answer about uses cannot vouch for. "No caller" makes people delete code, so each blind spot is named."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from operator import itemgetter

from freshdex import languages
from freshdex.core.records import FileRecord
from freshdex.languages import imports, marks
from freshdex.languages.names import FOLDER_STEMS, import_word
from freshdex.queries.blind_spots import described, first_few, is_source, skipped, skipped_source
from freshdex.queries.graph.file import Declaration, File
from freshdex.queries.graph.project import Project
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.source import Source


def narrowed(sources: Sequence[Source]) -> list[str]:
    """The path of a definition is easily given for its uses, and then "no reference" reads as "dead code"."""
    prefixes = first_few(prefix for source in sources for prefix in source.prefixes if prefix)
    return [f"Looked only in {prefixes}, not in the whole repository."] if prefixes else []


def blind_spots(resolver: Resolver, name: str, family: str | None = None, *, found: bool = False) -> Iterator[str]:
    """Of the uses of a name. `family` is that of the languages that can use it, if it is known."""
    project = resolver.project
    holding = _holding(project, name)
    # A template or a settings file may be all that uses a name, unless no name means anything outside its folder.
    is_local = family is not None and languages.LANGUAGES[family].has_folder_scope
    users = [record for record in holding if family is None or record.role != "translation"]
    if not is_local and (paths := _unparsed(project, users, name)):
        yield f"The name is also in files that are not parsed, which grep searches: {paths}."
    yield from _partly_read(project, holding, name, [family] if family else [], found)


def of_definition(project: Project, name: str, families: Collection[str]) -> Iterator[str]:
    """`families` are those of the definitions that were found. With none, any file that holds the name is a lead."""
    holding = [record for record in _holding(project, name) if record.kind != "docs"]
    if paths := _unparsed(project, [one for one in holding if is_source(one) or not families], name):
        yield f"The name is in files that are not parsed, which grep searches: {paths}."
    yield from _partly_read(project, holding, name, families, bool(families))


def of_importers(resolver: Resolver, path: str) -> Iterator[str]:
    word = import_word(path, FOLDER_STEMS)
    family = imports.family_of(resolver.project.records[path].language or languages.language_of(path))
    return of_definition(resolver.project, word, [family]) if word else iter(())


def of_body(definition: Declaration) -> list[str]:
    file = definition.file
    start, end = file.starts[definition.node], file.ends[definition.node]
    is_partial = any(first < end and start < last for first, last in file.facts.errors)
    return [f"{definition.qualified} is not fully parsed, so a call may be missed or misread."] if is_partial else []


def _holding(project: Project, name: str) -> list[FileRecord]:
    """Docs only talk of a name, but for MDX, which uses components."""
    records = filter(project.source.wanted, project.mentioning(name))
    return [one for one in records if one.kind != "docs" or (name[:1].isupper() and one.path.lower().endswith(".mdx"))]


def _unparsed(project: Project, records: list[FileRecord], name: str) -> str:
    """The first few that have the name where no parser looked. Source comes first."""
    unparsed = [record for record in records if not languages.is_parsed_whole(record.language)]
    unparsed.sort(key=lambda record: (not is_source(record), record.language == "text"))
    files = (file for record in unparsed for file in project.stream([record]))
    return first_few(file.path for file in files if _has_unparsed_use(file, name))


def _has_unparsed_use(file: File, name: str) -> bool:
    if file.record.kind == "docs":
        return f"<{name}".encode() in file.text
    if file.rules.is_template:
        return next(marks.in_strings(file.text, file.facts.marks, name), None) is not None
    return any(marks.uses(file.text, b"", name, file.language))


def _partly_read(
    project: Project, holding: list[FileRecord], name: str, families: Collection[str], found: bool
) -> Iterator[str]:
    """Where something was `found`, a syntax error counts only if the name is in it. Else it counts anywhere."""

    def is_related(record: FileRecord) -> bool:
        language = record.language or languages.language_of(record.path)
        return not families or not languages.has_grammar(language) or imports.family_of(language) in families

    partial = [one for one in holding if one.parse_status not in ("parsed", "no_grammar") and is_related(one)]
    places = (_place_of_doubt(file, name, found) for record in partial for file in project.stream([record]))
    if listed := first_few(filter(None, places)):
        yield f"The name is in files that are not fully parsed, so it may be missed or misread: {listed}."
    yield from skipped(record for record in skipped_source(project.source) if is_related(record))


def _place_of_doubt(file: File, name: str, only_in_errors: bool) -> str | None:
    starts = [start for start, _ in marks.uses(file.text, b"", name, file.language)]
    if starts and file.record.parse_status != "errors":
        return described(file.record)

    errors = file.facts.errors
    defined = file.name_ends[0]
    for start in starts:
        after = bisect_right(errors, start, key=itemgetter(0))
        if after and start < errors[after - 1][1] and start + len(name.encode()) not in defined:
            return f"{file.path}:{file.line_of(start)}"
    return file.path if starts and not only_in_errors else None


def unread(resolvers: Sequence[Resolver]) -> list[str]:
    paths = sorted(path for resolver in resolvers for path in resolver.unread)
    if not paths:
        return []
    return [f"Stopped at the limit of one query, and left out the rest, in {first_few(paths)}. Narrow it with a path."]
