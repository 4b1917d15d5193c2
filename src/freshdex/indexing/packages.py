"""The index of dependencies' files, which all of a user's projects share. It has no vectors, and is never remote."""

import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path

from freshdex import languages
from freshdex.core import cancellation, system
from freshdex.core.records import FileRecord
from freshdex.core.settings import IndexSettings
from freshdex.indexing.reconcile import parsed_record
from freshdex.parsing.pool import ParsePool
from freshdex.store import Change, Damaged, Snapshot
from freshdex.store.sqlite.store import SqliteStore
from freshdex.workspace.reading import Content

_BATCH_FILES = 300
_LOCK_SECONDS = 0.2

File = tuple[str, str, Content]  # its path in the store, and in its package


def root() -> Path:
    """It stands for the packages' folders. Nothing is in it."""
    return system.state_dir() / "packages"


class PackageStore:
    def __init__(self, pool: ParsePool, settings: IndexSettings) -> None:
        root().mkdir(exist_ok=True)
        self._store = SqliteStore(system.state_dir(), root())
        self._pool, self._settings = pool, settings
        self.failed: list[str] = []
        try:
            self._store.totals()
        except Damaged:
            self._store.recover()

    def snapshot(self) -> AbstractContextManager[Snapshot]:
        return self._store.snapshot()

    def add(self, files: Iterable[File], deadline: float) -> bool:
        """Indexes those that are not stored yet. False if the deadline came first."""
        rest, added = iter(files), 0
        try:
            while batch := list(islice(rest, _BATCH_FILES)):
                stored = self._store.records_at([stored_path for stored_path, _, _ in batch])
                if new := [file for file in batch if not _is_current(stored.get(file[0]))]:
                    if (added and time.monotonic() > deadline) or not self._commit(list(self._parse(new)), deadline):
                        return False
                    added += len(new)
        except Damaged:
            self._store.recover()
            raise
        return True

    def close(self) -> None:
        self._store.close()

    def _parse(self, files: list[File]) -> Iterator[Change]:
        jobs = ((path, content.data, "") for _, path, content in files)
        outcomes = self._pool.map("parse.parse", jobs, self._settings.parse_seconds)
        for (stored_path, path, content), outcome in zip(files, outcomes, strict=True):
            if outcome is None:
                self.failed.append(stored_path)
                continue
            language, parsed = outcome
            record = parsed_record(FileRecord(path, "", content.digest, content.size), language, parsed)
            yield Change(
                record._replace(path=stored_path, extractor_version=languages.extractor_version(language)), parsed
            )

    def _commit(self, changes: list[Change], deadline: float) -> bool:
        while True:
            with self._store.writing(_LOCK_SECONDS) as acquired:
                if acquired:
                    self._store.commit(changes, [], {}, 1.0)
                if acquired or time.monotonic() > deadline:
                    return acquired
            cancellation.check()


def _is_current(record: FileRecord | None) -> bool:
    if record is None or record.language not in languages.LANGUAGES:
        return False
    return record.extractor_version == languages.extractor_version(record.language)
