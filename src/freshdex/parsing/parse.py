"""Turns one file's bytes into everything that is stored about it."""

from freshdex import languages
from freshdex.core.facts import Facts
from freshdex.core.records import Import, Parsed, ParseStatus, Symbol
from freshdex.languages.roles import is_program
from freshdex.parsing import chunks, headings, passages, syntax
from freshdex.workspace import decoding


def parse(path: str, data: bytes, *, plain: bool = False) -> tuple[str, Parsed] | None:
    """The file's language and contents, or None if it is binary. `plain` cuts it by lines, after its grammar failed."""
    encoding = decoding.encoding_of(data)
    if (text := decoding.decode(data, encoding)) is None:
        return None
    source = text.encode(errors="replace")
    language = languages.language_of(path, source)

    symbols: list[Symbol] = []
    imports: list[Import] = []
    tree, packed_marks, nodes = None, b"", b""
    status: ParseStatus = "no_grammar"
    if plain:
        status = "failed"
    elif languages.LANGUAGES[language].is_minified(source):
        status = "minified"
    elif extracted := syntax.read(source, language):
        tree, symbols, imports, packed_marks, nodes = extracted
        status = "errors" if tree.root_node.has_error else "parsed"
    elif find_headings := languages.LANGUAGES[language].find_headings:
        symbols, status = headings.sections(source, find_headings), "parsed"

    spans = chunks.spans(source, tree, symbols, language)
    file_chunks = passages.describe(source, spans, symbols, is_program(path, language))
    guess = "" if encoding.startswith("utf") or text.isascii() else encoding
    return language, Parsed(source, file_chunks, Facts.of(symbols, imports, packed_marks, nodes), status, guess)
