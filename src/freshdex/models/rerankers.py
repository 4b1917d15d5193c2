"""A second opinion on the best hits, from a model that reads the query and each text together."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import RerankSettings
from freshdex.core.system import cores
from freshdex.models import clip, files
from freshdex.models.endpoint import Endpoint

if TYPE_CHECKING:
    from freshdex.models.network import Network

MODELS = {"local": "Xenova/ms-marco-MiniLM-L-6-v2", "voyage": "rerank-2.5", "cohere": "rerank-v3.5", "tei": ""}
TEXTS = {"voyage": 100, "cohere": 1000, "tei": 32}  # in a request; Voyage takes 1,000, but caps their tokens too
QUERY_TOKENS, TEXT_TOKENS = 1000, 4000  # by estimate; 32 such texts are well within TEI's 2 MB
PAIR_TOKENS = 256  # what a local model reads of a query and a text together


def _squash(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700)))


class RemoteReranker:
    remote = True

    def __init__(self, settings: RerankSettings) -> None:
        self._settings = settings
        self._endpoint = Endpoint("rerank", settings.provider, settings.base_url, settings.api_key)

    def load(self, download: bool) -> None:
        self._endpoint.prepare()

    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        size = TEXTS[self._settings.provider]
        clipped = [clip(text, TEXT_TOKENS) if text.strip() else "." for text in texts]  # an empty one is refused
        batches = [clipped[at : at + size] for at in range(0, len(texts), size)]
        with ThreadPoolExecutor(len(batches) or 1) as pool:
            parts = pool.map(partial(self._score, clip(query, QUERY_TOKENS)), batches)
            scores = [score for part in parts for score in part]
        if not all(map(math.isfinite, scores)):
            raise FreshdexError("provider", f"{self._endpoint.address} gave a score of NaN. Check rerank.model.")
        # Servers that imitate these APIs may give raw logits.
        return scores if all(0 <= score <= 1 for score in scores) else [_squash(score) for score in scores]

    def close(self) -> None:
        self._endpoint.close()

    def _score(self, query: str, texts: list[str]) -> list[float]:
        provider = self._settings.provider

        def read(reply: Any) -> list[float]:
            rows = reply if provider == "tei" else reply["data" if provider == "voyage" else "results"]
            scores = {row["index"]: float(row["score" if provider == "tei" else "relevance_score"]) for row in rows}
            return [scores[at] for at in range(len(texts))]

        body: dict[str, Any] = {"query": query}
        if provider == "tei":
            body |= {"texts": texts, "truncate": True}
        else:
            body |= {"documents": texts, "model": self._settings.model or MODELS[provider]}
        return self._endpoint.ask("/rerank", body, read, self._settings.timeout_seconds)


class LocalReranker:
    remote = False

    def __init__(self, settings: RerankSettings) -> None:
        self._model = settings.model or MODELS["local"]
        self._seconds = settings.timeout_seconds
        self._network: Network | None = None
        self._loading, self._downloading = Lock(), Lock()

    def load(self, download: bool) -> None:
        self._ready(download)

    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        from freshdex.models.network import blaming

        network, query = self._ready(download=False), clip(query, QUERY_TOKENS)
        deadline = time.monotonic() + self._seconds

        def score(text: str) -> float:
            if time.monotonic() > deadline:
                message = f"The reranker did not finish within {self._seconds:g} s. Raise rerank.timeout_seconds."
                raise FreshdexError("provider", message)
            with blaming(network.folder):
                logits = network.run((query, clip(text, TEXT_TOKENS)), PAIR_TOKENS)
                if logits.size > 2:
                    raise ValueError("it is not a cross-encoder")
                logit = float(logits[1] - logits[0]) if logits.size == 2 else float(logits.item())
                if not math.isfinite(logit):
                    raise ValueError("it gave a score of NaN or infinity")
            return _squash(logit)

        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(score, texts))

    def close(self) -> None:
        self._network = None

    def _ready(self, download: bool) -> Network:
        if network := self._network:
            return network
        if download:
            with self._downloading:
                files.locate(self._model, download=True)
        folder = files.locate(self._model, download=False)
        from freshdex.models.network import Network, blaming

        with self._loading, blaming(folder):
            network = self._network = self._network or Network(folder)
        return network
