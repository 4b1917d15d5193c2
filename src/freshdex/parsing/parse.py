"""Turns one file's bytes into everything that is stored about it."""

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import NamedTuple

from freshdex import languages
from freshdex.core.facts import Facts
from freshdex.core.records import Parsed, ParseStatus, Symbol
from freshdex.core.terms import name_term
from freshdex.languages import markup
from freshdex.languages.roles import is_program
from freshdex.parsing import chunks, headings, notebooks, passages, syntax
from freshdex.workspace import decoding

_NOTHING = syntax.Syntax(None, [], [], b"", b"", [], {})


class Reading(NamedTuple):
    """A file, before it is cut into chunks."""

    language: str
    source: bytes
    syntax: syntax.Syntax
    status: ParseStatus
    notebook: notebooks.Notebook | None
    guess: str

    def symbols(self, path: str) -> list[Symbol]:
        """With the component that the whole file is, if it is one."""
        if not (languages.LANGUAGES[self.language].is_component and self.syntax.nodes and self.source.strip()):
            return self.syntax.symbols
        name, last_line = markup.component_name(path), self.source.rstrip().count(b"\n") + 1
        return [Symbol(name, "", "class", 1, last_line, f"<{name}>", ""), *self.syntax.symbols]

    def facts(self, path: str) -> Facts:
        found, cells = self.syntax, self.notebook.cells if self.notebook else ()
        return Facts.of(self.symbols(path), found.imports, found.marks, found.nodes, found.errors, cells)


def read(path: str, data: bytes, language: str = "", *, plain: bool = False) -> Reading | None:
    """None if it is binary. `language` is what the settings say that it is in. With `plain`, no grammar is run."""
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

    guess = "" if encoding.startswith("utf") or text.isascii() else encoding
    return Reading(language, source, found, status, notebook, guess)


def parse(path: str, data: bytes, language: str = "", *, plain: bool = False) -> tuple[str, Parsed] | None:
    """The file's language and contents, or None if it is binary."""
    if (reading := read(path, data, language, plain=plain)) is None:
        return None
    language, source, found, status, notebook, guess = reading

    symbols, ignores_case = found.symbols, languages.LANGUAGES[language].ignores_case
    spans = _cell_spans(notebook, symbols) if notebook else chunks.spans(source, found.tree, symbols, language)
    file_chunks = passages.describe(source, spans, symbols, is_program(path, language), ignores_case)
    if found.callbacks:
        file_chunks = passages.with_callbacks(file_chunks, found.callbacks)
    if file_chunks and len(with_component := reading.symbols(path)) > len(symbols):
        # Its name comes from the path, so no chunk is described by it: a rename would cost new vectors.
        first = file_chunks[0]
        file_chunks[0] = first._replace(types=f"{name_term(with_component[0].name)} {first.types}".rstrip())
    return language, Parsed(source, file_chunks, reading.facts(path), status, guess)


def by_lines(path: str, data: bytes, language: str) -> tuple[str, Parsed] | None:
    """For a file on which its grammar failed."""
    return parse(path, data, language, plain=True)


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
