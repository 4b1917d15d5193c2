"""What an index stores about a file.

These are tuples because hundreds of thousands cross a pipe and reach a database in one build. Lines count from 1 and
include both ends. Byte offsets index the stored text, which is UTF-8 with LF line ends.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from freshdex.core.facts import Facts

# Raise this when chunking, terms or the tables change: an older index is then rebuilt, and a newer one refused.
# A change to what is extracted from a language needs only a new `languages.extractor_version`.
INDEX_FORMAT = 2
TYPE_KINDS = frozenset({"class", "interface", "struct", "enum", "type", "module"})
FUNCTION_KINDS = frozenset({"function", "method"})

ParseStatus = Literal[
    "parsed",
    "errors",  # parsed, but with syntax errors, so some facts may be missing
    "no_grammar",
    "minified",  # cut into plain lines
    "failed",  # cut into plain lines, as its grammar was too slow or crashed
    "",  # skipped, or stored by format 1 and not yet parsed again
]
WHY_NO_SYMBOLS = {"no_grammar": "no grammar", "minified": "minified", "failed": "too slow or hard to parse"}


class Symbol(NamedTuple):
    """A definition. Give a new field a default, so that stored facts still decode."""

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


class Cell(NamedTuple):
    """A notebook's cell. Its lines in the stored text are those in the file, unless the file's JSON is compact."""

    number: int
    start_line: int  # in the stored text
    file_start_line: int
    file_end_line: int

    def file_line(self, stored_line: int) -> int:
        return max(min(self.file_start_line + stored_line - self.start_line, self.file_end_line), 1)


class Chunk(NamedTuple):
    start_line: int
    end_line: int
    start_byte: int
    end_byte: int
    symbol: str  # the qualified name of the definition that fills most of it
    types: str  # the types it defines, as exact terms
    names: str  # the other names it defines, as exact terms
    terms: str  # its keywords, in order
    functions: str  # the first and last line of each function that overlaps it, between spaces
    card: str  # a short description, which a small model reads instead of the text
    card_key: bytes  # the key of the card's vector
    text_key: bytes  # the key of the full text's vector


class Parsed(NamedTuple):
    text: bytes
    chunks: list[Chunk]
    facts: "Facts"
    status: ParseStatus
    guess: str = ""  # the legacy encoding that it was taken to be in, if any


class Definition(NamedTuple):
    """A symbol in one version of a file, in a form in which it can be compared with another version."""

    path: str
    symbol: Symbol
    first_line: int  # that of its decorators
    digest: bytes  # of its own text, without the definitions inside it
    head: bytes = b""  # its signature's tokens. Here and below: empty if the other version has the very same text.
    tokens: bytes = b""  # its own code, without layout and comments


class Revision(NamedTuple):
    """One version of a file."""

    record: "FileRecord"
    text: bytes
    facts: "Facts"
    definitions: list[Definition]


class StructuralMatch(NamedTuple):
    start_line: int
    start_column: int  # in characters, from 0
    end_line: int
    end_column: int
    captures: dict[str, str]


class Commit(NamedTuple):
    id: str
    date: str  # the author's, in ISO 8601
    author: str
    message: str
    files: Mapping[str, str] = {}  # the names that changed in each, between spaces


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
    parse_status: ParseStatus = ""
    extractor_version: int = 0  # its language's, when it was parsed
    role: str = ""  # one of languages.roles.ROLES
    id: int = 0  # given by the store; a changed file gets a new, higher one
