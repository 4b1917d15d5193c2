"""Go."""

import posixpath
from collections.abc import Iterator, Mapping

from freshdex.languages import base, lookup
from freshdex.languages.reading import bindings, brackets, expressions
from freshdex.languages.semantics import Binding, Imported, Semantics, Signature, effects, words

_MAJOR_VERSION = base.regex(r"/v\d+$")
_NEW_OF_VALUE = base.regex(rb"""new\((?=["'`\d!&-]|(?!func\b|chan\b|(?:struct|interface) ?\{)[\w.]++ ?[({+*/-])""")
_MODULE = base.regex(r'(?m)^module\s+"?([^\s"]+)')
_REPLACED_BY_FOLDER = base.regex(r"(?m)^(?:replace)?[ \t]+(\S+)(?: v\S+)? => (\.\S*)")
_IMPORT = base.regex(r'([\w.]*) ?["`](.+)["`]')
_NAMES_BEFORE_TYPE = base.regex(rb"(?!chan\b|func\b)%b(?:\s*,\s*%b)*(?=\s+[^\s\"])" % ((expressions.NAME,) * 2))
_TYPE_NAME = base.regex(rb"\*?(?:\w+\.)?(%b)" % expressions.NAME)
_TYPE_SWITCH = base.regex(rb"(%b) := [^;]*\.\(type\)" % expressions.NAME)
_METHOD_RECEIVER = base.regex(rb"func\s*\(")
_POINTER_RECEIVER = base.regex(r"\(\*?(\w+)(?:\[[^\]]*\])?\)(?=\.)")
_CLOSURE_OR_ARGUMENTS = base.regex(r"(?:\.func\d+(?:\.\d+)*|-fm|\[\.\.\.\]|\((?:\{?0x[^()]*|\.\.\.)\))+$")


def _module_folders(manifests: Mapping[str, str]) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    for path, text in manifests.items():
        named = [(name, ".") for name in _MODULE.findall(text)] + _REPLACED_BY_FOLDER.findall(text)
        for name, folder in named:
            folders.setdefault(name, []).append(lookup.join(posixpath.dirname(path), folder))
    return folders


def _resolve_import(files: lookup.Files, folder: str, module: str) -> list[str]:
    """An import names a package, which is a folder."""
    modules = files.settings(_module_folders)
    if not modules:
        return _guess_package(files, folder, module)

    for name in lookup.ancestors(module):
        if name in modules:
            root = lookup.nearest(modules[name], folder)[0]
            return files.folders.get(lookup.join(root, module[len(name) + 1 :]), [])
    return files.folders.get(f"vendor/{module}", [])


def _guess_package(files: lookup.Files, folder: str, module: str) -> list[str]:
    """Where there is no go.mod."""
    parts = module.split("/")
    if len(parts) > 1 and (packages := files.folders_ending(parts)):
        return files.folders[lookup.nearest(packages, folder)[0]]

    # The module's own name comes first, and is not a folder. It is one word, or begins with a host.
    has_host = "." in parts[0]
    for name_length in range(1, len(parts) if has_host else min(2, len(parts))):
        if paths := files.folders.get("/".join(parts[name_length:])):
            return paths

    # The package at the root is known by a file with the module's name.
    name = _MAJOR_VERSION.sub("", module).rpartition("/")[2]
    return files.folders.get("", []) if has_host and f"{name}.go" in files.paths else []


def _read_imports(statement: str) -> Iterator[Imported]:
    if found := _IMPORT.match(statement):
        alias, module = found.groups()
        usual_name = _MAJOR_VERSION.sub("", module).rpartition("/")[2].removeprefix("go-").partition(".")[0]
        yield Imported("*" if alias == "." else alias or usual_name, module)


def _read_variables(code: bytes, start: int, end: int) -> list[Binding]:
    """`a, b := values`, `a, b T = values`, or a field."""
    equals = brackets.find(code, rb":?=", start, end)
    head_end = equals[0] if equals else end
    names = _NAMES_BEFORE_TYPE.match(code, start, brackets.skip_back(code, head_end))
    if names:
        declared = names.end(), head_end
        return [Binding(name, declared) for name in brackets.split(code, *names.span())]
    return [Binding((start, head_end), None, (equals[1], end))] if equals else []


def _read_field(code: bytes, start: int, end: int) -> list[Binding]:
    tag = code.find(b'"', start, end)
    end = tag if tag >= 0 and code.find(b"{", start, tag) < 0 else end
    if named := _read_variables(code, start, end):
        return named
    embedded = _TYPE_NAME.match(code, start, end)  # its name is its type's
    return [Binding(embedded.span(1), (start, end))] if embedded else []


def _read_parameters(code: bytes, start: int, end: int) -> list[Binding]:
    """Either all have names, and some may share a type, or none has."""
    parts = brackets.split(code, start, end)
    found: list[Binding] = []
    declared = None
    for first, last in reversed(parts):
        if name := _NAMES_BEFORE_TYPE.match(code, first, last):
            declared = name.end(), last
        if declared:
            found.append(Binding(name.span() if name else (first, last), declared))
    return found[::-1] or [Binding((first, first), (first, last)) for first, last in parts]


def _read_range(code: bytes, start: int, end: int) -> list[Binding]:
    keyword = brackets.find(code, rb":=\s*range\b", start, end)
    if not keyword:
        return []
    names, values = brackets.split(code, start, keyword[0]), (keyword[1], end)
    return [
        Binding(name, None, values, ("element",) if position else ("unknown",)) for position, name in enumerate(names)
    ]


def _read_type_switch(code: bytes, start: int, end: int) -> list[Binding]:
    """One case. If it lists one type, that is the type of the switch's variable there."""
    brace = brackets.opening(code, start + 1, ord("}")) or 0
    name = _TYPE_SWITCH.search(code, code.rfind(b"\n", 0, brace) + 1, brace)
    colon = brackets.find(code, rb":", start, end)
    listed = brackets.split(code, start + len("case"), colon[0]) if colon and code.startswith(b"case", start) else []
    return [Binding(name.span(1), listed[0] if len(listed) == 1 else None)] if name else []


def _read_signature(code: bytes, start: int, name: base.Span | None, end: int) -> Signature:
    signature = bindings.signature(code, start, name, end)
    if name and (opener := _METHOD_RECEIVER.match(code, start, name[0])):
        receivers = _read_parameters(code, *brackets.inside(code, opener.end() - 1, end))
        listed = code.find(b"[", opener.end(), name[0])  # the T of `func (s *Stack[T]) Pop() T`
        generic = bindings.type_parameters(code, listed, name[0]) if listed > 0 else ()
        return signature._replace(type_parameters=generic, receiver=receivers[0] if receivers else None)
    return signature


_SEMANTICS = Semantics(
    read_imports=_read_imports,
    read_bindings={
        "local": _read_variables,
        "field": _read_field,
        "parameter": _read_parameters,
        "loop": _read_range,
        "case": _read_type_switch,
    },
    read_signature=_read_signature,
    read_bases=lambda code, start, name, end: [],  # they are its embedded fields
    is_static=True,
    packages="folder",
    has_extensions=True,
    is_structural=True,
    bases_are_embedded=True,
    nulls=("nil",),
    any_types=("any",),
    functions=effects(same="append Clone", type="make new"),
    common_methods=words(
        "String Error Close Read Write Len Get Set Add Next Err Scan Lock Unlock Do Run Header Bytes Name Format Value"
    ),
)


def _preprocess(source: bytes) -> tuple[bytes, list[base.Span]]:
    """Since Go 1.26, `new` also takes a value. The grammar wants a type there, so it is shown an ordinary call."""
    return _NEW_OF_VALUE.sub(b"New(", source), []


LANGUAGE = base.Language(
    files=".go",
    aliases="golang",
    grammar="go:language",
    version=2,
    preprocess=_preprocess,
    semantics=_SEMANTICS,
    self_names=(),
    super_names=(),
    clean_name=lambda name: _POINTER_RECEIVER.sub(r"\1", _CLOSURE_OR_ARGUMENTS.sub("", name)),
    resolve_import=_resolve_import,
    manifests=base.regex(r"(?:^|/)go\.mod$"),
    never_imported=("_test.go",),
)
