"""The one operation that changes an index: compare the disk with the records, and commit the difference."""

import os
import threading
import time
from array import array
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from freshdex.core.errors import FreshdexError
from freshdex.core.places import KINDS
from freshdex.core.records import FileRecord
from freshdex.core.settings import IndexSettings
from freshdex.indexing.pool import Job, Outcome, ParsePool
from freshdex.languages import kind_of, language_of
from freshdex.parsing.cards import with_summary
from freshdex.store import Change, Damaged, Store
from freshdex.workspace import reading
from freshdex.workspace.hard_links import HardLinks
from freshdex.workspace.listing import Problems, list_files
from freshdex.workspace.policy import Policy

_LOOKUP = 500  # paths compared at a time
_JOB_BYTES = 96 << 10  # small files travel together
_AHEAD_BYTES = 4 << 20  # read ahead of the writer: enough to keep the workers busy through a commit
_LEAST_BATCH = 500
_RETRIES = (0.1, 0.2, 0.4)


@dataclass
class Run:
    """One reconcile. Other threads read `todo`, `done` and `problems` to report on it."""

    root: Path
    store: Store
    pool: ParsePool
    settings: IndexSettings
    policy: Policy
    summary_model: str
    stop: threading.Event
    force: bool = False
    hard_links: HardLinks | None = None
    postpone: Callable[[str, os.stat_result], bool] | None = None  # whether a changed file is left for later
    before_commit: Callable[[Iterable[str]], None] | None = None  # given the paths, and may raise
    todo: list[str] = field(default_factory=list)
    done: int = 0  # how many of `todo` have been dealt with
    changed: list[str] = field(default_factory=list)  # those of them that were stored anew
    problems: Problems = field(default_factory=Problems)

    def summarizes(self, path: str) -> bool:
        return bool(self.summary_model) and self.policy.allows_remote(path)


# For one path: a change; a new stamp; True if nothing differs; None if it is gone.
Finding = Change | str | bool | None


@dataclass
class _Batch:
    """Whole files, for one transaction."""

    changes: list[Change] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    stamps: dict[str, str] = field(default_factory=dict)
    weight: float = 0  # about how many chunks' worth of writing

    def add(self, path: str, finding: Finding) -> None:
        if finding is None:
            self.removed.append(path)
        elif isinstance(finding, Change):
            self.changes.append(finding)
            self.weight += finding.record.chunks + 1
        elif isinstance(finding, str):
            self.stamps[path] = finding
            self.weight += 0.25


def reconcile(run: Run, paths: Collection[str]) -> None:
    """Makes the records at and below `paths` match the disk, under the write lock."""
    apply(run, compare(run, paths))


def compare(run: Run, paths: Collection[str]) -> list[str]:
    """Sets `run.todo` to the files that must be read, and returns those that are gone."""
    reader = reading.Reader(run.root, run.settings.max_file_bytes)
    under = [""] if "" in paths else sorted(paths)
    todo, removed, new_link = _compare(run, reader, under, paths)
    if under != [""] and (new_link or _names_new_link(run, reader, paths)):
        todo, removed, _ = _compare(run, reader, [""], paths)  # no event tells which file it is another name of
    run.todo = todo
    return removed


def apply(run: Run, removed: list[str]) -> None:
    """Commits what `compare` found."""
    reader = reading.Reader(run.root, run.settings.max_file_bytes)
    batch = _Batch(removed=removed)
    finished = False
    try:
        for path, finding in _examine(run, reader):
            batch.add(path, finding)
            run.done += 1
            left = len(run.todo) - run.done
            # Batches shrink towards the end, as no worker has anything to do while the last is written.
            ending = batch.weight >= _LEAST_BATCH and left < len(batch.changes) / 2
            if left and (ending or batch.weight >= run.settings.batch_chunks):
                full, batch = batch, _Batch()
                _commit(run, full, run.done / len(run.todo))
        finished = not run.stop.is_set()
    finally:  # however it ends, what was parsed is kept
        if batch.weight or batch.removed or (finished and run.store.totals().progress < 1):
            _commit(run, batch, 1.0 if finished else run.done / (len(run.todo) + 1))


def _names_new_link(run: Run, reader: reading.Reader, paths: Collection[str]) -> bool:
    """A name that is ignored, and so never listed, can still be a link to a file that is not."""
    new_link = False
    for path in paths:
        with suppress(OSError):
            if run.hard_links and (found := reader.lstat(path)):
                new_link |= run.hard_links.add(path, found)
    return new_link


def _compare(
    run: Run, reader: reading.Reader, under: list[str], named: Collection[str]
) -> tuple[list[str], list[str], bool]:
    """The paths that must be read, source first; those that are gone; and whether a new hard link was seen.

    Unchanged files cost eight bytes each.
    """
    todo, kept, new_link = [], array("q"), False
    listed = list_files(run.root, under, run.policy.wanted, run.problems)
    while paths := list(islice(listed, _LOOKUP)):
        if run.stop.is_set():
            return [], [], False
        known = run.store.known(paths)
        for path in paths:
            record = known.get(path)
            try:
                found = reader.lstat(path)
            except OSError as error:
                run.problems.add_folder(path.rpartition("/")[0], str(error.strerror))
                continue
            if found is None:
                continue
            if found.st_nlink > 1 and run.hard_links:
                new_link |= run.hard_links.add(path, found)
            if record:
                kept.append(record.id)
            if not record or run.force or _outdated(run, reader, record):
                todo.append(path)
                continue
            may_differ = reading.stamp(found) != record.stamp or path in named
            if may_differ and not (run.postpone and run.postpone(path, found)):
                todo.append(path)
    present = np.frombuffer(kept, np.int64)
    present.sort()
    unreadable = tuple(f"{folder}/" if folder else "" for folder in run.problems.unreadable)
    removed = []
    if under != [""] or len(present) != sum(run.store.totals()[:2]):
        stored = run.store.paths(under)
        while some := list(islice(stored, 20 * _LOOKUP)):
            ids = [file for file, _ in some]
            gone = np.searchsorted(present, ids) == np.searchsorted(present, ids, "right")
            removed += [
                path
                for (_, path), lost in zip(some, gone.tolist(), strict=True)
                if lost and not (path.startswith(unreadable) and run.policy.wanted(path))
            ]
    return sorted(todo, key=lambda path: KINDS.index(kind_of(path, language_of(path)))), removed, new_link


def _outdated(run: Run, reader: reading.Reader, record: FileRecord) -> bool:
    """Whether the settings or the rules have changed in a way that matters to this file."""
    too_large = record.size > run.settings.max_file_bytes
    if record.skipped:
        return record.skipped.startswith(reading.TOO_LARGE) and not too_large
    # The first release judged a secret by its path below the root, which differs only for the root's own files.
    missed_secret = "/" not in record.path and reader.is_secret(record.path)
    return too_large or missed_secret or bool(record.summary and not run.summarizes(record.path))


def _examine(run: Run, reader: reading.Reader) -> Iterator[tuple[str, Finding]]:
    """Reads `run.todo`, and has whatever differs parsed, a bounded amount ahead of the caller."""
    waiting: deque[tuple[list[FileRecord], Future[list[Outcome]]]] = deque()
    records: list[FileRecord] = []
    jobs: list[Job] = []
    ahead = size = 0
    try:
        for path, content, old in _read(run, reader):
            if content is None:
                yield path, None if old else True
                continue
            record = FileRecord(path, content.stamp, content.digest, content.size, skipped=content.skipped)
            if run.summarizes(path) and not content.skipped:
                summaries = run.store.summaries(run.summary_model, [content.digest])
                record = record._replace(summary=summaries.get(content.digest, ""))
            if old and not run.force and _same(old, record):
                yield path, content.stamp == old.stamp or content.stamp
            elif content.skipped:
                yield path, Change(record)
            else:
                records.append(record)
                jobs.append((path, content.data))
                size += _cost(record)
            if size >= _JOB_BYTES:
                waiting.append((records, run.pool.submit(jobs, run.settings.parse_seconds)))
                records, jobs, ahead, size = [], [], ahead + size, 0
            while ahead > _AHEAD_BYTES and len(waiting) > run.pool.size:
                ahead -= sum(map(_cost, waiting[0][0]))
                yield from _collect(run, *waiting.popleft())
        if jobs:
            waiting.append((records, run.pool.submit(jobs, run.settings.parse_seconds)))
        while waiting:
            yield from _collect(run, *waiting.popleft())
    finally:
        for _, future in waiting:
            future.cancel()


def _read(run: Run, reader: reading.Reader) -> Iterator[tuple[str, reading.Content | None, FileRecord | None]]:
    for at in range(0, len(run.todo), _LOOKUP):
        paths = run.todo[at : at + _LOOKUP]
        known = run.store.known(paths)
        for path in paths:
            if run.stop.is_set():
                return
            yield path, reader.read(path), known.get(path)


def _cost(record: FileRecord) -> int:
    return record.size + 500


def _same(old: FileRecord, new: FileRecord) -> bool:
    if new.skipped:
        return (old.skipped, old.size) == (new.skipped, new.size)
    return old.digest == new.digest and (
        old.skipped == reading.BINARY or (not old.skipped and old.summary == new.summary)
    )


def _collect(run: Run, records: list[FileRecord], future: Future[list[Outcome]]) -> Iterator[tuple[str, Change]]:
    # A stop keeps what is already parsed, and does not sit out a file that hangs.
    while not future.done():
        if run.stop.is_set():
            future.cancel()
            return
        try:
            future.exception(timeout=0.2)
        except TimeoutError:
            continue
    for record, outcome in zip(records, future.result(), strict=True):
        if outcome is None:
            yield record.path, Change(record._replace(skipped=reading.BINARY))
        else:
            language, parsed = outcome[0], with_summary(outcome[1], record.summary)
            lines = parsed.text.count(b"\n", 0, -1) + bool(parsed.text)
            known = record._replace(language=language, kind=kind_of(record.path, language), guess=parsed.guess)
            yield record.path, Change(known._replace(lines=lines, chunks=len(parsed.chunks)), parsed)


def _commit(run: Run, batch: _Batch, done: float) -> None:
    paths = [change.record.path for change in batch.changes]
    if run.before_commit:
        run.before_commit(paths)
    run.changed += paths
    for pause in (*_RETRIES, None):
        try:
            run.store.commit(batch.changes, batch.removed, batch.stamps, done)
            return
        except FreshdexError as error:
            if pause is None or error.code != "storage" or isinstance(error, Damaged):
                raise
            time.sleep(pause)
