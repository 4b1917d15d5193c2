"""The name at a place in a file, and the definitions that it means there."""

from typing import NamedTuple

from freshdex.languages.base import regex
from freshdex.queries.graph import edges, meaning
from freshdex.queries.graph.file import Declaration, File
from freshdex.queries.graph.resolver import Resolver

_NAME = regex(rb"[#$]?[\w$\x80-\xff]+[?!]?")
_MAX_COLUMNS = 4000


class Meant(NamedTuple):
    name: str  # as its definition spells it, with a mark such as `!` or `#` if that is part of it
    definitions: list[Declaration]


def meant(resolver: Resolver, file: File, line: int, column: int) -> Meant:
    """`column` counts characters from 0. The name is the first that ends after it."""
    text = file.line(line)[:_MAX_COLUMNS] if 0 < line < len(file.line_starts) else ""
    offset = len(text[:column].encode())
    if not (written := next((found for found in _NAME.finditer(text.encode()) if found.end() > offset), None)):
        return Meant("", [])

    line_start, marked = file.line_starts[line - 1], written[0].decode(errors="replace")
    # A mark may belong to the name, as in `save!`, or to the syntax around it, as in `value!` and `$variable`.
    spellings = list(dict.fromkeys((marked, marked.rstrip("?!"), marked.lstrip("#$"), marked.strip("#$?!"))))
    for name in filter(None, spellings):
        start = line_start + written.start() + marked.index(name)
        if found := _defined_at(file, line, start, name) or _used_at(resolver, file, start, name):
            return Meant(found[0].name or name, found)

    defined = (name for name in spellings if name and resolver.project.definers(name))
    return Meant(next(defined, marked if file.language in ("ruby", "elixir") else marked.rstrip("?!")), [])


def _defined_at(file: File, line: int, start: int, name: str) -> list[Declaration]:
    declared = [*file.named(name), *file.variables_on(line, name)]
    return [declaration for declaration in declared if declaration.offset == start][:1]


def _used_at(resolver: Resolver, file: File, start: int, name: str) -> list[Declaration]:
    use = next((use for use in edges.uses_in(file, name) if use.start == start), None)
    return meaning.distinct(meaning.of(resolver, use).named) if use and file.count else []
