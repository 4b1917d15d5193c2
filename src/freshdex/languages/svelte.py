"""Svelte's components."""

from collections.abc import Iterator

from freshdex.languages import base, markup, vue

_DIRECTIVE = rb"\s(?:use|transition|in|out|animate):(?P<call>[\w$.]++)|\s(?:bind|class|style):(?P<name>\w++)(?![=|-])"
_KEYWORD = base.regex(rb"[#:/@]\w++(?: if\b)?|")
_SNIPPET = base.regex(rb"(?s)\{#snippet\s++(\w++)[^\n]*?(\}(?=[ \t]*+[\n<{]))|\{/snippet\}")


def _find_code(source: bytes, span: base.Span) -> Iterator[base.Found]:
    yield from markup.matches(source, span, _DIRECTIVE)
    for start, end in markup.braced(source, span):
        keyword = _KEYWORD.match(source, start, end)
        yield base.Found("code", (keyword.end() if keyword else start, end))

    opened = []
    for found in _SNIPPET.finditer(source, *span):
        if found[1]:
            opened.append(found)
        elif opened:
            head = opened.pop()
            yield base.Found("function", (head.start(1), found.end()), head.span(1), head.start(2))


# With no $ among its name's characters, `$count` is a use of the store `count`.
LANGUAGE = vue.LANGUAGE._replace(files=".svelte", version=1, read=markup.reader(_find_code), name_characters="")
