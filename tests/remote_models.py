"""Opens a remote embedder on a provider's stand-in, and checks what it gives."""

import threading
import traceback

import numpy as np
import pytest
from providers import KEY, Provider, vector
from proxies import LOGIN

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import EmbeddingSettings
from freshdex.models import endpoint, open_embedder

TEXTS = [f"def handler_{n}(request): return {n * 7}" for n in range(100)]


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(endpoint, "FIRST_PAUSE", 0.001)


@pytest.fixture
def provider(request):
    with Provider(getattr(request, "param", "openai")) as running:
        yield running


def each(kinds):
    return pytest.mark.parametrize("provider", kinds, indirect=True)


def embedder(provider, /, **more):
    return open_embedder(EmbeddingSettings(**provider.settings(**{"model": "m"} | more)))


def embed(model, texts, found=None, stop=None):
    found = {} if found is None else found

    def done(positions, vectors):
        assert not found.keys() & set(positions)
        found.update(zip(positions, vectors, strict=True))

    model.embed(texts, done, stop or threading.Event())
    return found


def assert_right(found, texts, refused=()):
    assert sorted(found) == list(range(len(texts)))
    assert [at for at in sorted(found) if found[at] is None] == list(refused)
    for at in found.keys() - set(refused):
        expected = vector(texts[at], "m")
        assert found[at].dtype == np.float32
        np.testing.assert_allclose(found[at], expected / np.linalg.norm(expected), atol=1e-6)


def failure(action, *args):
    with pytest.raises(FreshdexError) as caught:
        action(*args)
    assert caught.value.code == "provider"
    logged = "".join(traceback.format_exception(caught.value))
    assert KEY[8:20] not in logged and LOGIN[-11:] not in logged
    return caught.value.message
