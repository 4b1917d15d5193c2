"""Who uses a name, and who imports a file. Both come from what the parser marked, so nothing is parsed here."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from freshdex import languages
from freshdex.api.operations import References
from freshdex.api.query import Query
from freshdex.core.errors import FreshdexError
from freshdex.core.places import file_and_line
from freshdex.core.records import FileRecord
from freshdex.core.results import Hit, Results
from freshdex.languages import marks
from freshdex.languages.names import bare_name, split_name
from freshdex.languages.reading import expressions
from freshdex.queries import definitions
from freshdex.queries.graph import aliases, edges, meaning, notes, relations, strings, targets
from freshdex.queries.graph.file import Declaration, File
from freshdex.queries.graph.meaning import Use
from freshdex.queries.graph.relations import Link, Row
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.graph.values import Library
from freshdex.queries.source import Packed, Source, after_offset, page

_STRENGTH = ("use", "import", "call")  # a line with several kinds is shown as the last of them
_FIELDS = 3  # packed for each line with a use: the name's start and end, and the strength


def references(request: References, query: Query, sources: Sequence[Source]) -> Results:
    if request.relation != "refs":
        return relations.related(request, query, sources)
    if request.to is not None or (request.depth or 1) > 1:
        raise FreshdexError("bad_request", "depth and to need a relation: callers, callees or impls.")

    text, resolvers = request.name.strip(), list(map(Resolver, sources))
    if named := [(one, paths) for one in resolvers if (paths := one.project.files_named(text))]:
        hits = chain(
            (hit for resolver, paths in named for hit in _importers(resolver, paths)),
            (hit for resolver, paths in named for hit in _file_mentions(resolver, paths)),
        )
        remark = f"Imports of {', '.join(sorted(named[0][1])[:3])} are judged by their paths."
        unseen = [note for resolver, paths in named for note in notes.of_importers(resolver, min(paths))]
        return page(query, hits, notes=(*notes.narrowed(sources), remark, *unseen))

    parts = [part.encode(errors="replace").decode() for part in split_name(bare_name(text))]
    if len(parts) == 1 and not file_and_line(text):
        return _of_bare_name(query, resolvers, parts[0])
    if found := targets.find(resolvers, text):
        return _of_definitions(query, resolvers, found)
    if file_and_line(text):
        return relations.undefined(query, text, resolvers)
    if "/" in text and languages.language_of(text) != "text":
        raise FreshdexError("not_found", f"{text[:200]!r} is not an indexed file. `freshdex files` lists them.")
    return _as_written(query, resolvers, parts)


def _hit(resolver: Resolver, use: Use, target: str | None) -> Hit:
    return relations.use_hit(resolver, use, certain=target is not None, target=target)


def _one_a_line(uses: Iterator[Use]) -> list[Use]:
    return list({(use.file.path, use.file.line_of(use.start)): use for use in uses}.values())


# A file.


def _importers(resolver: Resolver, paths: set[str]) -> Iterator[Hit]:
    source, resolve = resolver.project.source, resolver.project.resolve_import
    facts = source.snapshot.facts([record.id for record in source.files])
    for record in source.files:
        modules = facts[record.id].imports if record.id in facts else []
        found = {
            line: min(imported)
            for module, line in modules
            if (imported := paths.intersection(resolve(record.path, record.language, module)))
        }
        lines = source.text(record.id).split(b"\n") if found else []
        for number in sorted(found):
            more = {"kind": "import", "depth": 1, "certain": True, "target": f"{found[number]}:1"}
            yield source.hit(record, number, number, None, lines[number - 1].decode(), 1.0, **more)


def _file_mentions(resolver: Resolver, paths: set[str]) -> Iterator[Hit]:
    uses = (mention.use for path in sorted(paths) for mention in strings.of_file(resolver, path))
    return (_hit(resolver, use, None) for use in _one_a_line(uses))


# A qualified name.


def _of_definitions(query: Query, resolvers: list[Resolver], found: list[tuple[Resolver, Declaration]]) -> Results:
    shown = found[: relations.MAX_DEFINITIONS]
    in_code, in_strings, remarks = list[list[Row]](), list[Row](), list[str]()
    for resolver, definition in shown:
        uses = edges.incoming(resolver, definition, edges.ALL_USES)
        links = relations.one_a_line(Link(use, definition, None, doubt) for use, _, doubt in uses.edges)
        in_code.append([Row(resolver, link) for link in links])
        in_strings += [Row(resolver, link) for link in relations.one_a_line(_mentions(resolver, definition))]
        remarks += notes.blind_spots(resolver, definition.name, definition.file.family, found=bool(links))
        if uses.other_meanings and len(found) == 1:
            remarks.append(f"Left out, as they mean something else of that name: {uses.other_meanings:,}.")

    rows = relations.certain_first(list(chain(*in_code))) + relations.certain_first(in_strings)
    remarks[:0] = notes.narrowed([one.project.source for one in resolvers]) + relations.ambiguity(
        query.text, found, in_code
    )
    hits = (relations.hit_of(*row) for row in rows[query.offset :])
    return page(query, hits, len(rows), notes=tuple(dict.fromkeys(remarks + notes.unread(resolvers))))


def _mentions(resolver: Resolver, definition: Declaration) -> Iterator[Link]:
    for mention in strings.of_name(resolver, definition.name, bare_too=True):
        if (doubt := strings.doubt(resolver, mention, definition)) is not None:
            yield Link(mention.use, definition, None, doubt)


def _as_written(query: Query, resolvers: list[Resolver], parts: list[str]) -> Results:
    """A name that is not defined here may be a library's, such as `json.dumps`."""
    hits: list[Hit] = []
    for resolver in resolvers:
        files = resolver.project.stream(_candidates(resolver, parts[-1]))
        uses = (
            use for file in files for use in edges.uses_in(file, parts[-1]) if _is_qualified(resolver, use, parts[-2])
        )
        mentions = (
            one.use for one in strings.of_name(resolver, parts[-1]) if split_name(one.written)[-2:] == parts[-2:]
        )
        hits += [_hit(resolver, use, None) for use in _one_a_line(uses) + _one_a_line(mentions)]

    near = {} if hits else definitions.suggestions(query.text, [resolver.project.whole for resolver in resolvers])
    remarks = notes.narrowed([resolver.project.source for resolver in resolvers])
    remarks.append(f"No definition was found, so only uses of {'.'.join(parts[-2:])[:80]} were matched, by name.")
    remarks += [note for resolver in resolvers for note in notes.blind_spots(resolver, parts[-1])]
    return page(query, hits, notes=(*remarks, *near.pop("notes", ()), *notes.unread(resolvers)), **near)


def _is_qualified(resolver: Resolver, use: Use, qualifier: str) -> bool:
    code = use.file.code
    if (end := expressions.receiver_end(code, use.start)) and code[
        expressions.name_start(code, end) : end
    ] == qualifier.encode():
        return True
    named = meaning.of(resolver, use).named if resolver.may_resolve(use.file) else ()
    return any(isinstance(value, Library) and value.name == f"{qualifier}.{use.name}" for value in named)


# A bare name.


def _of_bare_name(query: Query, resolvers: list[Resolver], name: str) -> Results:
    """Every use of the name. Only those that are shown are resolved, as there can be millions."""
    by_source = {id(resolver.project.source): resolver for resolver in resolvers}
    files: list[tuple[Source, FileRecord, Packed]] = []
    mentions: list[tuple[Resolver, Use]] = []
    for resolver in resolvers:
        files += _uses_by_file(resolver, name)
        mentions += [
            (resolver, use) for use in _one_a_line(one.use for one in strings.of_name(resolver, name, bare_too=True))
        ]

    in_code = sum(len(uses) for _, _, uses in files) // _FIELDS
    rest = after_offset(files, query.offset * _FIELDS)
    hits = chain(
        (hit for source, record, uses in rest for hit in _hits(by_source[id(source)], record, uses)),
        (_hit(resolver, use, None) for resolver, use in islice(mentions, max(query.offset - in_code, 0), None)),
    )
    remarks = notes.narrowed([resolver.project.source for resolver in resolvers])
    remarks.append(f"Matched by name: other things called {name[:80]} are included. Qualify it, or give FILE:LINE.")
    remarks += [note for resolver in resolvers for note in notes.blind_spots(resolver, name, found=in_code > 0)]
    return page(query, hits, in_code + len(mentions), notes=tuple(remarks))


def _candidates(resolver: Resolver, name: str) -> list[FileRecord]:
    project = resolver.project
    return [
        one for one in project.mentioning(name) if languages.has_grammar(one.language) and project.source.wanted(one)
    ]


def _uses_by_file(resolver: Resolver, name: str) -> list[tuple[Source, FileRecord, Packed]]:
    source, project = resolver.project.source, resolver.project
    renamed: dict[str, list[Use]] = {}
    packed: dict[FileRecord, Packed] = {}
    may_be_renamed = any(languages.LANGUAGES[record.language].is_component for record in project.definers(name))
    for file in project.stream(_candidates(resolver, name)):
        packed[project.current(file)] = _pack(file, _plain_uses(file, name))
        may_be_renamed = may_be_renamed or aliases.may_rename(file, name)

    for use in _under_aliases(resolver, name) if may_be_renamed else ():
        renamed.setdefault(use.file.path, []).append(use)
    for uses in renamed.values():
        file = uses[0].file
        every = sorted([*_plain_uses(file, name), *((use.start, use.end, use.kind) for use in uses)])
        packed[project.current(file)] = _pack(file, iter(every))
    return [
        (source, record, packed[record]) for record in sorted(packed, key=lambda one: (one.kind != "code", one.path))
    ]


def _plain_uses(file: File, name: str) -> Iterator[tuple[int, int, str]]:
    size = len(name.encode())
    return ((start, start + size, kind) for start, kind in marks.uses(file.text, file.facts.marks, name, file.language))


def _under_aliases(resolver: Resolver, name: str) -> Iterator[Use]:
    for _, definition in targets.find([resolver], name)[: relations.MAX_DEFINITIONS]:
        places = [(file, other) for file, other in aliases.spellings(resolver, definition) if other != name]
        yield from (edge.use for edge in edges.uses_at(resolver, definition, places, edges.ALL_USES).edges)


def _pack(file: File, uses: Iterator[tuple[int, int, str]]) -> Packed:
    packed, line_end = array("I"), -1
    for start, end, kind in uses:
        strength = _STRENGTH.index(kind)
        if start > line_end:
            packed.extend((start, end, strength))
            line_end = found if (found := file.text.find(b"\n", start)) >= 0 else len(file.text)
        elif strength > packed[-1]:
            packed[-_FIELDS:] = array("I", (start, end, strength))
    return packed


def _hits(resolver: Resolver, record: FileRecord, packed: Packed) -> Iterator[Hit]:
    file = resolver.project.load([record])[0]
    for start, end, strength in zip(*(packed[field::_FIELDS] for field in range(_FIELDS)), strict=True):
        use = Use(file, start, end, _STRENGTH[strength])
        meant = edges.only_meaning(resolver, use) if resolver.may_resolve(file) else None
        yield _hit(resolver, use, meant.place if meant else None)
