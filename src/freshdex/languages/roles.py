"""What a file is to a search. It is finer than its kind, which users filter by."""

from freshdex.core.records import ParseStatus
from freshdex.languages import LANGUAGES, base

# Vectors are made in this order.
ROLES = (
    "code",  # the program itself
    "markup",  # templates, style sheets, and text in no known language
    "test",
    "docs",
    "config",
    "translation",
    "data",  # fixtures, tables, logs, and what tools wrote
)

_MARKUP_LANGUAGES = ("html", "css", "text")
# Programming languages that are plain text to us.
_OTHER_PROGRAMS = base.regex(
    r"(?i)\.(?:f|f\d\d|for|nim|elm|fsx?|vb|cuh?|glsl|hlsl|wgsl|sol|s?v|vhdl?|pas|d|cr|el|lisp|scm|rkt|coffee|pyx|gd"
    r"|ad[ab]|cob|cbl|hx|ino|purs|gleam|y|awk|bat|fish)$"
)
_TRANSLATION = base.regex(
    r"(?i)\.(?:pot?|xlf|xliff|resx|arb|ftl|strings|stringsdict|xcstrings)$|(?:^|/)(?:strings|plurals)\.xml$"
    r"|(?:^|/)(?:_?locales?|i18n|l10n|langs?|languages|translations?)/(?:.*/)?[^/]*\.(?:json|ya?ml|toml|ini|properties)$"
    r"|(?:^|/)(?:messages[\w-]*\.properties|en(?:[_-]\w\w)?\.(?:json|ya?ml))$|(?:^|/)lang/\w\w(?:[_-]\w\w)?/.*\.php$"
)
_DATA = base.regex(
    r"(?i)\.(?:[ct]sv|jsonl|ndjson|log(?:\.\d+)?|svg|eps|map|snap|lock|sum|pbxproj)$|[.-]lock\.\w+$|[._-]min\.\w+$"
    r"|\.pb\.\w+$|_pb2\.py$"
)


def is_program(path: str, language: str) -> bool:
    """Whether it is in a programming language. Its folder plays no part."""
    if language in _MARKUP_LANGUAGES:
        return bool(_OTHER_PROGRAMS.search(path))
    return LANGUAGES[language].kind == "code"


def role_of(path: str, language: str, kind: str, status: ParseStatus = "") -> str:
    if status == "minified" or _DATA.search(path):
        return "data"
    if kind == "test":
        return "test" if is_program(path, language) else "data"
    if kind != "docs" and _TRANSLATION.search(path):
        return "translation"
    return "markup" if kind == "code" and not is_program(path, language) else kind
