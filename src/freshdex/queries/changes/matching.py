"""Which definition became which: in place, moved or renamed."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from itertools import pairwise
from typing import NamedTuple

from freshdex import languages
from freshdex.core import cancellation
from freshdex.core.records import FUNCTION_KINDS, TYPE_KINDS, Definition
from freshdex.languages.imports import family_of
from freshdex.queries.changes.versions import Versions

# The share of pairs of tokens that two must have in common to be one definition.
_LIKE_WITH_ITS_NAME, _LIKE_WITH_ANOTHER = 0.4, 0.7
_MIN_TOKENS = 16  # of a definition that is known by its code alone
_MAX_COMPARISONS = 100_000


class Pair(NamedTuple):
    """No `old` if it was added, and no `new` if it was removed."""

    old: Definition | None
    new: Definition | None

    @property
    def is_edited(self) -> bool:
        return bool(self.old and self.new and self.old.digest != self.new.digest and self.old.tokens != self.new.tokens)

    @property
    def is_renamed(self) -> bool:
        return bool(self.old and self.new and self.old.symbol.qualified != self.new.symbol.qualified)

    @property
    def is_moved(self) -> bool:
        return bool(self.old and self.new and self.old.path != self.new.path)

    @property
    def has_new_signature(self) -> bool:
        if not (self.old and self.new and self.is_edited):
            return False
        return self.new.symbol.kind in FUNCTION_KINDS | TYPE_KINDS and self.old.head != self.new.head


# The surest first. Overloads share a name, and are told apart by their code or their signature.
_KEYS: tuple[Callable[[Definition], Hashable], ...] = (
    lambda one: (one.path, one.symbol.qualified, one.digest),
    lambda one: (one.path, one.symbol.qualified, one.tokens),
    lambda one: (one.path, one.symbol.qualified, one.head),
    lambda one: (one.path, one.symbol.qualified),
    lambda one: (one.path.rpartition("/")[2], one.symbol.qualified, one.tokens),
    lambda one: (family(one), one.symbol.qualified, one.tokens),
)


def match(files: Iterable[Versions]) -> list[Pair]:
    old, new = list[Definition](), list[Definition]()
    for file in files:
        old += file.old.definitions if file.old else []
        new += file.new.definitions if file.new else []

    pairs = list[Pair]()
    for key in _KEYS:
        waiting: dict[Hashable, deque[Definition]] = defaultdict(deque)
        for definition in old:
            waiting[key(definition)].append(definition)
        found = [Pair(same.popleft() if (same := waiting[key(one)]) else None, one) for one in new]
        pairs += [pair for pair in found if pair.old]
        old = [definition for same in waiting.values() for definition in same]
        new = [pair.new for pair in found if pair.new and not pair.old]

    alike = _alike(old, new)
    taken = {definition for pair in alike for definition in pair}
    removed = [Pair(definition, None) for definition in old if definition not in taken]
    return pairs + alike + removed + [Pair(None, definition) for definition in new if definition not in taken]


def family(definition: Definition) -> str:
    return family_of(languages.language_of(definition.path))


def _alike(old: list[Definition], new: list[Definition]) -> list[Pair]:
    """Those that were edited as they moved, or were renamed. In a vast change, only like names are compared."""
    by_name = len(old) * len(new) > _MAX_COMPARISONS

    def group(definition: Definition) -> Hashable:
        symbol = definition.symbol
        return family(definition), symbol.kind in FUNCTION_KINDS or symbol.kind, symbol.name if by_name else ""

    candidates = defaultdict(list)
    for index, definition in enumerate(new if old else ()):
        candidates[group(definition)].append((index, _token_pairs(definition)))

    scored, comparisons = [], 0
    for old_index, definition in enumerate(old):
        cancellation.check()
        own, others = _token_pairs(definition), candidates[group(definition)]
        comparisons += len(others)
        for new_index, other in others if comparisons <= _MAX_COMPARISONS else ():
            likeness = 2 * len(own & other) / max(len(own) + len(other), 1)
            if margin := _margin(definition, new[new_index], likeness):
                scored.append((-margin, old_index, new_index))

    pairs, taken_old, taken_new = [], set(), set()
    for _, old_index, new_index in sorted(scored):
        if old_index not in taken_old and new_index not in taken_new:
            taken_old.add(old_index)
            taken_new.add(new_index)
            pairs.append(Pair(old[old_index], new[new_index]))
    return pairs


def _margin(old: Definition, new: Definition, likeness: float) -> float:
    """By how much they are alike enough. 0 if they are not."""
    if old.symbol.name == new.symbol.name:
        return max(likeness - _LIKE_WITH_ITS_NAME, 0) + (old.symbol.scope == new.symbol.scope) * (likeness > 0.5)
    return max(likeness - _LIKE_WITH_ANOTHER, 0) if old.tokens.count(b" ") >= _MIN_TOKENS else 0


def _token_pairs(definition: Definition) -> set[tuple[bytes, bytes]]:
    name = definition.symbol.name.encode(errors="replace")
    tokens = (b"" if token == name else token for token in definition.tokens.split() if token > b" ")
    return set(pairwise(tokens))
