"""Vue's single-file components."""

from collections.abc import Iterator

from freshdex.languages import base, markup, typescript

_CODE = (
    rb"\{\{(?P<text>(?s:.{0,2000}?))\}\}"
    rb"""|\s(?:@|v-on:)[\w:.-]++=["'](?P<call>[\w$.]++)["']"""
    rb"""|\s(?:ref|(?:v-|[:@#])[\w:.\[\]-]*+)\s*+=\s*+(?:"(?P<double>[^"]*+)"|'(?P<single>[^']*+)')"""
    rb"|\s:(?P<shorthand>\w++)(?=[\s/>])"
)
_LOWER_CASE_TAG = base.regex(rb"<([a-z][a-z0-9-]*+)")
_IMPORTED = base.regex(rb"\b(?:import\s++([A-Z][a-z0-9]++)\b|([A-Z][a-z0-9]++):\s)")
# Vue takes these for HTML's own, whatever the script imports.
_ELEMENTS = frozenset(
    b"article aside button code details dialog footer form header input label link main menu nav option progress "
    b"section select summary table textarea time title video".split()
)


def _find_code(source: bytes, span: base.Span) -> Iterator[base.Found]:
    yield from markup.matches(source, span, _CODE)
    # A tag of one word is a component's only if the script names that component.
    imported = {(found[1] or found[2]).lower() for found in _IMPORTED.finditer(source)}
    for tag in _LOWER_CASE_TAG.finditer(source, *span):
        if b"-" in tag[1] or tag[1] in imported - _ELEMENTS:
            yield base.Found("call", tag.span(1))


LANGUAGE = typescript.LANGUAGE._replace(
    files=".vue",
    aliases="",
    dialects=(),
    config_files=None,
    extends="typescript",
    version=1,
    script_language=markup.script_language,
    preprocess=markup.only_scripts,
    read=markup.reader(_find_code),
    is_component=True,
)
