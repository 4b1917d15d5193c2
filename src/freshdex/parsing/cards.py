"""What a model is given for a chunk. No path is in it, so a rename costs no embedding."""

from hashlib import blake2b

from freshdex.core.records import Parsed
from freshdex.core.terms import STOP_WORDS, terms, words_except

# A model's time grows in step with these, so most of it is spent on programs.
PROGRAM_WORDS, OTHER_WORDS = 64, 20

# These say little in any file, so they are left out whatever its language.
_KEYWORDS = """def fn func fun function self return public private protected static final const let var val void new pub
end else elif while nil null none true false int err mut struct impl local import override"""
_DULL_WORDS = STOP_WORDS | {*_KEYWORDS.split(), *"bcdefghjklmnopqrstuvwxyz"}
_content_words = words_except(_DULL_WORDS)


def card(names: list[str], text: bytes, most_words: int) -> str:
    """Plain words that say what the chunk is: those of its names, then those of its text. None is repeated."""
    name_words = [*dict.fromkeys(_content_words(" ".join(names).encode()))][: most_words // 4]
    words, room = [], most_words + len(name_words)
    for word in dict.fromkeys(name_words + _content_words(text[: most_words * 40])):
        if not word.isdigit():
            words.append(word)
            # A model spells out a foreign word, or a hash, nearly letter by letter.
            room -= 1 + len(word) // (12 if word.isascii() else 3)
            if room <= 0:
                break
    return " ".join(words) or text[:40].decode(errors="ignore").replace("\0", " ")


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
