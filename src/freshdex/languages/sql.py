"""SQL, as PostgreSQL, MySQL, SQLite, SQL Server and Oracle write it."""

import re
from collections.abc import Iterator

from freshdex.languages import base, lookup, scanning
from freshdex.languages.base import Found

# A backslash escapes a quote in MySQL alone, so it is taken to do so only where the string plainly goes on. A dump's
# long row of values is one string. Names in quotes are passed over, as they are code.
_LITERAL = base.regex(
    rb"(?m)(?P<comment>--.*|/\*(?s:.*?)(?:\*/|\Z)|^[ \t]*+#(?![\w>-]).*)"
    rb"|(?P<string>(?<=VALUES )\(.{1000,}\)|'(?:[^'\\]++|''|\\\\|\\'(?=\w|'[,)])|\\)*+')|(?P<error>')"
    rb'|"[^"\n]*+"|`[^`\n]*+`'
)
_DOLLAR_QUOTED = base.regex(
    rb"--.*|/\*(?s:.*?)\*/|'[^']*+'|(?i:(\bas|\bdo)\s++)?(?<![\w$])(\$(?:[A-Za-z_]\w*+)?\$)(?s:(.*?))\2"
)

_PART = rb'(?:[\w$#@\x80-\xff]++|"[^"\n]++"|`[^`\n]++`|\[[^\]\n]++\])'
_NAME = base.regex(rb"(?:(%b)\.)*(%b)" % (_PART, _PART))
# SQL Server's temporary tables, whose names begin with #, are left out.
_CREATE = base.regex(
    rb"(?i)\bcreate\s++(?:(?:or|replace|alter|temp|temporary|global|local|unlogged|foreign|virtual|external|transient"
    rb"|materialized|recursive|unique|(?:non)?clustered|columnstore|fulltext|spatial|bitmap|constraint|force|secure"
    rb"|(?:non)?editionable|public|sql|security|invoker|event(?=\s+trigger)|(?:definer|algorithm)(?:\s*+=\s*+\S++)?)\s++)*+"
    rb"(table|view|function|procedure|proc|aggregate|trigger|event|rule|policy|index|sequence|type|domain|synonym"
    rb"|schema|package)\s++(?:(?:body|concurrently|if\s++not\s++exists)\s++)*+(?!on\s|authorization\s|#)"
)
_ROLES = {
    **dict.fromkeys((b"table", b"view"), "struct"),
    **dict.fromkeys((b"type", b"domain", b"synonym"), "type"),
    **dict.fromkeys((b"index", b"sequence", b"policy"), "property"),
    **dict.fromkeys((b"schema", b"package"), "module"),
}
_END_OF_BATCH = base.regex(rb"(?im)^[ \t]*+(?:go|/)[ \t]*+$|^[ \t]*+delimiter\b")
_BEGIN = base.regex(rb"(?i)\bbegin\b(?!\s*+(?:;|transaction|work))")
_LAST_END = base.regex(rb"(?is).*\bend\b[^\n;]*+;?")
_BODY = base.regex(rb"(?i)\s(?:as|is|begin)\b")
_ROUTINE = base.regex(rb"(?im)^[ \t]*+((?:function|procedure)\s++)")
_COLUMNS = base.regex(rb"(?i)\s*+(?:as\s++(?:object|table)?\s*+)?\(")
_ENUM = base.regex(rb"(?i)\s++as\s++enum\s*+\(")
_ITEM = base.regex(rb"[^,\s][^,]*+")
_NOT_COLUMN = base.regex(
    rb"(?i)(?:constraint|primary|foreign|unique|check|exclude|like|period\s++for|select|partition)\b"
    rb"|(?:fulltext|spatial)\s*+(?:\w++\s*+){0,2}\("
    rb"|(?:key|index)\s++(?!\w*?(?:char|text|int|binary|numeric|decimal))\S*?\s*+(?:\(|using\b)"
)
_ALTER = base.regex(rb"(?i)\balter\s++table\s++(?:(?:if\s++exists|only)\s++)*+")
_ADD = base.regex(rb"(?i)\badd\s++(?:column\s++)?(?:if\s++not\s++exists\s++)?")
_CALL = base.regex(rb"(?i)\b(?:call|exec|execute)\s++(?:@\w++\s*+=\s*+)?(?:\[?\w++\]?\.)*+\[?(\w++)")
_INCLUDE = base.regex(rb"(?im)^(?:\\ir?|\\include(?:_relative)?|source|\.read|:r|@@?)[ \t]*+(\S+\.sql)\b")


def _read(source: bytes) -> Iterator[Found]:
    bodies, literals = _scan(source)
    code = scanning.Code(source, literals)
    yield from code.literals
    yield from (Found("import", found.span(), found.span(1)) for found in _INCLUDE.finditer(code.text))
    yield from (Found("call", found.span(1)) for found in _CALL.finditer(code.text))

    # What a routine's body creates is seldom meant to last, and its semicolons end nothing.
    text = bytearray(code.text)
    for start, end in bodies:
        text[start:end] = b"$" * (end - start)
    yield from _created(code, bytes(text))
    yield from _added_columns(code)


def _scan(source: bytes) -> tuple[list[base.Span], list[Found]]:
    """The bodies of routines in dollar quotes, and all literals. A stray quote in a body harms nothing outside it."""
    bodies, literals, offset = list[base.Span](), list[Found](), 0
    for quoted in _DOLLAR_QUOTED.finditer(source) if b"$" in source else ():
        if quoted[2] and not source.endswith((b"DELIMITER ", b"delimiter "), 0, quoted.start()):
            literals += scanning.literals(source, _LITERAL, (offset, quoted.start(2)))
            if quoted[1]:
                inner = scanning.literals(source, _LITERAL, quoted.span(3))
                literals += [found for found in inner if found.role != "error"]
                bodies += [quoted.span(3)] if quoted[1].lower() == b"as" else []
            else:
                literals.append(Found("string", (quoted.start(2), quoted.end())))
            offset = quoted.end()
        elif quoted[2]:
            break  # MySQL, whose $$ is no quote
    return bodies, [*literals, *scanning.literals(source, _LITERAL, (offset, len(source)))]


def _created(code: scanning.Code, text: bytes) -> Iterator[Found]:
    for found, limit in scanning.with_limits(_CREATE.finditer(text), len(text)):
        if not (name := _NAME.match(code.source, found.end(), limit)):
            continue
        keyword = found[1].lower()
        role = _ROLES.get(keyword, "function")
        end = _end(text, name.end(), limit, role == "function" or keyword == b"package")

        columns = _COLUMNS.match(text, name.end(), end) if keyword in (b"table", b"type") else None
        values = _ENUM.match(text, name.end(), end)
        if opened := columns or values:
            body = opened.end() - 1
        else:
            body = head.start() if (head := _BODY.search(text, name.end(), end)) else 0
        yield _found("enum" if values else "struct" if columns else role, (found.start(), end), name, body)

        if columns or values:
            yield from _items(code, code.inside(body), is_enum=bool(values))
        if keyword == b"package":
            yield from _package_members(code, name.end(), end)


def _end(text: bytes, start: int, limit: int, has_block: bool) -> int:
    if batch_end := _END_OF_BATCH.search(text, start, limit):
        limit = batch_end.start()
    semicolon = text.find(b";", start, limit)
    is_quoted = text.find(b"$$$", start, max(semicolon, start)) >= 0
    if has_block and not is_quoted and (batch_end or _BEGIN.search(text, start, limit)):
        last = _LAST_END.match(text, start, limit)
        semicolon = last.end() - 1 if last else text.rfind(b";", start, limit)
    return semicolon + 1 if semicolon >= 0 else start + len(text[start:limit].rstrip())


def _found(role: str, span: base.Span, name: re.Match[bytes], body: int = 0, owner: bytes = b"") -> Found:
    quotes = name[2].startswith((b'"', b"`", b"["))
    owner = (owner or name[1] or b"").strip(b'"`[]')
    # A placeholder, such as @extschema@, is no schema.
    owner_name = "" if owner.startswith((b"@", b"$")) else owner.decode(errors="replace")
    return Found(role, span, (name.start(2) + quotes, name.end(2) - quotes), body, owner_name)


def _items(code: scanning.Code, span: base.Span, is_enum: bool) -> Iterator[Found]:
    """A table's columns, or an enum's values."""
    for item in _ITEM.finditer(code.level(span)):
        start = span[0] + item.start()
        end = start + len(item[0].rstrip())
        if is_enum and end - start > 2:
            yield Found("constant", (start, end), (start + 1, end - 1))
        elif not _NOT_COLUMN.match(item[0]) and (name := _NAME.match(code.source, start, end)):
            yield _found("property", (start, end), name)


def _package_members(code: scanning.Code, start: int, end: int) -> Iterator[Found]:
    for found, limit in scanning.with_limits(_ROUTINE.finditer(code.text, start, end), end):
        if name := _NAME.match(code.source, found.end(), limit):
            last = _end(code.text, name.end(), limit, has_block=True)
            body = _BODY.search(code.text, name.end(), last)
            yield _found("function" if body else "prototype", (found.start(1), last), name, body.start() if body else 0)


def _added_columns(code: scanning.Code) -> Iterator[Found]:
    for found, limit in scanning.with_limits(_ALTER.finditer(code.text), len(code.text)):
        if not (table := _NAME.match(code.source, found.end(), limit)):
            continue
        end = _end(code.text, table.end(), limit, has_block=False)
        for added in _ADD.finditer(code.text, table.end(), end):
            name = _NAME.match(code.source, added.end())
            if name and not _NOT_COLUMN.match(code.text, added.end()):
                line_end = code.text.find(b"\n", name.end(), end)
                yield _found("property", (added.start(), end if line_end < 0 else line_end), name, owner=table[2])


LANGUAGE = base.Language(
    files=".sql .psql .pgsql .ddl .pks .pkb",
    read=_read,
    line_comments=(b"--",),
    ignores_case=True,
    call=base.regex(rb"[\]\"`]?\s*\("),
    resolve_import=lookup.by_path,
)
