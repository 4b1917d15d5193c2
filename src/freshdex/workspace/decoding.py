"""The one place where a file's bytes become text. JSON needs none of this, as `json.loads` takes bytes."""

import codecs
import json
import re
from typing import NamedTuple

# Unrestricted, chardet misreads short cp1252 files. Without "ascii", it scores every plain file statistically.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
ENCODINGS = (*_UNICODE, "cp1252", "cp1251", "cp932", "gb18030", "cp949")
# A line of plain ASCII says nothing about the encoding, unless it declares one. Many such lines would outvote a
# Russian comment; with none, a French "à" passes for a Russian word. So chardet gets only a few of them.
_ASCII_LINES = rb"(?m)^(?:(?!#.*coding|<\?xml)[\t\r -~]*+\n(?!\0))++"
_BOM = "\ufeff"


def encoding_of(data: bytes) -> str:
    """A source file's encoding: certain for ASCII and for Unicode, whose names begin with "utf", and else a guess."""
    import chardet

    other_lines = re.sub(_ASCII_LINES, b"", data)
    sample = other_lines + b"".join(re.findall(_ASCII_LINES, data[:500]))[:100] if other_lines else b""
    guess = chardet.detect(sample, include_encodings=ENCODINGS, max_bytes=len(sample) + 1, prefer_superset=True)
    return (guess["encoding"] or "utf-8").lower()


def decode(data: bytes, encoding: str = "", *, is_source: bool = False) -> str | None:
    """A file's text with LF line ends, or None if it is binary. `is_source` says that its name is a program's."""
    text = data.decode(encoding or encoding_of(data), errors="replace").removeprefix(_BOM)
    # This is git's test for a binary file. chardet takes text that begins with "BM25" for a bitmap, and some dumps
    # for text.
    head = text[:8000]
    if "\0" in head and not (is_source and _is_mostly_text(head)):
        return None

    # A lone CR ends a line only where nothing else does, so that line numbers agree with git's.
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def _is_mostly_text(head: str) -> bool:
    """A program may hold a NUL in a string. A video that is named .ts holds little else but such characters."""
    return len(re.findall(r"[\0-\x08\x0e-\x1a\ufffd]", head)) <= len(head) // 10


class SettingsText(NamedTuple):
    """A settings file's text with LF line ends, and what it takes to save it the same way again."""

    text: str
    encoding: str
    bom: str
    newline: str

    def encode(self, edited: str) -> bytes:
        return (self.bom + edited.replace("\n", self.newline)).encode(self.encoding, "surrogateescape")


def decode_settings(data: bytes, errors: str = "surrogateescape") -> SettingsText:
    """Reads a JSON or TOML file. Both are Unicode, and loading chardet would double the time of every command.

    By default, bytes in a legacy encoding become surrogates, so that they are saved again as they were.
    """
    encoding = json.detect_encoding(data).removesuffix("-sig")
    if encoding == "utf-16":  # that codec would drop the byte order mark, and save in this machine's order
        encoding = "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else "utf-16-le"
    text = data.decode(encoding, errors)

    bom, newline = _BOM if text.startswith(_BOM) else "", _common_newline(text)
    return SettingsText(text.removeprefix(bom).replace(newline, "\n"), encoding, bom, newline)


def _common_newline(text: str) -> str:
    """The line end that every line has. Mixed ones count as LF, which leaves each as it is."""
    if "\r" not in text or text.count("\n") > text.count("\r\n"):
        return "\n"
    return "\r\n" if "\n" in text else "\r"
