"""What a model is given for a chunk. No path is in it, so a rename costs no embedding."""

from hashlib import blake2b

from freshdex.core.records import Parsed
from freshdex.core.terms import GRAMMAR, terms, words_except

CARD_WORDS = 20  # a model's time grows in step with this

_KEYWORDS = (
    "def fn func fun function self return public private protected static final const let var val void new pub end"
)
_EMPTY = GRAMMAR | {*_KEYWORDS.split(), *"bcdefghjklmnopqrstuvwxyz0123456789"}
_telling = words_except(_EMPTY)


def card(symbol: str, names: list[str], comments: bytes, text: bytes) -> str:
    """A few plain words that say what the chunk is: its scope, its names, its comments, then its first lines."""
    named = [*dict.fromkeys(_telling(" ".join([symbol, *names[:6]]).encode()))][: CARD_WORDS // 2]
    taken = dict.fromkeys(named + _telling(comments[:240]))
    if len(taken) < CARD_WORDS:
        taken |= dict.fromkeys(_telling(text[:400]))
    return " ".join([*taken][:CARD_WORDS]) or text[:40].decode(errors="ignore").replace("\0", " ")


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
