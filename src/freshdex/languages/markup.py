"""Scripts inside HTML, and the code in the templates of Vue, Svelte and Astro.

The grammar sees only the scripts. The rest is a string, but for the expressions and components that a template names.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from freshdex.languages import base, c, javascript, scanning
from freshdex.languages.base import Found, Span

_ELEMENT = base.regex(
    rb"(?is)<(?:(?P<comment>!--.*?(?:-->|\Z))|style\b.*?(?:</style\s*>|\Z)"
    rb"""|script(?![\w-])(?P<attributes>(?:[^<>"'/]|/(?!>)|"[^"]*+"|'[^']*+')*+)"""
    rb"(?:/>|>(?P<script>.*?)(?:</script\s*>|\Z)))"
)
_FRONT_MATTER = base.regex(rb"(?s)\s*+---[ \t]*+(?=\n)(.*?\n)---")
_OTHER_TYPE = base.regex(
    rb"""(?i)(?<![\w-])(?:type|lang)\s*+=\s*+["']?+"""
    rb"""(?![\w/-]*?(?:javascript|ecmascript|typescript|babel|module|[jt]sx?)\b|["'])"""
)
_JSX = base.regex(rb"""(?i)<script\b[^>]{0,200}lang=["']?[jt]sx\b""")
_SOURCE = base.regex(rb"""(?i)(?<![\w:-])src\s*+=\s*+["']([\w./@~-]++)["'?]""")
_COMPONENT_TAG = rb"<(?P<tag>[A-Z][\w.]*+)"
_TOKEN = base.regex(
    rb"""(?P<comment>(?<![:\\])//.*|/\*(?s:.*?)\*/)|(?P<string>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
    rb"""|</[\w.-]*+>|<[a-z][\w-]*+(?=[\s/>])|(?<=[\w"'}/]>)[^<>{}()]++(?=[<{]))"""  # these three are JSX
    rb"|(?P<quote>`)|(?P<opener>\{)|(?P<closer>\})"
)
_TEMPLATE_STRING = base.regex(rb"(?:[^`\\$]|\\(?s:.)|\$(?!\{))*+(?:(?P<code>\$\{)|`?)")
_BOUND = base.regex(rb"""v-bind\(["']?([\w$.]++)""")
_BRACE = base.regex(rb"[{}]")
_BRACE_OR_STRING = base.regex(rb"""[{}]|"[^"\n]*+"|'[^'\n]*+'""")

# From the source and a span of markup to what is in it. The role "code" is an expression, and "call" is one too.
CodeFinder = Callable[[bytes, Span], Iterable[Found]]


def component_name(path: str) -> str:
    """`my-button.vue` and `my-button/index.vue` both hold MyButton."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    return pascal_case(posixpath.basename(folder) if stem.lower() == "index" and folder else stem) or "Component"


def pascal_case(written: str) -> str:
    return "".join(word[0].upper() + word[1:] for word in re.findall(r"[^\W_]+", written))


def kebab_case(name: str) -> str:
    return re.sub(r"\B(?=[A-Z])", "-", name).lower()


def script_language(source: bytes) -> str:
    """TypeScript's grammar reads JavaScript too, but not JSX."""
    return "tsx" if _JSX.search(source) else "typescript"


def only_scripts(source: bytes) -> tuple[bytes, list[Span]]:
    text = bytearray(source.translate(c.TO_BLANKS))
    for role, (start, end) in _regions(source):
        if role == "script":
            text[start:end] = source[start:end]
            text[end : end + 1] = b";"[: len(source) - end]  # in place of the end tag
    return bytes(text), []


def reader(find_code: CodeFinder) -> Callable[[bytes], Iterator[Found]]:
    def read(source: bytes) -> Iterator[Found]:
        for role, span in _regions(source):
            if role == "style":
                yield from _read_markup(source, span, _bound_in_style)
            elif role == "markup":
                yield from _read_markup(source, span, find_code)
            elif role == "import":
                yield Found(role, span, span)
            elif role != "script":
                yield Found(role, span)

    return read


def _regions(source: bytes) -> Iterator[tuple[str, Span]]:
    """Each script, style sheet, comment and string, the markup between them, and the path in each `<script src>`."""
    offset = 0
    if front_matter := _FRONT_MATTER.match(source):
        is_settings = re.match(rb"\s*+(?:[\w-]++:\s|#|\Z)", front_matter[1])  # a site generator's, in YAML
        offset = front_matter.end(1)
        yield "string" if is_settings else "script", front_matter.span(1)

    for found in _ELEMENT.finditer(source, offset):
        yield "markup", (offset, found.start())
        offset = found.end()
        if found["attributes"] is None:
            yield "comment" if found["comment"] else "style", found.span()
            continue

        if path := _SOURCE.search(source, *found.span("attributes")):
            yield "import", path.span(1)
        script = found["script"]
        if script and not _OTHER_TYPE.search(found["attributes"]) and not javascript.LANGUAGE.is_minified(script):
            yield "string", (found.start(), found.start("script"))
            yield "script", found.span("script")
            yield "string", (found.end("script"), found.end())
        else:
            yield "string", found.span()
    yield "markup", (offset, len(source))


def _read_markup(source: bytes, span: Span, find_code: CodeFinder) -> Iterator[Found]:
    offset, end = span
    for found in sorted(find_code(source, span), key=lambda found: found.span[0]):
        if found.role != "code":
            yield found
        if found.role in ("code", "call") and found.span[0] >= offset:
            yield Found("string", (offset, found.span[0]))
            yield from scanning.interpolating_literals(source, _TOKEN, lambda quote: _TEMPLATE_STRING, found.span)
            offset = found.span[1]
    yield Found("string", (offset, end))


def _bound_in_style(source: bytes, span: Span) -> Iterator[Found]:
    return (Found("code", found.span(1)) for found in _BOUND.finditer(source, *span))


def matches(source: bytes, span: Span, pattern: bytes) -> Iterator[Found]:
    """Components' tags, and the groups of `pattern`. One whose name begins with "call" is a call; the rest are code."""
    for found in _with_tags(pattern).finditer(source, *span):
        if group := found.lastgroup:
            yield Found("call" if group.startswith(("call", "tag")) else "code", found.span(group))


@cache
def _with_tags(pattern: bytes) -> re.Pattern[bytes]:
    return re.compile(b"|".join(filter(None, (_COMPONENT_TAG, pattern))))


def braced(source: bytes, span: Span) -> Iterator[Span]:
    """What is inside each pair of braces."""
    opened: list[int] = []
    offset, end = span
    while found := (_BRACE_OR_STRING if opened else _BRACE).search(source, offset, end):
        offset = found.end()
        if found[0] == b"{":
            opened.append(offset)
        elif found[0] == b"}" and opened:
            yield opened.pop(), found.start()
