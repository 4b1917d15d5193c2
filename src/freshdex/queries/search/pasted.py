"""The lines that hold a pasted message, and the code that uses it by its key. They come before all ranked hits."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from freshdex.core.terms import STOP_TERMS, terms
from freshdex.languages.roles import ROLES
from freshdex.queries.search import translations
from freshdex.queries.search.candidates import Candidate, read
from freshdex.queries.search.messages import SEPARATOR, Match, Message
from freshdex.queries.source import Source

_MOST_TERMS = 120  # anything longer is a report
_FETCHED, _READ = 60, 24  # chunks whose terms, and whose text, are looked at
_PLACEHOLDER_TERMS = 3  # `{user_name}` is three terms
_MOST_PLACES, _MOST_USES = 4, 4
_SHOWN_ROLES = ("code", "markup", "translation")  # where the text that a user sees comes from
ROLES_THAT_USE_KEYS = ("code", "markup", "config")  # an app's layouts and menus count as config
_VALUE = re.compile(r"\d|\w[./@]\w")


class Pasted(NamedTuple):
    places: list[Candidate]
    notes: list[str]


def find(text: str, sources: Sequence[Source]) -> Pasted:
    places = _places(unicodedata.normalize("NFC", text), sources)
    translation = next((place for place in places if place.role == "translation"), None)
    # Other locales only repeat the text.
    places = [place for place in places if place.role != "translation" or place is translation][:_MOST_PLACES]
    if translation is None or translation not in places:
        return Pasted(places, [])

    lines = translation.source.text(translation.record.id).decode().split("\n")[: translation.line]
    for key in translations.keys(lines):
        if key != text and (uses := list(islice(_uses(key, translation.source), _MOST_USES))):
            after = places.index(translation) + 1
            return Pasted(places[:after] + uses + places[after:], [f"This text is translated under the key {key!r}."])
    return Pasted(places, [])


def _places(text: str, sources: Sequence[Source]) -> list[Candidate]:
    """The best first."""
    is_name = text.isascii() and len(text.split()) == 1
    if is_name or not 2 <= len(terms(text).split()) <= _MOST_TERMS:
        return []

    message, found = Message(text), []
    plain_words = [word for word in text.casefold().split() if word.isalpha()]
    may_lack = len(plain_words) if SEPARATOR.search(text) else len(plain_words) // 3
    for candidate in _likeliest(text, sources):
        source = unicodedata.normalize("NFC", candidate.source.snapshot.excerpt(candidate.chunk).decode())
        # Most chunks have the words only in other forms, which is much quicker to see than where they stand.
        lower = source.casefold()
        is_spelt_so = sum(word not in lower for word in plain_words) <= may_lack
        for match in message.matches(source) if is_spelt_so else ():
            if _is_telling(match, candidate.role):
                line = candidate.chunk.start_line + source.count("\n", 0, match.start)
                found.append((_merit(match, candidate), candidate._replace(line=line)))

    found.sort(key=lambda pair: pair[0], reverse=True)
    return [candidate for _, candidate in found]


def _likeliest(text: str, sources: Sequence[Source]) -> list[Candidate]:
    """The chunks that have the most of the message's words in its order."""
    # A number, a path or an address may be a placeholder's value, or may be in the source too.
    plain_pairs = set(pairwise(terms(" ".join([word for word in text.split() if not _VALUE.search(word)])).split()))
    pairs = plain_pairs.union(pairwise(terms(text).split()))
    needed = len(plain_pairs or pairs)
    runs: list[tuple[str, ...]] = sorted(pair for pair in pairs if not STOP_TERMS.issuperset(pair)) or sorted(pairs)
    least = 1 if needed < 5 else 2

    # A log's line may hold a message among other things. Any other text is nearly all message, or is none.
    is_log_line = bool(SEPARATOR.search(text))
    words = sorted({word for pair in plain_pairs for word in pair} - STOP_TERMS)
    if not is_log_line and len(words) >= 4:
        runs, least = [(word,) for word in words], len(words) - len(words) // 4

    # Each of fifty locales may have the words, as may each use of an identifier. Only a longer text counts in a test.
    searched = ROLES if len(pairs) >= 3 else _SHOWN_ROLES
    fetched_apart = (["translation"], [role for role in searched if role != "translation"])

    scored = []
    for source in sources:
        keywords = source.snapshot.keywords
        ids = {
            chunk
            for roles in fetched_apart
            if any(map(keywords.count, roles))
            for chunk in keywords.with_phrases(
                runs, source.file_ids, _FETCHED, roles, slop=_PLACEHOLDER_TERMS, least=least
            )
        }
        for candidate in read(source, ids):
            side_by_side, close = _shared_pairs(pairs, candidate.chunk.terms)
            if 2 * close >= needed or (is_log_line and side_by_side >= 2):
                is_shown = candidate.role in _SHOWN_ROLES and not _is_foreign(candidate)
                # Code has the words as an identifier more often than as a text.
                scored.append(((side_by_side + close + is_shown, candidate.role != "code"), candidate))
    scored.sort(key=lambda pair: pair[0], reverse=True)
    return [candidate for _, candidate in scored[:_READ]]


def _shared_pairs(pairs: set[tuple[str, str]], chunk_terms: str) -> tuple[int, int]:
    """How many of the pairs the chunk has side by side, and how many with at most a placeholder between them."""
    words = {word for pair in pairs for word in pair}
    present = [(position, term) for position, term in enumerate(chunk_terms.split()) if term in words]
    gaps = [(after - before - 1, (first, second)) for (before, first), (after, second) in pairwise(present)]
    side_by_side = pairs.intersection(pair for gap, pair in gaps if gap == 0)
    return len(side_by_side), len(pairs.intersection(pair for gap, pair in gaps if gap <= _PLACEHOLDER_TERMS))


def _is_telling(match: Match, role: str) -> bool:
    """Whether it is too exact to be chance. A few words of a question stand side by side in many a comment."""
    if match.words >= 5:
        return match.is_whole_query or match.is_whole_string
    if role not in _SHOWN_ROLES:
        return match.words == 4 and match.is_whole_string and match.is_same_case and match.is_in_quotes
    if match.is_whole_string:
        return match.words == 4 or (match.is_same_case and (match.is_whole_query or match.words == 3))
    return match.is_whole_query and match.is_in_quotes and match.is_same_case and match.words >= 3


def _merit(match: Match, candidate: Candidate) -> tuple[int, ...]:
    """A test may have more of a message's words than its source, which has placeholders for some."""
    return (
        candidate.role in _SHOWN_ROLES,
        match.words,
        match.is_whole_string,
        match.is_exact,
        match.is_same_case,
        not _is_foreign(candidate),
        match.is_in_quotes or candidate.role != "code",
        -ROLES.index(candidate.role),
    )


def _is_foreign(candidate: Candidate) -> bool:
    return candidate.role == "translation" and not translations.is_english(candidate.record.path)


def _uses(key: str, source: Source) -> Iterator[Candidate]:
    """The lines that name the key: as a string, or as a member such as `R.string.key`."""
    if not (key_terms := terms(key).split()):
        return
    use = re.compile(rf"""(?:["'`:/]|\w\.){re.escape(key)}(?![\w-]|\.\w+["'`])""")
    ids = source.snapshot.keywords.with_phrases([key_terms], source.file_ids, _FETCHED, ROLES_THAT_USE_KEYS)
    candidates = [candidate for candidate in read(source, set(ids)) if candidate.role != "test"]
    for candidate in sorted(candidates, key=lambda candidate: ROLES.index(candidate.role)):
        text = source.snapshot.excerpt(candidate.chunk).decode()
        if found := use.search(text):
            line = candidate.chunk.start_line + text.count("\n", 0, found.start())
            yield candidate._replace(line=line, is_use_of_key=True)
