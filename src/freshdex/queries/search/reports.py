"""The parts of a pasted bug report: its title, its code, its stack trace, and the template around them."""

import re

_LEAST_WORDS = 40  # a text of one line is a report only if it is this long
_TITLE_LENGTH = 200

# Comments, headings, bold labels, check boxes, and a link's address.
_TEMPLATE = re.compile(
    r"(?m)<!--[\s\S]{0,2000}?-->|(?<=\n)(?:#{2,6} .*|\*\*[^*\n]*\*\*:?\r?$|[-*] \[[ xX]\] .*)|https?://[^/\s]*"
)
_CODE = re.compile(r"```[\s\S]*?```|`[^`\n]+`")
_NAME = re.compile(r"[^\W\d]\w+")
# Outside backticks: snake_case, camelCase, a call or a member.
_NAME_IN_PROSE = re.compile(r"\b(?=\w*?(?:\w_|_\w|[a-z0-9][A-Z]|\w\())\w+|(?<=\w\.)[^\W\d]\w+")
# File "a/b.py", line 12 | b.rs:12 | B.cs:line 12 | b.php(12)
_FRAME = re.compile(r"""(?<![\w.@+/\\-])([\w.@+/\\-]{1,300}\.[A-Za-z]{1,6})(?:", line |:|\(|:line )(\d{1,7})\b""")


def is_report(text: str) -> bool:
    words = len(text.split())
    return words >= _LEAST_WORDS or ("\n" in text.strip() and words >= _LEAST_WORDS / 4)


def is_trace(text: str) -> bool:
    """Whether it is little more than a stack trace, which may have two lines of source for each frame."""
    lines = [line for line in text.splitlines() if line.strip()]
    return 3.5 * sum(bool(_FRAME.search(line)) for line in lines) >= len(lines)


def title(text: str) -> str:
    return text.strip().partition("\n")[0][:_TITLE_LENGTH]


def without_template(text: str) -> str:
    return _TEMPLATE.sub(" ", text.strip()).strip() or text


def code_words(text: str) -> list[str]:
    """The words that are written as code."""
    quoted = [name for code in _CODE.findall(text) for name in _NAME.findall(code)]
    return list(dict.fromkeys(_NAME_IN_PROSE.findall(text) + quoted))


def frames(text: str) -> list[tuple[str, int]]:
    """The paths and lines of a stack trace, innermost first."""
    places = [(path.replace("\\", "/"), int(line)) for path, line in _FRAME.findall(text)]
    return list(dict.fromkeys(places[::-1] if "most recent call last" in text else places))[:40]
