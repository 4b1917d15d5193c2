"""Rewrites macros that hide definitions from a grammar. Every byte keeps its offset and its line."""

from __future__ import annotations

import re

_RUST_ITEMS = re.compile(
    rb"! ?\{(?=(?:\s++|//[^\n]*+|#!?\[[^\]]{0,500}+\]){0,400}+"
    rb"(?:pub|fn|impl|struct|enum|trait|mod|use|type|const|static|unsafe|async|extern|macro_rules|\w++! ?\{)[ (<!\n])"
)
_RUST_MACRO = re.compile(rb"[ \t]*((?:\w+::)*(?!quote|parse_quote)\w{5,})")

_NAME = rb"[A-Z][A-Z0-9]*+_[A-Z0-9_]++"
_ARGUMENTS = rb"\((?:[^()#;{}]|\((?:[^()#;{}]|\([^()#;{}]{0,200}+\)){0,200}+\)){0,300}+\)"
_C_MACRO = re.compile(rb"(?:[A-Z][A-Z0-9_]{2,}+|__[a-z_]++)\b(" + _ARGUMENTS + rb")?")
_BLANKS = bytes(byte if byte == 10 else 32 for byte in range(256))


def unmask(source: bytes, language: str) -> bytes:
    if language == "rust":
        return _rust(source)
    return source


def _rust(source: bytes) -> bytes:
    """`cfg_io! { items }` becomes `extern  { items }`, whose body is parsed and which adds no scope."""
    text = bytearray(source)
    for found in _RUST_ITEMS.finditer(source):
        bang = found.start()
        line = source.rfind(b"\n", max(bang - 200, 0), bang) + 1
        if (line or bang < 200) and (macro := _RUST_MACRO.fullmatch(source, line, bang)):
            text[macro.start(1) : bang + 1] = b"extern".ljust(bang + 1 - macro.start(1))
    return bytes(text)
