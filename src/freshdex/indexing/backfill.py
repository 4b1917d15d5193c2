"""Vectors and summaries, made after the text. What is owed is always read from the store."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from freshdex.embedding import Embedder, estimate_tokens
from freshdex.embedding.summaries import Summarizer
from freshdex.model import FileRecord
from freshdex.parsing import cards
from freshdex.store import Floats, Owed, Space, Store

T = TypeVar("T")

_LOCAL_WAVE = 512  # inputs claimed at a time: a few seconds' work, so repositories take turns
_REMOTE_ROUNDS = 4


def space_of(embedder: Embedder) -> Space:
    return Space(embedder.name, embedder.remote)


def embed_some(store: Store, embedder: Embedder, threads: int, stopped: Callable[[], bool]) -> bool:
    """Embeds the next wave of what is owed. False when nothing is."""
    space = space_of(embedder)
    if store.coverage(space) == 1:
        return False
    embedder.load(download=True)
    size = embedder.batch_size
    with store.claim(space, size * threads * _REMOTE_ROUNDS if embedder.remote else _LOCAL_WAVE) as owed:
        if owed is None:
            return True
        inputs = sorted(((_input(each), each.key) for each in owed), key=lambda pair: len(pair[0]))

        def embed(batch: list[tuple[str, bytes]], halt: threading.Event) -> None:
            def save(positions: list[int], vectors: list[Floats | None]) -> None:
                store.save_vectors(space, {batch[at][1]: each for at, each in zip(positions, vectors, strict=True)})

            embedder.embed([text for text, _ in batch], save, halt)

        _each(embed, (inputs[at : at + size] for at in range(0, len(inputs), size)), threads, stopped)
        return bool(owed)


def estimate(store: Store, embedder: Embedder) -> tuple[int, int]:
    """How many inputs are owed, and about how many tokens they hold."""
    tokens = [estimate_tokens(_input(each)) for each in store.owed(space_of(embedder))]
    return len(tokens), sum(tokens)


def summarize_some(store: Store, summarizer: Summarizer, stopped: Callable[[], bool]) -> tuple[list[str], bool]:
    """Writes the next few summaries. Returns the paths whose records lack theirs, and whether more may be owed."""
    with store.snapshot() as snapshot:
        files = [record for record in snapshot.files() if record.chunks]
        held = store.summaries(summarizer.name, [record.digest for record in files])
        owed = {record.digest: record for record in sorted(files, key=_source_first) if record.digest not in held}
        wave = {record.id: record for record in islice(owed.values(), summarizer.concurrency * _REMOTE_ROUNDS)}
        texts = list(snapshot.texts(list(wave)))

    def write(file: tuple[int, bytes], halt: threading.Event) -> None:
        record = wave[file[0]]
        summary = summarizer.summarize(file[1].decode(), record.language, halt)
        if summary or not halt.is_set():
            store.save_summary(summarizer.name, record.digest, summary)
            held[record.digest] = summary

    _each(write, texts, summarizer.concurrency, stopped)
    return [record.path for record in files if held.get(record.digest, "") != record.summary], len(owed) > len(wave)


def _source_first(record: FileRecord) -> bool:
    return record.kind != "code"


def _input(owed: Owed) -> str:
    return cards.whole(owed.symbol, owed.text).decode() if owed.text else owed.card


def _each(
    work: Callable[[T, threading.Event], None], jobs: Iterable[T], threads: int, stopped: Callable[[], bool]
) -> None:
    """Runs the jobs at low priority. A failure, a stop or Ctrl-C lets those under way finish, and starts no more."""
    halt = threading.Event()

    def run(job: T) -> None:
        try:
            if not halt.is_set():
                work(job, halt)
        except BaseException:
            halt.set()
            raise

    with ThreadPoolExecutor(threads, "freshdex-embed", _lower_priority) as pool:
        try:
            for future in [pool.submit(run, job) for job in jobs]:
                while not future.done():
                    if stopped():
                        halt.set()
                    with suppress(TimeoutError):
                        future.exception(0.1)
                future.result()
        finally:
            halt.set()


def _lower_priority() -> None:
    if sys.platform == "linux":  # elsewhere this would slow the whole process, queries included
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
