"""What both stores do with vectors and summaries."""

# ruff: noqa: F811

import numpy as np
import pytest
from postgres import server, url  # noqa: F401
from stores import CARDS, WHOLE, commit, embed, file, stores, unit  # noqa: F401

from freshdex import FreshdexError
from freshdex.parsing.cards import key


def test_an_input_is_owed_once_for_each_model_in_all_repositories(stores):
    store, other = stores(), stores("b")
    commit(store, file("a", "same", "same", "own\0"), file("doc", "prose", kind="docs"))
    commit(other, file("elsewhere", "same"))
    assert [(each.card, each.symbol) for each in store.pending(CARDS)] == [
        (f"card {x}", x) for x in ("same", "own\0", "prose")
    ]
    assert [each.text for each in store.pending(WHOLE)] == [b"same", b"own\0", b"prose"]
    embed(other)
    assert (store.coverage(CARDS), other.coverage(CARDS), store.coverage(WHOLE)) == (0.5, 1, 0)
    store.save_vectors(CARDS, {each.key: None for each in store.pending(CARDS)})
    assert (store.coverage(CARDS), store.refused(CARDS), other.refused(CARDS)) == (1, 2, 0)
    commit(store, file("renamed", "same"), file("new", "new"), removed=["a"])
    assert [each.symbol for each in store.pending(CARDS)] == ["new"]


def test_source_is_embedded_before_docs(stores):
    store = stores()
    commit(store, file("doc", *(f"prose {at}" for at in range(600)), kind="docs"), file("a", "source"))
    with store.claim(CARDS, 256) as owed:
        assert "source" in [each.symbol for each in owed]


def test_claims_never_overlap(stores):
    store, other = stores(), stores("b")
    commit(store, file("a", "one", "two", "three"))
    commit(other, file("b", "one", "two"))
    with store.claim(CARDS, 2) as owed:
        assert [each.symbol for each in owed] == ["one", "two"]
        with other.claim(CARDS, 2) as second:
            assert second is None
        store.save_vectors(CARDS, {owed[0].key: unit("one")})
    with other.claim(CARDS, 2) as owed:
        assert [each.symbol for each in owed] == ["two"]
    embed(store)
    with other.claim(CARDS, 2) as owed:
        assert owed == []


@pytest.mark.parametrize("dimensions", [16, 4096])
def test_similarities_are_right_under_filters(stores, dimensions):
    store, other = stores(), stores("b")
    commit(store, *(file(f"f{at}", *(f"line {at} {n}" for n in range(4))) for at in range(20)))
    commit(other, file("closer", "query"))
    for each in (store, other):
        embed(each, CARDS, dimensions)
        embed(each, WHOLE, 8)
    commit(store, file("late", "no vector"), removed=["f0"])
    query = unit("query", dimensions)
    with store.snapshot() as snapshot:
        *chunks, late = [chunk for chunk, *_ in snapshot.chunks_after(0)]
        true = {chunk.id: float(unit(chunk.symbol, dimensions) @ query) for chunk in chunks}
        near, some = snapshot.similarities(CARDS, query), [chunks[0].file, chunks[-1].file]
        assert near.of(list(true)) == pytest.approx(list(true.values()), abs=0.01)
        assert near.mean == pytest.approx(np.mean(list(true.values())), abs=0.01)
        assert min(true[each] for each in near.top(5, None)) >= sorted(true.values())[-5] - 0.01
        assert sorted(near.top(1000, None)) == sorted(true)
        assert sorted(near.top(50, [*some, late.file])) == [chunk.id for chunk in chunks if chunk.file in some]
        assert near.top(5, []) == []
        assert np.isnan(near.of([late.id])).all()
        assert snapshot.vector(CARDS, late.id) is None
        assert snapshot.vector(WHOLE, chunks[0].id) == pytest.approx(unit(chunks[0].symbol, 8), abs=0.01)


def test_a_model_keeps_its_dimensions(stores):
    store = stores()
    commit(store, file("a", "one"))
    store.save_vectors(CARDS, {key(b"refused"): None})
    embed(store)
    with pytest.raises(FreshdexError, match="8 dimensions"):
        store.save_vectors(CARDS, {key(b"other"): unit("x", 8)})
    with store.snapshot() as snapshot, pytest.raises(FreshdexError, match="8 dimensions"):
        snapshot.similarities(CARDS, unit("x", 8))


def test_summaries_are_shared_by_content_and_model(stores):
    stores().save_summary("chat", b"digest", "first\0")
    stores().save_summary("chat", b"digest", "second")
    assert stores("b").summaries("chat", [b"digest", b"other"]) == {b"digest": "first\0"}
    assert stores("b").summaries("another", [b"digest"]) == {}
