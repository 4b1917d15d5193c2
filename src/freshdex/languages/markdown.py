"""Markdown. It has no grammar here: its headings are read from its lines."""

from collections.abc import Iterator

from freshdex.languages import base

_HASHES = base.regex(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_FENCE = base.regex(r"[ \t]*(?:(?:[-*+]|\d+\.) +)?(`{3,}(?=[^`]*$)|~{3,})")
_UNDERLINE = base.regex(r" {0,3}(?:=+|--+)$")
_NOT_PARAGRAPH = base.regex(r" {4}|\t| *(?:[>|<]|[-*+] |\d+[.)] |[-*_=]+$)")


def _find_headings(lines: list[str]) -> Iterator[base.Heading]:
    fence, in_comment = "", False
    open_paragraph = None  # its first line, if the next line may continue it
    front_matter_end = lines.index("---", 1) if lines[0] == "---" and "---" in lines[1:] else -1
    for number in range(front_matter_end + 1, len(lines)):
        line = lines[number]
        paragraph, open_paragraph = open_paragraph, None
        if fence:
            if line.lstrip().startswith(fence) and not line.lstrip().strip(fence[0]):
                fence = ""
        elif in_comment or line.startswith("<!--"):
            in_comment = "-->" not in line
        elif not line:
            continue
        elif opening := _FENCE.match(line):
            fence = opening[1]
        elif heading := _HASHES.match(line):
            without_hashes = heading[2].rstrip("#")  # closing hashes follow a space, unlike the one in C#
            yield number, len(heading[1]), without_hashes if without_hashes.endswith(" ") else heading[2]
        elif paragraph is not None and _UNDERLINE.match(line):
            yield paragraph, 1 if "=" in line else 2, " ".join(lines[paragraph:number])
        elif paragraph is not None or not _NOT_PARAGRAPH.match(line):
            open_paragraph = number if paragraph is None else paragraph


LANGUAGE = base.Language(files=".md .markdown .mdx", kind="docs", find_headings=_find_headings)
