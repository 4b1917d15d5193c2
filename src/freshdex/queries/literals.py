"""The plain texts that any match of a pattern must hold. Leaving one out only costs time, so doubt leaves it out."""

import re
from itertools import groupby

from freshdex.queries import regex_syntax

Alternatives = list[list[bytes]]  # a match holds all the texts of one of these
_Part = bytes | Alternatives  # one character; or a group, or anything else, which also ends a run of characters

_ANYTHING: Alternatives = [[]]
_MIN_BYTES = 3
_MAX_ALTERNATIVES, _MAX_TEXTS = 32, 16
_CHARACTER = re.compile(r"[^.\x80-\U0010ffff]|\\[!-/:-@\[-`{-~]")


def required(pattern: str) -> Alternatives:
    """For a valid pattern. Empty if a match may hold none. They are ASCII, and in any letter case."""
    groups: list[list[list[_Part]]] = [[[]]]  # for each open group, its branches
    for token, is_atom in regex_syntax.tokens(pattern):
        parts = groups[-1][-1]
        if is_atom:
            parts.append(token[-1].encode() if _CHARACTER.fullmatch(token) else _ANYTHING)
        elif token == "|":
            groups[-1].append([])
        elif token == ")":
            branches = groups.pop()
            groups[-1][-1].append(_any_of(branches))
        elif token.startswith("("):
            if not token.endswith(")"):  # else it only sets flags
                groups.append([[]])
        elif token in "*?" or token.startswith("{0"):
            parts[-1:] = [_ANYTHING]
        elif token == "+" or token.startswith("{"):
            # The run ends here. As one part, so that a further `?` or `*` takes all of it back.
            parts[-1:] = [_all_of(parts[-1:])]
        else:
            parts.append(_ANYTHING)

    alternatives = _any_of(groups[0])
    return alternatives if all(alternatives) else []


def _any_of(branches: list[list[_Part]]) -> Alternatives:
    alternatives = [texts for parts in branches for texts in _all_of(parts)]
    return alternatives if all(alternatives) and len(alternatives) <= _MAX_ALTERNATIVES else _ANYTHING


def _all_of(parts: list[_Part]) -> Alternatives:
    needs: list[Alternatives] = []
    for is_run, run in groupby(parts, lambda part: isinstance(part, bytes)):
        if not is_run:
            needs += [part for part in run if isinstance(part, list)]
        elif len(text := b"".join(part for part in run if isinstance(part, bytes))) >= _MIN_BYTES:
            needs.append([[text]])

    alternatives = _ANYTHING
    for need in needs:
        if len(alternatives) * len(need) <= _MAX_ALTERNATIVES:
            alternatives = [(texts + more)[:_MAX_TEXTS] for texts in alternatives for more in need]
    return alternatives
