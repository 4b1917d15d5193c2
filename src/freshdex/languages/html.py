"""HTML, with its scripts and event handlers. It is often a server's template, whose own tags are not understood."""

from collections.abc import Iterator

from freshdex.languages import base, c, javascript, markup

_HANDLER = base.regex(rb"""(?i)\son[a-z]{3,30}+\s*+=\s*+(?:"([^"]*+)"|'([^']*+)')""")
_TEMPLATE_TAG = base.regex(rb"(?s)(\{\{|<[%?]=).{0,500}?(?:\}\}|[%?]>)|(?:\{%|<%|<\?php).{0,500}?(?:%\}|[%?]>)")


def _preprocess(source: bytes) -> tuple[bytes, list[base.Span]]:
    """In a script, a template's tag that prints a value becomes a name, and any other nothing."""
    text = bytearray(markup.only_scripts(source)[0])
    tags = list(_TEMPLATE_TAG.finditer(text[:]))
    hidden = [tag.span() for tag in tags]
    c.blank(text, hidden)
    for tag in tags:
        text[tag.start()] = ord("_" if tag[1] else " ")
    return bytes(text), hidden


def _find_handlers(source: bytes, span: base.Span) -> Iterator[base.Found]:
    for handler in _HANDLER.finditer(source, *span):
        code = handler.span(handler.lastindex or 0)
        yield base.Found("code", code)
        yield from (base.Found("string", tag.span()) for tag in _TEMPLATE_TAG.finditer(source, *code))


LANGUAGE = javascript.LANGUAGE._replace(
    files=".html .htm",
    aliases="",
    may_be_docs=True,
    config_files=None,
    extends="javascript",
    version=1,
    script_language=lambda source: "javascript",
    is_minified=lambda source: False,
    preprocess=_preprocess,
    find_literals=lambda source, span: [("string", span)],
    read=markup.reader(_find_handlers),
    is_template=True,
    family="javascript",
)
