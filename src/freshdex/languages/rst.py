"""reStructuredText. It has no grammar here: its headings are read from its lines."""

from collections.abc import Iterator

from freshdex.languages import base


def _find_headings(lines: list[str]) -> Iterator[base.Heading]:
    levels: dict[tuple[str, bool], int] = {}  # a style's level is the order in which it first appears
    after_heading = 0  # the first line after the last heading
    for number in range(1, len(lines)):
        title, underline = lines[number - 1], lines[number]
        if number <= after_heading or not title or not _is_rule(underline):
            continue
        if _is_rule(title) or len(underline) < min(len(title), 4):
            continue

        overlined = number - 2 >= after_heading and lines[number - 2] == underline
        first = number - 2 if overlined else number - 1
        if overlined or (not title[0].isspace() and (first == after_heading or not lines[first - 1])):
            after_heading = number + 1
            yield first, levels.setdefault((underline[0], overlined), len(levels)), title


def _is_rule(line: str) -> bool:
    """Whether it is one punctuation mark, repeated."""
    return bool(line) and line[0] in "=-~^\"'`#*+_:.<>" and not line.strip(line[0])


LANGUAGE = base.Language(files=".rst .rest", aliases="restructuredtext", kind="docs", find_headings=_find_headings)
