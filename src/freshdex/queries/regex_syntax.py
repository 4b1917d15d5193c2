r"""Rewrites an RE2 pattern so that \w, \d, \s and \b know Unicode, as they do in ripgrep.

The classes are spelt out. RE2 has no look-around to spell out \b with, so there the text is rewritten too: each
character is framed by two ASCII ones that are word characters if it is one. RE2's own \b then sees only the frames.
"""

import re
import unicodedata
from collections.abc import Iterator

FRAME_MARK = b"\0"  # follows the first byte of a frame, and is nowhere else
FRAME_BYTES = 3  # that a frame adds to its character

_ESCAPE = r"\\(?:[pPx]\{[^}]{0,60}\}|[pP].|x..|[0-7]{1,3}|.)"
_MEMBER = re.compile(rf"\[:\^?[a-z]{{1,8}}:\]|{_ESCAPE}|[^\\]", re.DOTALL)
_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)"
    r"|(?P<operator>\\[bBAz]|\(\?P?<\w*>|\(\?[\w-]*[:)]|\{\d+,?\d*\}|[()|*+?^$])"
    rf"|\[\^?+\]?+(?:(?!\])(?>{_MEMBER.pattern}))*+\]|{_ESCAPE}|.",
    re.DOTALL,
)
_BOUNDARIES = (r"\b", r"\B")
_MEMBERS = {
    r"\w": r"\pL\pM\p{Nd}\p{Nl}\p{Pc}\x{200c}\x{200d}",
    r"\d": r"\p{Nd}",
    r"\D": r"\P{Nd}",
    r"\s": r"\t-\r\x{85}\pZ",
    # For use inside a class, which cannot hold the negation of a union. Unassigned characters are left out.
    r"\W": r"\p{Cc}\p{Co}\p{No}\p{Pd}\p{Pe}\p{Pf}\p{Pi}\p{Po}\p{Ps}\pS\pZ\xad\x{200b}\x{200e}-\x{203e}\x{feff}",
    r"\S": r"\x00-\x08\x0e-\x1f\x21-\x84\x86-\x9f\pL\pM\pN\pP\pS\p{Cf}\p{Co}",
}


def tokens(pattern: str) -> Iterator[tuple[str, bool]]:
    """Each part of a valid pattern, and whether it matches one character."""
    for token in _TOKEN.finditer(pattern):
        if token["quoted"] is None:
            yield token[0], not token["operator"]
        else:
            yield from ((escape(character), True) for character in token["quoted"])


def escape(text: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)


def unquoted(pattern: str) -> str:
    return "".join(token for token, _ in tokens(pattern))


def escapes_newline(pattern: str) -> bool:
    r"""Whether it has a \n outside a [class]."""
    return any(token == r"\n" for token, _ in tokens(pattern))


def has_boundary(pattern: str) -> bool:
    return any(token in _BOUNDARIES for token, _ in tokens(pattern))


def is_lower_case(pattern: str) -> bool:
    r"""Whether it spells out a character, and none in upper case. \S and \p{Lu} spell out nothing."""
    atoms = (token for token, is_atom in tokens(pattern) if is_atom and token != ".")
    members = (member for atom in atoms for member in _MEMBER.findall(atom[1:-1] if atom[0] == "[" else atom))
    literals = [member for member in members if len(member) == 1 or not member[1].isalnum()]
    return bool(literals) and not any(map(str.isupper, literals))


def for_any_text(pattern: str) -> str:
    r"""With Unicode's classes, and without \b and \B. So if it had those, it now matches more."""
    return "".join("(?:)" if token in _BOUNDARIES else _with_unicode(token) for token, _ in tokens(pattern))


def for_framed_text(pattern: str) -> str:
    return "".join(
        rf"(?:[a \n]\x00{_with_unicode(token)}[a \n])" if is_atom else token for token, is_atom in tokens(pattern)
    )


def framed(text: bytes) -> bytes:
    """A newline is framed by newlines, so that ^ and $ still see it."""
    characters = text.replace(FRAME_MARK, b"\1").decode(errors="replace")
    frames = {}
    for character in set(characters):
        side = "\n" if character == "\n" else "a" if _is_word(character) else " "
        frames[ord(character)] = f"{side}\0{character}{side}"
    return characters.translate(frames).encode()


def _with_unicode(token: str) -> str:
    if token.startswith("[") and len(token) > 1:
        if re.search(r"\\s\\S|\\S\\s|\\w\\W|\\W\\w", token):  # any character, in ASCII too
            return token
        return "[" + _MEMBER.sub(lambda member: _members(member[0]), token[1:-1]) + "]"
    if token in (r"\W", r"\S"):
        return f"[^{_MEMBERS[token.lower()]}]"
    return f"[{_MEMBERS[token]}]" if token in _MEMBERS else token


def _members(member: str) -> str:
    # Ending with a class keeps a hyphen that follows from making a range. No text holds a surrogate.
    return _MEMBERS[member] + r"\p{Cs}" if member in _MEMBERS else member


def _is_word(character: str) -> bool:
    category = unicodedata.category(character)
    return category[0] in "LM" or category in ("Nd", "Nl", "Pc") or character in "\u200c\u200d"
