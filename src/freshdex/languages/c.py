"""C. Directives are judged by their text before the parse, which is cheaper than the parser's recovery from errors."""

from collections.abc import Iterator

from freshdex.languages import base, lookup

CONDITIONAL = base.regex(rb"\n[ \t]*+#[ \t]*+(if|el|endif)(?:.*\\\n)*+.*+")
OBJC_LINE = base.regex(rb"\n(?:@(?:interface|protocol|implementation|class|import) |#import [<\"].*\.h)")
TO_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))  # for bytes.translate

_HEAD_BYTES = 1 << 16  # a header may open with pages of comments
_SHORT_BRANCH = 1000  # bytes
_CPP_LINE = base.regex(
    rb"\n[ \t]*(?:namespace(?: [\w:]+)?\s{0,9}\{|template ?<|class \w[\w ]{0,80}(?:[:;{]|\n\{)|using namespace "
    rb"|enum class |struct \w[\w ]{0,80}:\s|struct [A-Z][A-Z0-9]*_[A-Z0-9_]+ \w+\s{0,9}\{|virtual [\w~]|extern \"C\+\+"
    rb"|U(?:CLASS|STRUCT|ENUM|INTERFACE)\("
    rb"|(?:public|private|protected):|#include <[a-z_]+>)"
)
_LITERAL = base.regex(rb"""//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|'\\?.'""")
_NOT_CODE = base.regex(_LITERAL.pattern + rb"|#(?:.*\\\n)*+.*")
_COMPLETE_END = base.regex(rb"(?:[;}]|\b[A-Z_]{4,}(?:\(.*\))?|\A)\Z")
_MACRO_ARGUMENTS = base.regex(rb"\( ?(?:(\w{1,99}),\s{0,40})?(\w{1,99})\)")


def _detect_other(name: str, head: bytes) -> str | None:
    if not name.endswith(".h"):
        return None
    lines = b"\n" + head[:_HEAD_BYTES]
    return "objc" if OBJC_LINE.search(lines) else "cpp" if _CPP_LINE.search(lines) else None


def _preprocess(source: bytes) -> tuple[bytes, list[base.Span]]:
    hidden = list(partial_branches(source))
    return blank(bytearray(source), hidden), hidden


def blank(text: bytearray, spans: list[base.Span]) -> bytes:
    """Overwrites the spans with spaces. Every byte keeps its offset and its line."""
    for start, end in spans:
        text[start:end] = text[start:end].translate(TO_BLANKS)
    return bytes(text)


def partial_branches(source: bytes) -> Iterator[base.Span]:
    """Of a short #if that holds only part of a declaration or statement, all but the first branch."""
    branches = []
    for directive in CONDITIONAL.finditer(source):
        if directive[1] == b"if":
            branches = [directive]
        elif branches and directive[1] == b"el":
            branches.append(directive)
        elif branches:
            opening, closing = branches[0], branches[1] if len(branches) > 1 else directive
            if closing.start() - opening.end() < _SHORT_BRANCH and _is_partial(source[opening.end() : closing.start()]):
                yield opening.span()
                yield closing.start(), directive.end()
            branches = []


def _is_partial(branch: bytes) -> bool:
    code = _NOT_CODE.sub(b"", branch).strip()
    return code.count(b"{") != code.count(b"}") or code.startswith(b"else") or not _COMPLETE_END.search(code[-99:])


def _find_literals(source: bytes, span: base.Span) -> Iterator[tuple[str, base.Span]]:
    for literal in _LITERAL.finditer(source, *span):
        yield "comment" if literal[0].startswith(b"/") else "string", literal.span()


def _find_name(node: "base.Node", role: str) -> tuple["base.Node | None", str]:
    """The name is the innermost declarator. The declarators around it tell a prototype from a variable."""
    declarator, is_function = node.child_by_field_name("declarator"), False
    while declarator is not None and (kind := declarator.type).endswith("declarator"):
        if kind in ("function_declarator", "pointer_declarator"):
            is_function = kind == "function_declarator"
        inner = declarator.child_by_field_name("declarator")
        if inner is None and (count := declarator.named_child_count):
            inner = declarator.named_child(0 if kind == "attributed_declarator" else count - 1)
        declarator = inner

    if role == "declaration" and declarator is not None:
        role = "prototype" if is_function or kind == "operator_cast" else "variable"
    return declarator, role


def _refine_definition(source: bytes, definition: base.Definition) -> base.Definition | None:
    node, role = definition.node, definition.role
    if definition.body is None and node.type.endswith("_specifier"):
        return None  # "struct stat" alone only names a type

    if role == "prototype" and not definition.in_type and source.startswith(b"static ", node.start_byte):
        return None  # the same file must go on to define it

    if role in ("function", "prototype") and definition.name.isupper() and _begins_with_name(source, definition):
        if role == "prototype":
            return None  # a use of a macro
        if arguments := _MACRO_ARGUMENTS.match(source, definition.name_end):  # TEST(Suite, Case), and its like
            owner, name = arguments.groups(b"")
            return definition._replace(owner=owner.decode(), name=name.decode(), name_end=arguments.end(2))

    if role == "type" and source.startswith(b"typedef", node.start_byte):
        # Its name comes last. "typedef struct a {} a" is one type, for which the struct makes the symbol.
        inner = node.child_by_field_name("type")
        tag = inner.child_by_field_name("name") if inner and inner.child_by_field_name("body") else None
        is_symbol = tag is None or base.node_text(source, tag) != definition.name
        return definition._replace(line=node.start_point[0] + 1, is_scope=False, is_symbol=is_symbol)

    return definition


def _begins_with_name(source: bytes, definition: base.Definition) -> bool:
    """Whether nothing comes before a plain name: no return type, and no qualifier."""
    name_node = definition.name_node
    return name_node.start_byte == definition.node.start_byte and base.node_text(source, name_node).isidentifier()


def _resolve_include(files: lookup.Files, folder: str, module: str) -> list[str]:
    """The extension counts: x.h does not name x.c."""
    return files.beside(folder, module) or lookup.nearest(
        [path for path in files.anywhere(module) if f"/{path}".endswith(f"/{module}")], folder
    )


LANGUAGE = base.Language(
    files=".c .h",
    detect_other=_detect_other,
    grammar="c:language",
    preprocess=_preprocess,
    find_literals=_find_literals,
    find_name=_find_name,
    refine_definition=_refine_definition,
    resolve_import=_resolve_include,
)
