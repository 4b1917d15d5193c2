"""Declarations of variables and parameters, and the heads of functions, in the shapes that most languages share."""

from collections.abc import Iterator

from freshdex.languages.base import Span, regex
from freshdex.languages.reading import brackets
from freshdex.languages.reading.expressions import NAME
from freshdex.languages.semantics import Binding, Path, Signature

EQUALS = rb"(?<![=!<>])=(?![=>])"
_COLON = rb"(?<!:):(?![:=])"
_BASES_KEYWORD = rb"\b(?:extends|implements)\b"
_MAX_DEPTH = 8

_MODIFIER = regex(
    rb"(?:let|const|var|static|pub|public|private|protected|readonly|declare|override|abstract|accessor)\s+(?![=:])"
    rb"|pub\(|@[\w.]+\(?|#\["
)
_LOOP_OPENER = regex(rb"(?:'\w+:\s*|async\s+)?for\b(?:\s+await\b)?\s*")
_PATTERN_PREFIX = regex(rb"(?:mut|ref|box)\s+|&(?:'\w+\s+)?|\w+\s*@")
_PLAIN_NAME = regex(rb"(?:" + NAME + rb"\.)*#?" + NAME)
_CONSTRUCTOR = regex(rb"((?:" + NAME + rb"(?:::|\.))*" + NAME + rb")\s*[({]")
_RESULT_OPENER = regex(rb"[-=]>(?!\s*$)|:")
_ONE_PARAMETER = regex(rb"(?:async\s+)?(" + NAME + rb")\s*[=-]>")


def name_first(code: bytes, start: int, end: int) -> list[Binding]:
    """`let pattern: Type = value`, in which all but the pattern may be missing."""
    start = brackets.skip(code, _MODIFIER, start, end)
    end -= code.endswith((b";", b","), start, end)
    equals = brackets.find(code, rb":=|" + EQUALS, start, end)
    head_end = equals[0] if equals else end
    colon = brackets.find(code, _COLON, start, head_end)

    pattern = start, colon[0] if colon else head_end
    return [Binding(pattern, (colon[1], head_end) if colon else None, (equals[1], end) if equals else None)]


def parameters(code: bytes, start: int, end: int) -> list[Binding]:
    return [binding for part in brackets.split(code, start, end) for binding in name_first(code, *part)]


def for_in(code: bytes, start: int, end: int) -> list[Binding]:
    """The header of `for pattern in values:` or `for (const pattern of values)`."""
    if opener := _LOOP_OPENER.match(code, start, end):
        start = opener.end()
    start, end = brackets.strip(code, start, end)
    if code.startswith(b"(", start) and brackets.closing(code, start, end) == end:
        start, end = start + 1, end - 1
    if not (keyword := brackets.find(code, rb"\s(?:in|of)\s", start, end)):
        return []
    pattern = brackets.skip(code, _MODIFIER, start, keyword[0]), keyword[0]
    return [Binding(pattern, None, (keyword[1], end - code.endswith(b":", start, end)), ("element",))]


def signature(code: bytes, start: int, name: Span | None, end: int) -> Signature:
    """`name<T>(parameters) -> Result`, where `end` is the start of the body."""
    start = name[1] if name else start
    if not name and (only := _ONE_PARAMETER.match(code, start, end)):
        return Signature(parameters=only.span(1))
    if not (parenthesis := brackets.find(code, rb"\(", start, end)):
        return Signature(type_parameters(code, start, end))

    inner = brackets.inside(code, parenthesis[0], end)
    return Signature(type_parameters(code, start, parenthesis[0]), inner, result(code, inner[1] + 1, end))


def result(code: bytes, start: int, end: int) -> Span | None:
    """The type between a function's parameters and its body."""
    start, end = brackets.strip(code, min(start, end), end)
    start = brackets.skip(code, _RESULT_OPENER, start, end)
    closer = brackets.find(code, rb"\bwhere\b|(?:=>|[:;,])$", start, end)
    start, end = brackets.strip(code, start, closer[0] if closer else end)
    return (start, end) if start < end else None


def type_parameters(code: bytes, start: int, end: int) -> tuple[Binding, ...]:
    """Those of `<T: Bound, U extends Bound = Default>` or `[T Bound]`, if that is what begins here."""
    start = brackets.strip(code, start, end)[0]
    if not code.startswith((b"<", b"["), start, end):
        return ()
    return bounds(code, *brackets.inside(code, start, end))


def bounds(code: bytes, start: int, end: int) -> tuple[Binding, ...]:
    found = []
    for first, last in brackets.split(code, start, end):
        name = _PLAIN_NAME.match(code, brackets.skip(code, _MODIFIER, first, last), last)
        if name and not code.startswith(b"::", name.end()):
            keyword = brackets.find(code, rb":|\bextends\b", name.end(), last)
            default = brackets.find(code, EQUALS, name.end(), last)
            found.append(Binding(name.span(), (keyword[1] if keyword else name.end(), default[0] if default else last)))
    return tuple(found)


def extended(code: bytes, start: int, end: int) -> list[Span]:
    """The types in `extends A implements B, C`."""
    keyword = brackets.find(code, _BASES_KEYWORD, start, end)
    return brackets.split(code, keyword[1], end, _BASES_KEYWORD + b"|,") if keyword else []


def names(code: bytes, span: Span, path: Path = ()) -> Iterator[tuple[Span, Path]]:
    """The names that a pattern binds, each with the way from the whole value to its own."""
    start, end = brackets.strip(code, *span)
    end -= code.endswith((b"?", b"!"), start, end)
    if _PLAIN_NAME.fullmatch(code, start, end):
        yield (start, end), path
    elif start < end and len(path) < _MAX_DEPTH:
        for part, more in _pattern_parts(code, start, end):
            yield from names(code, part, (*path, *more))


def _pattern_parts(code: bytes, start: int, end: int) -> list[tuple[Span, Path]]:
    if len(parts := brackets.split(code, start, end)) > 1:
        return [(part, (position,)) for position, part in enumerate(parts)]
    if len(parts := brackets.split(code, start, end, rb"\|")) > 1:
        return [(part, ()) for part in parts]
    if (first := brackets.skip(code, _PATTERN_PREFIX, start, end)) > start:
        return [((first, end), ())]
    if code.startswith((b"*", b".."), start):
        return [((end - len(code[start:end].lstrip(b"*.")), end), ("unknown",))]
    if default := brackets.find(code, EQUALS, start, end):
        return [((start, default[0]), ())]

    constructor = _CONSTRUCTOR.match(code, start, end)
    opener = constructor.end() - 1 if constructor else start
    if code[opener] not in b"([{" or brackets.closing(code, opener, end) != end:
        return []
    parts = brackets.split(code, opener + 1, end - 1)
    first_step: Path = (constructor.span(1),) if constructor else ()
    if code[opener] == ord("{"):
        return [(part, (*first_step, *key)) for part, key in (_keyed(code, *part) for part in parts)]
    if len(parts) == 1 and not constructor and code[opener] == ord("(") and code[end - 2] != ord(","):
        return [(parts[0], ("same",))]
    return [(part, (*first_step, position)) for position, part in enumerate(parts)]


def _keyed(code: bytes, start: int, end: int) -> tuple[Span, Path]:
    """`key`, or `key: pattern`."""
    key = _PLAIN_NAME.match(code, brackets.skip(code, _PATTERN_PREFIX, start, end), end)
    if not key:
        return (start, end), ()
    return (key.end() + 1 if code.startswith(b":", key.end()) else start, end), (key[0],)
