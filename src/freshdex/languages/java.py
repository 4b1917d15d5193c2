"""Java."""

from collections.abc import Iterator

from freshdex.languages import base, lookup
from freshdex.languages.reading import bindings, brackets, expressions
from freshdex.languages.semantics import Binding, Imported, Semantics, Signature, effects, words

_IMPORT = base.regex(r"import (?:static )?([^;]+)")
_MODIFIER = base.regex(
    rb"(?:public|private|protected|static|final|abstract|default|synchronized|native|transient|volatile|strictfp)\b"
    rb"|@(?!interface)[\w.]+(?: ?\()?"
)


def _read_imports(statement: str) -> Iterator[Imported]:
    if found := _IMPORT.match(statement):
        package, _, name = found[1].replace(" ", "").rpartition(".")
        yield Imported(name, "", (*package.split("."), name) if name != "*" else tuple(package.split(".")))


def _read_variables(code: bytes, start: int, end: int) -> Iterator[Binding]:
    """`Type a = value, b`. A lambda's parameter may have no type."""
    start = brackets.skip(code, _MODIFIER, start, end)
    declared = None
    for first, last in brackets.split(code, start, end - code.endswith(b";", start, end)):
        equals = brackets.find(code, bindings.EQUALS, first, last)
        name_end = first + len(code[first : equals[0] if equals else last].rstrip(b"[] \t\n"))
        name_start = expressions.name_start(code, name_end)
        if first == start and code[first:name_start].strip() not in (b"", b"var"):
            declared = first, name_start
        yield Binding((name_start, name_end), declared, (equals[1], last) if equals else None)


def _read_parameters(code: bytes, start: int, end: int) -> list[Binding]:
    return [binding for part in brackets.split(code, start, end) for binding in _read_variables(code, *part)]


def _read_loop(code: bytes, start: int, end: int) -> list[Binding]:
    start, end = brackets.inside(code, max(code.find(b"(", start, end), start), end)
    if not (colon := brackets.find(code, rb":", start, end)):
        return []
    return [
        binding if binding.type else binding._replace(value=(colon[1], end), path=("element",))
        for binding in _read_variables(code, start, colon[0])
    ]


def _read_instanceof(code: bytes, start: int, end: int) -> list[Binding]:
    tested = code.rfind(b"instanceof", start, end) + len(b"instanceof")
    has_name = code[expressions.name_start(code, end) - 1] in b" \n"
    return [binding for binding in _read_variables(code, tested, end) if binding.type and has_name]


def _read_signature(code: bytes, start: int, name: base.Span | None, end: int) -> Signature:
    signature = bindings.signature(code, start, name, end)._replace(result=None)
    if name is None or signature.type_parameters:
        return signature

    first = brackets.skip(code, _MODIFIER, start, name[0])
    type_parameters = bindings.type_parameters(code, first, name[0])
    if type_parameters:
        first = brackets.closing(code, first, name[0]) or first
    return signature._replace(type_parameters=type_parameters, result=(first, name[0]) if first < name[0] else None)


def _read_bases(code: bytes, start: int, name: base.Span | None, end: int) -> list[base.Span]:
    if name is None:  # an anonymous class, whose body begins here
        arguments = expressions.last_step(code, brackets.skip_back(code, start))
        return [(expressions.chain_start(code, arguments.operand), arguments.operand)] if arguments.operand else []
    end = (brackets.find(code, rb"\bpermits\b", name[1], end) or (end,))[0]
    return bindings.extended(code, name[1], end)


_SEMANTICS = Semantics(
    read_imports=_read_imports,
    read_bindings={
        "local": _read_variables,
        "field": _read_variables,
        "parameter": _read_parameters,
        "loop": _read_loop,
        "case": _read_instanceof,
    },
    read_signature=_read_signature,
    read_bases=_read_bases,
    is_static=True,
    implicit_self=True,
    packages="named",
    has_overloads=True,
    nulls=("null", "void"),
    mappings=("Map", "HashMap", "LinkedHashMap", "TreeMap", "ConcurrentMap", "ConcurrentHashMap", "SortedMap", "Entry"),
    functions=effects(same="requireNonNull checkNotNull", wrapped="Optional.of Optional.ofNullable List.of asList"),
    methods=effects(
        same="iterator listIterator stream filter sorted distinct limit skip subList findFirst findAny toList",
        element="get getOrDefault getValue getFirst getLast next previous peek poll pop remove take orElse "
        "orElseThrow orElseGet computeIfAbsent",
        elements="values",
    ),
    callbacks=words("forEach map flatMap anyMatch allMatch noneMatch ifPresent removeIf filter mapToInt mapToLong"),
    common_methods=words(
        "toString equals hashCode getClass compareTo add addAll put putAll set size isEmpty contains containsKey clear "
        "append length close flush read write getName name ordinal valueOf hasNext format apply accept run build"
    ),
)

LANGUAGE = base.Language(
    files=".java",
    grammar="java:language",
    name_characters="$",
    semantics=_SEMANTICS,
    self_names=("this",),
    import_keywords=base.regex(r"^import (?:static )?"),
    resolve_import=lookup.by_name(lookup.Files.module, lookup.Files.package, lookup.Files.parent_module),
)
