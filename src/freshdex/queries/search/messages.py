"""Where a pasted message stands in a file's text, which may have it with placeholders or split over lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from freshdex.core.terms import STOP_WORDS, UNSPACED

_LONGEST_VALUE = 16  # words that one placeholder may stand for

_WORD = rf"[{UNSPACED}]|\d+|[^\W\d_{UNSPACED}]+"
_JOIN = r"\s{0,80}(?:\+|\.\.?|<<)\s{0,80}"
_PLACEHOLDER = "|".join(
    [
        r"%(?:\d+\$|\(\w+\)|\[\d\])?[-+#\d.*]{0,8}(?:hh?|ll?|z|j)?[A-Za-z@]",  # %s, %1$d, %(name)s
        r"[$#%]\{[^{}\n]{0,80}\}|\{\{[^{}\n]{0,80}\}\}|\{[^{}\s\"']{0,60}\}",  # ${name}, {{ name }}, {name}
        r"\$\w+|\\\([^()\n]{1,60}\)|<%=[^%\n]{1,80}%>",  # $name, \(name), <%= name %>
        rf"""(?<=["']){_JOIN}[\w$][\w.()\[\]$>-]{{0,80}}(?:{_JOIN}|(?=[),;]))""",  # " + name + "
    ]
)
# Escapes, a terminal's colours, entities, a string's prefix, and inline tags.
_NOT_TEXT = r"\\[nrt]|%%|(?:\\e|\\033|\\x1b|\x1b)\[[\d;]*m|"
_NOT_TEXT += r"""&#?\w{1,8};|\b[fFrRbuL]{1,2}(?=["'])|</?(?:b|i|em|strong|code|br|bold|\d) ?/?>"""
_SOURCE_TOKEN = re.compile(rf"(?P<placeholder>{_PLACEHOLDER})|{_NOT_TEXT}|(?P<word>{_WORD})")
_QUERY_TOKEN = re.compile(rf"{_NOT_TEXT}|(?P<word>{_WORD})")

# What may stand between a whole string or label and the words around it.
_QUOTE = r"""["`]|\W'|'\W"""
_OPENS = re.compile(rf"{_QUOTE}|>")
_AFTER_KEY = re.compile(r"\s*[:=]\s*")
_CLOSES = re.compile(rf"{_QUOTE}|<|\n")
_CONTINUATION = re.compile(r"""["'][ \t+\\]{0,20}\n[\s+]{0,200}f?["']""")  # of a string on the next line
# What a log puts between a message and its time, level or cause.
SEPARATOR = re.compile(r"""[:=\[\]()"|\n]|\s[-']|'\s""")


class _Token(NamedTuple):
    word: str  # in lower case; empty for a placeholder
    start: int
    end: int


@dataclass(frozen=True)
class Match:
    start: int  # in the file's text
    words: int  # that are there literally
    is_whole_string: bool
    is_whole_query: bool
    is_in_quotes: bool
    is_same_case: bool
    is_exact: bool  # in its marks too


class Message:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [_token(found) for found in _QUERY_TOKEN.finditer(text) if found.lastgroup]
        self._words = [token.word for token in self._tokens]
        rest = text[self._tokens[0].start :].rstrip() if self._tokens else ""
        self._endings = tuple(rest + closing for closing in "\"'`<\n")
        self._positions: dict[str, list[int]] = {}
        for position, word in enumerate(self._words):
            self._positions.setdefault(word, []).append(position)

    def matches(self, source: str) -> Iterator[Match]:
        """Each run of two or more of the message's words that is all of the message, or a part that is set off."""
        tokens = [_token(found) for found in _SOURCE_TOKEN.finditer(source) if found.lastgroup]
        seen: set[tuple[int, int]] = set()
        for start, token in enumerate(tokens):
            for position in self._positions.get(token.word, ()):
                if (start, position) not in seen:
                    run = self._run(source, tokens, start, position)
                    seen.update(run)
                    if len(run) > 1 and (match := self._match(source, tokens, run)):
                        yield match

    def _run(self, source: str, tokens: list[_Token], index: int, position: int) -> list[tuple[int, int]]:
        """The places in the source and in the message of the words that they share from here on."""
        run = []
        while True:
            run.append((index, position))
            following = index + 1
            while following < len(tokens) and not tokens[following].word:
                following += 1
            reach = 1 + (_LONGEST_VALUE if following > index + 1 else 0)
            ahead = self._words[position + 1 : position + 1 + reach]
            if following == len(tokens) or tokens[following].word not in ahead:
                return run
            index, position = following, position + 1 + ahead.index(tokens[following].word)

    def _match(self, source: str, tokens: list[_Token], run: list[tuple[int, int]]) -> Match | None:
        (first, first_position), (last, last_position) = run[0], run[-1]
        # Placeholders at the ends of a string belong to it.
        start, end = first, last + 1
        while start and not tokens[start - 1].word and not _OPENS.search(_gap(source, tokens, start)):
            start -= 1
        while end < len(tokens) and not tokens[end].word and not _CLOSES.search(_gap(source, tokens, end)):
            end += 1

        before, after = range(first_position), range(last_position + 1, len(self._words))
        literal = {position for _, position in run}
        values = [position for position in range(first_position, last_position) if position not in literal]
        is_whole_query = True
        for rest, edge, has_placeholder in (
            (before, first_position, start < first),
            (after, after.start, end > last + 1),
        ):
            if rest and SEPARATOR.search(_gap(self._text, self._tokens, edge)):
                is_whole_query = is_whole_query and has_placeholder
            elif rest and has_placeholder:
                values += rest
            elif rest:
                return None

        # "%s in %s" would fit many a question.
        content = sum(self._words[position] not in STOP_WORDS for position in literal)
        if sum(map(self._is_prose, values)) >= max(content, 1):
            return None

        opening, closing = _gap(source, tokens, start), _gap(source, tokens, end)
        line_start = source.rfind("\n", 0, tokens[first].start) + 1
        return Match(
            start=tokens[first].start,
            words=sum(not self._continues_a_word(position) for _, position in run[1:]) + 1,
            is_whole_string=bool((_OPENS.search(opening) or _AFTER_KEY.fullmatch(opening)) and _CLOSES.search(closing)),
            is_whole_query=is_whole_query,
            is_in_quotes=any(source.count(quote, line_start, tokens[first].start) % 2 for quote in "\"'`"),
            is_exact=source.startswith(self._endings, tokens[first].start),
            is_same_case=all(
                _spelling(source, tokens[index]) == _spelling(self._text, self._tokens[position])
                for index, position in run
            ),
        )

    def _continues_a_word(self, position: int) -> bool:
        """Whether it is a later part of an identifier, which would otherwise pass for several words."""
        return _gap(self._text, self._tokens, position) in ("_", ".")

    def _is_prose(self, position: int) -> bool:
        """Whether it is a plain word, and no part of a path, an address, a name or a quotation."""
        token = self._tokens[position]
        around = self._text[max(token.start - 1, 0) : token.end + 1].strip(" ,?")
        return around == token.word and around.isalpha()


def _token(found: re.Match[str]) -> _Token:
    return _Token((found["word"] or "").casefold(), *found.span())


def _spelling(text: str, token: _Token) -> str:
    return text[token.start : token.end]


def _gap(text: str, tokens: list[_Token], index: int) -> str:
    """What stands before that token, or after the last one."""
    gap = text[tokens[index - 1].end if index else 0 : tokens[index].start if index < len(tokens) else len(text)]
    return _CONTINUATION.sub(" ", gap) + ("" if index < len(tokens) else "\n")
