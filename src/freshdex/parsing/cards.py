"""What a model is given for a chunk. No path is in it, so a rename costs no embedding."""

from hashlib import blake2b

from freshdex.model import Parsed
from freshdex.terms import terms, words

CARD_WORDS = 40


def card(symbol: str, names: list[str], comments: bytes, text: bytes) -> str:
    """A few plain words that say what the chunk is: its scope, its names, its comments, then its first lines."""
    seen = dict.fromkeys(words(" ".join([symbol, *names[:6]])).split()[: CARD_WORDS // 2])
    prose = words(comments[:240]).split()[: CARD_WORDS - len(seen)]
    taken = [*seen, *prose]
    if len(taken) < CARD_WORDS:
        known = set(taken)
        taken += [word for word in dict.fromkeys(words(text[:480]).split()) if len(word) > 1 and word not in known]
    return " ".join(taken[:CARD_WORDS]) or text[:40].decode(errors="ignore").replace("\0", " ")


def whole(symbol: str, text: bytes) -> bytes:
    """The input of a model that reads all of a chunk."""
    return symbol.encode() + b"\n" + text if symbol else text


def key(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


def with_summary(parsed: Parsed, summary: str) -> Parsed:
    """Adds a chunk that is found by the summary's words, and shows the top of the file."""
    if not summary or not parsed.chunks:
        return parsed
    both = key(summary.encode())
    extra = parsed.chunks[0]._replace(
        types="", names="", terms=terms(summary), card=summary, card_key=both, text_key=both
    )
    return parsed._replace(chunks=[*parsed.chunks, extra])
