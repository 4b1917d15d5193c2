"""Protocol Buffers."""

from collections.abc import Iterator

from freshdex.languages import base, lookup, scanning
from freshdex.languages.base import Found

_LITERAL = base.regex(
    rb"""(?P<comment>//.*|/\*(?s:.*?)(?:\*/|\Z))|(?P<string>"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?)"""
)
_IMPORT = base.regex(rb'\bimport\s+(?:(?:public|weak|option)\s+)?("+)')
_STATEMENT = base.regex(
    rb"\b(?P<keyword>message|enum|service|oneof|extend|group)\s++(?P<name>[\w.]++)[\s=\d]*+(?P<body>\{) *+\}"
    rb"|\brpc\s++(?P<method>\w++)[^;{\n]*+(?:\n\s*+returns[^;{\n]*+)?\s*+(?:;|\{ *+\})?"
    rb"|\b(?:option|reserved|extensions)\s[^;\n]*+"
    rb"|(?<![\w.])(?:[\w.]++(?:\s*+<[^<>]*+>\s*+|[ \t]++)){0,2}"
    rb"(?P<field>\w++)\s*+=\s*+-?\d\w*+\s*+(?:\[ *+\]\s*+)?;?"
)
_ROLES = {b"message": "struct", b"group": "struct", b"enum": "enum", b"service": "interface", b"extend": "extension"}


def _read(source: bytes) -> Iterator[Found]:
    code = scanning.Code(source, scanning.literals(source, _LITERAL))
    yield from code.literals
    yield from (Found("import", found.span(), found.span(1)) for found in _IMPORT.finditer(code.text))
    yield from _definitions(code, (0, len(source)), "property", 0)


def _definitions(code: scanning.Code, span: base.Span, field_role: str, depth: int) -> Iterator[Found]:
    start = span[0]
    for found in _STATEMENT.finditer(code.level(span)):
        whole = start + found.start(), start + found.start() + len(found[0].rstrip())
        if found["method"]:
            yield Found("method", whole, scanning.shifted(found.span("method"), start))
        elif found["field"]:
            yield Found(field_role, whole, scanning.shifted(found.span("field"), start))
        elif found["keyword"] and depth < scanning.MAX_DEPTH:
            name, body = scanning.shifted(found.span("name"), start), start + found.start("body")
            role = _ROLES.get(found["keyword"])
            # The fields of a oneof belong to the message, so it is made to end before them.
            yield Found(role, whole, name, body) if role else Found("property", (whole[0], body), name)
            yield from _definitions(code, code.inside(body), "constant" if role == "enum" else "property", depth + 1)


LANGUAGE = base.Language(files=".proto", read=_read, call=base.NO_CALL, resolve_import=lookup.by_path)
