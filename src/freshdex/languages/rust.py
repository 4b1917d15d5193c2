"""Rust."""

import posixpath

from freshdex.languages import base, lookup

_MAX_LINE = 200  # how far before a macro's "!" the start of its line is looked for
_BLOCK_OF_ITEMS = base.regex(
    rb"! ?\{(?=(?:\s{1,200}+|//.{0,200}+|#!?\[[^\]]{0,500}+\]){0,400}+"
    rb"(?:(?:pub|fn|impl|struct|enum|trait|mod|use|type|const|static|unsafe|async|extern)[ (<]|\w++! ?(?:\w+ )?\{))"
)
_MACRO_NAME = base.regex(rb"[ \t]*((?:\w+::)*(?!quote|parse_quote)\w{5,})")
_AS_TRAIT = base.regex(r"^<([\w:]+) as [\w:]+>")
_BACKTRACE_PART = base.regex(r"::(?:\{\{closure\}\}|\{[\w#]+\}|h[0-9a-f]{16}$)")


def _expose_items(source: bytes) -> tuple[bytes, list[base.Span]]:
    """`cfg_io! { items }` becomes `extern  { items }`, whose body is parsed and which adds no scope."""
    text = bytearray(source)
    for block in _BLOCK_OF_ITEMS.finditer(source):
        bang = block.start()
        line_start = source.rfind(b"\n", max(bang - _MAX_LINE, 0), bang) + 1
        if (line_start or bang < _MAX_LINE) and (macro := _MACRO_NAME.fullmatch(source, line_start, bang)):
            text[macro.start(1) : bang + 1] = b"extern".ljust(bang + 1 - macro.start(1))
    return bytes(text), []


def _find_module(files: lookup.Files, importer: str, parts: list[str]) -> list[str]:
    """`importer` is the path of the importing module."""
    if not parts:
        return []

    if parts[0] == "crate":
        root = importer
        while root and not any(lookup.join(root, name) in files.paths for name in ("lib.rs", "main.rs")):
            root = posixpath.dirname(root)
        return files.longest_module(root, parts[1:])

    if parts[0] in ("self", "super"):
        names = [part for part in parts if part not in ("self", "super")]
        return files.longest_module(lookup.join(importer, "../" * parts.count("super")), names)

    for root in (importer, posixpath.dirname(importer)):  # a test or an example is a root, with modules beside it
        if files.has_module(root, parts[:1]) and (root == importer or root.endswith(("tests", "examples"))):
            return files.longest_module(root, parts)

    crates = lookup.nearest(files.modules_ending([parts[0], "src"]), importer)
    return files.longest_module(crates[0], parts[1:]) if crates else []


LANGUAGE = base.Language(
    files=".rs",
    grammar="rust:language",
    preprocess=_expose_items,
    leading_nodes=("signature",),
    call=base.regex(rb"! ?[(\[{]|" + base.CALL),
    clean_name=lambda name: _BACKTRACE_PART.sub("", _AS_TRAIT.sub(r"\1", name)),
    macro_use=base.regex(r"(.+)!(?:\(\))?"),
    root_qualifiers=("crate",),
    resolve_import=lookup.by_name(_find_module),
    folder_stems=("mod", "lib", "main"),
    imports_start_at_module=True,
)
