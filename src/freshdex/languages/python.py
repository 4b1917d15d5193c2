"""Python."""

import posixpath
import sys
from collections.abc import Iterator, Mapping

from freshdex.languages import base, lookup
from freshdex.languages.reading import bindings, brackets
from freshdex.languages.semantics import Binding, Imported, Semantics, Signature, effects, words

# How setuptools, pytest, Poetry, Hatch, mypy and pyright name the folders that imports start from.
_ROOTS_SETTING = base.regex(
    r"(?m)(?:^[ \t]*|[{,] *)(?:where|pythonpath|from|sources|mypy_path|extraPaths|package[-_]dir|\"\") *="
    r"(\s*\[[^\]]*\]|\s*=?.*)"
)
_FOLDER_NAME = base.regex(r"[\w./-]+")
_QUOTED_TYPE = base.regex(rb"""["']([A-Za-z_\x80-\xff][\w\x80-\xff.\[\], |]*+)["']""")
_TAKES_VALUES = base.regex(rb"(?:Literal\[|Annotated\[(?:[^\[\],]|\[[^\[\]]*+\])*+,)(?:[^\[\]]|\[[^\[\]]*+\])*+\Z")
_MAX_ANNOTATION = 2000  # bytes
_ENUM_BASE = base.regex(rb"(?:Enum|Flag|Choices)\s*+[,)]")
_IMPORT = base.regex(r"(?:from ?([\w.]+) ?)?import\b(.*)")


def _find_quoted_type(source: bytes, span: base.Span) -> Iterator[tuple[str, base.Span]]:
    """A string in an annotation is a type, unless it is a value of Literal or an argument of Annotated."""
    quoted = _QUOTED_TYPE.fullmatch(source, *span)
    if quoted and not _TAKES_VALUES.search(source, max(span[0] - _MAX_ANNOTATION, 0), span[0]):
        yield "code", quoted.span(1)


def _mark_enum_member(source: bytes, definition: base.Definition) -> base.Definition:
    """A member in lower case is told from a plain field by its class's bases."""
    if definition.role != "variable" or not definition.in_type or definition.name.startswith("_"):
        return definition
    owner = definition.node.parent
    while owner is not None and owner.type != "class_definition":
        owner = owner.parent
    bases = owner.child_by_field_name("superclasses") if owner else None
    is_member = bases and _ENUM_BASE.search(source, *bases.byte_range) and definition.node.child_by_field_name("right")
    return definition._replace(role="constant") if is_member else definition


def _member_modules(module: str, member: str, source: bytes) -> list[str]:
    """In `from a import b`, b is taken for a module if it is used like one. In `from . import b`, it always is."""
    name, _, alias = member.partition(" as ")
    if module.endswith("."):
        return [module + name]
    if name.islower() and f"{alias or name}.".encode() in source:
        return [module, f"{module}.{name}"]
    return [module]


def _resolve_import(files: lookup.Files, folder: str, module: str) -> list[str]:
    parts = lookup.name_parts(module)
    if dots := len(module) - len(module.lstrip(".")):
        package = lookup.join(folder, "../" * (dots - 1))
        # In "from . import x", x may be a name in the package's own file.
        return files.longest_module(package, parts if files.has_module(package, parts) else parts[:-1])

    # An absolute import starts at a source root, or else outside any package: "import json" does not name flask/json.
    declared, near = files.settings(_source_roots), set(lookup.ancestors(folder))
    by_root = {
        root: candidate
        for candidate in files.modules_ending(parts)
        if (root := lookup.join(candidate, "../" * len(parts))) in declared
        or lookup.join(root, "__init__.py") not in files.paths
        if lookup.join(root, "/".join(parts)) == candidate
    }
    if parts and parts[0] in sys.stdlib_module_names:  # only a file beside a script hides one of these
        by_root = {root: candidate for root, candidate in by_root.items() if root == folder}
    likely = [candidate for root, candidate in by_root.items() if root in declared or root in near]
    nearest = lookup.nearest(likely or list(by_root.values()), folder)
    return [path for candidate in nearest for path in files.modules[candidate]]


def _source_roots(manifests: Mapping[str, str]) -> set[str]:
    return {
        lookup.join(posixpath.dirname(path), folder)
        for path, text in manifests.items()
        for setting in _ROOTS_SETTING.findall(text)
        for folder in _FOLDER_NAME.findall(setting)
    }


def _read_imports(statement: str) -> Iterator[Imported]:
    if not (found := _IMPORT.match(statement.replace("\\ ", ""))):
        return
    for item in found[2].strip(" ()").split(","):
        name, _, alias = item.strip().partition(" as ")
        if found[1] and name:
            yield Imported(alias or name, found[1], () if name == "*" else (name,))
        elif name:
            package = name.partition(".")[0]
            yield Imported(alias, name) if alias else Imported(package, package)


def _read_as(code: bytes, start: int, end: int) -> list[Binding]:
    keyword = brackets.find(code, rb"\bas\b", start, end)
    return [Binding((keyword[1], end), None, (start, keyword[0]), ("entered",))] if keyword else []


def _read_signature(code: bytes, start: int, name: base.Span | None, end: int) -> Signature:
    if name:
        return bindings.signature(code, start, name, end)
    return Signature(parameters=(start + len("lambda"), max(code.rfind(b":", start, end), start)))


def _read_bases(code: bytes, start: int, name: base.Span | None, end: int) -> list[base.Span]:
    listed = bindings.signature(code, start, name, end).parameters
    return [span for span in brackets.split(code, *listed) if b"=" not in code[slice(*span)]] if listed else []


_SEMANTICS = Semantics(
    read_imports=_read_imports,
    read_bindings={
        "local": bindings.name_first,
        "parameter": bindings.parameters,
        "loop": bindings.for_in,
        "context": _read_as,
    },
    read_signature=_read_signature,
    read_bases=_read_bases,
    is_library=lambda module, known: (
        (first := module.partition(".")[0]) in sys.stdlib_module_names or (first != "" and first not in known)
    ),
    explicit_self=True,
    has_submodules=True,
    structural_base="Protocol",
    self_type="Self",
    nulls=("None", "NoReturn", "Never"),
    any_types=("Any", "object"),
    empty_bases=("object", "Generic", "Protocol", "ABC"),
    mappings=("dict", "Dict", "Mapping", "MutableMapping", "defaultdict", "DefaultDict", "OrderedDict"),
    generic_types=effects(
        union="Optional Union",
        same="Annotated ClassVar Final Required NotRequired Awaitable Mapped",
        **{"class": "type Type"},
    ),
    # Those that name a model are Django's, whose models get their methods from no code that could be read.
    functions=effects(
        same="copy deepcopy replace",
        element="next min max choice",
        iterated="list set frozenset sorted reversed iter deque",
        numbered="enumerate",
        type="cast ForeignKey OneToOneField get_object_or_404",
        module="import_module",
    ),
    methods=effects(
        same="copy all filter exclude order_by select_related prefetch_related select_for_update only defer annotate "
        "distinct using iterator",
        element="get pop popleft setdefault first last latest earliest create get_nowait",
        elements="values",
        items="items",
    ),
    class_members={"objects": "QuerySet"},
    common_methods=words(
        "append extend insert remove clear add discard update keys sort index count join split strip replace format "
        "encode decode lower upper startswith endswith read write close open send post put delete match search group"
    ),
    property_marker=base.regex(rb"@[\w.]*(?:property|\.setter)\b"),
)

LANGUAGE = base.Language(
    files=".py .pyi .pyw sconstruct sconscript",
    aliases="pypy uv",
    test_files=base.regex(r"(?i)^conftest\.py$"),
    config_files=base.regex(r"^setup\.py$"),
    grammar="python:language",
    find_literals=_find_quoted_type,
    refine_definition=_mark_enum_member,
    leading_nodes=("unary_operator",),
    doc_opener=base.regex(r"""[rRuU]?(?:"{3}|'{3}|["'])"""),
    doc_closer=base.regex(r"""(?:"{3}|'{3}|["'])\Z"""),
    inner_docs=(b'"', b"'", b'r"'),
    semantics=_SEMANTICS,
    self_names=(),
    constructor="__init__",
    member_modules=_member_modules,
    resolve_import=_resolve_import,
    manifests=base.regex(r"(?:^|/)(?:pyproject\.toml|setup\.cfg|pytest\.ini|tox\.ini)$"),
    folder_stems=("__init__",),
)
