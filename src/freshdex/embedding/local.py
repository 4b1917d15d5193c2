"""Embedding in this process."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from threading import Event, Lock

from freshdex.config import EmbeddingSettings, cores
from freshdex.embedding import Done, Vector, clip, files
from freshdex.model import FreshdexError

DOCUMENT_TOKENS = 26  # time grows in step with this
QUERY_TOKENS = 128
READ_TOKENS = 1024  # by estimate; spares the tokenizer the rest of a page-long query

_Encode = Callable[[str, bool], "Vector | None"]  # (text, whether it is a query) -> a unit vector


class LocalEmbedder:
    remote = False

    def __init__(self, settings: EmbeddingSettings) -> None:
        self._settings = settings
        self._model = settings.model or files.DEFAULT_MODEL
        self._identity = files.identity(self._model)
        self.name = f"local:{self._identity}:{DOCUMENT_TOKENS}"
        if settings.dimensions or settings.document_prefix:
            self.name += f":{settings.dimensions}:{settings.document_prefix!r}"
        self.batch_size = settings.batch_size or 64
        self.concurrency = settings.concurrency or cores()
        self.tokens_sent = 0
        self.download_progress: float | None = None
        self._encode: _Encode | None = None
        self._loading, self._downloading = Lock(), Lock()

    def load(self, download: bool) -> None:
        self._ready(download)

    def embed(self, texts: Sequence[str], done: Done, stop: Event) -> None:
        encode = self._ready(download=False)
        vectors = [encode(text, False) for text in texts if not stop.is_set()]
        if vectors:
            done(list(range(len(vectors))), vectors)

    def embed_query(self, text: str) -> Vector:
        if (vector := self._ready(download=False)(text, True)) is None:
            raise FreshdexError("provider", f"The model {self._model} knows no word of this query.")
        return vector

    def close(self) -> None:
        self._encode = None

    def _ready(self, download: bool) -> _Encode:
        if encode := self._encode:
            return encode
        if download:
            with self._downloading:  # a lock of its own, so that a query never waits for the network
                files.locate(self._model, True, lambda share: setattr(self, "download_progress", share))
        with self._loading:
            encode = self._encode = self._encode or self._open()
        return encode

    def _open(self) -> _Encode:
        folder = files.locate(self._model, download=False)
        if files.identity(self._model) != self._identity:
            raise FreshdexError("provider", f"The model in {folder} has changed. Run `freshdex service stop`.")
        from freshdex.embedding.encoders import open_encoder
        from freshdex.embedding.network import blaming

        with blaming(folder):
            encoder = open_encoder(folder)
            prompts = files.describe(folder, "config_sentence_transformers.json").get("prompts") or {}
            query_prefix = self._settings.query_prefix or prompts.get("query") or ""
            prefix = self._settings.document_prefix or prompts.get("document") or prompts.get("passage") or ""
        dimensions = self._settings.dimensions or None

        def encode(text: str, query: bool) -> Vector | None:
            text = clip((query_prefix if query else prefix) + text, READ_TOKENS)
            with blaming(folder):
                vector = encoder(text, QUERY_TOKENS if query else DOCUMENT_TOKENS)[:dimensions]
                if not math.isfinite(length := math.sqrt(vector @ vector)):
                    raise ValueError("it gave a vector with NaN or infinity in it")
            return vector / length if length else None

        return encode
