"""What a file's path says of it."""

import re
from collections.abc import Set
from functools import lru_cache
from typing import NamedTuple

from freshdex.core.terms import terms, words_except
from freshdex.languages.names import FOLDER_STEMS

_VENDORED = re.compile(
    r"(?i)(^|[/_.-])(vendor(ed)?|third.?party|deps|node_modules|dist|generated|examples?|samples?|demos?|bench\w*"
    r"|docs?|website|deprecated|legacy|compat)(_src)?/|[._]min\.|_bench"
)
_words = words_except(())


class FileName(NamedTuple):
    """Of an `index.js` or a `mod.rs`, it is the folder's."""

    term: str  # all of it as one
    parts: tuple[str, ...]
    spellings: tuple[str, ...]  # by which a text would cite the file
    vendored: bool

    @property
    def subject(self) -> tuple[str, ...]:
        """The same for a test and the file that it tests."""
        return tuple(part for part in self.parts if part not in ("test", "spec"))

    def is_spelt(self, starts: Set[str], longer: tuple[str, ...]) -> bool:
        """Whether each part is one of `starts`, or begins with one of `longer`."""
        return bool(self.parts) and all(part in starts or part.startswith(longer) for part in self.parts)


@lru_cache(maxsize=8192)
def of(path: str) -> FileName:
    *folders, file = path.split("/")
    stem = file.lstrip(".").partition(".")[0]
    spellings = [f"{folder}{separator}{stem}" for folder in folders[-1:] for separator in ("/", "\\", ".", "::")]
    if stem in FOLDER_STEMS and folders:
        stem = folders[-1]
    else:
        spellings.append(file)

    parts = tuple(part for part in terms(" ".join(_words(stem.encode(errors="replace")))).split() if len(part) > 1)
    term = terms(stem).partition(" ")[0]
    return FileName(term, parts, tuple(spellings), bool(_VENDORED.search(path)))
