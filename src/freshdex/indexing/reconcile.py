"""Makes an index match the disk: compares the files with their records, and commits the difference."""

import os
import threading
import time
from array import array
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

import numpy as np

from freshdex import languages
from freshdex.core.errors import FreshdexError
from freshdex.core.places import KINDS
from freshdex.core.records import FileRecord, Parsed
from freshdex.core.settings import IndexSettings
from freshdex.languages.roles import role_of
from freshdex.parsing.cards import with_summary
from freshdex.parsing.pool import JOB_BYTES, Job, Outcome, ParsePool
from freshdex.store import Change, Damaged, RecordStore, Store
from freshdex.workspace import reading
from freshdex.workspace.hard_links import HardLinks
from freshdex.workspace.listing import Problems, list_files
from freshdex.workspace.policy import Policy

_LOOKUP_PATHS = 500  # paths compared at a time
_AHEAD_BYTES = 4 << 20  # read ahead of the writer: enough to keep the workers busy through a commit
_FEW_SAVES = 20  # saved files that are checked one by one; for more, git lists them
_MIN_BATCH_WEIGHT = 500
_RETRY_PAUSES = (0.1, 0.2, 0.4)


def _extractor_version(language: str, conditions: str) -> int:
    """Another release may have stored a language that this one lacks. It gets a version that no record has."""
    if language not in languages.LANGUAGES:
        return -1
    return crc32(conditions.encode(), languages.extractor_version(language)) & 0x7FFFFFFF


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
    retry: bool = False  # the files whose parse failed are parsed again
    watched: bool = False  # its paths are all that a watcher named
    hard_links: HardLinks | None = None
    postpone: Callable[[str, os.stat_result], bool] | None = None  # whether a changed file is left for later
    before_commit: Callable[[Iterable[str]], None] | None = None  # given the paths, and may raise
    todo: list[str] = field(default_factory=list)
    done: int = 0  # how many of `todo` have been dealt with
    changed: list[str] = field(default_factory=list)  # those of them that got a new record
    unstamped: set[str] = field(default_factory=set)  # and those that could change without changing their stat
    problems: Problems = field(default_factory=Problems)

    def set_language(self, path: str) -> str:
        """The one that `index.languages` gives the file, if any."""
        if not (rule := self.policy.language_rule(path)):
            return ""
        if not (language := languages.named(rule.language)):
            self.problems.warn(
                f"{rule.language[:40]!r}, in {rule.source}, is no language. docs/languages.md lists them."
            )
        return language or ""

    def extractor_version(self, record: FileRecord) -> int:
        """It also stands for the settings that the file was parsed under."""
        limit = str(self.settings.parse_seconds) if record.parse_status == "failed" else ""
        return _extractor_version(record.language, self.set_language(record.path) + limit)

    def summarizes(self, path: str) -> bool:
        return bool(self.summary_model) and self.policy.allows_remote(path)


class Unchanged:
    """The store already says what the disk does."""


class Restamped(NamedTuple):
    """The file's content is as it was, but its stat differs."""

    path: str
    stamp: str


class Removed(NamedTuple):
    path: str


Finding = Change | Unchanged | Restamped | Removed  # what reading one file showed


@dataclass
class _Batch:
    """The files for one transaction."""

    changes: list[Change] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    stamps: dict[str, str] = field(default_factory=dict)
    weight: float = 0  # the cost of writing it, in chunks

    def add(self, finding: Finding) -> None:
        match finding:
            case Change(record):
                self.changes.append(finding)
                self.weight += record.chunks + 1
            case Restamped(path, stamp):
                self.stamps[path] = stamp
                self.weight += 0.25
            case Removed(path):
                self.removed.append(path)


def reconcile(run: Run, paths: Collection[str]) -> None:
    """Makes the records at and below `paths` match the disk. The caller holds the write lock."""
    apply(run, compare(run, paths))


def compare(run: Run, paths: Collection[str]) -> list[str]:
    """Sets `run.todo` to the files that must be read, and returns those that are gone."""
    reader = reading.Reader(run.root, run.settings.max_file_bytes)
    under = [""] if "" in paths else sorted(paths)
    todo, removed, saw_new_link = _compare_under(run, reader, under, paths)

    # No event tells which file a new hard link is another name of, so every file must be checked.
    if under != [""] and (saw_new_link or _names_new_link(run, reader, paths)):
        todo, removed, _ = _compare_under(run, reader, [""], paths)

    run.todo = todo
    return removed


def apply(run: Run, removed: list[str]) -> None:
    """Commits what `compare` found."""
    batch = _Batch(removed=removed)
    finished = False
    try:
        for finding in _examine(run):
            batch.add(finding)
            run.done += 1
            remaining = len(run.todo) - run.done

            # Batches shrink towards the end, as no worker has anything to do while the last is written.
            near_end = batch.weight >= _MIN_BATCH_WEIGHT and remaining < len(batch.changes) / 2
            if remaining and (near_end or batch.weight >= run.settings.batch_chunks):
                full_batch, batch = batch, _Batch()
                _commit(run, full_batch, run.done / len(run.todo))
        finished = not run.stop.is_set()
    finally:  # however it ends, what was parsed is kept
        if batch.weight or batch.removed or (finished and run.store.totals().progress < 1):
            _commit(run, batch, 1.0 if finished else run.done / (len(run.todo) + 1))


def _names_new_link(run: Run, reader: reading.Reader, paths: Collection[str]) -> bool:
    """A name that is ignored, and so never listed, can still be a link to a file that is not."""
    saw_new_link = False
    for path in paths:
        with suppress(OSError):
            if run.hard_links and (stat := reader.lstat(path)):
                saw_new_link |= run.hard_links.add(path, stat)
    return saw_new_link


def _compare_under(
    run: Run, reader: reading.Reader, under: list[str], named: Collection[str]
) -> tuple[list[str], list[str], bool]:
    """The paths that must be read, source first; those that are gone; and whether a new hard link was seen.

    A path in `named` is read even if its stamp is the same.
    """
    todo, saw_new_link = [], False
    present_ids = array("q")  # an unchanged file costs eight bytes of memory
    listed = _list(run, reader, under)

    while paths := list(islice(listed, _LOOKUP_PATHS)):
        if run.stop.is_set():
            return [], [], False
        records = run.store.records_at(paths)

        for path in paths:
            try:
                stat = reader.lstat(path)
            except OSError as error:
                run.problems.add_folder(path.rpartition("/")[0], str(error.strerror))
                continue
            if stat is None:
                continue

            if stat.st_nlink > 1 and run.hard_links:
                saw_new_link |= run.hard_links.add(path, stat)
            if record := records.get(path):
                present_ids.append(record.id)

            if not record or run.force or _is_outdated(run, record):
                todo.append(path)
                continue
            may_differ = reading.stamp(stat) != record.stamp or path in named
            if may_differ and not (run.postpone and run.postpone(path, stat)):
                todo.append(path)

    # A file in a folder that cannot be read may still be there.
    unreadable = tuple(f"{folder}/" if folder else "" for folder in run.problems.unreadable)
    removed = [
        path
        for path in _absent_paths(run.store, under, present_ids)
        if not (path.startswith(unreadable) and run.policy.wanted(path))
    ]
    todo.sort(key=lambda path: KINDS.index(languages.kind_of(path, languages.language_of(path))))
    return todo, removed, saw_new_link


def _list(run: Run, reader: reading.Reader, under: list[str]) -> Iterator[str]:
    """A save needs no git. Were its file now ignored, or a folder, the watcher would name the cause as well."""
    is_saved = run.watched and 0 < len(under) <= _FEW_SAVES and "" not in under
    if is_saved and len(run.store.records_at(under)) == len(under) and all(map(reader.is_file, under)):
        return filter(run.policy.wanted, under)
    return list_files(run.root, under, run.policy.wanted, run.problems)


def _absent_paths(store: RecordStore, under: list[str], present_ids: "array[int]") -> Iterator[str]:
    """The stored paths at or below `under` whose ids were not seen on the disk."""
    if under == [""] and len(present_ids) == (totals := store.totals()).files + totals.skipped:
        return

    present = np.frombuffer(present_ids, np.int64)
    present.sort()
    stored = store.paths(under)
    while page := list(islice(stored, 20 * _LOOKUP_PATHS)):
        ids = [file for file, _ in page]
        absent = np.searchsorted(present, ids) == np.searchsorted(present, ids, "right")
        yield from (page[position][1] for position in np.flatnonzero(absent))


def _is_outdated(run: Run, record: FileRecord) -> bool:
    """Whether the settings or its language's extractor have changed in a way that matters to this file."""
    too_large = record.size > run.settings.max_file_bytes
    if record.skipped:
        is_small_enough = record.skipped.startswith(reading.TOO_LARGE) and not too_large
        return is_small_enough or record.extractor_version != reading.RULES_VERSION
    return (
        too_large
        or record.extractor_version != run.extractor_version(record)
        or (run.retry and record.parse_status == "failed")
        or bool(record.summary and not run.summarizes(record.path))
    )


def _examine(run: Run) -> Iterator[Finding]:
    """Reads `run.todo`, and has whatever differs parsed, a bounded amount ahead of the caller."""
    submitted: deque[tuple[list[FileRecord], int, Future[list[Outcome]]]] = deque()  # records, bytes and outcomes
    records: list[FileRecord] = []
    jobs: list[Job] = []
    job_bytes = 0
    try:
        for path, content, old in _read_todo(run):
            if content is None:
                yield Removed(path) if old else Unchanged()
                continue

            if not content.stamp:
                run.unstamped.add(path)
            record = FileRecord(path, content.stamp, content.digest, content.size, skipped=content.skipped)
            record = record._replace(extractor_version=reading.RULES_VERSION)  # it stays so if the file is skipped
            if run.summarizes(path) and not content.skipped:
                summaries = run.store.summaries(run.summary_model, [content.digest])
                record = record._replace(summary=summaries.get(content.digest, ""))

            if old and not run.force and _still_holds(run, old, record):
                yield Unchanged() if content.stamp == old.stamp else Restamped(path, content.stamp)
            elif content.skipped:
                yield Change(record)
            else:
                records.append(record)
                jobs.append((path, content.data, run.set_language(path)))
                job_bytes += record.size + 500  # even an empty file is some work

            if job_bytes >= JOB_BYTES:
                submitted.append((records, job_bytes, run.pool.submit(jobs, run.settings.parse_seconds)))
                records, jobs, job_bytes = [], [], 0
                while len(submitted) > run.pool.size and sum(size for _, size, _ in submitted) > _AHEAD_BYTES:
                    yield from _collect(run, submitted.popleft())

        if jobs:
            submitted.append((records, job_bytes, run.pool.submit(jobs, run.settings.parse_seconds)))
        while submitted:
            yield from _collect(run, submitted.popleft())
    finally:
        for _, _, future in submitted:
            future.cancel()


def _read_todo(run: Run) -> Iterator[tuple[str, reading.Content | None, FileRecord | None]]:
    """Each path with its content and its stored record. Either may be missing."""
    reader = reading.Reader(run.root, run.settings.max_file_bytes)
    for start in range(0, len(run.todo), _LOOKUP_PATHS):
        paths = run.todo[start : start + _LOOKUP_PATHS]
        records = run.store.records_at(paths)
        for path in paths:
            if run.stop.is_set():
                return
            yield path, reader.read(path), records.get(path)


def _still_holds(run: Run, old: FileRecord, new: FileRecord) -> bool:
    """Whether the stored record is right for a file that was just read, and is not yet parsed."""
    if _is_outdated(run, old):
        return False
    if new.skipped:
        return (old.skipped, old.size) == (new.skipped, new.size)
    if old.skipped:
        return (old.skipped, old.digest) == (reading.BINARY, new.digest)
    return (old.digest, old.summary) == (new.digest, new.summary)


def _collect(run: Run, job: tuple[list[FileRecord], int, Future[list[Outcome]]]) -> Iterator[Change]:
    """Waits for one job. A stop keeps what is already parsed, and does not wait for a file that hangs."""
    records, _, future = job
    while not future.done():
        if run.stop.is_set():
            future.cancel()
            return
        wait([future], timeout=0.2)

    for record, outcome in zip(records, future.result(), strict=True):
        if outcome is None:
            yield Change(record._replace(skipped=reading.BINARY))
        else:
            parsed = with_summary(outcome[1], record.summary)
            record = parsed_record(record, outcome[0], parsed)
            yield Change(record._replace(extractor_version=run.extractor_version(record)), parsed)


def parsed_record(record: FileRecord, language: str, parsed: Parsed) -> FileRecord:
    kind = languages.kind_of(record.path, language)
    return record._replace(
        language=language,
        kind=kind,
        role=role_of(record.path, language, kind, parsed.status),
        lines=parsed.text.count(b"\n", 0, -1) + 1 if parsed.text else 0,
        chunks=len(parsed.chunks),
        guess=parsed.guess,
        parse_status=parsed.status,
    )


def _commit(run: Run, batch: _Batch, progress: float) -> None:
    """Tries again after a storage error, which may pass. Damage does not."""
    paths = [change.record.path for change in batch.changes]
    if run.before_commit:
        run.before_commit(paths)
    run.changed += paths

    for pause in _RETRY_PAUSES:
        try:
            return run.store.commit(batch.changes, batch.removed, batch.stamps, progress)
        except FreshdexError as error:
            if error.code != "storage" or isinstance(error, Damaged):
                raise
            time.sleep(pause)
    return run.store.commit(batch.changes, batch.removed, batch.stamps, progress)
