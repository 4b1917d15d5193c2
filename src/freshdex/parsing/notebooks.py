"""A Jupyter notebook as the text of its cells. Each line stays on the line that it has in the file, where it can."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from freshdex import languages
from freshdex.core.records import Cell
from freshdex.languages.base import Found, Span, regex

_SOURCE_KEY = regex(r'"(?:source|input)"\s*+:\s*+')
_OTHER_LANGUAGE = regex(rb"\s*+%%(?!time|capture|prun|writefile|debug|python|script python)")
# What IPython takes before Python sees it. The statement after %time is still code, though the parser is not shown it.
_MAGIC = regex(
    rb"(?m)^[ \t]*+(?:[\w, ]++= *+)?(?:(%%?(?:time|prun|debug))|%[%a-z]|!(?!=)|\?)(?:.*\\\n)*+.*+|^[\w.]++\?\??$"
)


class Notebook(NamedTuple):
    text: bytes
    language: str
    cells: list[Cell]
    spans: list[Span]  # of the cells
    not_code: list[Found]  # prose, as comments; shell commands, as strings; and other magics


def read(text: str) -> Notebook | None:
    """None if it is not a notebook's JSON."""
    try:
        content = json.loads(text)
        listed = content["cells"] if "cells" in content else content["worksheets"][0]["cells"]
        sources = [(cell["cell_type"], cell.get("source", cell.get("input"))) for cell in listed]
        written = ["".join(source or "") for _, source in sources]
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        return None

    stored, rows = bytearray(), 1
    notebook = Notebook(b"", _kernel_language(content.get("metadata")), [], [], [])
    places = _places(text, [source for _, source in sources])
    for number, ((kind, _), source, (file_start, file_end)) in enumerate(zip(sources, written, places, strict=True), 1):
        if not source.strip():
            continue
        lines = source.replace("\r\n", "\n").rstrip("\n").encode(errors="replace")
        first = max(file_start, rows + 1 if stored else 1)
        stored += b"\n" * (first - rows)
        span, rows = (len(stored), len(stored) + len(lines)), first + lines.count(b"\n")
        stored += lines

        notebook.cells.append(Cell(number, first, file_start, file_end))
        notebook.spans.append(span)
        if kind != "code":
            notebook.not_code.append(Found("comment", span))
        elif notebook.language == "python":
            notebook.not_code.extend(_magics(lines, span[0]))
    return notebook._replace(text=bytes(stored + b"\n"))


def _kernel_language(metadata: Any) -> str:
    for section, key in (("kernelspec", "language"), ("language_info", "name")):
        try:
            return languages.named(re.sub(r"[\d.]+$", "", metadata[section][key])) or "text"
        except (LookupError, TypeError):
            continue
    return "python"


def _places(text: str, sources: list[Any]) -> Iterator[tuple[int, int]]:
    """The first and the last line of each source in the file. An output may have a key of the same name."""
    decoder, offset, line = json.JSONDecoder(), 0, 1
    for source in sources:
        for key in _SOURCE_KEY.finditer(text, offset) if source is not None else ():
            value, end = decoder.raw_decode(text, key.end()) if text[key.start() - 1] != "\\" else (None, 0)
            if value == source:
                first, last = text.find('"', key.end(), end), text.rfind('"', key.end(), end)
                start_line = line + text.count("\n", offset, max(first, offset))
                line, offset = line + text.count("\n", offset, end), end
                yield start_line, start_line + text.count("\n", first, last)
                break
        else:
            yield line, line


def _magics(cell: bytes, start: int) -> Iterator[Found]:
    if _OTHER_LANGUAGE.match(cell):
        yield Found("string", (start, start + len(cell)))
        return
    for magic in _MAGIC.finditer(cell):
        yield Found("code" if magic[1] else "string", (start + magic.start(), start + magic.end()))
