"""Bytes as text."""

from __future__ import annotations

import re

# Unrestricted, chardet misreads short cp1252 files. Without "ascii", it scores every plain file statistically.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
ENCODINGS = (*_UNICODE, "cp1252", "cp1251", "cp932", "gb18030", "cp949")
# A line of plain ASCII says nothing about the encoding, unless it declares one. Many such lines would outvote a
# Russian comment; with none, a French "à" passes for a Russian word.
_PLAIN_LINE = rb"(?m)^(?!#.*coding|<\?xml)[\t\r -~]*+\n(?!\0)"


def encoding_of(data: bytes) -> str:
    """Certain for ASCII and the forms of Unicode, whose names begin with "utf", and a guess for the rest."""
    import chardet

    telling, plain = re.sub(_PLAIN_LINE, b"", data), b"".join(re.findall(_PLAIN_LINE, data[:500]))
    sample = telling and telling + plain[:100]
    found = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=len(sample) + 1, prefer_superset=True)
    return (found["encoding"] or "utf-8").lower()


def decode(data: bytes, encoding: str = "") -> str | None:
    """A file's text with LF line ends, or None if it is binary."""
    text = data.decode(encoding or encoding_of(data), errors="replace").removeprefix("\ufeff")
    # Binary is what git says it is. To chardet, a file that begins with "BM25" is a bitmap, and some dumps are text.
    return None if "\0" in text[:8000] else _with_lf(text)


def _with_lf(text: str) -> str:
    # A lone CR ends a line only where nothing else does, so that line numbers agree with git's.
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")
