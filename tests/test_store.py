"""What both stores do with files and chunks."""

# ruff: noqa: F811

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from indexes import many_files, paths
from postgres import server, url  # noqa: F401
from stores import CARDS, commit, file, found, lines, set_format, stores, unit  # noqa: F401
from support import write

from freshdex import FreshdexError, Index
from freshdex.core.records import FileRecord
from freshdex.store import Change


def test_a_new_store_is_empty(stores):
    store = stores()
    assert store.totals() == (0, 0, 0, 0.0, None)
    assert store.records_at(["a"]) == {} and list(store.paths([""])) == [] and list(store.pending(CARDS)) == []
    with store.snapshot() as snapshot:
        assert snapshot.files() == [] and snapshot.keywords.size == 0 and snapshot.coverage(CARDS) == 1
        assert snapshot.similarities(CARDS, unit("q")).top(5, None) == []


def test_what_is_committed_is_read_back(stores):
    store, change = stores(), file("src/a.py", "one", "two\0nul", "drei ü")
    skipped = FileRecord("big.bin", "s", size=1 << 33, skipped="too large")
    commit(store, change._replace(record=change.record._replace(summary="a\0b")), Change(skipped), done=0.5)
    assert store.totals() == (1, 1, 3, 0.5, None)
    with stores().snapshot() as snapshot:
        big, record = snapshot.files()
        assert (big._replace(id=0), record._replace(id=0)) == (skipped, change.record._replace(summary="a\0b"))
        assert snapshot.records([record.id, 999]) == {record.id: record}
        assert dict(snapshot.texts([big.id, record.id])) == {record.id: change.parsed.text}
        assert snapshot.facts([record.id]) == {record.id: change.parsed.facts}
        chunks = snapshot.chunks_of(record.id)
        assert [chunk[2:] for chunk in chunks] == [chunk[:9] for chunk in change.parsed.chunks]
        assert list(snapshot.chunks_after(chunks[0].id)) == [(chunk, "src/a.py", "code") for chunk in chunks[1:]]
        assert lines(snapshot) == {"big.bin": [], "src/a.py": ["one", "two\0nul", "drei ü"]}
    commit(store)
    assert store.totals().indexed_at


def test_paths_are_bytes_and_a_prefix_is_a_whole_name(stores):
    deep = "/".join(os.urandom(100).hex() for _ in range(19))
    odd = ["src/\udcff\udcfe", "src/a\nb", "src/%_'\\", "src/日本"]
    others = ["src-old/x", "src.py", "src0", "Src/x", f"{deep}/a", f"{deep}/b"]
    store = stores()
    commit(store, *(file(path, "x") for path in odd + others))
    assert sorted(path for _, path in store.paths(["src"])) == sorted(odd)
    assert set(store.records_at([*odd, f"{deep}/a", "src"])) == {*odd, f"{deep}/a"}
    with store.snapshot() as snapshot:
        assert [each.path for each in snapshot.files()] == sorted(odd + others, key=os.fsencode)
        assert [each.path for each in snapshot.files([f"{deep}/b", "src.py", deep + "/b"])] == [f"{deep}/b", "src.py"]
        assert len(snapshot.files([deep])) == 2
    commit(store, removed=[odd[0], f"{deep}/a", "never there"])
    assert store.totals().files == len(odd + others) - 2


def test_a_removed_or_replaced_file_leaves_nothing_behind(stores):
    store = stores()
    commit(store, file("a", "one"), file("b", "two"))
    old_ids = [record.id for record in store.records_at(["a", "b"]).values()]
    commit(store, file("a", "three"), removed=["b"])
    with store.snapshot() as snapshot:
        assert (snapshot.facts(old_ids), list(snapshot.texts(old_ids))) == ({}, [])


def test_a_snapshot_keeps_its_moment(stores):
    store = stores()
    commit(store, file("a", "old one", "old two"), file("b", "old three"))
    with store.snapshot() as before, ThreadPoolExecutor(1) as other:

        def change():
            commit(store, file("a", "new one"), removed=["b"])
            with store.snapshot() as after:
                return lines(after), found(after, "old"), found(after, "new")

        assert other.submit(change).result() == ({"a": ["new one"]}, [], ["new one"])
        assert lines(before) == {"a": ["old one", "old two"], "b": ["old three"]}
        assert (len(found(before, "old")), found(before, "new")) == (3, [])


def test_a_file_changes_all_at_once(stores):
    store, done, seen = stores(), threading.Event(), set()
    commit(store, file("a", "v0", "v0", "v0"))

    def read():
        while not done.is_set():
            with store.snapshot() as snapshot:
                held = lines(snapshot)["a"]
                assert held == held[:1] * 3
                if snapshot.keywords.version == snapshot.version:
                    assert found(snapshot, held[0]) == held
                    seen.add(held[0])

    with ThreadPoolExecutor(2) as readers:
        running = [readers.submit(read) for _ in range(2)]
        try:
            for version in range(1, 16):
                commit(store, file("a", *[f"v{version}"] * 3))
        finally:
            done.set()
        assert [each.result() for each in running] == [None, None]
    assert len(seen) > 1


def test_versions_tell_what_changed(stores):
    store = stores()
    commit(store, file("a", "one"), file("b", "two"))
    with store.snapshot() as snapshot:
        first, old = snapshot.version, store.records_at(["a", "b"])
    commit(store, stamps={"a": "later"})
    with store.snapshot() as snapshot:
        assert snapshot.version == first and snapshot.files(["a"]) == [old["a"]._replace(stamp="later")]
    commit(store, removed=["b"])
    commit(store, file("a", "three"))
    with store.snapshot() as snapshot:
        assert snapshot.version > first and snapshot.files()[0].id > old["b"].id
        assert [gone for _, gone in sorted(snapshot.removed_since(first.generation))] == [old["b"].id, old["a"].id]
        assert [chunk.symbol for chunk, *_ in snapshot.chunks_after(first.last_chunk)] == ["three"]
        assert snapshot.removed_since(snapshot.version.generation) == []
        assert snapshot.removed_since(snapshot.version.generation + 1) is None
        assert snapshot.removed_since(1) is None


def test_one_writer_at_a_time_for_each_repository(stores):
    with stores().writing(0) as first, stores().writing(0.05) as second, stores("b").writing(0) as elsewhere:
        assert (first, second, elsewhere) == (True, False, True)
    with stores().writing(0) as later:
        assert later


def test_a_newer_format_is_refused_and_left_alone(stores):
    commit(stores(), file("a", "one"))
    set_format(stores, +1)
    for use in (lambda store: store.totals(), lambda store: commit(store, removed=["a"])):
        with pytest.raises(FreshdexError) as raised:
            use(stores())
        assert raised.value.code == "newer_format"
    set_format(stores, -1)
    assert stores().totals().files == 1


def test_an_index_of_a_folder_answers_alike(stores, repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_STORE__URL", stores.url or "")
    write(repo, many_files(6, 3) | {"app.py": "from pkg0.m0 import work_0_1\n\nwork_0_1('signed cookie')\n"})
    with Index(repo) as index:
        assert paths(index.search("signed cookie"))[0] == "app.py"
        assert paths(index.symbol("work_0_1")) == ["pkg0/m0.py"]
        assert paths(index.refs("work_0_1")) == paths(index.refs("pkg0/m0.py")) == ["app.py"]
        assert index.outline("pkg1/m1.py").total == 4
        (repo / "app.py").rename(repo / "main.py")
        assert paths(index.grep("signed")) == ["main.py"]
        assert index.status().total_files == 7
    assert (stores.home / "indexes").exists() != bool(stores.url)
