"""The definitions that a user's NAME means: a qualified name, FILE:LINE, or an expression copied from the code."""

from collections.abc import Sequence
from itertools import islice

from freshdex.core.errors import FreshdexError
from freshdex.core.places import file_and_line
from freshdex.core.records import Symbol
from freshdex.core.spelling import alike
from freshdex.languages import has_grammar, marks
from freshdex.languages.base import regex
from freshdex.languages.names import bare_name, split_name
from freshdex.languages.reading import expressions
from freshdex.queries import definitions
from freshdex.queries.graph import by_name, meaning
from freshdex.queries.graph.file import FUNCTIONS, OWNERS, SELF_HOLDERS, TYPES, Declaration, File
from freshdex.queries.graph.meaning import Use
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.graph.values import Instance, Named
from freshdex.queries.source import indexed_file

_MAX_PARTS = 12  # of a name that is looked up part by part
_MAX_FILES = 200  # that are read for a field, or for an expression
_IMPORT_PATH = regex(r"(.+/[^./]+)\.(.+)")
_WORD = regex(expressions.NAME)


def find(resolvers: Sequence[Resolver], text: str) -> list[tuple[Resolver, Declaration]]:
    """In each repository, whatever the query's paths and filters."""
    if place := file_and_line(text.strip()):
        path, line = place
        files = [(one, other) for one in resolvers for other in sorted(one.project.files_named(path))]
        files = files or [(one, other) for one in resolvers for other in alike(path, one.project.records)]
        if not files and len(path.split()) == 1:  # words that end in a number are just a name that nothing has
            raise FreshdexError("not_found", f"{path[:200]!r} is not an indexed file. `freshdex files` lists them.")
        return [(resolver, found) for resolver, other in files for found in _at_line(resolver, other, line)]
    return [(resolver, found) for resolver in resolvers for found in _named(resolver, text)]


def _at_line(resolver: Resolver, path: str, line: int) -> list[Declaration]:
    record = indexed_file(resolver.project.source.snapshot, path)
    if not 1 <= line <= record.lines:
        raise FreshdexError("bad_request", f"{path} has {record.lines:,} lines, so there is no line {line:,}.")
    file = resolver.project.load([record])[0]

    starting = [symbol for symbol in file.symbols if symbol.start_line == line]
    if not starting:
        words = _WORD.findall(file.code, *file.line_starts[line - 1 : line + 1])[:_MAX_PARTS]
        declared = (found for word in words for found in file.variables_on(line, word.decode(errors="replace")))
        if field := next(filter(_is_field, declared), None):
            return [field]
        following = next((symbol for symbol in file.symbols if symbol.start_line > line), None)
        starting = [following] if following and first_line(file, following) <= line else []

    functions = [symbol for symbol in starting if symbol.kind in FUNCTIONS]
    symbol = next(iter(functions or starting), None) or file.symbol_around(line)
    found = file.declaration_of(symbol) if symbol else None
    return [found] if found else []


def first_line(file: File, symbol: Symbol) -> int:
    """That of its decorators, annotations or attributes."""
    if not (declaration := file.declaration_of(symbol)):
        return symbol.start_line
    start = expressions.decorated_start(file.code, file.starts[declaration.node])
    return min(file.line_of(start), symbol.start_line)


def _is_field(declaration: Declaration) -> bool:
    is_member = declaration.scope_role in OWNERS and declaration.role not in ("key", "type_parameter")
    return declaration.holder in SELF_HOLDERS or (is_member and not declaration.imported)


def _named(resolver: Resolver, text: str) -> list[Declaration]:
    parts = split_name(bare_name(text))
    found = _symbols(resolver, text, parts)
    if found or len(parts) > _MAX_PARTS:
        return found
    if len(parts) == 1:
        return _fields(resolver, parts[0])
    return _members(resolver, parts) or _in_package(resolver, bare_name(text)) or _written(resolver, parts)


def _symbols(resolver: Resolver, text: str, parts: list[str]) -> list[Declaration]:
    matches = [
        match for match in definitions.named(text, [resolver.project.whole]) if has_grammar(match.record.language)
    ]
    if len(parts) > 1:  # `app.run` is the module's function, if it has one, and not also a method in that file
        matches = [match for match in matches if match.symbol.scope.rpartition(".")[2] in ("", *parts)] or matches

    files = {file.path: file for file in resolver.project.load(match.record for match in matches)}
    found = [declared for _, record, symbol, _ in matches if (declared := files[record.path].declaration_of(symbol))]
    classes = {(declared.file.family, declared.name) for declared in found if declared.role in TYPES}
    found = [one for one in found if by_name.owner_name(one) != one.name or (one.file.family, one.name) not in classes]
    return meaning.distinct(tuple(map(Named, [one for one in found if one.role != "prototype"] or found)))


def _files_with(resolver: Resolver, *names: str) -> list[File]:
    records = (record for record in resolver.project.mentioning(*names) if has_grammar(record.language))
    return resolver.project.load(islice(records, _MAX_FILES))


def _fields(resolver: Resolver, name: str) -> list[Declaration]:
    found: list[Declaration] = []
    for file in _files_with(resolver, name):
        if name.encode(errors="replace") in file.code:
            found += [
                one for node, role in enumerate(file.roles) if role in OWNERS for one in file.declared(node, name)
            ]
            found += file.attached(name)
    return meaning.distinct(tuple(map(Named, filter(_is_field, found))))


def _members(resolver: Resolver, parts: list[str]) -> list[Declaration]:
    """A field, or what a type inherits."""
    found: list[Declaration] = []
    for owner in _symbols(resolver, ".".join(parts[:-1]), parts[:-1]):
        if owner.file.rules.semantics is None:
            found += meaning.distinct(by_name.member(resolver, owner.file.family, owner.name, parts[-1]))
        elif owner.role in OWNERS:
            found += meaning.distinct(resolver.member(Instance(owner), parts[-1], "any", owner.file))
    return list(dict.fromkeys(found))


def _in_package(resolver: Resolver, text: str) -> list[Declaration]:
    """Go's `example.org/app/store.Open`, of which only the end is a folder."""
    if not (written := _IMPORT_PATH.fullmatch(text)):
        return []
    paths = resolver.project.resolve_import("", "go", written[1])
    return [found for found in _named(resolver, written[2]) if found.file.path in paths] if paths else []


def _written(resolver: Resolver, parts: list[str]) -> list[Declaration]:
    """What `h.store.Open` means in the places where it is written so."""
    found: list[Declaration] = []
    for file in _files_with(resolver, *parts):
        for spelling in (".".join(parts), "::".join(parts)):
            for _, end in marks.whole_words(file.code, spelling.encode(errors="replace"), "_$"):
                kind = "call" if file.rules.call.match(file.code, end) else "use"
                if resolver.may_resolve(file):
                    found += meaning.distinct(
                        meaning.of(resolver, Use(file, end - len(parts[-1].encode()), end, kind)).named
                    )
    return list(dict.fromkeys(found))


def has_place(declaration: Declaration) -> bool:
    """Whether its FILE:LINE means it. That of a parameter or a local variable means the function around it."""
    return declaration.file.symbol_of(declaration) is not None or _is_field(declaration)


def as_symbol(declaration: Declaration) -> Symbol:
    """A field is no symbol in the index, so one is made for it."""
    file = declaration.file
    if symbol := file.symbol_of(declaration):
        return symbol
    is_parameter = declaration.role in ("parameter", "key")
    last_line = declaration.line if is_parameter else file.line_of(file.head_end(declaration.node) - 1)
    scope, kind = declaration.qualified.rpartition(".")[0], "constant" if declaration.role == "variant" else "field"
    return Symbol(declaration.name, scope, kind, declaration.line, last_line, file.line(declaration.line).strip(), "")
