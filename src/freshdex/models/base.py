"""What all models share: their protocols, and a text's length in tokens."""

from collections.abc import Callable, Sequence
from threading import Event
from typing import TYPE_CHECKING, Protocol, TypeAlias

if TYPE_CHECKING:
    from numpy import float32
    from numpy.typing import NDArray

Vector: TypeAlias = "NDArray[float32]"
OnVectors: TypeAlias = "Callable[[list[int], list[Vector | None]], None]"


class Embedder(Protocol):
    """Safe to share between threads. Every failure is a FreshdexError with the code "provider"."""

    remote: bool  # whether text leaves this process
    batch_size: int
    concurrency: int
    tokens_sent: int
    download_progress: float | None
    notes: tuple[str, ...]  # what the user should know about the model, once it is loaded

    @property
    def name(self) -> str:
        """The cache key of its vectors: differs whenever they would. Read it after `load` before storing any."""

    def load(self, download: bool) -> None:
        """Loads the model, once. Connects only if `download` is true and the model is not on disk."""

    def embed(self, texts: Sequence[str], on_vectors: OnVectors, stop: Event) -> None:
        """Calls `on_vectors(positions, unit vectors)` as batches finish, and ends early on `stop`.

        None in place of a vector marks a text that the model rejects.
        """

    def embed_query(self, text: str) -> Vector:
        """A unit vector, in one short try."""

    def close(self) -> None: ...


class Reranker(Protocol):
    remote: bool

    def load(self, download: bool) -> None: ...

    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        """A score from 0 to 1 for each text, in order."""

    def close(self) -> None: ...


def estimate_tokens(text: str) -> int:
    """A token for every three bytes, which is on the high side for most code."""
    return (len(text.encode(errors="replace")) + 2) // 3


def clip(text: str, tokens: int) -> str:
    """The start of `text`, up to an estimated number of tokens, and without the surrogates that no model accepts."""
    return text[: tokens * 3].encode(errors="replace")[: tokens * 3].decode(errors="ignore")
