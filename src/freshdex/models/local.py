"""Models that run in this process: how they are loaded, and the embedder."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath
from threading import Event, Lock
from typing import Generic, TypeVar

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import EmbeddingSettings
from freshdex.core.system import cores
from freshdex.models import files
from freshdex.models.base import OnVectors, Vector, clip

DOCUMENT_TOKENS = 128  # few cards are as long
QUERY_TOKENS = 128
PREFIX_TOKENS = 384  # a prefix comes on top of those two, and most models take 512 in all
READ_TOKENS = 1024  # by estimate; spares the tokenizer the rest of a page-long query

_Encode = Callable[[str, bool], "Vector | None"]  # (text, whether it is a query) -> a unit vector
T = TypeVar("T")


class LocalModel(Generic[T]):
    """The base of a model that is downloaded and opened on first use. `T` is the model in memory."""

    remote = False

    def __init__(self, model: str, open_folder: Callable[[Path], T]) -> None:
        self._model, self._open_folder = model, open_folder
        self.download_progress: float | None = None
        self._loaded: T | None = None
        self._load_lock, self._download_lock = Lock(), Lock()

    def load(self, download: bool) -> None:
        if download and not self._loaded:
            with self._download_lock:  # a separate lock, so that a query never waits for the network
                files.locate(self._model, True, lambda fraction: setattr(self, "download_progress", fraction))
        self._get()

    def close(self) -> None:
        self._loaded = None

    def _get(self) -> T:
        """The model, opened from the disk if need be. It never connects."""
        with self._load_lock:
            loaded = self._loaded = self._loaded or self._open_folder(files.locate(self._model, download=False))
        return loaded


class LocalEmbedder(LocalModel[_Encode]):
    def __init__(self, settings: EmbeddingSettings) -> None:
        super().__init__(settings.model or files.DEFAULT_MODEL, self._open)
        self._settings = settings
        self._identity = files.identity(self._model)
        self._name = ""
        self.batch_size = settings.batch_size or 64
        self.concurrency = settings.concurrency or cores()
        self.tokens_sent = 0
        self.notes: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        if not self._name:
            try:
                self._name = self._cache_key(self._settings.document_prefix or files.prefixes(self._model)[1])
            except FreshdexError:
                # The model's prefix is part of the key. Until that can be read, no stored vector is known to fit.
                return f"local:{self._identity} (not loaded)"
        return self._name

    def embed(self, texts: Sequence[str], on_vectors: OnVectors, stop: Event) -> None:
        encode = self._get()
        vectors = [encode(text, False) for text in texts if not stop.is_set()]
        if vectors:
            on_vectors(list(range(len(vectors))), vectors)

    def embed_query(self, text: str) -> Vector:
        if (vector := self._get()(text, True)) is None:
            raise FreshdexError("provider", f"The model {self._model} knows no word of this query.")
        return vector

    def _cache_key(self, prefix: str) -> str:
        # "+" marks a prefix that is read on top of the tokens. Under a key without it, a prefix was one of them.
        name = f"local:{self._identity}:{DOCUMENT_TOKENS}{'+' if prefix else ''}"
        if self._settings.dimensions or prefix:
            name += f":{self._settings.dimensions}:{prefix!r}"
        return name if self._settings.pooling == "auto" else f"{name}:{self._settings.pooling}"

    def _open(self, folder: Path) -> _Encode:
        if files.identity(self._model) != self._identity:
            raise FreshdexError("provider", f"The model in {folder} has changed. Run `freshdex service stop`.")
        from freshdex.models.encoders import open_encoder

        default_query, default_document = files.prefixes(self._model)
        with files.as_model_error(folder):
            encoder = open_encoder(folder, self._settings.pooling)
            query_prefix = _checked_prefix("query", self._settings.query_prefix or default_query, encoder.count_tokens)
            document_prefix = _checked_prefix(
                "document", self._settings.document_prefix or default_document, encoder.count_tokens
            )

        # Set now, as the model's files may be deleted while it is in use.
        self._name = self._cache_key(self._settings.document_prefix or default_document)
        if encoder.guessed_pooling and self._model != files.DEFAULT_MODEL:
            warning = f"The model {PurePath(self._model).name} does not say how it pools, so the mean is a guess."
            self.notes = (f"{warning} Set embedding.pooling as its model card says: BGE models need cls.",)
        dimensions = self._settings.dimensions or None

        def encode(text: str, is_query: bool) -> "Vector | None":
            prefix, limit = (query_prefix, QUERY_TOKENS) if is_query else (document_prefix, DOCUMENT_TOKENS)
            with files.as_model_error(folder):
                vector = encoder(clip(text, READ_TOKENS), limit, prefix)[:dimensions]
                if not math.isfinite(length := math.sqrt(vector @ vector)):
                    raise ValueError("it gave a vector with NaN or infinity in it")
            return vector / length if length else None

        return encode


def _checked_prefix(role: str, prefix: str, count_tokens: Callable[[str], int]) -> str:
    prefix = prefix.encode(errors="replace").decode()  # no tokenizer accepts a surrogate
    if (tokens := count_tokens(prefix)) > PREFIX_TOKENS:
        cure = f"Set embedding.{role}_prefix to one of at most {PREFIX_TOKENS}."
        raise FreshdexError("provider", f"The {role} prefix has {tokens} tokens, too many for a local model. {cure}")
    return prefix
