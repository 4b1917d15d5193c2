"""Names in strings, templates and settings files. No compiler checks these, so a rename breaks them silently."""

from collections.abc import Iterator
from typing import NamedTuple

from freshdex.languages import has_grammar, is_parsed_whole, lookup, marks
from freshdex.languages.base import regex
from freshdex.languages.names import split_name
from freshdex.languages.reading import expressions
from freshdex.queries.graph import meaning, names, types
from freshdex.queries.graph.file import Declaration, File
from freshdex.queries.graph.meaning import Use
from freshdex.queries.graph.resolver import Resolver
from freshdex.queries.graph.values import Library, Module

_REACH = 300  # bytes around a name in which its context is looked for
_PATH_BEFORE = regex(rb"[\w./:#$-]*\Z")
_PATH_AFTER = regex(rb"(?:[\w/-]|[.:#$]+(?=\w))*")
_DOTTED = regex(r"[A-Za-z_]\w*(?:(?:::|[.:#$])[A-Za-z_]\w*)+")
_IN_TEMPLATE = regex(rb"(?s)(?:\{\{|\{%|<%)(?:(?!\}\}|%\}|%>).)*\Z|\$\{[^}]*\Z")
# Functions whose string argument is a name in the code, or the name of a route.
_TAKES_NAME = regex(
    rb"\b(?:[gs]etattr|hasattr|delattr|patch\.object|spyOn|get(?:Declared)?(?:Method|Field)|(?:Method|Field)ByName"
    rb"|reverse|reverse_lazy|redirect|url_for|cast|TypeVar|ForwardRef)\Z"
)
_COMPOUND = regex(r"[^\W_]_[^\W_]|[a-z][A-Z]")
_NAMES_ROUTE = regex(rb"\b(?:re_)?path\Z")
_QUOTES = (b'"', b"'", b"`")


class Mention(NamedTuple):
    use: Use
    written: str  # the whole name or path that it is part of


def _occurrences(resolver: Resolver, word: str) -> Iterator[tuple[Mention, bool]]:
    """Each in a string or in a file that is not parsed, and whether it has quotes of its own."""
    project, encoded = resolver.project, word.encode(errors="replace")
    records = [record for record in project.mentioning(word) if record.kind != "docs" and project.source.wanted(record)]
    for file in project.stream(records):
        text = file.text
        if has_grammar(file.language):
            starts = marks.in_strings(text, file.facts.marks, word)
        else:
            starts = (start for start, _ in marks.whole_words(text, encoded, "_"))

        for start in starts:
            before = _PATH_BEFORE.search(text, max(start - _REACH, 0), start)
            after = _PATH_AFTER.match(text, start + len(encoded), start + len(encoded) + _REACH)
            assert before and after  # both match nothing too
            first, last = before.start(), after.end()
            is_quoted = text[first - 1 : first] in _QUOTES and text[last : last + 1] == text[first - 1 : first]
            use = Use(file, start, start + len(encoded), "string")
            yield Mention(use, text[first:last].decode(errors="replace")), is_quoted


def of_name(resolver: Resolver, name: str, *, bare_too: bool = False) -> Iterator[Mention]:
    """With `bare_too`, each string that is just the name, if that has several words: `fields = ["is_archived"]`."""
    is_telling = bare_too and bool(_COMPOUND.search(name))
    for mention, is_quoted in _occurrences(resolver, name):
        file, start, written = mention.use.file, mention.use.start, mention.written
        is_parsed = is_parsed_whole(file.language)
        if is_parsed and not is_quoted:
            continue

        if not name.replace("$", "_").isidentifier():  # such as a route's name
            is_meant = written == name or written.endswith(f":{name}")
        elif not is_parsed and _IN_TEMPLATE.search(file.text, max(start - _REACH, 0), start):
            is_meant = written == name or bool(_DOTTED.fullmatch(written))
        elif written == name:
            is_meant = is_parsed and (is_telling or _is_taken_as_name(file, start - 1))
        else:  # a word that only begins it is more likely a file's name, or a host's
            is_path = bool(_DOTTED.fullmatch(written)) and (name in split_name(written)[1:] or name[0].isupper())
            is_meant = is_path and (is_quoted or file.record.kind == "config")
        if is_meant:
            yield mention


def _is_taken_as_name(file: File, quote: int) -> bool:
    code = file.code
    listing = code.rfind(b"[", 0, quote)
    if code.endswith((b"__all__ = [", b"__all__ += ["), 0, listing + 1) and code.find(b"]", listing, quote) < 0:
        return True
    if (opener := expressions.enclosing_call(code, quote)) is None:
        return False
    pattern = _NAMES_ROUTE if code.endswith(b"name=", 0, quote) else _TAKES_NAME
    return bool(pattern.search(code, max(opener - 30, 0), opener))


def of_file(resolver: Resolver, path: str) -> Iterator[Mention]:
    """Its path, or the end of its path, in quotes."""
    for mention, is_quoted in _occurrences(resolver, path.rpartition("/")[2]):
        beside = lookup.join(mention.use.file.path.rpartition("/")[0], mention.written)
        if is_quoted and (beside == path or f"/{path}".endswith(f"/{mention.written}")):
            yield mention


def doubt(resolver: Resolver, mention: Mention, definition: Declaration) -> str | None:
    """None if it names something else. A dotted path is followed as Python would import it."""
    file, parts = definition.file, split_name(mention.written)
    is_variable = not is_parsed_whole(mention.use.file.language) and definition.name not in parts[1:]
    if is_variable and file.rules.semantics and types.owners(resolver, definition):
        return None  # a template writes a member after a dot
    parts = parts[: parts.index(definition.name) + 1] if definition.name in parts else parts
    for length in range(len(parts) - 1, 0, -1) if file.semantics.has_submodules else ():
        module = ".".join(parts[:length])
        if paths := resolver.project.resolve_import("", file.language, module):
            start = (Module(tuple(paths), file, module),)
            values = names.follow_path(resolver, file, start, tuple(parts[length:]), "any")
            if found := meaning.distinct(values):
                return "" if any(meaning.is_same(other, definition) for other in found) else None
            if values and all(isinstance(value, Library) for value in values):
                return None
            break
    return "a name in a string"
