"""What a model is given for a chunk. No path is in it, so a rename costs no embedding."""

from hashlib import blake2b

from freshdex.core.records import Parsed
from freshdex.core.terms import STOP_WORDS, terms, words_except

CARD_WORDS = 20  # a model's time grows in step with this

# These say little in any file, so they are left out whatever its language.
_KEYWORDS = (
    "def fn func fun function self return public private protected static final const let var val void new pub end"
)
_DULL_WORDS = STOP_WORDS | {*_KEYWORDS.split(), *"bcdefghjklmnopqrstuvwxyz0123456789"}
_content_words = words_except(_DULL_WORDS)


def card(symbol: str, names: list[str], comments: bytes, text: bytes) -> str:
    """A few plain words that say what the chunk is: its scope, its names, its comments, then its first lines."""
    name_words = [*dict.fromkeys(_content_words(" ".join([symbol, *names[:6]]).encode()))][: CARD_WORDS // 2]
    words = dict.fromkeys(name_words + _content_words(comments[:240]))
    if len(words) < CARD_WORDS:
        words |= dict.fromkeys(_content_words(text[:400]))
    return " ".join([*words][:CARD_WORDS]) or text[:40].decode(errors="ignore").replace("\0", " ")


def full_text(symbol: str, text: bytes) -> bytes:
    """The input of a model that reads all of a chunk."""
    return symbol.encode() + b"\n" + text if symbol else text


def key(data: bytes) -> bytes:
    return blake2b(data, digest_size=16).digest()


def with_summary(parsed: Parsed, summary: str) -> Parsed:
    """Adds a chunk that is found by the summary's words, and shows the top of the file."""
    if not summary or not parsed.chunks:
        return parsed

    summary_key = key(summary.encode())
    summary_chunk = parsed.chunks[0]._replace(
        types="", names="", terms=terms(summary), card=summary, card_key=summary_key, text_key=summary_key
    )
    return parsed._replace(chunks=[*parsed.chunks, summary_chunk])
