"""The sections of Markdown and reStructuredText files."""

from __future__ import annotations

import re
from collections.abc import Iterator

from freshdex.core.records import Symbol

MAX_TITLE = 200

_Heading = tuple[int, int, str]  # its first line, counted from 0; its level; its title

_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d+\.) +)?(`{3,}(?=[^`]*$)|~{3,})")
_UNDERLINE = re.compile(r" {0,3}(?:=+|--+)$")
_NOT_PARAGRAPH = re.compile(r" {4}|\t| *(?:[>|<]|[-*+] |\d+[.)] |[-*_=]+$)")
_DECORATION = re.compile(r"\{ ?#[^{}]*\}$|<a [^<>]*>|</a>|!\[[^\[\]]*\]\([^()]*\)|\[([^\[\]]*)\]\([^()]*\)|`")


def sections(source: bytes, language: str) -> list[Symbol]:
    """One symbol for each heading. It runs to the next heading of the same or a higher level."""
    if language not in ("markdown", "rst"):
        return []
    lines = [line.rstrip() for line in source.decode(errors="replace").rstrip().split("\n")]
    symbols: list[Symbol] = []
    parents: list[tuple[int, int]] = []  # level, and place in symbols
    for first, level, title in (_markdown if language == "markdown" else _rst)(lines):
        while parents and parents[-1][0] >= level:
            index = parents.pop()[1]
            symbols[index] = symbols[index]._replace(end_line=first)
        scope = symbols[parents[-1][1]].qualified if parents else ""
        parents.append((level, len(symbols)))
        symbols.append(Symbol(title, scope, "section", first + 1, len(lines), title, ""))
    return symbols


def _markdown(lines: list[str]) -> Iterator[_Heading]:
    fence, in_comment = "", False
    paragraph = None  # the line where the current one began
    front_matter = lines.index("---", 1) if lines[0] == "---" and "---" in lines[1:] else -1
    for number in range(front_matter + 1, len(lines)):
        line, began, paragraph = lines[number], paragraph, None
        if fence:
            if line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]):
                fence = ""
        elif in_comment or line.startswith("<!--"):
            in_comment = "-->" not in line
        elif not line:
            continue
        elif found := _FENCE.match(line):
            fence = found[1]
        elif found := _HASHES.match(line):
            bare = found[2].rstrip("#")
            yield number, len(found[1]), _title(bare if bare.endswith(" ") else found[2])
        elif began is not None and _UNDERLINE.match(line):
            yield began, 1 if "=" in line else 2, _title(" ".join(lines[began:number]))
        elif began is not None or not _NOT_PARAGRAPH.match(line):
            paragraph = number if began is None else began


def _rst(lines: list[str]) -> Iterator[_Heading]:
    levels: dict[tuple[str, bool], int] = {}  # a style's level is the order in which it first appears
    free = 0  # the first line after the last heading
    for number in range(1, len(lines)):
        rule, title = lines[number], lines[number - 1]
        if number <= free or not title or not _is_rule(rule) or _is_rule(title) or len(rule) < min(len(title), 4):
            continue
        overlined = number - 2 >= free and lines[number - 2] == rule
        first = number - 1 - overlined
        if overlined or (not title[0].isspace() and (first == free or not lines[first - 1])):
            free = number + 1
            yield first, levels.setdefault((rule[0], overlined), len(levels)), _title(title)


def _is_rule(line: str) -> bool:
    return bool(line) and line[0] in "=-~^\"'`#*+_:.<>" and not line.strip(line[0])


def _title(text: str) -> str:
    text = text[: 4 * MAX_TITLE]
    return " ".join(_DECORATION.sub(r"\1", text).split() or text.split())[:MAX_TITLE]
