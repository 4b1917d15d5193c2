"""What a language's module is written with: the rules that it can set, their defaults, and the types in its hooks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, AnyStr, NamedTuple, cast

from freshdex.languages import lookup

if TYPE_CHECKING:
    from tree_sitter import Node as Node  # for the annotations of hooks

    from freshdex.languages.semantics import Semantics

Span = tuple[int, int]  # byte offsets, without the end
Heading = tuple[int, int, str]  # its first line, counted from 0; its level; its title
HeadingFinder = Callable[[list[str]], Iterable[Heading]]  # from a document's lines

MAX_NAME = 300  # also bounds a scope, which would otherwise grow with the square of the nesting
CALL = rb"(?:(?:::)?<[\w\s,.:<>\[\]*&?']{0,120}>|\?\.)? ?\("  # a parenthesis, perhaps after type arguments or ?.


class _LazyPattern:
    def __init__(self, pattern: str | bytes) -> None:
        self.pattern = pattern

    def __getattr__(self, name: str) -> Any:
        # Python calls this only for a missing attribute, so later uses go straight to the compiled pattern's method.
        setattr(self, name, getattr(re.compile(self.pattern), name))
        return getattr(self, name)


def regex(pattern: AnyStr) -> re.Pattern[AnyStr]:
    """`re.compile`, put off until first use. Each parsing worker imports every language, and needs few of them."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(pattern))


NO_CALL = regex(rb"(?!)")


class Found(NamedTuple):
    """What a reader finds in the text, as a query would capture it in a tree."""

    role: str  # a capture's name, or "error" for text that could not be read
    span: Span
    name: Span = (0, 0)  # of a definition, or of an import's module
    body: int = 0  # where a definition's signature ends, if it has a body
    owner: str = ""  # what qualifies its name, besides the definitions around it


class Definition(NamedTuple):
    """A definition as a query finds it, before it becomes a symbol."""

    node: Node
    name_node: Node
    body: Node | None
    role: str  # its capture in the query, or "prototype" for a function that is only declared
    owner: str  # what qualifies its name, besides the definitions around it
    name: str
    name_end: int  # a byte offset
    line: int
    in_type: bool
    is_scope: bool = True  # whether the definitions inside it are qualified by its name
    is_symbol: bool = True  # if not, its name is still no reference


def node_text(source: bytes, node: Node, limit: int = MAX_NAME) -> str:
    """Read from the source, because the tree's own text is preprocessed."""
    start, end = node.byte_range
    return source[start : min(end, start + limit)].decode(errors="ignore")


class Language(NamedTuple):
    """Every field but `files` has a default. To build on another language, use its `_replace` and set `extends`."""

    # Which files are in it, and what they are for.
    files: str  # extensions, with their dot, and whole file names, in lower case
    aliases: str = ""  # other names for it, and the interpreters that run it
    stems: str = ""  # file names that may take any unknown extension, as in Dockerfile.dev
    dialects: tuple[str, ...] = ()  # the languages that a user also means by its name
    # From a file's name, in lower case, and the start of its text to another language that it is really in.
    detect_other: Callable[[str, bytes], str | None] = lambda name, head: None
    kind: str = "code"
    may_be_docs: bool = False  # by its name or its folder
    test_files: re.Pattern[str] | None = None  # searched for in a file's name
    config_files: re.Pattern[str] | None = None  # searched for in a file's name, in lower case

    # How it is parsed.
    grammar: str = ""  # "package:function", after the tree_sitter_ prefix
    read: Callable[[bytes], Iterable[Found]] | None = None  # a reader of the text, in place of a grammar or beside one
    extends: str = ""  # the language whose queries come before its own
    script_language: Callable[[bytes], str] | None = None  # for markup: whose grammar and query read its scripts
    is_component: bool = False  # each file is a definition, which is named after it
    is_template: bool = False  # a server may fill it in, so its strings can hold names from any language
    version: int = 1  # raise it when a change to the module changes what is stored: its files are then parsed again
    is_minified: Callable[[bytes], bool] = lambda source: False  # such a file is cut by lines, with no grammar
    # From the source to the text for the parser, with the same offsets and lines, and the spans that it hides.
    preprocess: Callable[[bytes], tuple[bytes, list[Span]]] = lambda source: (source, [])
    # Each "comment" and "string" in a span that was hidden from the parser, or captured as @unparsed.
    find_literals: Callable[[bytes, Span], Iterable[tuple[str, Span]]] = lambda source, span: ()
    find_headings: HeadingFinder | None = None
    leading_nodes: tuple[str, ...] = ()  # words in the types of nodes that, like comments, stay with the next node

    # Definitions.
    # From a node with no @name and no name field, and its role, to its name's node and its real role.
    find_name: Callable[[Node, str], tuple[Node | None, str]] = lambda node, role: (None, role)
    # Corrects what the query found, or drops it by returning None.
    refine_definition: Callable[[bytes, Definition], Definition | None] = lambda source, definition: definition

    # Documentation.
    line_comments: tuple[bytes, ...] = (b"#", b"//")  # lines that begin with the same one are one comment
    doc_opener: re.Pattern[str] = regex(r"/\*+[!<]?")  # of a block comment or a docstring
    doc_closer: re.Pattern[str] = regex(r"\*/\Z")
    inner_docs: tuple[bytes, ...] = ()  # how documentation begins if it is about the definition around it
    body_opener: re.Pattern[bytes] | None = None  # what stands between the start of a body and its docstring

    # References.
    name_characters: str = ""  # besides letters, digits and underscores
    ignores_case: bool = False
    call: re.Pattern[bytes] = regex(CALL)  # what follows a callee
    interpolated_name: re.Pattern[bytes] | None = None  # matches where a name in a string is code, and no @code says so

    semantics: Semantics | None = None  # without them, the call graph goes by names, files and enclosing types
    has_folder_scope: bool = False  # names are always qualified, and mean the definitions of their own folder
    more_bases: re.Pattern[bytes] | None = None  # in a type's head or body: its group names bases, mixins or protocols
    self_names: tuple[str, ...] = ("self", "this")
    super_names: tuple[str, ...] = ("super",)
    constructor: str = ""  # the method that calling a class runs, if it does not have the class's name

    # Names that users paste. Their language is unknown, so every language's rule is applied.
    clean_name: Callable[[str], str] = lambda name: name  # removes what a use or a backtrace adds to a name
    macro_use: re.Pattern[str] | None = None  # its group is the macro's name
    root_qualifiers: tuple[str, ...] = ()  # these begin a name, and are in no path

    # Imports, as they are written.
    import_keywords: re.Pattern[str] | None = None  # removed from an import that has no @path
    # From an import's @path and @member, and the source, to the modules that it names.
    member_modules: Callable[[str, str, bytes], list[str]] = lambda module, member, source: [module]

    # Imports, as files. The languages of a family import each other's files, by the rules of the one that it names.
    family: str = ""
    resolve_import: lookup.Resolver = lookup.by_name(lookup.Files.module)
    manifests: re.Pattern[str] | None = None  # searched for in a path: the files that `resolve_import` may read
    folder_stems: tuple[str, ...] = ()  # of the files that stand for their folder
    never_imported: tuple[str, ...] = ()  # the endings of paths
    imports_start_at_module: bool = False  # a relative import starts at the importing module, and not at its folder
