"""JavaScript, with JSX."""

from collections.abc import Iterator

from freshdex.languages import base, js_modules
from freshdex.languages.reading import bindings, brackets
from freshdex.languages.semantics import Binding, Imported, Semantics, effects, words

_MINIFIED_LINE = 1000  # a bundle's mean line is longer than this. It is slow to parse, and its names mean nothing.
_STATEMENT = base.regex(r"""(import|export) ?(?:type (?=[{*]|\w+ from))?([^"'`]*?) ?(?:from ?["'](.*?)["'].*)?;?$""")
_REQUIRE = base.regex(r"""(?:import )?([\w$]+) ?= ?require\(["']([^"']*)["']\);?""")
_DEFAULT_EXPORT = base.regex(rb"export\s+(default)\b")


def _read_imports(statement: str) -> Iterator[Imported]:
    if found := _REQUIRE.fullmatch(statement):
        yield Imported(found[1], found[2], ("default",))
    if not (found := _STATEMENT.match(statement)):
        return
    is_export, clause, module = found[1] == "export", found[2], found[3] or ""
    if not (clause.startswith(("{", "*")) if is_export else module):
        return

    outside, _, listed = clause.partition("{")
    for item in filter(None, map(str.strip, outside.split(","))):
        if item.startswith("*"):
            yield Imported(item.rpartition(" ")[2], module, (), is_export)
        else:
            yield Imported(item, module, ("default",))
    for item in filter(None, map(str.strip, listed.rstrip("} ").split(","))):
        name, _, alias = item.removeprefix("type ").partition(" as ")
        yield Imported(alias or name, module, (name,), is_export)


def _read_default_export(code: bytes, start: int, end: int) -> list[Binding]:
    found = _DEFAULT_EXPORT.search(code, start, min(end, start + base.MAX_NAME))
    return [Binding(found.span(1), None, (found.end(), end - code.endswith(b";", start, end)))] if found else []


def _read_catch(code: bytes, start: int, end: int) -> list[Binding]:
    opener = brackets.find(code, rb"[({]", start, end)
    has_parameter = opener and code[opener[0]] == ord("(")
    return bindings.parameters(code, *brackets.inside(code, opener[0], end)) if opener and has_parameter else []


def _read_key(code: bytes, start: int, end: int) -> list[Binding]:
    """`key: value` or `key`, in an object literal."""
    colon = brackets.find(code, rb"[:(]", start, end)
    if colon is None:
        return [Binding((start, end), None, (start, end))]
    return [Binding((start, colon[0]), None, (colon[1], end))] if code[colon[0]] == ord(":") else []


_SEMANTICS = Semantics(
    read_imports=_read_imports,
    read_bindings={
        "local": bindings.name_first,
        "assignment": bindings.name_first,
        "field": bindings.name_first,
        "parameter": bindings.parameters,
        "loop": bindings.for_in,
        "case": _read_catch,
        "export": _read_default_export,
        "key": _read_key,
    },
    read_signature=bindings.signature,
    read_bases=lambda code, start, name, end: bindings.extended(code, name[1] if name else start, end),
    is_library=lambda module, known: (
        not module.startswith((".", "/", "@/", "~", "#", "$"))
        and ("/" not in module or module.lstrip("@").partition("/")[0] not in known)
    ),
    has_globals=True,
    is_structural=True,
    self_type="this",
    nulls=("null", "undefined", "void", "never"),
    any_types=("any", "unknown", "object"),
    mappings=("Map", "ReadonlyMap", "WeakMap", "Record"),
    generic_types=effects(
        same="Promise Awaited Readonly Partial Required NonNullable Pick Omit Extract Exclude",
        result="ReturnType InstanceType",
    ),
    functions=effects(same="Object.freeze Promise.resolve useCallback", elements="Array.from", module="require import"),
    methods=effects(
        same="filter slice sort reverse concat toSorted toReversed bind",
        element="get find findLast at pop shift",
        elements="values",
    ),
    callbacks=words("forEach map flatMap filter find findLast findIndex some every sort"),
    common_methods=words(
        "push set has add delete clear keys entries includes indexOf join split replace trim toString then catch test "
        "match on off once emit write end close remove focus call apply log warn error"
    ),
    property_marker=base.regex(rb"\b[gs]et\s+\Z"),
)

LANGUAGE = base.Language(
    files=".js .jsx .mjs .cjs",
    aliases="node nodejs bun",
    config_files=base.regex(r"\.config\.[cm]?js$"),
    grammar="javascript:language",
    is_minified=lambda source: len(source) > _MINIFIED_LINE * (source.count(b"\n") + 10),
    name_characters="$",
    semantics=_SEMANTICS,
    self_names=("this",),
    constructor="constructor",
    resolve_import=js_modules.resolve,
    manifests=base.regex(r"(?:^|/)package\.json$|[tj]sconfig[^/]*(?:/[^/]*)?\.json$"),
    folder_stems=("index",),
)
