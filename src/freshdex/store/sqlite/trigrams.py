"""Which files may hold a text, so that grep reads only those.

Each file has a signature: a set of bits, one for the hash of each run of three bytes in its lower-cased text. It is
about a tenth of the file's size. A file may hold a text only if it has the bits of all that text's trigrams.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

_MIN_BITS, _MAX_BITS = 8, 17  # of a hash: a signature is 32 bytes to 16 KiB
_SLICE_BYTES = 1 << 18  # hashed at a time
_MOST_TRIGRAMS = 40  # that are looked up for one text. More would rule out hardly a file.
# Odd, and then shifted, so that the product of four bytes depends only on the first three.
_MULTIPLIER = np.uint32(0x9E3779 << 8)
# The only other characters that match ASCII letters when case is ignored: the Kelvin sign and the long s.
_FOLDED = (("\u212a".encode(), b"k"), ("\u017f".encode(), b"s"))


def signature(text: bytes) -> bytes:
    text = text.lower()
    for other, letter in () if text.isascii() else _FOLDED:
        text = text.replace(other, letter)

    hash_bits = min(max((len(text) // 2).bit_length(), _MIN_BITS), _MAX_BITS)
    present = np.zeros(1 << hash_bits, np.bool_)
    for start in range(0, len(text), _SLICE_BYTES):
        present[_hashes(text[start : start + _SLICE_BYTES + 2]) >> (32 - hash_bits)] = True
    return np.packbits(present, bitorder="little").tobytes()


def _hashes(text: bytes) -> NDArray[np.uint32]:
    overlapping: NDArray[np.uint32] = np.ndarray(max(len(text) - 2, 0), "<u4", text + b"\0" * 4, strides=(1,))
    return overlapping * _MULTIPLIER


class Signatures:
    """Those of some files, in memory."""

    def __init__(self, rows: Iterable[tuple[int, bytes]]) -> None:
        files, sizes, joined = [], [], bytearray()
        for file, bits in rows:
            files.append(file)
            sizes.append(len(bits))
            joined += bits

        self.files = np.array(files, np.int64)
        self._bytes = np.frombuffer(joined, np.uint8)
        self._starts = np.cumsum([0, *sizes])[:-1]
        self._shifts = np.array([33 - (8 * size).bit_length() for size in sizes], np.int64)

    def may_hold(self, texts: Sequence[bytes]) -> list[int]:
        """The files that may hold all of these texts, in any letter case."""
        hashes = dict.fromkeys(value for text in texts for value in _hashes(text.lower()).tolist())
        rows = np.arange(len(self.files))
        for value in list(hashes)[:_MOST_TRIGRAMS]:
            bits = value >> self._shifts[rows]
            rows = rows[(self._bytes[self._starts[rows] + (bits >> 3)] >> (bits & 7)) & 1 == 1]
        return self.files[rows].tolist()  # type: ignore[no-any-return]
