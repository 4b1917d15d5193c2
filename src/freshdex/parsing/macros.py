"""Rewrites macros that hide definitions from a grammar. Every byte keeps its offset and its line.

Judging by the text, before the parse, is cheaper than letting the parser recover from each error.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from freshdex.languages.marks import Span

_NEAR = 200  # how far from a macro its context is looked for

_RUST_ITEMS = re.compile(
    rb"! ?\{(?=(?:\s{1,200}+|//.{0,200}+|#!?\[[^\]]{0,500}+\]){0,400}+"
    rb"(?:(?:pub|fn|impl|struct|enum|trait|mod|use|type|const|static|unsafe|async|extern)[ (<]|\w++! ?(?:\w+ )?\{))"
)
_RUST_MACRO = re.compile(rb"[ \t]*((?:\w+::)*(?!quote|parse_quote)\w{5,})")

_ARGUMENTS = rb"\((?:[^()#;{}/]|\((?:[^()#;{}/]|\([^()#;{}/]{0,99}+\)){0,99}+\)){0,300}+\)"
# A name in capitals that an operator or a comma does not follow, with its arguments.
_MACRO = re.compile(
    rb"[A-Z](?<![\w(!].)(?<![=,|] .)[A-Z0-9]*+_[A-Z0-9_]*+(" + _ARGUMENTS + rb")?+(?=\s++[\w{}~#/\[=:]|;)"
)
_TYPE_ARGUMENT = re.compile(rb"\n[A-Z][A-Z_]++\((?:[A-Za-z_]++, (?=[a-z]++\) \{))?([a-z])\w*+[,)]")
_NULLABILITY = re.compile(rb"_(?:[nN]onnull|[nN]ullable|nullability_unknown)\b(?= ?[\w>,)&*\n])")
_DECLARATION = re.compile(
    rb"\s+(?:\[\[|~|(?:::)?[A-Za-z_]\w*+(?:\s++[A-Za-z_]|\s*+(?:[*&<(]|::))|operator\b|(?:auto|void|int|bool)\b)"
)
_TYPE_HEAD = re.compile(rb"(?:class|struct)(?: [A-Z]++_[A-Z0-9_]*+(?:\([^()]*\))?)*+\Z")
_TYPE_NAME = re.compile(rb"\s+[A-Za-z_]\w*+\s*+(?:[{:<]|\w)")
_STATEMENT = re.compile(rb" *(?://.*)?\n\s*+(?:[\w~#/]|\[\[|\}(?! ?\w*[;,]))")
_BEFORE_TRAILER = re.compile(rb"(?:\)|\bconst|noexcept|override|&|\b[A-Z]+_[A-Z_]+)\Z")
_AFTER_TRAILER = re.compile(rb"\s*+(?:[{;=]|:\s|[A-Z]+_|const\b|noexcept\b|override\b)")
_CONDITIONAL = re.compile(rb"\n[ \t]*+#[ \t]*+(if|el|endif)(?:.*\\\n)*+.*+")
_LITERAL = re.compile(rb"""//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|'\\?.'""")
_NOT_CODE = re.compile(_LITERAL.pattern + rb"|#(?:.*\\\n)*+.*")
_WHOLE = re.compile(rb"(?:[;}]|\b[A-Z_]{4,}(?:\(.*\))?|\A)\Z")
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))


def unmask(source: bytes, language: str) -> tuple[bytes, list[Span]]:
    """The text to parse, and the spans of C or C++ that were blanked in it."""
    if language == "rust":
        return _rust(source), []
    if language == "haskell":  # its grammar skips all that follows an #else
        return _CONDITIONAL.sub(lambda found: found[0].translate(_BLANKS), source), []
    if language not in ("c", "cpp"):
        return source, []
    text, hidden = bytearray(source), [*_partial_branches(source)]
    if language == "cpp":  # C's grammar recovers from these by itself, sooner than they can be looked for
        hidden += [*_attributes(source), *_nullability(source)]
        for found in _TYPE_ARGUMENT.finditer(source):
            text[found.start(1)] = ord("T")  # no longer a keyword
    for start, end in hidden:
        text[start:end] = source[start:end].translate(_BLANKS)
    return bytes(text), hidden


def literals(source: bytes, unparsed: list[Span]) -> Iterator[tuple[str, Span]]:
    """The comments and strings in C that the parser did not look into."""
    for start, end in unparsed:
        for found in _LITERAL.finditer(source, start, end):
            yield "comment" if found[0].startswith(b"/") else "string", found.span()


def _rust(source: bytes) -> bytes:
    """`cfg_io! { items }` becomes `extern  { items }`, whose body is parsed and which adds no scope."""
    text = bytearray(source)
    for found in _RUST_ITEMS.finditer(source):
        bang = found.start()
        line = source.rfind(b"\n", max(bang - _NEAR, 0), bang) + 1
        if (line or bang < _NEAR) and (macro := _RUST_MACRO.fullmatch(source, line, bang)):
            text[macro.start(1) : bang + 1] = b"extern".ljust(bang + 1 - macro.start(1))
    return bytes(text)


def _attributes(source: bytes) -> Iterator[Span]:
    """Macros that stand where only an attribute, a modifier or a whole statement could."""
    for found in _MACRO.finditer(source):
        start, end = found.span()
        above, _, line = source[max(start - _NEAR, 0) : start].rpartition(b"\n")
        line = line.strip()
        if line.startswith((b"#", b"//", b"* ", b"/*")) or above.endswith(b"\\"):
            continue
        before = (line or above.rstrip())[-20:]
        if _TYPE_HEAD.search(line):
            blank = bool(_TYPE_NAME.match(source, end))
        elif _DECLARATION.match(source, end):
            blank = True
        elif not line and _STATEMENT.match(source, end):
            blank = not before.endswith((b",", b"(", b"=", b"|", b"+"))
        elif b"=" in line.replace(b"operator=", b"") or b"return" in line or not _AFTER_TRAILER.match(source, end):
            blank = False
        else:
            after_code = line or (b"//" not in above.rpartition(b"\n")[2] and b"#" not in above.rpartition(b"\n")[2])
            blank = bool(after_code and _BEFORE_TRAILER.search(before)) or b"GUARDED_BY" in found[0]
        if blank:
            yield start, end


def _nullability(source: bytes) -> Iterator[Span]:
    """`T* absl_nonnull p` and `T* _Nullable p`."""
    for found in _NULLABILITY.finditer(source):
        before = source[max(found.start() - 20, 0) : found.start()]
        rest = before.rstrip(b"abcdefghijklmnopqrstuvwxyz_")
        if not rest.endswith(b"define ") and not rest[-1:].isalnum():
            yield found.start() - len(before) + len(rest), found.end()


def _partial_branches(source: bytes) -> Iterator[Span]:
    """Of a short #if that holds only part of a declaration or statement, all but the first branch."""
    group: list[re.Match[bytes]] = []
    for found in _CONDITIONAL.finditer(source):
        if found[1] == b"if":
            group = [found]
        elif group and found[1] == b"el":
            group.append(found)
        elif group:
            opening, second = group[0], (*group, found)[1]
            if second.start() - opening.end() < 5 * _NEAR:
                code = _NOT_CODE.sub(b"", source[opening.end() : second.start()]).strip()
                if code.count(b"{") != code.count(b"}") or code.startswith(b"else") or not _WHOLE.search(code[-99:]):
                    yield opening.span()
                    yield second.start(), found.end()
            group = []
