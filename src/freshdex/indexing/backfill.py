"""Vectors and summaries, made after the text. What is pending is always read from the store."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from freshdex.core.records import FileRecord
from freshdex.models import Embedder, estimate_tokens
from freshdex.models.gate import FileText, Gate
from freshdex.models.summaries import Summarizer
from freshdex.parsing import cards
from freshdex.store import Floats, PendingChunk, Store, VectorSpace
from freshdex.workspace import paths

T = TypeVar("T")

_LOCAL_CLAIM = 512  # inputs claimed at a time: a few seconds' work, so repositories take turns
_REMOTE_ROUNDS = 4


def space_of(embedder: Embedder, gate: Gate) -> VectorSpace:
    return VectorSpace(embedder.name, embedder.remote, gate.local_only_folders if embedder.remote else ())


def embed_some(store: Store, gate: Gate, embedder: Embedder, threads: int, stopped: Callable[[], bool]) -> bool:
    """Embeds a few seconds' worth of what is pending. False when nothing is, or the gate holds it all back."""
    if store.coverage(space_of(embedder, gate)) == 1:
        return False
    embedder.load(download=True)
    space = space_of(embedder, gate)  # a hub model's name may be known only now
    size = embedder.batch_size
    saved = threading.Event()
    with store.claim(space, size * threads * _REMOTE_ROUNDS if embedder.remote else _LOCAL_CLAIM) as pending:
        if pending is None:
            return True
        inputs = [(FileText(chunk.path, _input(chunk)), chunk.key) for chunk in pending]
        inputs.sort(key=lambda pair: len(pair[0].text))

        def embed(batch: list[tuple[FileText, bytes]], halt: threading.Event) -> None:
            def save(positions: list[int], vectors: list[Floats | None]) -> None:
                keys = [batch[position][1] for position in positions]
                store.save_vectors(space, dict(zip(keys, vectors, strict=True)))
                saved.set()

            gate.embed(embedder, [text for text, _ in batch], save, halt)

        was_stopped = _run_jobs(
            embed, (inputs[start : start + size] for start in range(0, len(inputs), size)), threads, stopped
        )
        return saved.is_set() or was_stopped


def pending_tokens(store: Store, gate: Gate, embedder: Embedder) -> list[int]:
    """About how many tokens each pending input holds."""
    return [estimate_tokens(_input(chunk)) for chunk in store.pending(space_of(embedder, gate))]


def summarize_some(
    store: Store, gate: Gate, summarizer: Summarizer, allowed: Callable[[], bool], stopped: Callable[[], bool]
) -> tuple[list[str], bool]:
    """Writes the next few summaries. Returns the paths whose records lack theirs, and whether more may be pending."""
    refusing = set(gate.local_only_folders)
    with store.snapshot() as snapshot:
        if not allowed():
            return [], False
        files = [record for record in snapshot.files() if record.chunks and not paths.covers(refusing, record.path)]
        summaries = store.summaries(summarizer.name, [record.digest for record in files])
        pending = {
            record.digest: record for record in sorted(files, key=_source_first) if record.digest not in summaries
        }
        claimed = {record.id: record for record in islice(pending.values(), summarizer.concurrency * _REMOTE_ROUNDS)}
        texts = list(snapshot.texts(list(claimed)))
    count_before = len(summaries)

    def write(file: tuple[int, bytes], halt: threading.Event) -> None:
        record = claimed[file[0]]
        summary = gate.summarize(summarizer, FileText(record.path, file[1].decode()), record.language, halt)
        if summary is not None and (summary or not halt.is_set()):
            store.save_summary(summarizer.name, record.digest, summary)
            summaries[record.digest] = summary

    was_stopped = _run_jobs(write, texts, summarizer.concurrency, stopped)
    lacking = [record.path for record in files if summaries.get(record.digest, "") != record.summary]
    return lacking, was_stopped or (len(pending) > len(claimed) and len(summaries) > count_before)


def _source_first(record: FileRecord) -> bool:
    return record.kind != "code"


def _input(chunk: PendingChunk) -> str:
    return cards.full_text(chunk.symbol, chunk.text).decode() if chunk.text else chunk.card


def _run_jobs(
    work: Callable[[T, threading.Event], None], jobs: Iterable[T], threads: int, stopped: Callable[[], bool]
) -> bool:
    """Runs the jobs at low priority, and says whether they were stopped.

    A failure, a stop or Ctrl-C lets those under way finish, and starts no more.
    """
    halt = threading.Event()

    def run(job: T) -> None:
        try:
            if stopped():
                halt.set()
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
            return halt.is_set()
        finally:
            halt.set()


def _lower_priority() -> None:
    if sys.platform == "linux":  # elsewhere this would slow the whole process, queries included
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 10)
