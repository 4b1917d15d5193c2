"""JavaScript, with JSX."""

from collections.abc import Iterator

from freshdex.languages import base, js_modules
from freshdex.languages.reading import bindings, brackets
from freshdex.languages.semantics import Binding, Imported, Semantics, effects, words

_MINIFIED_LINE = 1000  # a bundle's mean line is longer than this. It is slow to parse, and its names mean nothing.
_STATEMENT = base.regex(r"""(import|export) ?(?:type (?=[{*]|\w+ from))?([^"'`]*?) ?(?:from ?["'](.*?)["'].*)?;?$""")
_REQUIRE = base.regex(r"""(?:import )?([\w$]+) ?= ?require\(["']([^"']*)["']\);?""")
_EXPORTS = (b"exports.", b"module.exports.")
_PASSED_ON = base.regex(rb"(?m)void 0|exports\.|require\(|(?!true|false|null)[A-Za-z_$][\w$.]*+(?=;|,|$)")
_HANDLER = base.regex(r"(?:on|handle)[A-Z]|.*Handler$")
_WRAPPER = base.regex(
    rb"(?:(?i:callback|handler|debounced?|throttled?|wrap(?:per)?|async|thunk|memoize\w*|promisify)(?:Fn)?"
    rb"|\b(?:memo|once|curry|action|flow|forwardRef|observer|cache|guard|use(?:Effect)?Event|useMemoizedFn|with[A-Z]\w*))\Z"
)
_GIVES_VALUE = base.regex(
    rb"(?:\.(?:map|flatMap|filter|find\w*|reduce|some|every|sort|then|catch|from|replace|subscribe|pipe|on|listen)"
    rb"|\b(?:set[A-Z]\w*|use[A-Z]\w*|computed|effect|watch|signal|require)|[)}])\Z"
)
_DEFAULT_EXPORT = base.regex(rb"export\s+(default)\b")


def _refine_definition(source: bytes, definition: base.Definition) -> base.Definition | None:
    node = definition.node
    if definition.role != "wrapped":
        return definition

    value = node.child_by_field_name("right" if node.type == "assignment_expression" else "value")
    is_export = source.startswith(_EXPORTS, node.start_byte)
    is_member = node.type not in ("variable_declarator", "pair", "assignment_expression")
    if value and _wraps_function(source, value, is_export or is_member or bool(_HANDLER.match(definition.name))):
        return definition

    # `exports.a = a` only passes on what is defined elsewhere, and a compiler begins with `exports.a = void 0`.
    if is_export and value and not _PASSED_ON.match(source, value.start_byte):
        return definition._replace(role="variable")
    return None


def _wraps_function(source: bytes, call: "base.Node", is_likely: bool) -> bool:
    """Whether it is a call such as `guard(() => ...)`, which gives a function, and not one such as `items.map(...)`."""
    callee, arguments = call.child_by_field_name("function"), call.child_by_field_name("arguments")
    if call.type != "call_expression" or callee is None or arguments is None:
        return False

    written = source[max(callee.start_byte, callee.end_byte - base.MAX_NAME) : callee.end_byte]
    is_wrapper = _WRAPPER.search(written) or (is_likely and not _GIVES_VALUE.search(written))
    return bool(is_wrapper) and any(
        argument.type in ("arrow_function", "function_expression", "generator_function")
        or _wraps_function(source, argument, is_likely=True)
        for argument in arguments.named_children[:4]
    )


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
    refine_definition=_refine_definition,
    name_characters="$",
    semantics=_SEMANTICS,
    self_names=("this",),
    constructor="constructor",
    resolve_import=js_modules.resolve,
    manifests=base.regex(r"(?:^|/)package\.json$|[tj]sconfig[^/]*(?:/[^/]*)?\.json$"),
    folder_stems=("index",),
    never_imported=(".html", ".htm"),
)
