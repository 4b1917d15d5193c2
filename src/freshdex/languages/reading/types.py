"""Types as they are written, in any of the languages."""

from typing import NamedTuple

from freshdex.languages.base import Span, regex
from freshdex.languages.reading import brackets

# The types that have a syntax and no name. None of these can be a name.
LIST, TUPLE, MAP, FUNCTION, UNION, OBJECT, TYPEOF = "[]", "(,)", "{:}", "->", "|", "{}", "typeof "
_MAX_DEPTH = 8

# What changes nothing about which members a value has: references, pointers, annotations, wildcards and lifetimes.
_PREFIX = regex(
    rb"[&*|]|'\w+\b(?!')|\? extends\b|@[\w.]+\(?|for ?<|\w+ = "
    rb"|(?:mut|const|dyn|impl|readonly|final|unique|new)\b(?=\s+[^\s|&])"
)
_PATH = regex(rb"(?:::)?[\w$\x80-\xff]+(?:(?:\s*\.|::)[\w$\x80-\xff]+)*")
_SEQUENCE = regex(rb"\.\.\.|(?:<-\s*)?chan\b(?:\s*<-)?")
_PARAMETER_NAME = regex(rb"(?:\.\.\.)?\w+(?:\??\s*:(?!:)| +(?=[\w*\[]))")


class TypeName(NamedTuple):
    parts: tuple[str, ...]  # a path, or one of the constants above
    arguments: tuple["TypeName | None", ...] = ()  # a function's end with its result
    offset: int = 0


def read_type(code: bytes, text: bytes, span: Span, depth: int = 0) -> TypeName | None:
    """`text` is the file as it is written, for types in quotes."""
    start, end = brackets.strip(code, *span)
    if start == end or depth > _MAX_DEPTH:
        return None
    if (path := _PATH.match(code, start, end)) and path.end() == end:
        return TypeName(_parts(path[0]), (), start)
    if code[start] == ord('"') and code.count(b'"', start, end) == end - start:
        return read_type(text, text, (start + 1, end - 1), depth + 1) if code is not text else None
    if code[start] == code[end - 1] == ord('"') and code.count(b'"', start, end) == 2:  # its inside is marked as code
        return read_type(code, text, (start + 1, end - 1), depth + 1)

    def read(spans: list[Span]) -> tuple[TypeName | None, ...]:
        return tuple(read_type(code, text, part, depth + 1) for part in spans)

    start = brackets.skip(code, _PREFIX, start, end)
    if function := _function_parts(code, start, end):
        return TypeName((FUNCTION,), read(function))
    if len(members := brackets.split(code, start, end, rb"[|&+]")) > 1:
        return TypeName((UNION,), read(members))
    if start == end:
        return None
    if found := _compound_parts(code, start, end):
        return read(found[1])[0] if not found[0] else TypeName((found[0],), read(found[1]), start)

    if not (path := _PATH.match(code, start, end)):
        return None
    rest = path.end() + (2 if code.startswith(b"::<", path.end()) else 0)
    has_arguments = code.startswith((b"<", b"["), rest, end)
    if has_arguments and code.startswith(b"[", brackets.closing(code, rest, end) or end, end):
        return None  # a part of a generic type, as in `A<T>["b"]`
    arguments = read(brackets.split(code, *brackets.inside(code, rest, end))) if has_arguments else ()
    return TypeName(_parts(path[0]), arguments, start)


def _parts(path: bytes) -> tuple[str, ...]:
    return tuple(b"".join(path.split()).replace(b"::", b".").lstrip(b".").decode(errors="replace").split("."))


def _without_names(code: bytes, span: Span) -> list[Span]:
    """The types in a list that may name them, as in `(a: A, b: B)` or `(n int, err error)`."""
    return [
        (name.end() if (name := _PARAMETER_NAME.match(code, start, end)) else start, end)
        for start, end in brackets.split(code, *span)
    ]


def _function_parts(code: bytes, start: int, end: int) -> list[Span] | None:
    """The parameters and the result of `(a: A) => R`, `Fn(A) -> R` or `func(A) R`."""
    is_keyword = code.startswith((b"func(", b"fn(", b"Fn(", b"FnMut(", b"FnOnce("), start)
    arrow = brackets.find(code, rb"[=-]>", start, end) if is_keyword or code.startswith((b"(", b"<"), start) else None
    if not (is_keyword or arrow) or not (parenthesis := brackets.find(code, rb"\(", start, end)):
        return None
    parameters = brackets.inside(code, parenthesis[0], end)
    return [*_without_names(code, parameters), (arrow[1] if arrow else min(parameters[1] + 1, end), end)]


def _compound_parts(code: bytes, start: int, end: int) -> tuple[str, list[Span]] | None:
    """The kind of a type that has no name, and its parts. The kind is empty for a type in parentheses."""
    if sequence := _SEQUENCE.match(code, start, end):
        return LIST, [(sequence.end(), end)]
    if code.endswith((b"[]", b"..."), start, end) and end - start > 3 - code.endswith(b"]", start, end):
        return LIST, [(start, end - (2 if code[end - 1] == ord("]") else 3))]
    if code.startswith(b"typeof ", start):
        return TYPEOF, [(start + len(b"typeof "), end)]
    if code.startswith(b"map[", start):
        key = brackets.inside(code, start + len(b"map"), end)
        return MAP, [key, (key[1] + 1, end)]
    if code[start] == ord("{"):
        return OBJECT, []
    if code[start] not in b"([":
        return None

    inner = brackets.inside(code, start, end)
    if code[start] == ord("[") and inner[1] + 1 < end:
        return LIST, [(inner[1] + 1, end)]  # Go's []T
    parts = _without_names(code, inner) if code[start] == ord("(") else brackets.split(code, *inner)
    if len(parts) != 1:
        return TUPLE, parts
    return ("", parts) if code[start] == ord("(") else (LIST, brackets.split(code, *inner, rb";")[:1])
