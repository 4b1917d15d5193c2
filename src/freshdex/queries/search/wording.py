"""Other terms that the code may have for a word of the query: words of like meaning, and other forms of the word."""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from freshdex.core.terms import is_unspaced
from freshdex.store import Snapshot

_LEAST_COSINE = 0.15
_SAMPLED_CHUNKS = 200  # that hold a word's root; their terms are its forms
_VOWELS = "aeiouyıаеиоуыэюяіїєьαεηιουω"
# Most inflections are a vowel or two, with a consonant at most. Accents are gone by now.
_ENDING = re.compile(rf"[{_VOWELS}]+[^{_VOWELS}]?[{_VOWELS}]?$")


class _Table(NamedTuple):
    """For each English stem, the stems of code that are nearest in meaning. bench/near_words.py makes it."""

    stems: list[str]
    rows: dict[str, int]
    neighbours: NDArray[np.uint16]
    cosines: NDArray[np.uint8]  # in hundredths


@cache
def _table() -> _Table:
    with files("freshdex.queries.search").joinpath("near_words.npz").open("rb") as file, np.load(file) as arrays:
        stems = arrays["words"].tobytes().decode().split()
        return _Table(stems, {stem: row for row, stem in enumerate(stems)}, arrays["neighbours"], arrays["cosines"])


def near_words(term: str) -> dict[str, float]:
    """Terms of like meaning, each with its cosine. For `purg`, they are `clean`, `delet` and so on."""
    table = _table()
    if (row := table.rows.get(term)) is None:
        return {}
    pairs = zip(table.neighbours[row].tolist(), (table.cosines[row] / 100).tolist(), strict=True)
    return {table.stems[neighbour]: cosine for neighbour, cosine in pairs if cosine >= _LEAST_COSINE}


def root_of(term: str) -> str:
    """What the forms of a word that is not English have in common. Empty if the stemmer has done all there is to do."""
    if is_unspaced(term):
        return term if len(term) == 1 else ""
    shortest = 5 if term.isascii() else 3
    if len(term) < shortest or not term.isalpha() or (term.isascii() and term in _table().rows):
        return ""
    ending = _ENDING.search(term, max(shortest, len(term) - 3))
    return term[: ending.start()] if ending else term


def forms(term: str, snapshot: Snapshot) -> set[str]:
    """The index's terms that hold this one's root: its inflections, and the compounds that it is part of."""
    if not (root := root_of(term)):
        return set()
    # The narrower the start of a pattern, the less of the index's dictionary is read.
    if is_unspaced(root):
        pattern = f"[^a-z0-9]{root}|{root}."
    else:
        pattern = f"[a-z]*{root}[a-z]*" if root.isascii() else f"{root}.{{0,{4 if len(root) > 3 else 3}}}"
    chunks = snapshot.chunks(snapshot.keywords.matching(pattern, _SAMPLED_CHUNKS))
    holding = {other for chunk in chunks for other in chunk.terms.split() if root in other}
    return set(filter(re.compile(pattern).fullmatch, holding)) - {term}
