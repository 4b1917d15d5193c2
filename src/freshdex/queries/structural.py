"""`grep --structural`: the code that has the shape of an ast-grep pattern."""

import re
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

from freshdex import languages
from freshdex.api.operations import Grep
from freshdex.api.query import Query
from freshdex.core.errors import FreshdexError
from freshdex.core.records import FileRecord, StructuralMatch
from freshdex.core.results import Hit, Results
from freshdex.queries import blind_spots
from freshdex.queries.source import Source, enclosing, page
from freshdex.queries.workers import Workers

_LANGUAGES = frozenset(
    {"astro", "bash", "c", "cpp", "csharp", "dart", "elixir", "go", "haskell", "hcl", "java", "javascript", "kotlin"}
    | {"lua", "php", "python", "ruby", "rust", "scala", "svelte", "swift", "tsx", "typescript", "vue", "zig"}
)
_ONLY_IF_NAMED = frozenset({"css", "html", "json", "markdown", "nix", "yaml"})  # most code is some valid YAML
_OF_TEXT = ("fixed", "ignore_case", "word", "invert", "whole_line", "smart_case")
_METAVARIABLE = re.compile(r"\$+[A-Z_][A-Z0-9_]*")
_BATCH = 200


def check(request: Grep) -> None:
    if find_spec("ast_grep_py") is None:
        raise FreshdexError("bad_request", "Structural patterns need an extra: pip install 'freshdex[structural]'.")
    if given := [name for name in _OF_TEXT if getattr(request, name)]:
        raise FreshdexError("bad_request", f"{given[0]} is for patterns of text. Leave it out, or `structural`.")


def may_match(pattern: str, text: bytes) -> bool:
    """Whether the text has the pattern's literal words. Some languages take keywords in any case."""
    lower = text.lower()
    return all(
        word in lower for word in re.findall(rb"\w+", _METAVARIABLE.sub(" ", pattern).encode(errors="replace").lower())
    )


def grep(request: Grep, query: Query, sources: Sequence[Source], workers: Workers) -> Results:
    check(request)
    pattern = request.pattern.replace("\r\n", "\n").strip().encode(errors="replace").decode()
    named = {one for name in query.languages if name[:1] != "!" for one in languages.canonical(name)}
    known = _LANGUAGES | (_ONLY_IF_NAMED & named)

    found: list[tuple[Source, FileRecord, list[StructuralMatch]]] = []
    unread, refusals, valid_in = list[str](), dict[str, str](), set[str]()
    for source in sources:
        candidates = [
            record for record, text in _texts(source, _source_files(source, known)) if may_match(pattern, text)
        ]
        unread += [f"{one.path} (ast-grep lacks its language)" for one in candidates if one.language not in known]
        candidates = [record for record in candidates if record.language in known]
        jobs = ((record.path, text, record.language, pattern) for record, text in _texts(source, candidates))
        for record, outcome in zip(candidates, workers.map("structural.find", jobs), strict=True):
            if outcome is None:
                unread.append(f"{record.path} (too slow or hard to parse)")
            elif isinstance(outcome, str):
                refusals[record.language] = outcome
            else:
                valid_in.add(record.language)
                found += [(source, record, outcome[: request.max_count])] if outcome[: request.max_count] else []

    if not valid_in:
        _check_pattern(pattern, sources, known, refusals, workers)
    notes = [f"Not searched: {blind_spots.first_few(unread)}."] if unread else []
    if (invalid := sorted(refusals.keys() - valid_in)) and not found:
        notes.append(f"The pattern is not valid in {', '.join(invalid)}.")
    notes += blind_spots.skipped(record for source in sources for record in blind_spots.skipped_source(source))

    if request.per_file:
        files = (_file_hit(*file) for file in found[query.offset :])
        return page(query, files, len(found), notes=tuple(notes))
    return page(query, (hit for file in found for hit in _hits(*file, request)), notes=tuple(notes))


def _source_files(source: Source, known: frozenset[str]) -> list[FileRecord]:
    return [one for one in source.files if not one.skipped and (one.language in known or blind_spots.is_source(one))]


def _texts(source: Source, records: list[FileRecord]) -> Iterator[tuple[FileRecord, bytes]]:
    for start in range(0, len(records), _BATCH):
        batch = records[start : start + _BATCH]
        texts = dict(source.snapshot.texts([record.id for record in batch]))
        yield from ((record, texts[record.id]) for record in batch)


def _check_pattern(
    pattern: str, sources: Sequence[Source], known: frozenset[str], refusals: dict[str, str], workers: Workers
) -> None:
    """Raises unless it is valid in a language of the files that have its words, or with none, of any files."""
    if not refusals:
        present = sorted({record.language for source in sources for record in source.files} & known)
        outcomes = workers.map("structural.find", [("", b"", language, pattern) for language in present])
        refusals = {name: outcome for name, outcome in zip(present, outcomes, strict=True) if isinstance(outcome, str)}
        if len(refusals) < len(present):
            return
    if refusals:
        cause, names = refusals[min(refusals)], ", ".join(sorted(refusals))
        cure = "Write one whole expression or statement, with $NAME for a node and $$$ for several."
        raise FreshdexError("bad_pattern", f"Bad pattern in {names}: {cause[0].lower()}{cause[1:]}. {cure}")


def _file_hit(source: Source, record: FileRecord, matches: list[StructuralMatch]) -> Hit:
    return source.hit(record, matches[0].start_line, matches[0].start_line, None, "", count=len(matches))


def _hits(source: Source, record: FileRecord, matches: list[StructuralMatch], request: Grep) -> Iterator[Hit]:
    before, after = request.lines_around
    lines = source.text(record.id).decode().removesuffix("\n").split("\n")
    symbols = enclosing(source.facts(record.id).symbols, [match.start_line for match in matches])
    for (first, start, last, end, captures), symbol in zip(matches, symbols, strict=True):
        own = lines[first - 1 : last]
        if request.only_matching:
            own[-1] = own[-1][:end]
            own[0] = own[0][start:]
        yield source.hit(
            record,
            first,
            last,
            symbol.qualified if symbol else None,
            "\n".join(own),
            column=start + 1,
            captures=captures,
            before=tuple(lines[max(first - 1 - before, 0) : first - 1]),
            after=tuple(lines[last : last + after]),
        )
