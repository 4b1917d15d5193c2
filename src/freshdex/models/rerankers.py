"""Rerankers, which score the best hits again by reading the query and each text together."""

import math
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import RerankSettings
from freshdex.core.system import cores
from freshdex.models import files
from freshdex.models.base import clip
from freshdex.models.endpoint import Endpoint, RemoteModel
from freshdex.models.local import LocalModel

if TYPE_CHECKING:
    from freshdex.models.encoders import OnnxModel

DEFAULT_MODELS = {"local": "Xenova/ms-marco-MiniLM-L-6-v2", "voyage": "rerank-2.5", "cohere": "rerank-v3.5", "tei": ""}
TEXTS_PER_REQUEST = {"voyage": 100, "cohere": 1000, "tei": 32}  # Voyage takes 1,000, but caps their tokens too
QUERY_TOKENS, TEXT_TOKENS = 1000, 4000  # by estimate; 32 such texts are well within TEI's 2 MB
PAIR_TOKENS = 256  # what a local model reads of a query and a text together


def _sigmoid(logit: float) -> float:
    return 1 / (1 + math.exp(min(-logit, 700)))


class RemoteReranker(RemoteModel):
    def __init__(self, settings: RerankSettings) -> None:
        self._settings = settings
        self._endpoint = Endpoint("rerank", settings.provider, settings.base_url, settings.api_key)

    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        size = TEXTS_PER_REQUEST[self._settings.provider]
        clipped = [clip(text, TEXT_TOKENS) if text.strip() else "." for text in texts]  # an empty one is refused
        batches = [clipped[start : start + size] for start in range(0, len(texts), size)]
        with ThreadPoolExecutor(len(batches) or 1) as pool:
            batch_scores = pool.map(partial(self._score, clip(query, QUERY_TOKENS)), batches)
            scores = [score for batch in batch_scores for score in batch]

        if not all(map(math.isfinite, scores)):
            raise FreshdexError("provider", f"{self._endpoint.address} gave a score of NaN. Check rerank.model.")
        # Servers that imitate these APIs may give raw logits.
        return scores if all(0 <= score <= 1 for score in scores) else [_sigmoid(score) for score in scores]

    def _score(self, query: str, texts: list[str]) -> list[float]:
        provider = self._settings.provider

        def parse(reply: Any) -> list[float]:
            rows = reply if provider == "tei" else reply["data" if provider == "voyage" else "results"]
            scores = {row["index"]: float(row["score" if provider == "tei" else "relevance_score"]) for row in rows}
            return [scores[position] for position in range(len(texts))]

        body: dict[str, Any] = {"query": query}
        if provider == "tei":
            body |= {"texts": texts, "truncate": True}
        else:
            body |= {"documents": texts, "model": self._settings.model or DEFAULT_MODELS[provider]}
        return self._endpoint.request("/rerank", body, parse, self._settings.timeout_seconds)


class LocalReranker(LocalModel["OnnxModel"]):
    def __init__(self, settings: RerankSettings) -> None:
        super().__init__(settings.model or DEFAULT_MODELS["local"], _open_cross_encoder)
        self._timeout = settings.timeout_seconds

    def rerank(self, query: str, texts: Sequence[str]) -> list[float]:
        model, query = self._get(), clip(query, QUERY_TOKENS)
        deadline = time.monotonic() + self._timeout

        def score(text: str) -> float:
            if time.monotonic() > deadline:
                message = f"The reranker did not finish within {self._timeout:g} s. Raise rerank.timeout_seconds."
                raise FreshdexError("provider", message)
            with files.as_model_error(model.folder):
                logits = model.run((query, clip(text, TEXT_TOKENS)), PAIR_TOKENS)
                if logits.size > 2:
                    raise ValueError("it is not a cross-encoder")
                logit = float(logits[1] - logits[0]) if logits.size == 2 else float(logits.item())
                if not math.isfinite(logit):
                    raise ValueError("it gave a score of NaN or infinity")
            return _sigmoid(logit)

        with ThreadPoolExecutor(cores()) as pool:
            return list(pool.map(score, texts))


def _open_cross_encoder(folder: Path) -> "OnnxModel":
    from freshdex.models.encoders import OnnxModel

    with files.as_model_error(folder):
        return OnnxModel(folder)
