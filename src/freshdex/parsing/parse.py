"""Turns one file's bytes into everything that is stored about it."""

from bisect import bisect_left, bisect_right
from operator import attrgetter

from freshdex import languages
from freshdex.core.facts import Facts
from freshdex.core.records import Parsed, ParseStatus, Symbol
from freshdex.core.terms import name_term
from freshdex.languages import markup
from freshdex.languages.roles import is_program
from freshdex.parsing import chunks, headings, notebooks, passages, syntax
from freshdex.workspace import decoding

_NOTHING = syntax.Syntax(None, [], [], b"", b"", [])


def parse(path: str, data: bytes, *, plain: bool = False, language: str = "") -> tuple[str, Parsed] | None:
    """The file's language and contents, or None if it is binary.

    `plain` cuts it by lines, after its grammar failed. `language` is what the settings say that it is in.
    """
    encoding = decoding.encoding_of(data)
    is_source = is_program(path, language or languages.language_of(path, data[:200]))
    if (text := decoding.decode(data, encoding, is_source=is_source)) is None:
        return None
    notebook = notebooks.read(text) if languages.is_notebook(path) and not language else None
    source = notebook.text if notebook else text.encode(errors="replace")
    language = notebook.language if notebook else language or languages.language_of(path, source)
    rules = languages.LANGUAGES[language]

    found = _NOTHING
    status: ParseStatus = "no_grammar"
    if plain:
        status = "failed"
    elif rules.is_minified(source):
        status = "minified"
    elif extracted := syntax.read(source, language, notebook.not_code if notebook else ()):
        found, status = extracted, "errors" if extracted.errors else "parsed"
    elif rules.find_headings:
        found, status = found._replace(symbols=headings.sections(source, rules.find_headings)), "parsed"

    symbols = found.symbols
    spans = _cell_spans(notebook, symbols) if notebook else chunks.spans(source, found.tree, symbols, language)
    file_chunks = passages.describe(source, spans, symbols, is_program(path, language), rules.ignores_case)
    if rules.is_component and found.nodes and file_chunks:
        # Its name comes from the path, so no chunk is described by it: a rename would cost new vectors.
        name, first = markup.component_name(path), file_chunks[0]
        symbols = [Symbol(name, "", "class", 1, file_chunks[-1].end_line, f"<{name}>", ""), *symbols]
        file_chunks[0] = first._replace(types=f"{name_term(name)} {first.types}".rstrip())

    cells = notebook.cells if notebook else ()
    facts = Facts.of(symbols, found.imports, found.marks, found.nodes, found.errors, cells)
    guess = "" if encoding.startswith("utf") or text.isascii() else encoding
    return language, Parsed(source, file_chunks, facts, status, guess)


def _cell_spans(notebook: notebooks.Notebook, symbols: list[Symbol]) -> list[tuple[int, int]]:
    """No chunk reaches past its cell."""
    spans, line_of = [], attrgetter("start_line")
    for cell, (start, end) in zip(notebook.cells, notebook.spans, strict=True):
        text, above = notebook.text[start:end], cell.start_line - 1
        first = bisect_left(symbols, cell.start_line, key=line_of)
        last = bisect_right(symbols, cell.start_line + text.count(b"\n"), key=line_of)
        own = [
            symbol._replace(start_line=symbol.start_line - above, end_line=symbol.end_line - above)
            for symbol in symbols[first:last]
        ]
        spans += [(start + left, start + right) for left, right in chunks.spans(text, None, own, notebook.language)]
    return spans
