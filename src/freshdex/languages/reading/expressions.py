"""Expressions, read backwards one step at a time: `a.b(c)` is a call of `a.b`, which is the member `b` of `a`.

Reading from the end needs only the place of a name, so it works inside Rust's macros, which have no syntax tree.
"""

from typing import Literal, NamedTuple

from freshdex.languages.base import Span, regex
from freshdex.languages.reading import brackets

NAME = rb"[\w$\x80-\xff]+"
MAX_STEPS = 200  # of one chain
_MAX_QUALIFIERS = 12

_NAME_BYTES = frozenset(byte for byte in range(256) if byte > 127 or chr(byte).isalnum() or chr(byte) in "_$")
_OPERAND_ENDS = _NAME_BYTES | frozenset(b')]}"?!>')
_KEYWORDS = frozenset((b"return", b"await", b"in", b"if", b"not", b"and", b"or", b"else", b"yield", b"typeof"))
_NAME = regex(b"#?" + NAME)
_ENDS_WITH_NEW = regex(rb"\bnew\s+\Z")
# What hides how many arguments there are: a spread, or commas that do not separate arguments.
_UNCOUNTABLE = rb"(?:^|(?<=[(,]))\s*(?:\*\*?\w|\.\.\.|(?:move )?\|[^|])|\.\.\.\s*$|\blambda\b|\bfor\b"

Kind = Literal["name", "call", "index", "group", "list", "braces", "string", "unwrap", "assertion", "other"]


class Step(NamedTuple):
    kind: Kind
    start: int  # of the name or the bracket
    operand: int | None = None  # where the expression that it applies to ends


def name_start(code: bytes, end: int) -> int:
    start = end
    while start > 0 and code[start - 1] in _NAME_BYTES:
        start -= 1
    return start - 1 if code[start - 2 : start] == b".#" else start  # a private member in JavaScript


def name_end(code: bytes, start: int) -> int:
    found = _NAME.match(code, start)
    return found.end() if found else start


def receiver_end(code: bytes, start: int) -> int | None:
    """Where `a` ends, if the name at `start` is the `b` of `a.b`, `a?.b`, `a::b` or `a->b`."""
    end = brackets.skip_back(code, start)
    if code[end - 1 : end] == b">" and code[end - 2 : end] != b"->" and end == start:
        angle = brackets.opening(code, end)  # Java's a.<T>b()
        end = angle if angle and code[angle - 1] == ord(".") else end

    operator = code[max(end - 2, 0) : end]
    if operator == b"::" or (operator == b"->" and end == start and code[end - 3 : end - 2] != b" "):
        return brackets.skip_back(code, end - 2)
    if operator.endswith(b".") and operator != b"..":
        return brackets.skip_back(code, end - 1)
    return None


def last_step(code: bytes, end: int) -> Step:
    """The outermost step of the chain that ends at `end`."""
    last = code[end - 1] if end > 0 else 0
    if last in _NAME_BYTES:
        start = name_start(code, end)
        return Step("name", start, receiver_end(code, start))
    if last == ord('"'):
        return Step("string", _string_start(code, end))
    if last in b"?!":
        return Step("unwrap", end - 1, end - 1)
    if last not in b")]}>" or (opener := brackets.opening(code, end)) is None:
        return Step("other", end)

    if last == ord(">"):  # type arguments are passed over; alone, as in <T as Trait>::f, they are a group
        before = opener - 2 if code[opener - 2 : opener] == b"::" else opener
        return last_step(code, before) if before and code[before - 1] in _NAME_BYTES else Step("group", opener)
    if last == ord("}"):
        return Step("braces", opener, _literal_type_end(code, opener))
    return _bracket_step(code, opener)


def _string_start(code: bytes, end: int) -> int:
    while end > 0 and code[end - 1] == ord('"'):
        end -= 1
    return end


def _literal_type_end(code: bytes, brace: int) -> int | None:
    end = brace - 1 if code[brace - 1 : brace] == b" " else brace
    return end if end and (code[end - 1] in _NAME_BYTES or code[end - 1] in b"]>") else None


def _bracket_step(code: bytes, opener: int) -> Step:
    is_round, end = code[opener] == ord("("), opener
    if code[end - 2 : end] == b"?.":
        end -= 2
    elif is_round and code[end - 1 : end] == b".":
        return Step("assertion", opener, end - 1)  # Go's a.(T)

    has_operand = end > 0 and code[end - 1] in _OPERAND_ENDS and code[end - 2 : end] not in (b"=>", b"->")
    if has_operand and code[end - 1] == ord("!"):
        has_operand = end > 1 and code[end - 2] in _OPERAND_ENDS
    if has_operand and code[name_start(code, end) : end] not in _KEYWORDS:
        return Step("call" if is_round else "index", opener, end)
    return Step("group" if is_round else "list", opener)


def chain_start(code: bytes, end: int) -> int:
    """Where the chain that ends at `end` begins."""
    for _ in range(MAX_STEPS):
        step = last_step(code, end)
        if step.operand is None:
            return step.start
        end = step.operand
    return end


def follows_new(code: bytes, end: int) -> bool:
    """Whether the name that ends here is the type in `new a.B(...)`."""
    for _ in range(_MAX_QUALIFIERS):
        step = last_step(code, end)
        if step.kind != "name" or step.operand is None:
            return step.kind == "name" and bool(_ENDS_WITH_NEW.search(code, max(step.start - 12, 0), step.start))
        end = step.operand
    return False


def argument_span(code: bytes, name_end: int) -> Span | None:
    """What is between the parentheses of the call whose callee's name ends here."""
    offset = name_end + (2 if code.startswith((b"::<", b"?.("), name_end) else 0)
    if code.startswith((b"<", b"["), offset):
        offset = brackets.closing(code, offset, len(code)) or offset
    offset += code.startswith(b" (", offset)
    end = brackets.closing(code, offset, len(code)) if code.startswith(b"(", offset) else None
    return (offset + 1, end - 1) if end else None


def arguments(code: bytes, name_end: int) -> list[Span] | None:
    """None if they cannot be counted."""
    span = argument_span(code, name_end)
    return None if span is None or brackets.find(code, _UNCOUNTABLE, *span) else brackets.split(code, *span)


def enclosing_call(code: bytes, offset: int) -> int | None:
    """The opening parenthesis of the list that the argument at `offset` is in."""
    for _ in range(MAX_STEPS):
        offset = brackets.skip_back(code, offset)
        if offset == 0 or code[offset - 1] in b"[{;":
            return None
        if code[offset - 1] == ord("("):
            return offset - 1
        offset = (brackets.opening(code, offset) or 0) if code[offset - 1] in b")]}" else offset - 1
    return None


def decorated_start(code: bytes, start: int) -> int:
    """Where the decorators, annotations and attributes on the lines above a definition's begin."""
    for _ in range(MAX_STEPS):
        line_start = code.rfind(b"\n", 0, start) + 1
        end = brackets.skip_back(code, line_start)
        if end == 0:
            break

        first = chain_start(code, end)
        before = code[code.rfind(b"\n", 0, first) + 1 : first].lstrip()
        if not (before.startswith(b"@") or (before == b"#" and code[first] == ord("["))):
            break
        start = first - len(before)
    return start
