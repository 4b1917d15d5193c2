"""What an index stores about a file."""

from typing import NamedTuple

# Raise this when parsing, terms or the records change: an older index is then rebuilt, and a newer one refused.
INDEX_FORMAT = 1
TYPE_KINDS = frozenset({"class", "interface", "struct", "enum", "type", "module"})


# What is stored. These are tuples because hundreds of thousands cross a pipe and reach a database in one build.
# Lines count from 1 and include both ends. Byte offsets index the stored text: UTF-8, with LF line ends.


class Symbol(NamedTuple):
    name: str
    scope: str  # the enclosing names, joined by dots
    kind: str  # class, interface, struct, enum, type, module, function, method, constant, variable, macro or section
    start_line: int  # the line of its name
    end_line: int
    signature: str
    docstring: str

    @property
    def qualified(self) -> str:
        return f"{self.scope}.{self.name}" if self.scope else self.name


class Import(NamedTuple):
    module: str  # as written, without quotes: "os.path", "../util", "crate::io::copy"
    line: int


class Chunk(NamedTuple):
    start_line: int
    end_line: int
    start_byte: int
    end_byte: int
    symbol: str  # the qualified name of what it mostly shows
    types: str  # the types it defines, as exact terms
    names: str  # the other names it defines, as exact terms
    terms: str  # its keywords, in order
    card: str  # what a small model reads instead of the text
    card_key: bytes
    text_key: bytes


class Parsed(NamedTuple):
    text: bytes
    chunks: list[Chunk]
    symbols: str  # a JSON list of Symbol; only the few files that a query touches are ever decoded
    imports: str  # a JSON list of Import
    marks: bytes  # where its comments, strings, imports and calls are; see parsing.marks
    guess: str = ""  # the legacy encoding that it was taken to be in, if any


class FileRecord(NamedTuple):
    path: str  # relative to the root, with forward slashes
    stamp: str  # from stat; empty when too recent to trust
    digest: bytes = b""  # of the bytes on disk
    size: int = 0
    language: str = ""
    kind: str = ""  # one of KINDS
    skipped: str = ""  # the reason, if its text is not indexed
    summary: str = ""
    lines: int = 0
    chunks: int = 0
    guess: str = ""  # see Parsed
    id: int = 0  # given by the store; a changed file gets a new, higher one
