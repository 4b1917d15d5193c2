"""Astro's components."""

from collections.abc import Iterator

from freshdex.languages import base, markup, vue


def _find_code(source: bytes, span: base.Span) -> Iterator[base.Found]:
    yield from markup.matches(source, span, b"")
    yield from (base.Found("code", inside) for inside in markup.braced(source, span))


LANGUAGE = vue.LANGUAGE._replace(files=".astro", version=1, read=markup.reader(_find_code))
