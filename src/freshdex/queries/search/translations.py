"""The key under which a translation file holds a text, and by which code asks for it."""

import re
from collections.abc import Iterator

from freshdex.core.lines import indent

_ENGLISH = re.compile(r"(?i)(?:^|[/_.-])(?:en|english|default|base|values)(?:[_-]us)?[/.]|(?:^|/)messages\.")
# name="key" | msgid "key" | "key": | 'key' => | key = | key:
_KEY = re.compile(
    r"""\s*(?:<[^>]*?\b(?:name|id)="([^"]+)"|msgid "(.+)"|"""
    r"""["]((?:[^"\\]|\\.)+)"\s*[:=]|'([^']+)'\s*[:=]|([\w.-]+)\s*[:=])"""
)
_JSON_KEY = re.compile(r'(?<!\\)"\s*:\s*["{\[]')
_PLURAL_OR_FIELD = re.compile(r"(?:^|[._])(?:zero|one|two|few|many|other|plural|message|defaultMessage)$")


def is_english(path: str) -> bool:
    return bool(_ENGLISH.search(path))


def keys(lines: list[str]) -> list[str]:
    """How code may spell the key of the text on the last of these lines, the fullest way first."""
    if len(_JSON_KEY.findall(lines[-1])) > 1:  # which of them is the text's cannot be told
        return []
    whole = ".".join(reversed([*_enclosing_keys(lines)]))
    if " " in whole:  # the key is the text in another language
        return [whole]

    spellings = []
    for path in dict.fromkeys([whole, _PLURAL_OR_FIELD.sub("", whole)]):
        # Code leaves out the locale, and often a namespace. One plain word would be found everywhere.
        endings = [path.split(".", dropped)[-1] for dropped in (1, 2)]
        spellings += [path, *(key for key in endings if not (key.isalpha() and key.islower()))]
    return [key for key in dict.fromkeys(spellings) if key]


def _enclosing_keys(lines: list[str]) -> Iterator[str]:
    """From the innermost out, by indentation."""
    depth, has_key = len(lines[-1]) + 1, False
    for line in reversed(lines):
        if not line.strip() or indent(line) > depth or (indent(line) == depth and has_key):
            continue
        depth, found = indent(line), _KEY.match(line)
        has_key = has_key or bool(found)
        if found:
            yield found[found.lastindex or 0]
