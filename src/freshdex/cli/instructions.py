"""A few lines on when to use which tool, between marks, in an agent's user-level instructions."""

import re
from pathlib import Path

from freshdex.core.errors import FreshdexError

_BEGIN, _END = "<!-- freshdex: begin -->", "<!-- freshdex: end -->"
_BLOCK = f"""\
{_BEGIN}
## Code search

Use the freshdex tools before grep or reading whole files. They see every saved edit.
- To find code by what it does: `find_code`, with a question and `hints`. It gives the best function whole.
- For a name: `find_symbol`, and `find_references` for its callers. `deps` looks in installed libraries.
- For every occurrence of some text: `grep_code`. Before reading a long file: `outline`.
- After an edit: `review_changes`, for stale uses and the tests to run. For why code is as it is: `find_history`.
{_END}
"""
_OURS = re.compile(rf"(?s){_BEGIN}(?:(?!{_BEGIN}).)*?{_END}(?:\r?\n)?")


def add(text: str, file: Path) -> str:
    if found := _find(text, file):
        return text[: found.start()] + _BLOCK + text[found.end() :]
    return f"{text}\n{_BLOCK}" if text else _BLOCK


def remove(text: str, file: Path) -> str:
    """With the line break that `add` put before it, unless that now keeps two of the user's lines apart."""
    if not (found := _find(text, file)):
        return text
    before, after = text[: found.start()], text[found.end() :]
    return (before.removesuffix("\n") if not after or before.endswith("\n\n") else before) + after


def _find(text: str, file: Path) -> re.Match[str] | None:
    found = _OURS.search(text)
    if not text.count(_BEGIN) == text.count(_END) == bool(found):
        raise FreshdexError(
            "bad_settings", f"freshdex's marks in {file} do not make one pair. Delete them, and try again."
        )
    return found
