"""Embedding through OpenAI-compatible servers, Voyage and Ollama."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from threading import Event, Lock
from typing import Any, NamedTuple

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import EmbeddingSettings
from freshdex.models.base import OnVectors, Vector, clip, estimate_tokens
from freshdex.models.endpoint import Endpoint, RemoteModel, RequestFailure, Stopped, send_or_shorten

BATCH_SECONDS = 120.0
QUERY_SECONDS = 2.5
PROBE_TEXT = "ping"  # no working server refuses this, so it tells a bad input from a bad server


class Provider(NamedTuple):
    path: str
    model: str
    concurrency: int
    max_inputs: int  # in a request
    max_input_tokens: int
    max_request_tokens: int
    dimensions_field: str


PROVIDERS = {
    "openai": Provider("/embeddings", "text-embedding-3-small", 8, 2048, 8192, 300_000, "dimensions"),
    "voyage": Provider("/embeddings", "voyage-code-3", 40, 1000, 32_000, 120_000, "output_dimension"),
    "ollama": Provider("/api/embed", "nomic-embed-text", 4, 2048, 8192, 300_000, "dimensions"),  # it states no limits
}
OLLAMA_PREFIXES = ("search_query: ", "search_document: ")  # those of its default model

_Input = tuple[int, str]  # a position in the caller's list, and the text as sent


class RemoteEmbedder(RemoteModel):
    def __init__(self, settings: EmbeddingSettings) -> None:
        self._settings = settings
        self._provider = provider = PROVIDERS[settings.provider]
        self._endpoint = Endpoint("embedding", settings.provider, settings.base_url, settings.api_key)
        self._model = settings.model or provider.model
        defaults = OLLAMA_PREFIXES if self._model.partition(":")[0] == PROVIDERS["ollama"].model else ("", "")
        self._query_prefix, self._document_prefix = (
            settings.query_prefix or defaults[0],
            settings.document_prefix or defaults[1],
        )
        self.name = f"{settings.provider}:{self._model}@{self._endpoint.address}"
        if settings.dimensions or self._document_prefix:
            self.name += f":{settings.dimensions}:{self._document_prefix!r}"

        self.batch_size = min(settings.batch_size or 100, provider.max_inputs)
        self.concurrency = settings.concurrency or provider.concurrency
        self.tokens_sent = 0
        self.download_progress: float | None = None
        self.notes: tuple[str, ...] = ()

        self._max_batch_size = self.batch_size  # lowered when the server turns out to have a cap of its own
        self._dimensions = 0  # as first seen: some servers ignore the number that is asked for
        self._lock = Lock()

    def embed(self, texts: Sequence[str], on_vectors: OnVectors, stop: Event) -> None:
        if blank_positions := [position for position, text in enumerate(texts) if not text.strip()]:
            on_vectors(blank_positions, [None] * len(blank_positions))

        limit = self._provider.max_input_tokens
        items = [
            (position, clip(self._document_prefix + text, limit)) for position, text in enumerate(texts) if text.strip()
        ]
        with suppress(Stopped):
            self._send_all(items, on_vectors, stop)

    def embed_query(self, text: str) -> Vector:
        texts = [clip(self._query_prefix + text, self._provider.max_input_tokens)]
        body = self._body(texts, "query")
        return self._endpoint.request(
            self._provider.path, body, lambda reply: self._parse_vectors(reply, texts), QUERY_SECONDS
        )[0]

    def _send_all(self, items: list[_Input], on_vectors: OnVectors, stop: Event) -> bool:
        """Whether every request was accepted as it was."""
        accepted = [self._send(batch, on_vectors, stop) for batch in self._batches(items)]
        return all(accepted)

    def _batches(self, items: list[_Input]) -> Iterator[list[_Input]]:
        batch: list[_Input] = []
        tokens = 0
        for item in items:
            size = estimate_tokens(item[1])
            if batch and (len(batch) >= self._max_batch_size or tokens + size > self._provider.max_request_tokens):
                yield batch
                batch, tokens = [], 0
            batch.append(item)
            tokens += size
        if batch:
            yield batch

    def _send(self, batch: list[_Input], on_vectors: OnVectors, stop: Event) -> bool:
        """Embeds a batch, and splits it if the server rejects it. Returns whether it was accepted as it was."""
        try:
            vectors = self._request([text for _, text in batch], stop)
        except RequestFailure as failure:
            if failure.kind not in ("rejected", "broken", "slow"):
                raise
            if len(batch) == 1 or failure.kind != "rejected":
                self._request([PROBE_TEXT], stop)  # raises if the fault is the server's
            if len(batch) == 1:
                on_vectors([batch[0][0]], [self._retry_alone(batch[0][1], stop)])
                return False

            half = (len(batch) + 1) // 2
            first_accepted, second_accepted = (
                self._send_all(batch[:half], on_vectors, stop),
                self._send_all(batch[half:], on_vectors, stop),
            )
            if first_accepted and second_accepted and failure.kind != "broken":  # nothing was wrong but its size
                self._max_batch_size = min(self._max_batch_size, half)
            return False

        on_vectors([position for position, _ in batch], [*vectors])
        return True

    def _retry_alone(self, text: str, stop: Event) -> "Vector | None":
        """For an input that failed alone on a working server. That may since have gone bad, so it is probed again."""
        return send_or_shorten(
            lambda shortened: self._request([shortened], stop)[0],
            text,
            min_length=100,
            probe=lambda: self._request([PROBE_TEXT], stop),
        )

    def _request(self, texts: list[str], stop: Event) -> list[Vector]:
        path, body = self._provider.path, self._body(texts, "document")
        return self._endpoint.request_with_retries(
            path, body, lambda reply: self._parse_vectors(reply, texts), BATCH_SECONDS, stop
        )

    def _body(self, texts: list[str], role: str) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self._model, "input": texts}
        if self._settings.provider != "ollama":
            body["encoding_format"] = "base64"  # a quarter of the size, and nothing to parse
        if self._settings.provider == "voyage":
            body["input_type"] = role
        if self._settings.dimensions:
            body[self._provider.dimensions_field] = self._settings.dimensions
        return body

    def _parse_vectors(self, reply: Any, texts: list[str]) -> list[Vector]:
        import numpy as np

        address = self._endpoint.address
        if self._settings.provider == "ollama":
            rows, tokens = dict(enumerate(reply["embeddings"])), reply.get("prompt_eval_count")
        else:
            rows = {row.get("index", position): row["embedding"] for position, row in enumerate(reply["data"])}
            tokens = (reply.get("usage") or {}).get("total_tokens")
        with self._lock:
            self.tokens_sent += int(tokens or sum(map(estimate_tokens, texts)))
        if len(rows) != len(texts):
            message = f"{address} gave {len(rows)} vectors for {len(texts)} inputs. Check embedding.model."
            raise RequestFailure("rejected", message)

        ordered = [rows[position] for position in range(len(texts))]
        with np.errstate(all="ignore"):
            decoded = [np.frombuffer(b64decode(row), "<f4") if isinstance(row, str) else row for row in ordered]
            matrix = np.array(decoded, np.float32)
            lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
        _, dimensions = matrix.shape
        if not (np.isfinite(lengths).all() and lengths.all()):
            raise RequestFailure("broken", f"{address} gave a vector of NaN, infinity or zeros. Check embedding.model.")

        with self._lock:
            self._dimensions = self._dimensions or dimensions
        if dimensions != self._dimensions:
            change = f"{address} now gives {dimensions} dimensions, not {self._dimensions}, so its model has changed."
            raise FreshdexError("provider", f"{change} Put the old one back, or set embedding.model to the new name.")
        return list(matrix / lengths)
