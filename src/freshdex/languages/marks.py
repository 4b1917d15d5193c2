"""Where a file's comments, strings, imports and definitions are, so that references need no parser at query time.

The stored form is 32-bit offsets: the length of each list in `_Marks`, then the lists, each sorted.
"""

from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from freshdex.languages import LANGUAGES, base

_ALPHANUMERIC = bytes(byte for byte in range(128) if chr(byte).isalnum())


class _Marks(NamedTuple):
    comment_starts: Sequence[int]
    comment_ends: Sequence[int]
    string_starts: Sequence[int]
    string_ends: Sequence[int]
    import_starts: Sequence[int]
    import_ends: Sequence[int]
    names: Sequence[int]
    calls: Sequence[int]


def pack(
    comments: Sequence[base.Span],
    strings: Sequence[base.Span],
    interpolations: Sequence[base.Span],
    imports: Collection[base.Span],
    names: Sequence[int],
    calls: Sequence[int],
) -> bytes:
    """`comments` must not overlap. `names` and `calls` are where the names of definitions and of callees end."""
    # An interpolation ends its string and starts it again, however deeply the two are nested.
    text = [*strings, *((end, start) for start, end in interpolations)]
    lists = [sorted([span[side] for span in spans]) for spans in (comments, text, imports) for side in (0, 1)]
    lists += sorted(names), sorted(calls)

    packed = array("I", map(len, lists))
    for offsets in lists:
        packed.fromlist(offsets)
    return packed.tobytes()


def comments(marks: bytes) -> list[base.Span]:
    """The byte spans of comments and docstrings, in order."""
    offsets = _unpack(marks)
    return list(zip(offsets.comment_starts, offsets.comment_ends, strict=True))


def strings(marks: bytes) -> list[base.Span]:
    """The byte spans of strings, without their interpolations."""
    offsets = _unpack(marks)
    return list(zip(offsets.string_starts, offsets.string_ends, strict=True))


def masked(text: bytes, marks: bytes) -> bytes:
    """The text with its comments blanked and its strings filled with quotes. Every byte keeps its offset."""
    offsets, code = _unpack(marks), bytearray(text)
    for start, end in zip(offsets.string_starts, offsets.string_ends, strict=True):
        code[start:end] = b'"' * (end - start)
    for start, end in zip(offsets.comment_starts, offsets.comment_ends, strict=True):
        code[start:end] = b" " * (end - start)
    return bytes(code)


def name_ends(marks: bytes) -> tuple[frozenset[int], frozenset[int]]:
    """Where the names of definitions end, and those of the callees that no parenthesis need follow."""
    offsets = _unpack(marks)
    return frozenset(offsets.names), frozenset(offsets.calls)


def in_strings(text: bytes, marks: bytes, name: str) -> Iterator[int]:
    """The offset of each whole `name` in a string that is no import."""
    offsets = _unpack(marks)
    for start, _ in whole_words(text, name.encode(errors="replace"), "_"):
        if (
            _within(offsets.string_starts, offsets.string_ends, start)
            and not _within(offsets.comment_starts, offsets.comment_ends, start)
            and not _within(offsets.import_starts, offsets.import_ends, start)
        ):
            yield start


def uses(text: bytes, marks: bytes, name: str, language: str) -> Iterator[tuple[int, str]]:
    """The offset and kind (call, import or use) of each use of `name` in code. With no marks, all text is code."""
    offsets, rules = _unpack(marks), LANGUAGES[language]
    word = name.encode(errors="replace")
    searched, word = (text.lower(), word.lower()) if rules.ignores_case else (text, word)
    for start, end in whole_words(searched, word, "_" + rules.name_characters):
        if _within(offsets.comment_starts, offsets.comment_ends, start) or _among(offsets.names, end):
            continue
        interpolated = rules.interpolated_name and rules.interpolated_name.match(text, start)
        if _within(offsets.string_starts, offsets.string_ends, start) and not interpolated:
            continue

        if _within(offsets.import_starts, offsets.import_ends, start):
            yield start, "import"
        else:
            yield start, "call" if rules.call.match(text, end) or _among(offsets.calls, end) else "use"


def whole_words(text: bytes, word: bytes, name_characters: str) -> Iterator[base.Span]:
    start, name_bytes = text.find(word) if word else -1, _ALPHANUMERIC + name_characters.encode()
    while start >= 0:
        end = start + len(word)
        neighbours = text[start - 1 : start] + text[end : end + 1]
        if neighbours.isascii():
            is_whole = neighbours.translate(None, name_bytes) == neighbours
        else:
            letters = text[max(start - 4, 0) : start].decode(errors="ignore")[-1:]
            letters += text[end : end + 4].decode(errors="ignore")[:1]
            is_whole = not any(letter.isalnum() or letter in name_characters for letter in letters)
        if is_whole:
            yield start, end
        start = text.find(word, end)


def _unpack(marks: bytes) -> _Marks:
    count = len(_Marks._fields)
    numbers = memoryview(marks or bytes(4 * count)).cast("I")
    return _Marks(*(numbers[start:end] for start, end in pairwise(accumulate(numbers[:count], initial=count))))


def _within(starts: Sequence[int], ends: Sequence[int], offset: int) -> bool:
    return bisect_right(starts, offset) > bisect_right(ends, offset)


def _among(offsets: Sequence[int], offset: int) -> bool:
    index = bisect_right(offsets, offset)
    return index > 0 and offsets[index - 1] == offset
