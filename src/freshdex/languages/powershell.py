"""PowerShell."""

import re
from collections.abc import Iterator
from functools import cache

from freshdex.languages import base, lookup, scanning
from freshdex.languages.base import Found

_TOKEN = base.regex(
    rb"`(?s:.)|\$\{[^}\n]*+\}|(?P<comment><#(?s:.*?)(?:#>|\Z)|(?<![\w/])#.*)"
    rb"|(?P<string>@'[ \t]*+\n(?s:.*?)(?<=\n)'@|'(?:[^']|'')*+')|(?P<error>')"
    rb'|(?P<quote>@"(?=[ \t]*+\n)|")|(?P<opener>\()|(?P<closer>\))'
)
_HEAD = base.regex(
    rb"(?im)(?:^|[;{}])[ \t]*+((function|filter|workflow|configuration|class|enum)\s++"
    rb"(?:(?:global|script|local|private):)?([\w\x80-\xff][^\s(){};:=]*+))(?:\s*+:[^{;\n]*+)?\s*+"
)
_SPACE = base.regex(rb"\s*+")
# These two match in a level, where brackets are empty.
_MEMBER = base.regex(
    rb"(?i)(?<!\w)(?:(?:static|hidden)\s++|\[ *+\]\s*+){0,20}+"
    rb"(?:\$(\w++)(?:[ \t]*+=[^;\n]*+)?|(\w++)\s*+\( *+\)\s*+(?::\s*+base\s*+\( *+\)\s*+)?(\{) *+\})"
)
_VARIABLE = base.regex(rb"(?im)^[ \t]*+((?:\[ *+\] ?)?\$(?:(?:global|script):)?(?!null\b)(\w++)[ \t]*+=.*+)")
_ENUM_VALUE = base.regex(rb"([A-Za-z_]\w*+)(?:[ \t]*+=[^;\n]*+)?")
_COMMAND = base.regex(
    rb"(?im)(?:^|[;{(|=&]|\b(?:return|in)\b)[ \t]*+(?:\.[ \t]++)?([A-Za-z_][\w-]*+)(?![ \t]*+[=.:\\])"
)
_IMPORT = base.regex(rb"(?im)^[ \t]*+((?:\.|&|Import-Module|using[ \t]++module)[ \t]++.*+)")
_MODULE = base.regex(
    rb"(?i)([\w$:./\\-]+?\.ps[dm]?1)\b|module[ \t]++(?:-Name[ \t]++)?[\"']?([A-Za-z.][\w./\\-]*+)(?!:)"
)


@cache
def _rest_of(quote: bytes) -> re.Pattern[bytes]:
    if quote == b'"':
        return re.compile(rb'(?:[^"`$]|`(?s:.)|""|\$(?!\())*+(?:(?P<code>\$\()|"?)')
    return re.compile(rb'(?:[^\n`$]|`.?|\$(?!\()|\n(?!"@))*+(?:(?P<code>\$\()|\n"@|)')


def _read(source: bytes) -> Iterator[Found]:
    code = scanning.Code(source, scanning.interpolating_literals(source, _TOKEN, _rest_of))
    yield from code.literals
    yield from (Found("call", found.span(1)) for found in _COMMAND.finditer(code.text))
    for found in _IMPORT.finditer(code.text):
        if module := _MODULE.search(source, found.start(1), min(found.end(1), found.start(1) + base.MAX_NAME)):
            yield Found("import", found.span(1), module.span(module.lastindex or 0))

    assigned = set()
    for found in _VARIABLE.finditer(code.level((0, len(source)))):
        if found[2].lower() not in assigned:
            assigned.add(found[2].lower())
            yield Found("variable", (found.start(1), found.start(1) + len(found[1].rstrip())), found.span(2))

    for found in _HEAD.finditer(code.text):
        body, keyword = found.end(), found[2].lower().decode()
        if code.text.startswith(b"(", body) and (gap := _SPACE.match(code.text, code.closing(body))):
            body = gap.end()
        if code.text.startswith(b"{", body):
            role = keyword if keyword in ("class", "enum") else "function"
            yield Found(role, (found.start(1), code.closing(body)), found.span(3), body)
            yield from _members(code, code.inside(body), role) if role != "function" else ()


def _members(code: scanning.Code, span: base.Span, role: str) -> Iterator[Found]:
    start = span[0]
    for found in (_ENUM_VALUE if role == "enum" else _MEMBER).finditer(code.level(span)):
        whole = start + found.start(), start + found.start() + len(found[0].rstrip())
        if found[1]:
            yield Found("constant" if role == "enum" else "property", whole, scanning.shifted(found.span(1), start))
        else:
            yield Found("method", whole, scanning.shifted(found.span(2), start), start + found.start(3))


def _resolve_import(files: lookup.Files, folder: str, module: str) -> list[str]:
    return lookup.by_path(files, folder, module.replace("\\", "/"))


LANGUAGE = base.Language(
    files=".ps1 .psm1",
    aliases="pwsh",
    read=_read,
    doc_opener=base.regex(r"<#\s*(?:\.SYNOPSIS)?"),
    doc_closer=base.regex(r"#>\Z"),
    name_characters="-",
    ignores_case=True,
    interpolated_name=base.regex(rb"(?<=\$)(?<!`\$)"),
    resolve_import=_resolve_import,
)
