"""Embedding in this process."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from pathlib import PurePath
from threading import Event, Lock
from typing import TYPE_CHECKING

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import EmbeddingSettings
from freshdex.core.system import cores
from freshdex.models import Done, Vector, clip, files

if TYPE_CHECKING:
    from freshdex.models.encoders import Encoder

DOCUMENT_TOKENS = 26  # time grows in step with this
QUERY_TOKENS = 128
PREFIX_TOKENS = 384  # a prefix comes on top of those two, and most models take 512 in all
READ_TOKENS = 1024  # by estimate; spares the tokenizer the rest of a page-long query

_Encode = Callable[[str, bool], "Vector | None"]  # (text, whether it is a query) -> a unit vector


class LocalEmbedder:
    remote = False

    def __init__(self, settings: EmbeddingSettings) -> None:
        self._settings = settings
        self._model = settings.model or files.DEFAULT_MODEL
        self._identity = files.identity(self._model)
        self._name = ""
        self.batch_size = settings.batch_size or 64
        self.concurrency = settings.concurrency or cores()
        self.tokens_sent = 0
        self.download_progress: float | None = None
        self.notes: tuple[str, ...] = ()
        self._encode: _Encode | None = None
        self._loading, self._downloading = Lock(), Lock()

    @property
    def name(self) -> str:
        if not self._name:
            try:
                self._name = self._name_with(self._settings.document_prefix or files.prefixes(self._model)[1])
            except FreshdexError:
                # Its own prefix is part of the key. Until that can be read, no stored vector is known to fit.
                return f"local:{self._identity} (not loaded)"
        return self._name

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

    def _name_with(self, prefix: str) -> str:
        # "+" marks a prefix that is read on top of the tokens. Under a key without it, a prefix was one of them.
        name = f"local:{self._identity}:{DOCUMENT_TOKENS}{'+' if prefix else ''}"
        if self._settings.dimensions or prefix:
            name += f":{self._settings.dimensions}:{prefix!r}"
        return name if self._settings.pooling == "auto" else f"{name}:{self._settings.pooling}"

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
        from freshdex.models.encoders import open_encoder
        from freshdex.models.network import blaming

        own_query, own_document = files.prefixes(self._model)
        with blaming(folder):
            encoder = open_encoder(folder, self._settings.pooling)
            query_prefix = _checked_prefix(encoder, "query", self._settings.query_prefix or own_query)
            document_prefix = _checked_prefix(encoder, "document", self._settings.document_prefix or own_document)
        self._name = self._name_with(self._settings.document_prefix or own_document)  # the files may go after this
        if encoder.guessed_pooling and self._model != files.DEFAULT_MODEL:
            guess = f"The model {PurePath(self._model).name} does not say how it pools, so the mean is a guess."
            self.notes = (f"{guess} Set embedding.pooling as its model card says: BGE models need cls.",)
        dimensions = self._settings.dimensions or None

        def encode(text: str, query: bool) -> Vector | None:
            prefix, limit = (query_prefix, QUERY_TOKENS) if query else (document_prefix, DOCUMENT_TOKENS)
            with blaming(folder):
                vector = encoder(clip(text, READ_TOKENS), limit, prefix)[:dimensions]
                if not math.isfinite(length := math.sqrt(vector @ vector)):
                    raise ValueError("it gave a vector with NaN or infinity in it")
            return vector / length if length else None

        return encode


def _checked_prefix(encoder: Encoder, role: str, prefix: str) -> str:
    prefix = prefix.encode(errors="replace").decode()  # no tokenizer accepts a surrogate
    if (tokens := encoder.count_tokens(prefix)) > PREFIX_TOKENS:
        cure = f"Set embedding.{role}_prefix to one of at most {PREFIX_TOKENS}."
        raise FreshdexError("provider", f"The {role} prefix has {tokens} tokens, too many for a local model. {cure}")
    return prefix
