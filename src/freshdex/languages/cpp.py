"""C++. Macros that hide definitions from its grammar are blanked before the parse.

C's grammar recovers from the same macros by itself, sooner than they can be looked for.
"""

from collections.abc import Iterator

from freshdex.languages import base, c

_CONTEXT_BYTES = 200  # how far before a macro its context is looked for

_ARGUMENTS = rb"\((?:[^()#;{}/]|\((?:[^()#;{}/]|\([^()#;{}/]{0,99}+\)){0,99}+\)){0,300}+\)"
# A name in capitals that an operator or a comma does not follow, with its arguments.
_MACRO = base.regex(
    rb"[A-Z](?<![\w(!].)(?<![=,|] .)[A-Z0-9]*+_[A-Z0-9_]*+(" + _ARGUMENTS + rb")?+(?=\s++[\w{}~#/\[=:]|;)"
)
_TYPE_ARGUMENT = base.regex(rb"\n[A-Z][A-Z_]++\((?:[A-Za-z_]++, (?=[a-z]++\) \{))?([a-z])\w*+[,)]")
_NULLABILITY = base.regex(rb"_(?:[nN]onnull|[nN]ullable|nullability_unknown)\b(?= ?[\w>,)&*\n])")
_DECLARATION = base.regex(
    rb"\s+(?:\[\[|~|(?:::)?[A-Za-z_]\w*+(?:\s++[A-Za-z_]|\s*+(?:[*&<(]|::))|operator\b|(?:auto|void|int|bool)\b)"
)
_TYPE_HEAD = base.regex(rb"(?:class|struct)(?: [A-Z][A-Z0-9]*+_[A-Z0-9_]*+(?:\([^()]*\))?)*+\Z")
# Any word between the keyword and the name of a type that has a body is a macro, however it is spelt.
_EXPORT = base.regex(rb"(?:class|struct) ([A-Za-z]\w*+) (?!final\b)[A-Z]\w*+(?: final)?\s*+(?::\s|\{\s*+[^\s\d.}])")
_ANY_ARGUMENTS = rb"""\s*+\((?:[^()"]|"(?:[^"\\\n]|\\.)*+"|\((?:[^()"]|"[^"\n]*+"|\([^()]*+\))*+\))*+\)"""
_UNREAL = base.regex(
    rb"U(?<!\w.)(?<!define .)(?:CLASS|STRUCT|ENUM|INTERFACE|PROPERTY|FUNCTION|DELEGATE|META|PARAM)" + _ANY_ARGUMENTS
)
_QT = base.regex(rb"s(?<=[ced] s)lots(?=:)|Q_SLOTS(?=:)|(?:s(?<!\w.)ignals|Q_SIGNALS):(?=\n)")
# Unreal's, which declare a type. Its name is the first argument that begins with F.
_DELEGATE = base.regex(
    rb"\nDECLARE_\w*?DELEGATE(?:\w*?RetVal\w*+\([^,()]++,|\w*+\()\s*+(F\w++)(?:[^()]|\([^()]*+\))*+\)"
)
_TYPE_NAME = base.regex(rb"\s+[A-Za-z_]\w*+\s*+(?:[{:<]|\w)")
_STATEMENT = base.regex(rb" *(?://.*)?\n\s*+(?:[\w~#/]|\[\[|\}(?! ?\w*[;,]))")
_BEFORE_TRAILER = base.regex(rb"(?:\)|\bconst|noexcept|override|&|\b[A-Z]+_[A-Z_]+)\Z")
_AFTER_TRAILER = base.regex(rb"\s*+(?:[{;=]|:\s|[A-Z]+_|const\b|noexcept\b|override\b)")


def _preprocess(source: bytes) -> tuple[bytes, list[base.Span]]:
    text = bytearray(source)
    for argument in _TYPE_ARGUMENT.finditer(source):
        text[argument.start(1)] = ord("T")  # so that a type such as int is no longer a keyword

    attributes = [macro.span() for macro in _MACRO.finditer(source) if _is_attribute(source, *macro.span())]
    attributes += [found.span(1) for found in _EXPORT.finditer(source)]
    attributes += [found.span() for pattern in (_UNREAL, _QT) for found in pattern.finditer(source)]
    hidden = [*c.partial_branches(source), *attributes, *_nullability(source)]
    c.blank(text, hidden)

    for delegate in _DELEGATE.finditer(source):  # it becomes `typedef T Name;`
        start, (name_start, name_end), end = delegate.start() + 1, delegate.span(1), delegate.end()
        c.blank(text, [(start, end)])
        text[start : start + len(b"typedef T")], text[name_start:name_end] = b"typedef T", delegate[1]
        text[end - 1] = ord(";")
    return bytes(text), hidden


def _is_attribute(source: bytes, start: int, end: int) -> bool:
    """Whether a macro stands where only an attribute, a modifier or a whole statement could."""
    above, _, left = source[max(start - _CONTEXT_BYTES, 0) : start].rpartition(b"\n")
    left = left.strip()
    if left.startswith((b"#", b"//", b"* ", b"/*")) or above.endswith(b"\\"):
        return False

    before = (left or above.rstrip())[-20:]
    if _TYPE_HEAD.search(left):
        return bool(_TYPE_NAME.match(source, end))
    if _DECLARATION.match(source, end):
        return True
    if not left and _STATEMENT.match(source, end):
        return not before.endswith((b",", b"(", b"=", b"|", b"+"))
    if b"=" in left.replace(b"operator=", b"") or b"return" in left or not _AFTER_TRAILER.match(source, end):
        return False

    # It may trail a declaration, as in `int size() const LOCKS(mutex);`.
    line_above = above.rpartition(b"\n")[2]
    follows_code = left or (b"//" not in line_above and b"#" not in line_above)
    return bool(follows_code and _BEFORE_TRAILER.search(before)) or b"GUARDED_BY" in source[start:end]


def _nullability(source: bytes) -> Iterator[base.Span]:
    """`T* absl_nonnull p` and `T* _Nullable p`."""
    for suffix in _NULLABILITY.finditer(source):
        before = source[max(suffix.start() - 20, 0) : suffix.start()]
        before_word = before.rstrip(b"abcdefghijklmnopqrstuvwxyz_")
        if not before_word.endswith(b"define ") and not before_word[-1:].isalnum():
            yield suffix.start() - len(before) + len(before_word), suffix.end()


LANGUAGE = c.LANGUAGE._replace(
    files=".cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .ipp .tpp .inl .cppm .cu .cuh",
    grammar="cpp:language",
    extends="c",
    version=1,
    preprocess=_preprocess,
    family="c",
)
