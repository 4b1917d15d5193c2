"""Perl. Only perl can tell a pattern from a division for certain, so the token before it decides."""

import re
from collections.abc import Iterator

from freshdex.languages import base, lookup, scanning
from freshdex.languages.base import Found

_TOKEN = base.regex(
    rb"(?m)(?P<comment>#.*|^=[a-z](?s:.*?)(?:^=cut\b.*|\Z))|(?P<string>^__(?:END|DATA)__$(?s:.*))"
    rb"""|(?P<heredoc><<~?(?:"[^"\n]*+"|'[^'\n]*+'|[A-Za-z_]\w*+))"""
    rb"""|(?P<quote>["'`]|(?<![\w>:-])(?:q[qrwx]?|[msy]|tr)(?!\s*+=>)(?:[^\w\s,;)}]|\s++[(\[{<|/!~]))"""
    rb"""|(?P<slash>/)|\$[#"'`/]|[$@%&*]\w++|\bsub\s++\w++"""
)
_BEFORE_PATTERN = base.regex(
    rb"(?:[~(,;{=|&!?:>\[]|\b(?:split|grep|map|if|unless|and|or|not|return|while|until|when|elsif))\Z"
)
_CLOSERS = {b"(": b")", b"[": b"]", b"{": b"}", b"<": b">"}
_SPACE = base.regex(rb"\s*+")

_PACKAGE = base.regex(rb"(?m)(?:^|[;{])[ \t]*+((?:package|class)\s++([\w:]++)[^;{\n=]*+\s*+([;{]))")
_SUB = base.regex(rb"(?<![\w$@%>])(?:sub|method)\s++([A-Za-z_][\w:]*+)\s*+(?::\s*+\w++\s*+)*+")
_AFTER_SIGNATURE = base.regex(rb"\s*+(?::\s*+\w++(?:\([^()]*+\))?\s*+)*+")
_DECLARATION = base.regex(rb"(?m)^[ \t]*+(has\b|use\s++constant\b|our\b|my\b(?<=^my))\s*+")
_WORD = base.regex(rb"[A-Za-z_]\w*+")
_KEY = base.regex(rb"""(?:^|,)\s*+["']?([A-Za-z_]\w*+)["']?\s*+=>""")
_NAMES = base.regex(rb"[^=;]*+")
_USE = base.regex(rb"(?m)(?:^|[;{])[ \t]*+((?:use|require|extends|with)\s++([A-Za-z][\w:]*+)?[^;]{0,2000}+)")
_BASES = base.regex(rb"(?m)^[ \t]*+(?:use\s++(?:parent|base|Mojo::Base)|extends|with)\b([^;\n]{0,2000}+)")
_INHERITS = (None, b"parent", b"base", b"Mojo::Base")
_MODULE = base.regex(rb"\b[A-Z][\w:]*+|[\w./-]++\.p[lm]\b")
# After an arrow or an ampersand, at the start of a line, or before an argument with no parentheses.
_CALL = base.regex(
    rb'(?:->\s*+(?:SUPER::)?|(?<![&\\])&|(?m:^)[ \t]*+|(?<![\w$@%])(?=\w++ [$@"]))([A-Za-z_]\w*+)(?!\s*+=>|:)'
)


def _literals(source: bytes) -> Iterator[Found]:
    offset, heredocs = 0, list[bytes]()  # the terminators of those that begin on this line
    while found := _TOKEN.search(source, offset):
        if heredocs and (line_end := source.find(b"\n", offset, found.start())) >= 0:
            offset = _heredocs_end(source, line_end, heredocs)
            heredocs = []
            yield Found("string", (line_end + 1, offset))
            continue

        offset, role = found.end(), found.lastgroup
        if role == "heredoc":
            heredocs.append(found[0].lstrip(b"<~").strip(b"\"'"))
            yield Found("string", found.span())
        elif role == "slash" and not _opens_pattern(source, found.start()):
            offset += source.startswith(b"/", offset)  # the operator //
        elif role in ("quote", "slash"):
            offset = _quoted_end(source, offset - 1, has_two_parts=found[0][:1] in b"sty")
            if not found[0].startswith(b"qw"):  # its words are often names
                yield Found("string", (found.start(), offset))
        elif role:
            yield Found(role, found.span())


def _opens_pattern(source: bytes, slash: int) -> bool:
    before = source[max(slash - 80, 0) : slash].rstrip(b" \t")
    if before.endswith(b"\n") and source[slash + 1 : slash + 2] not in b" /":
        return True  # an operator that begins a line has a space after it
    return bool(_BEFORE_PATTERN.search(before.rstrip()[-8:]))


def _heredocs_end(source: bytes, offset: int, terminators: list[bytes]) -> int:
    for terminator in terminators:
        last_line = re.compile(rb"\n[ \t]*+%b(?=\n|\Z)" % re.escape(terminator)).search(source, offset)
        offset = last_line.end() if last_line else offset + 1
    return offset


def _quoted_end(source: bytes, start: int, has_two_parts: bool = False) -> int:
    """`start` is the offset of the opening delimiter."""
    opener, depth = source[start : start + 1], 1
    closer = _CLOSERS.get(opener, opener)
    for found in re.compile(rb"(?s)\\.|%b|%b" % (re.escape(closer), re.escape(opener))).finditer(source, start + 1):
        depth += -1 if found[0] == closer else found[0] == opener
        if not depth and not has_two_parts:
            return found.end()
        if not depth:
            gap = _SPACE.match(source, found.end())
            return _quoted_end(source, gap.end() if gap and opener != closer else found.start())
    return min(start + 1, len(source))


def _read(source: bytes) -> Iterator[Found]:
    code = scanning.Code(source, _literals(source))
    # The names of bases are written as strings, but are uses.
    bases = {offset for found in _BASES.finditer(code.text) for offset in range(*found.span(1))}
    yield from (found for found in code.literals if found.role != "string" or found.span[0] not in bases)
    yield from (Found("call", found.span(1)) for found in _CALL.finditer(code.text))
    yield from _imports(code)

    for found, limit in scanning.with_limits(_PACKAGE.finditer(code.text), len(source)):
        rest = code.text[found.start() : limit]
        end = code.closing(found.start(3)) if found[3] == b"{" else found.start() + len(rest.rstrip())
        yield Found("module", (found.start(1), end), found.span(2), found.start(3))

    for found in _SUB.finditer(code.text):
        body = found.end()
        if code.text.startswith(b"(", body) and (after := _AFTER_SIGNATURE.match(code.text, code.closing(body))):
            body = after.end()
        if code.text.startswith(b"{", body):
            yield Found("function", (found.start(), code.closing(body)), found.span(1), body)
    for found in _DECLARATION.finditer(code.text):
        yield from _declared(code, found)


def _declared(code: scanning.Code, keyword: re.Match[bytes]) -> Iterator[Found]:
    """Accessors, constants, and the variables of a package or a file."""
    start = keyword.end()
    role = "method" if keyword[1] == b"has" else "constant" if keyword[1].startswith(b"use") else "variable"
    if role == "constant" and code.text.startswith(b"{", start):
        first, last = code.inside(start)
        for key in _KEY.finditer(code.level((first, last))):
            yield Found(role, scanning.shifted(key.span(1), first), scanning.shifted(key.span(1), first))
        return

    end = code.statement_end(start)
    names = _NAMES.match(code.text, start, end)
    for word in _WORD.finditer(code.source, *names.span()) if names else ():
        if word[0] != b"qw" and code.text[word.start()] != ord(" "):
            yield Found(role, (keyword.start(1), end), word.span())


def _imports(code: scanning.Code) -> Iterator[Found]:
    for found in _USE.finditer(code.text):
        if found[2] and not found[2].islower():  # pragmas are in lower case
            yield Found("import", found.span(1), found.span(2))
        if found[2] in _INHERITS:
            for module in _MODULE.finditer(code.source, max(found.end(2), found.start(1)), found.end(1)):
                yield Found("import", found.span(1), module.span())


def _resolve_import(files: lookup.Files, folder: str, module: str) -> list[str]:
    resolve = lookup.by_path if "." in module else lookup.by_name(lookup.Files.module)
    return resolve(files, folder, module)


LANGUAGE = base.Language(
    files=".pl .pm .t .psgi",
    read=_read,
    more_bases=_BASES,
    self_names=("self", "class", "__PACKAGE__"),
    super_names=("SUPER",),
    interpolated_name=base.regex(rb"(?<=[$@])(?<!\\[$@])"),
    resolve_import=_resolve_import,
)
