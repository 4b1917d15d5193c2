"""Rust."""

import posixpath
from collections.abc import Iterator, Mapping

from freshdex.languages import base, lookup
from freshdex.languages.reading import bindings, brackets
from freshdex.languages.semantics import Binding, Imported, Semantics, Signature, effects, words

_MAX_LINE = 200  # how far before a macro's "!" the start of its line is looked for
_BLOCK_OF_ITEMS = base.regex(
    rb"! ?\{(?=(?:\s{1,200}+|//.{0,200}+|#!?\[[^\]]{0,500}+\]){0,400}+"
    rb"(?:(?:pub|fn|impl|struct|enum|trait|mod|use|type|const|static|unsafe|async|extern)[ (<]|\w++! ?(?:\w+ )?\{))"
)
_MACRO_NAME = base.regex(rb"[ \t]*((?:\w+::)*(?!quote|parse_quote)\w{5,})")
_AS_TRAIT = base.regex(r"^<([\w:]+) as [\w:]+>")
_BACKTRACE_PART = base.regex(r"::(?:\{\{closure\}\}|\{[\w#]+\}|h[0-9a-f]{16}$)")
_CRATE_NAME = base.regex(r'(?m)^\[(?:package|lib)\][^\[]*?^name *= *"([^"]+)"')
_USE = base.regex(r"(?:pub(?: ?\([^)]*\))? )?(use|extern crate|mod) ?(.*?) ?;?$")
_FORMAT_ARGUMENT = base.regex(
    rb"\{\{|\\u\{|\{(?:([A-Za-z_]\w*+)|\d*+)"
    rb"(?::(?:.?[<^>])?[+#0]*+(?:([A-Za-z_]\w*+)\$)?\d*+(?:\.([A-Za-z_]\w*+)\$)?[\w.?*$]*+)?\}"
)
_ANGLE = base.regex(rb"<")
_TARGET_FOLDERS = ("tests", "examples", "benches", "bin")  # each file in one is the root of a crate


def _expose_items(source: bytes) -> tuple[bytes, list[base.Span]]:
    """`cfg_io! { items }` becomes `extern  { items }`, whose body is parsed and which adds no scope."""
    text = bytearray(source)
    for block in _BLOCK_OF_ITEMS.finditer(source):
        bang = block.start()
        line_start = source.rfind(b"\n", max(bang - _MAX_LINE, 0), bang) + 1
        if (line_start or bang < _MAX_LINE) and (macro := _MACRO_NAME.fullmatch(source, line_start, bang)):
            text[macro.start(1) : bang + 1] = b"extern".ljust(bang + 1 - macro.start(1))
    return bytes(text), []


def _find_captures(source: bytes, span: base.Span) -> Iterator[tuple[str, base.Span]]:
    """The names in a macro's format string, as in `println!("{count:>width$}")`. A route's path is not one."""
    if source.find(b"{", *span) >= 0 and not source.startswith(b'"/', span[0]):
        for found in _FORMAT_ARGUMENT.finditer(source, *span):
            yield from (("code", found.span(group)) for group in (1, 2, 3) if found[group])


def _find_module(files: lookup.Files, importer: str, parts: list[str]) -> list[str]:
    """`importer` is the path of the importing module."""
    if not parts:
        return []

    if parts[0] == "crate":
        root = importer
        if _is_target(files, importer):
            return files.longest_module(root, []) if len(parts) == 1 else _find_module(files, importer, parts[1:])
        while root and not any(lookup.join(root, name) in files.paths for name in ("lib.rs", "main.rs")):
            root = posixpath.dirname(root)
        return files.longest_module(root, parts[1:])

    if parts[0] in ("self", "super"):
        names = [part for part in parts if part not in ("self", "super")]
        return files.longest_module(lookup.join(importer, "../" * parts.count("super")), names)

    for root in (importer, posixpath.dirname(importer)):  # a test or an example is a root, with modules beside it
        exists = files.has_module(root, parts[:1]) or files.has_module(root, parts[:2])
        if exists and (root == importer or root.endswith(_TARGET_FOLDERS)):
            return files.longest_module(root, parts)

    named = files.settings(_crate_folders).get(parts[0]) or files.modules_ending([parts[0], "src"])
    crates = lookup.nearest(named, importer)
    return files.longest_module(crates[0], parts[1:]) if crates else []


def _is_target(files: lookup.Files, module: str) -> bool:
    """Whether a module is a test, an example or a program, and so a crate of its own."""
    folder = posixpath.dirname(module)
    return posixpath.basename(folder) in _TARGET_FOLDERS and folder not in files.modules


def _crate_folders(manifests: Mapping[str, str]) -> dict[str, list[str]]:
    folders: dict[str, list[str]] = {}
    for path, text in manifests.items():
        for name in _CRATE_NAME.findall(text):
            folders.setdefault(name.replace("-", "_"), []).append(lookup.join(posixpath.dirname(path), "src"))
    return folders


def _read_imports(statement: str) -> Iterator[Imported]:
    if not (found := _USE.match(statement)):
        return
    keyword, listed = found.groups()
    for path, alias in lookup.expand_groups(listed):
        parts = tuple(part.strip() for part in path.removesuffix("::self").split("::") if part.strip())
        if keyword != "use" and parts:
            yield Imported(alias or parts[0], "crate" if parts[0] == "self" else parts[0])
        elif parts[-1:] == ("*",):
            yield Imported("*", "", parts[:-1])
        elif parts:
            yield Imported(alias or parts[-1], "", parts)


def _read_let(code: bytes, start: int, end: int) -> Iterator[Binding]:
    for binding in bindings.name_first(code, start, end):
        if binding.value and (otherwise := brackets.find(code, rb"(?<!\} )\belse\b", *binding.value)):
            binding = binding._replace(value=(binding.value[0], otherwise[0]))  # the block gives no value
        yield binding


def _read_arm(code: bytes, start: int, end: int) -> list[Binding]:
    guard = brackets.find(code, rb"\bif\b", start, end)
    arms = brackets.opening(code, start + 1, ord("}")) or 0
    subject = code.rfind(b"match ", 0, arms) + len(b"match "), arms
    return [Binding((start, guard[0] if guard else end), None, subject)]


def _read_signature(code: bytes, start: int, name: base.Span | None, end: int) -> Signature:
    if name is None:  # a closure
        opener = code.find(b"|", start, end)
        closer = code.find(b"|", opener + 1, end)
        return (
            Signature((), (opener + 1, closer), bindings.result(code, closer + 1, end)) if closer > 0 else Signature()
        )

    if keyword := brackets.find(code, rb"\bimpl\b", start, name[0]):
        signature = Signature(bindings.type_parameters(code, keyword[1], end))
    else:
        signature = bindings.signature(code, start, name, end)
    where = brackets.find(code, rb"\bwhere\b", name[1], end)
    more = bindings.bounds(code, where[1], end) if where else ()
    return signature._replace(type_parameters=signature.type_parameters + more)


def _read_bases(code: bytes, start: int, name: base.Span | None, end: int) -> list[base.Span]:
    """The trait of an `impl`, or a trait's supertraits."""
    if name is None:
        return []
    if keyword := brackets.find(code, rb"\bimpl\b", start, name[0]):
        first = brackets.skip(code, _ANGLE, keyword[1], name[0])
        return [(first, last) for last, _ in brackets.find_all(code, rb"\bfor\s*$", first, name[0])]

    end = (brackets.find(code, rb"\bwhere\b", name[1], end) or (end,))[0]
    colon = brackets.find(code, rb":", name[1], end)
    return brackets.split(code, colon[1], end, rb"\+") if colon else []


_SEMANTICS = Semantics(
    read_imports=_read_imports,
    read_bindings={
        "local": _read_let,
        "field": bindings.name_first,
        "parameter": bindings.parameters,
        "loop": bindings.for_in,
        "case": _read_arm,
    },
    read_signature=_read_signature,
    read_bases=_read_bases,
    is_static=True,
    explicit_self=True,
    has_module_paths=True,
    prelude=words("Option Some None Result Ok Err Box Vec String Default From Into Iterator Clone Drop drop std core"),
    has_extensions=True,
    self_type="Self",
    nulls=("None",),
    any_types=("_",),
    mappings=("HashMap", "BTreeMap", "IndexMap"),
    pointers=("Box", "Rc", "Arc", "Pin", "Cow", "Ref", "RefMut", "MutexGuard", "ManuallyDrop", "LazyLock", "Lazy"),
    deref=("Deref", "Target"),
    functions=effects(
        same="Arc.clone Rc.clone Pin.new Pin.new_unchecked take replace min max",
        wrapped="Some Ok Mutex.new RwLock.new RefCell.new Cell.new",
        boxed="Box.new Box.pin Rc.new Arc.new",
    ),
    methods=effects(
        same="clone default from to_owned as_ref as_mut as_deref as_deref_mut as_slice cloned copied filter rev skip "
        "take peekable skip_while take_while ok ok_or ok_or_else map_err or or_else by_ref context with_context",
        element="unwrap expect unwrap_or unwrap_or_else unwrap_or_default borrow borrow_mut into_inner or_default "
        "or_insert or_insert_with get_or_insert_with get_or_init",
        iterated="iter iter_mut into_iter drain",
        elements="get get_mut first first_mut last last_mut next next_back peek pop "
        "pop_front pop_back front back find values values_mut entry lock read write upgrade",
        numbered="enumerate",
    ),
    callbacks=words(
        "map and_then filter filter_map flat_map for_each find find_map any all position retain map_or map_or_else "
        "is_some_and is_none_or is_ok_and take_while skip_while inspect sort_by_key min_by_key max_by_key"
    ),
    common_methods=words(
        "len is_empty push insert remove contains clear extend into try_into to_string as_str fmt eq cmp hash min max "
        "collect count set send flush join start end new is_some is_none load store"
    ),
)


LANGUAGE = base.Language(
    files=".rs",
    grammar="rust:language",
    preprocess=_expose_items,
    find_literals=_find_captures,
    leading_nodes=("signature",),
    call=base.regex(rb"! ?[(\[{]|" + base.CALL),
    semantics=_SEMANTICS,
    self_names=(),
    super_names=(),
    clean_name=lambda name: _BACKTRACE_PART.sub("", _AS_TRAIT.sub(r"\1", name)),
    macro_use=base.regex(r"(.+)!(?:\(\))?"),
    root_qualifiers=("crate",),
    resolve_import=lookup.by_name(_find_module),
    manifests=base.regex(r"(?:^|/)Cargo\.toml$"),
    folder_stems=("mod", "lib", "main"),
    imports_start_at_module=True,
)
