"""Kotlin. What its grammar misreads is rewritten before the parse, into something that leaves the definitions alone."""

from freshdex.languages import base, c

_ARGUMENTS = rb"""\((?:[^()"]|"(?:[^"\\\n]|\\.)*+"|\((?:[^()]|\([^()]*+\))*+\))*+\)"""
_PREFIX = rb"(?:@(?!file:)[\w.:]++(?:%b)?|context%b)" % (_ARGUMENTS, _ARGUMENTS)
_MODIFIER = (
    rb"(?:public|private|protected|internal|open|abstract|final|sealed|data|enum|annotation|inner|value|override"
    rb"|lateinit|const|suspend|inline|operator|infix|tailrec|external|expect|actual|companion)"
)
# Annotations and context parameters before a declaration, which the grammar takes for the start of an expression.
_PREFIXES = base.regex(
    rb"(?m)^[ \t]*+((?:%b\s++(?://.*+\s++)*+){1,30}+)(?=(?:%b\s++)*+(?:fun|class|object|interface|val|var|typealias)\s)"
    % (_PREFIX, _MODIFIER)
)
# The grammar wants a line end or a semicolon after a type's last member.
_ONE_LINE_BODY = base.regex(rb"\b(?:class|object|interface)\b[^{}\n]{0,300}+\{(?=[^\n]*\b(?:fun|va[lr]|class|init)\b)")
_BRACE = base.regex(rb'[{}\n]|"(?:[^"\\\n]|\\.)*+"')
_WHEN_GUARD = base.regex(rb"(?m)^[ \t]*+(?:!?i[sn] [\w.<>*?]++|else|[\w.]++)( if (?!\().*?)(?= ->)")
_DOLLARS = base.regex(rb'(?<![\w"])\$\$++(?=")')  # they say how many begin an interpolation


def _preprocess(source: bytes) -> tuple[bytes, list[base.Span]]:
    text = bytearray(source)
    prefixes = [found.span(1) for found in _PREFIXES.finditer(source)]
    guards = [found.span(1) for found in _WHEN_GUARD.finditer(source)]
    c.blank(text, [*prefixes, *guards, *(found.span() for found in _DOLLARS.finditer(source))])
    for start, end in prefixes:  # a modifier in their place keeps them inside the declaration's node
        if b"\n" not in text[start : start + len(b"open")] and end - start > len(b"open"):
            text[start : start + len(b"open")] = b"open"

    for body in _ONE_LINE_BODY.finditer(source):
        closer = _closer_on_line(source, body.end())
        if closer and source[closer - 1] == ord(" "):
            text[closer - 1] = ord(";")
    return bytes(text), prefixes + guards


def _closer_on_line(source: bytes, start: int) -> int | None:
    depth = 1
    for found in _BRACE.finditer(source, start, start + 1000):
        depth += (found[0] == b"{") - (found[0] == b"}")
        if found[0] == b"\n" or not depth:
            return None if depth else found.start()
    return None


LANGUAGE = base.Language(
    files=".kt .kts",
    config_files=base.regex(r"\.gradle\.kts$"),
    grammar="kotlin:language",
    preprocess=_preprocess,
    find_literals=c.LANGUAGE.find_literals,
    constructor="constructor",
    interpolated_name=base.regex(rb"(?<=\$)(?<!\\\$)"),  # the grammar takes "$name" for plain text
    import_keywords=base.regex(r"^import "),
    family="java",
)
