"""What a model is given for a chunk. No path is in it, so a rename costs no embedding."""

from hashlib import blake2b

from freshdex.model import Parsed
from freshdex.terms import GRAMMAR, terms, words

CARD_WORDS = 26  # a model's time grows in step with this

_KEYWORDS = (
    "def fn func fun function self return public private protected static final const let var val void new pub end"
)
_EMPTY = GRAMMAR | {*_KEYWORDS.split(), *"bcdefghjklmnopqrstuvwxyz0123456789"}


def card(symbol: str, names: list[str], comments: bytes, text: bytes) -> str:
    """A few plain words that say what the chunk is: its scope, its names, its comments, then its first lines."""
    taken = _telling(words(" ".join([symbol, *names[:6]])))[: CARD_WORDS // 2]
    taken = _telling(" ".join([*taken, words(comments[:240])]))
    if len(taken) < CARD_WORDS:
        taken = _telling(" ".join([*taken, words(text[:400])]))
    return " ".join(taken[:CARD_WORDS]) or text[:40].decode(errors="ignore").replace("\0", " ")


def _telling(text: str) -> list[str]:
    return [word for word in dict.fromkeys(text.split()) if word not in _EMPTY]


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
