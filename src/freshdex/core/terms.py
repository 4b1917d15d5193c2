"""Text as keywords. The index and the query both come through here, so they always agree."""

import re
import threading
import unicodedata
from collections.abc import Callable, Container
from functools import lru_cache
from itertools import pairwise

import Stemmer

# English grammar. It is too rare in code for its frequency to show how little it means.
_GRAMMAR = """a an the of to in on at by for from with into as and or but if then than that this these those it its
is are was were be been do does did can could should would will how what where when which who why i we you my our"""
GRAMMAR = frozenset(_GRAMMAR.split())

_SEPARATORS = bytes(byte if byte > 127 or chr(byte).isalnum() or byte == 95 else 32 for byte in range(256))
_PARTS = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+").findall
# Scripts that are written without spaces are indexed as pairs of characters.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUNS = re.compile(rf"([{_UNSPACED}]+)|((?:[^\W{_UNSPACED}]|[\u0900-\u0dff])+)").findall
_ACCENTS = re.compile("[\u0300-\u036f]")
_LONGEST = 80  # anything longer is data, not a name
_REMEMBERED = 100_000

_stemmer = Stemmer.Stemmer("english", 0)
_stemming = threading.Lock()


class _Memo(dict[bytes, str]):
    """Code repeats its words, so nearly every one costs a single look-up and no Python call."""

    def __init__(self, work: Callable[[bytes], str]) -> None:
        self._work = work

    def __missing__(self, word: bytes) -> str:
        if len(word) > _LONGEST:
            return self._work(word)
        if len(self) > _REMEMBERED:
            self.clear()
        result = self[word] = self._work(word)
        return result


def _runs(word: bytes) -> list[str]:
    """The identifiers in a word that is not ASCII, without their accents."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", word.decode(errors="replace")))
    runs = []
    for unspaced, run in _RUNS(unicodedata.normalize("NFC", plain)):
        runs += [unspaced[at : at + 2] for at in range(max(1, len(unspaced) - 1))] if unspaced else [run[:_LONGEST]]
    return runs


def _parts(run: str) -> list[str]:
    if run.isascii():
        return " ".join(_PARTS(run)).lower().split()
    marked = (f" {this}" if last.islower() and this.isupper() else this for last, this in pairwise(f" {run}"))
    return "".join(marked).replace("_", " ").casefold().split()


def _split(word: bytes) -> list[list[str]]:
    """The parts of each identifier in a word."""
    if not word.isascii():
        return [*map(_parts, _runs(word))]
    name = word[:_LONGEST].decode()
    return [[name] if name.isdigit() or (name.isalpha() and name.islower()) else _parts(name)]


def _stem(word: bytes) -> str:
    found = []
    for parts in _split(word):
        found += ["".join(parts), *parts] if len(parts) > 1 else parts
    with _stemming:
        return " ".join(_stemmer.stemWords(found))


_terms = _Memo(_stem)


def identifiers(text: bytes) -> list[bytes]:
    return text.translate(_SEPARATORS).split()


def terms(text: bytes | str) -> str:
    """Stemmed keywords between spaces: each identifier whole, then its parts. `JoinSet` is `joinset join set`."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return " ".join(map(_terms.__getitem__, identifiers(data)))


@lru_cache(maxsize=8192)
def path_terms(path: str) -> str:
    """What a path adds to the keywords of each of its file's chunks."""
    return terms(path.rpartition(".")[0] or path)


def words_except(dull: Container[str]) -> Callable[[bytes], list[str]]:
    """A function from text to its plain words, without the dull ones. `JoinSet` is `join set`."""
    memo = _Memo(lambda word: " ".join([part for parts in _split(word) for part in parts if part not in dull]))
    return lambda text: " ".join(map(memo.__getitem__, identifiers(text))).split()


def exact(name: str) -> str:
    """A defined name as one term."""
    return "_".join(name.split())[:_LONGEST].encode(errors="replace").decode()
