"""Models that turn text into vectors, or put results in order. Opening one loads nothing and connects to nothing."""

from freshdex.core.settings import EmbeddingSettings, RerankSettings
from freshdex.models.base import Embedder, Reranker, clip, estimate_tokens

__all__ = ["Embedder", "Reranker", "clip", "estimate_tokens", "open_embedder", "open_reranker"]


def open_embedder(settings: EmbeddingSettings) -> Embedder | None:
    if settings.provider == "none":
        return None
    if settings.provider == "local":
        from freshdex.models.local import LocalEmbedder

        return LocalEmbedder(settings)
    from freshdex.models.remote import RemoteEmbedder

    return RemoteEmbedder(settings)


def open_reranker(settings: RerankSettings) -> Reranker | None:
    if settings.provider == "none":
        return None
    from freshdex.models.rerankers import LocalReranker, RemoteReranker

    return LocalReranker(settings) if settings.provider == "local" else RemoteReranker(settings)
