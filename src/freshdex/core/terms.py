"""Text as keywords. The index and the query both come through here, so they always agree."""

import re
import threading
import unicodedata
from collections.abc import Callable, Container
from functools import lru_cache
from itertools import pairwise

import Stemmer

# English stop words. They are too rare in code for their frequency to show how little they mean.
_GRAMMAR = """a an the of to in on at by for from with into as and or but if then than that this these those it its
is are was were be been do does did can could should would will how what where when which who why i we you my our"""
STOP_WORDS = frozenset(_GRAMMAR.split())

# A translation table that turns each byte that cannot be part of an identifier into a space.
_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else ord(" ") for byte in range(256))
_find_ascii_parts = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+").findall
# Scripts that are written without spaces are indexed as pairs of characters.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_find_unicode_runs = re.compile(rf"([{UNSPACED}]+)|((?:[^\W{UNSPACED}]|[\u0900-\u0dff])+)").findall
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_ACCENTS = re.compile("[\u0300-\u036f]")
_MAX_WORD_LENGTH = 80  # anything longer is data, not a name
_MAX_CACHED_WORDS = 100_000

_stemmer = Stemmer.Stemmer("english", 0)
_stemmer_lock = threading.Lock()


class _WordCache(dict[bytes, str]):
    """Code repeats its words, so nearly every one costs a single look-up and no Python call."""

    def __init__(self, compute: Callable[[bytes], str]) -> None:
        self._compute = compute

    def __missing__(self, word: bytes) -> str:
        if len(word) > _MAX_WORD_LENGTH:
            return self._compute(word)

        if len(self) > _MAX_CACHED_WORDS:
            self.clear()
        result = self[word] = self._compute(word)
        return result


def _unicode_identifiers(word: bytes) -> list[str]:
    """The identifiers in a word that is not ASCII, without their accents."""
    unaccented = _ACCENTS.sub("", unicodedata.normalize("NFKD", word.decode(errors="replace")))
    runs: list[str] = []
    for unspaced, run in _find_unicode_runs(unicodedata.normalize("NFC", unaccented)):
        pairs = (unspaced[start : start + 2] for start in range(max(1, len(unspaced) - 1)))
        runs += pairs if unspaced else [run[:_MAX_WORD_LENGTH]]
    return runs


def _split_identifier(identifier: str) -> list[str]:
    if identifier.isascii():
        return " ".join(_find_ascii_parts(identifier)).lower().split()

    spaced = (
        f" {char}" if previous.islower() and char.isupper() else char for previous, char in pairwise(f" {identifier}")
    )
    return "".join(spaced).replace("_", " ").casefold().split()


def _split_word(word: bytes) -> list[list[str]]:
    """The parts of each identifier in a word."""
    if not word.isascii():
        return [*map(_split_identifier, _unicode_identifiers(word))]

    name = word[:_MAX_WORD_LENGTH].decode()
    return [[name] if name.isdigit() or (name.isalpha() and name.islower()) else _split_identifier(name)]


def _stem(word: bytes) -> str:
    words = []
    for parts in _split_word(word):
        words += ["".join(parts), *parts] if len(parts) > 1 else parts
    with _stemmer_lock:
        return " ".join(_stemmer.stemWords(words))


_stemmed_words = _WordCache(_stem)


def identifiers(text: bytes) -> list[bytes]:
    return text.translate(_SEPARATORS).split()


def terms(text: bytes | str) -> str:
    """Stemmed keywords between spaces: each identifier whole, then its parts. `JoinSet` is `joinset join set`."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return " ".join(map(_stemmed_words.__getitem__, identifiers(data)))


STOP_TERMS = frozenset(map(terms, STOP_WORDS))


def is_unspaced(text: str) -> bool:
    """Whether it begins in a script that is written without spaces."""
    return bool(_UNSPACED_CHARACTER.match(text))


@lru_cache(maxsize=8192)
def path_terms(path: str) -> str:
    """What a path adds to the keywords of each of its file's chunks."""
    return terms(path.rpartition(".")[0] or path)


def words_except(stop_words: Container[str]) -> Callable[[bytes], list[str]]:
    """A function from text to its plain words, without the stop words. `JoinSet` is `join set`."""
    cache = _WordCache(
        lambda word: " ".join([part for parts in _split_word(word) for part in parts if part not in stop_words])
    )
    return lambda text: " ".join(map(cache.__getitem__, identifiers(text))).split()


def name_term(name: str) -> str:
    """A defined name as one term."""
    return "_".join(name.split())[:_MAX_WORD_LENGTH].encode(errors="replace").decode()
