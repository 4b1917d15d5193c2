"""Embedding through OpenAI and its imitators, Voyage and Ollama."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Iterator, Sequence
from threading import Event, Lock
from typing import Any, NamedTuple

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import EmbeddingSettings
from freshdex.models import Done, Vector, clip, estimate_tokens
from freshdex.models.endpoint import Endpoint, Failure

BATCH_SECONDS = 120.0
QUERY_SECONDS = 2.5
PROBE = "ping"  # no working server refuses this, so it tells a bad input from a bad server


class Provider(NamedTuple):
    path: str
    model: str
    concurrency: int
    inputs: int  # in a request
    input_tokens: int
    request_tokens: int
    dimensions_field: str


PROVIDERS = {
    "openai": Provider("/embeddings", "text-embedding-3-small", 8, 2048, 8192, 300_000, "dimensions"),
    "voyage": Provider("/embeddings", "voyage-code-3", 40, 1000, 32_000, 120_000, "output_dimension"),
    "ollama": Provider("/api/embed", "nomic-embed-text", 4, 2048, 8192, 300_000, "dimensions"),  # it states no limits
}
OLLAMA_PREFIXES = ("search_query: ", "search_document: ")  # those of its default model

_Item = tuple[int, str]  # a position in the caller's list, and the text as sent


class RemoteEmbedder:
    remote = True

    def __init__(self, settings: EmbeddingSettings) -> None:
        self._settings = settings
        self._provider = provider = PROVIDERS[settings.provider]
        self._endpoint = Endpoint("embedding", settings.provider, settings.base_url, settings.api_key)
        self._model = settings.model or provider.model
        usual = OLLAMA_PREFIXES if self._model.partition(":")[0] == PROVIDERS["ollama"].model else ("", "")
        self._query_prefix, self._prefix = settings.query_prefix or usual[0], settings.document_prefix or usual[1]
        self.name = f"{settings.provider}:{self._model}@{self._endpoint.address}"
        if settings.dimensions or self._prefix:
            self.name += f":{settings.dimensions}:{self._prefix!r}"
        self.batch_size = min(settings.batch_size or 100, provider.inputs)
        self.concurrency = settings.concurrency or provider.concurrency
        self.tokens_sent = 0
        self.download_progress: float | None = None
        self.notes: tuple[str, ...] = ()
        self._accepted = self.batch_size  # lowered when the server turns out to have a cap of its own
        self._dimensions = 0  # as first seen: some servers ignore the number that is asked for
        self._lock = Lock()

    def load(self, download: bool) -> None:
        self._endpoint.prepare()

    def embed(self, texts: Sequence[str], done: Done, stop: Event) -> None:
        if blank := [at for at, text in enumerate(texts) if not text.strip()]:
            done(blank, [None] * len(blank))
        limit = self._provider.input_tokens
        items = [(at, clip(self._prefix + text, limit)) for at, text in enumerate(texts) if text.strip()]
        try:
            self._send_all(items, done, stop)
        except Failure as failure:
            if failure.kind != "stopped":
                raise

    def embed_query(self, text: str) -> Vector:
        texts = [clip(self._query_prefix + text, self._provider.input_tokens)]
        body = self._body(texts, "query")
        return self._endpoint.ask(self._provider.path, body, lambda reply: self._read(reply, texts), QUERY_SECONDS)[0]

    def close(self) -> None:
        self._endpoint.close()

    def _send_all(self, items: list[_Item], done: Done, stop: Event) -> bool:
        """Whether every request was accepted as it was."""
        accepted = [self._send(batch, done, stop) for batch in self._batches(items)]
        return all(accepted)

    def _batches(self, items: list[_Item]) -> Iterator[list[_Item]]:
        batch: list[_Item] = []
        tokens = 0
        for item in items:
            size = estimate_tokens(item[1])
            if batch and (len(batch) >= self._accepted or tokens + size > self._provider.request_tokens):
                yield batch
                batch, tokens = [], 0
            batch.append(item)
            tokens += size
        if batch:
            yield batch

    def _send(self, batch: list[_Item], done: Done, stop: Event) -> bool:
        try:
            vectors = self._request([text for _, text in batch], stop)
        except Failure as failure:
            if failure.kind not in ("rejected", "broken", "slow"):
                raise
            if len(batch) == 1 or failure.kind != "rejected":
                self._request([PROBE], stop)
            if len(batch) == 1:
                done([batch[0][0]], [self._last_tries(batch[0][1], stop)])
                return False
            half = (len(batch) + 1) // 2
            first, second = self._send_all(batch[:half], done, stop), self._send_all(batch[half:], done, stop)
            if first and second and failure.kind != "broken":  # nothing was wrong but its size
                self._accepted = min(self._accepted, half)
            return False
        done([at for at, _ in batch], [*vectors])
        return True

    def _last_tries(self, text: str, stop: Event) -> Vector | None:
        """For an input that failed alone on a working server: once more, then ever shorter while it is too long."""
        while True:
            try:
                return self._request([text], stop)[0]
            except Failure as failure:
                if failure.kind not in ("rejected", "broken"):
                    raise
                if not failure.too_long or len(text) < 100:
                    self._request([PROBE], stop)  # the server may have gone bad since the last one
                    return None
                text = text[: len(text) // 2]

    def _request(self, texts: list[str], stop: Event) -> list[Vector]:
        path, body = self._provider.path, self._body(texts, "document")
        return self._endpoint.insist(path, body, lambda reply: self._read(reply, texts), BATCH_SECONDS, stop)

    def _body(self, texts: list[str], role: str) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self._model, "input": texts}
        if self._settings.provider != "ollama":
            body["encoding_format"] = "base64"  # a quarter of the size, and nothing to parse
        if self._settings.provider == "voyage":
            body["input_type"] = role
        if self._settings.dimensions:
            body[self._provider.dimensions_field] = self._settings.dimensions
        return body

    def _read(self, reply: Any, texts: list[str]) -> list[Vector]:
        import numpy as np

        address = self._endpoint.address
        if self._settings.provider == "ollama":
            rows, tokens = dict(enumerate(reply["embeddings"])), reply.get("prompt_eval_count")
        else:
            rows = {row.get("index", at): row["embedding"] for at, row in enumerate(reply["data"])}
            tokens = (reply.get("usage") or {}).get("total_tokens")
        with self._lock:
            self.tokens_sent += int(tokens or sum(map(estimate_tokens, texts)))
        if len(rows) != len(texts):
            message = f"{address} gave {len(rows)} vectors for {len(texts)} inputs. Check embedding.model."
            raise Failure("rejected", message)
        ordered = [rows[at] for at in range(len(texts))]
        with np.errstate(all="ignore"):
            decoded = [np.frombuffer(b64decode(row), "<f4") if isinstance(row, str) else row for row in ordered]
            matrix = np.array(decoded, np.float32)
            lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
        _, dimensions = matrix.shape
        if not (np.isfinite(lengths).all() and lengths.all()):
            raise Failure("broken", f"{address} gave a vector of NaN, infinity or zeros. Check embedding.model.")
        with self._lock:
            self._dimensions = self._dimensions or dimensions
        if dimensions != self._dimensions:
            change = f"{address} now gives {dimensions} dimensions, not {self._dimensions}, so its model has changed."
            raise FreshdexError("provider", f"{change} Put the old one back, or set embedding.model to the new name.")
        return list(matrix / lengths)
