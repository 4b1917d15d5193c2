"""GraphQL's schemas and operations."""

from collections.abc import Iterator

from freshdex.languages import base, lookup, scanning
from freshdex.languages.base import Found

_LITERAL = base.regex(rb'(?P<comment>#.*|"""(?s:.*?)(?:(?<!\\)"""|\Z))|(?P<string>"(?:[^"\\\n]|\\.)*+"?)')
_IMPORT = base.regex(rb"""(?m)^# ?import\b[^"'\n]*+(["'].*["'])""")
_SPREAD = base.regex(rb"\.\.\.\s*+(?!on\b)(\w+)")
_DEFINITION = base.regex(
    rb"(?<![\w@$])(?P<extend>extend\s++)?"
    rb"(?P<keyword>type|interface|input|enum|union|scalar|directive|fragment|query|mutation|subscription)"
    rb"\s++@?(?P<name>\w++)"
)
_FIELD = base.regex(rb"(?<![\w@])(\w++)\s*+(\( *+\))?\s*+:\s*+(?:\w++|\[ *+\])!?")
_ENUM_VALUE = base.regex(rb"(?<![\w@])(\w++)()")
_ROLES = {
    b"type": "class",
    b"interface": "interface",
    b"input": "struct",
    b"enum": "enum",
    b"union": "type",
    b"scalar": "type",
    b"directive": "macro",
}


def _read(source: bytes) -> Iterator[Found]:
    code = scanning.Code(source, (_as_description(source, found) for found in scanning.literals(source, _LITERAL)))
    yield from code.literals
    yield from (Found("import", found.span(), found.span(1)) for found in _IMPORT.finditer(source))
    yield from (Found("call", found.span(1)) for found in _SPREAD.finditer(code.text))

    top = code.level((0, len(source)))
    for found, limit in scanning.with_limits(_DEFINITION.finditer(top), len(top)):
        body = max(top.find(b"{", found.end(), limit), 0)
        end = code.closing(body) if body else found.start() + len(top[found.start() : limit].rstrip())
        role = _ROLES.get(found["keyword"], "function")
        yield Found("extension" if found["extend"] else role, (found.start(), end), found.span("name"), body)
        if body and role != "function":
            yield from _members(code, code.inside(body), role == "enum")


def _as_description(source: bytes, literal: Found) -> Found:
    """A string that begins a line is documentation."""
    start = literal.span[0]
    begins_line = source[max(start - 80, 0) : start].rstrip(b" \t")[-1:] in b"\n"
    return literal._replace(role="comment") if begins_line else literal


def _members(code: scanning.Code, span: base.Span, is_enum: bool) -> Iterator[Found]:
    for found in (_ENUM_VALUE if is_enum else _FIELD).finditer(code.level(span)):
        role = "constant" if is_enum else "method" if found[2] else "property"
        yield Found(role, scanning.shifted(found.span(), span[0]), scanning.shifted(found.span(1), span[0]))


LANGUAGE = base.Language(
    files=".graphql .graphqls .gql",
    read=_read,
    doc_opener=base.regex(r'"(?:"")?'),
    doc_closer=base.regex(r'"(?:"")?\Z'),
    call=base.NO_CALL,
    resolve_import=lookup.by_path,
)
