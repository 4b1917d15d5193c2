"""Dart."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from functools import cache

from freshdex.languages import base, lookup, scanning
from freshdex.languages.base import Found

_TOKEN = base.regex(
    rb"(?P<comment>//.*|/\*(?s:/\*.*?\*/|.)*?(?:\*/|\Z))"
    rb"""|(?P<string>\br(?:'''(?s:.*?)'''|\"\"\"(?s:.*?)\"\"\"|'[^'\n]*+'|"[^"\n]*+"))"""
    rb"""|(?P<quote>'''|\"\"\"|['"])|(?P<opener>\{)|(?P<closer>\})"""
)
_NAME = rb"[A-Za-z_$][\w$]*+"
_TYPE_ARGUMENTS = rb"<(?:[^<>;=]|<(?:[^<>;=]|<(?:[^<>;=]|<[^<>;=]*+>)*+>)*+>)*+>"
# These match in a level, where brackets are empty.
_TYPE = rb"(?:[\w$.]++(?:%b)?|\( *+\))\??(?:\s++Function(?:%b)?\( *+\)\??)*+" % (_TYPE_ARGUMENTS, _TYPE_ARGUMENTS)
_ANY_TYPE = rb"(?:Function(?:%b)?\( *+\)\??|%b)" % (_TYPE_ARGUMENTS, _TYPE)
_ANNOTATIONS = rb"(?:@[\w$.]++(?:%b)?(?:\( *+\))?\s*+)*+" % _TYPE_ARGUMENTS
_MODIFIERS = rb"(?:(?:static|external|abstract|covariant|late|final|const|var|factory|augment)\s++){0,8}+"

_START = base.regex(rb"[\s;]*+(%b)" % _ANNOTATIONS)
_DIRECTIVE = base.regex(rb'(?:import|export|part)\s*+("++)|(?:library|part\s++of)\b')
_TYPE_HEAD = base.regex(
    rb"(?:(?:abstract|base|final|interface|sealed|augment|mixin(?=\s++class))\s++)*+"
    rb"(class|mixin|enum|extension\s++type|extension)\b\s*+(?:const\s++)?((?!on\s)%b)?" % _NAME
)
_EXTENDED = base.regex(rb"\bon\s++([\w$.]++)")
_TYPEDEF = base.regex(rb"typedef\s++(?:%b\s++(?=[\w$]))?(%b)" % (_ANY_TYPE, _NAME))
_FUNCTION = base.regex(
    rb"%b(?:%b\s++)??(?:get\s++(%b)|(operator\s*+(?:\[\]=?|[^\s\w(]++))\s*+\("
    rb"|(?:set\s++|%b\.)?(?!Function\b)(%b)\s*+(?:%b)?\s*+\((?! *+\)\??\s++(?!async|sync|native)\w))"
    % (_MODIFIERS, _ANY_TYPE, _NAME, _NAME, _NAME, _TYPE_ARGUMENTS)
)
_VARIABLE = base.regex(rb"%b(?:%b\s++)?(%b)\s*+(?=[=;,])" % (_MODIFIERS, _ANY_TYPE, _NAME))
_NEXT_VARIABLE = base.regex(rb"%b|,\s*+(%b)\s*+(?=[=;,])" % (_TYPE_ARGUMENTS, _NAME))
_ENUM_VALUE = base.regex(rb"\s*+%b(%b)(?:%b|[^,;])*+,?" % (_ANNOTATIONS, _NAME, _TYPE_ARGUMENTS))
# A body's brace comes after an operand. One that comes after an operator, a keyword or type arguments is a literal.
_BODY = base.regex(rb"(?:[=?:,>]|\bconst|\bswitch\s*+\( *+\))\s*+\{|(=>|\{|;)")
_TYPE_BODY = base.regex(rb"[{;]")
_LOCAL_FUNCTION = base.regex(
    rb"(?m)^[ \t]++(?!(?:if|for|while|switch|catch|on|else|return|await|case|do|try|final|const|throw|yield)\b)"
    rb"((?:([\w$.]++(?:%b)?\??) )?(%b)(?:%b)?)\(" % (_TYPE_ARGUMENTS, _NAME, _TYPE_ARGUMENTS)
)
_LOCAL_BODY = base.regex(rb"\s*+(?:async\*?|sync\*)?\s*+(\{|=>)")
_PACKAGE_NAME = base.regex(r"""(?m)^name: *["']?(\w+)""")
_ROLES = {b"class": "class", b"mixin": "class", b"enum": "enum"}


@cache
def _rest_of(quote: bytes) -> re.Pattern[bytes]:
    character = rb"[^\\$\n]" if len(quote) == 1 else rb"[^\\$]"
    return re.compile(rb"(?:(?!%b)%b|\\(?s:.)|\$(?!\{))*+(?:(?P<code>\$\{)|%b|)" % (quote, character, quote))


def _read(source: bytes) -> Iterator[Found]:
    code = scanning.Code(source, scanning.interpolating_literals(source, _TOKEN, _rest_of))
    yield from code.literals
    yield from _declarations(code, (0, len(source)), "file")


def _declarations(code: scanning.Code, span: base.Span, within: str) -> Iterator[Found]:
    level, offset = code.level(span), 0
    while within == "enum" and (value := _ENUM_VALUE.match(level, offset)):
        offset = value.end()
        whole = value.start(1), value.start() + len(value[0].rstrip())
        yield Found("constant", scanning.shifted(whole, span[0]), scanning.shifted(value.span(1), span[0]))

    while (start := _START.match(level, offset)) and start.end() < len(level):
        offset, declared = _declaration(level, start.end(), within == "file")
        for role, name, body in declared:
            body = body and body + span[0]
            whole = start.start(1) + span[0], offset + span[0]
            yield Found(role, whole, scanning.shifted(name, span[0]), body)
            if role == "function" and body:
                yield from _local_functions(code, body, whole[1])
            elif body and code.text[body] == ord("{"):
                yield from _declarations(code, code.inside(body), role)


def _declaration(level: bytes, start: int, is_top: bool) -> tuple[int, list[tuple[str, base.Span, int]]]:
    """Where the declaration ends; and the role, the name and the start of the body of each thing that it declares."""
    if is_top and (found := _DIRECTIVE.match(level, start)):
        return _statement_end(level, start), [("import", found.span(1), 0)] if found[1] else []
    if is_top and (found := _TYPEDEF.match(level, start)):
        return _statement_end(level, start), [("type", found.span(1), 0)]

    if is_top and (found := _TYPE_HEAD.match(level, start)) and (opener := _TYPE_BODY.search(level, found.end())):
        body = opener.start()
        end = level.find(b"}", body) + 1 if opener[0] == b"{" else body + 1
        if found[2]:
            return end, [(_ROLES.get(found[1], "class"), found.span(2), body)]
        extended = _EXTENDED.search(level, found.end(), body)
        return end, [("extension", extended.span(1), body)] if extended else []

    if found := _FUNCTION.match(level, start):
        body, end = _function_body(level, found.end())
        return end, [("function", found.span(found.lastindex or 0), body)]
    if found := _VARIABLE.match(level, start):
        end = _statement_end(level, found.end())
        names = [found, *(other for other in _NEXT_VARIABLE.finditer(level, found.end(), end) if other[1])]
        return end, [("property", name.span(1), 0) for name in names]
    return level.find(b"\n", start) + 1 or len(level), []  # what cannot be read costs its line


def _statement_end(level: bytes, start: int) -> int:
    return level.find(b";", start) + 1 or len(level)


def _function_body(level: bytes, start: int) -> tuple[int, int]:
    """Its start, or 0 if it has none; and the function's end."""
    for found in _BODY.finditer(level, start):
        if found[1] == b"{":
            return found.start(), level.find(b"}", found.start()) + 1
        if found[1]:
            return found.start() if found[1] == b"=>" else 0, _statement_end(level, found.start())
    return 0, len(level)


def _local_functions(code: scanning.Code, start: int, end: int) -> Iterator[Found]:
    for found in _LOCAL_FUNCTION.finditer(code.text, start, end):
        body = _LOCAL_BODY.match(code.text, code.closing(found.end() - 1), end)
        if not body or not (found[2] or found[3][:1].islower()):  # `Point(x) => ...` is a case of a switch
            continue
        last = code.closing(body.start(1)) if body[1] == b"{" else code.text.find(b";", body.end(), end) + 1
        yield Found("function", (found.start(1), last or end), found.span(3), body.start(1))


def _resolve_import(files: lookup.Files, folder: str, module: str) -> list[str]:
    if not module.startswith("package:"):
        return files.beside(folder, module)
    package, _, path = module.removeprefix("package:").partition("/")
    roots = lookup.nearest(files.settings(_package_folders).get(package, []), folder)
    return files.beside(roots[0], f"lib/{path}") if roots else []


def _package_folders(manifests: Mapping[str, str]) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    for path, text in manifests.items():
        for name in _PACKAGE_NAME.findall(text):
            folders.setdefault(name, []).append(posixpath.dirname(path))
    return folders


LANGUAGE = base.Language(
    files=".dart",
    aliases="flutter",
    read=_read,
    interpolated_name=base.regex(rb"(?<=\$)(?<!\\\$)"),
    resolve_import=_resolve_import,
    manifests=base.regex(r"(?:^|/)pubspec\.yaml$"),
)
