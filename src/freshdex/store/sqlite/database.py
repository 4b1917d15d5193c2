"""A SQLite file that several threads and processes share, with errors that say what to do."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from freshdex.core.errors import FreshdexError
from freshdex.store import Damaged

_CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_COMPANIONS = ("-wal", "-shm")
_IDLE_CONNECTIONS = 3
_MAX_PARAMETERS = 900  # under the limit of the oldest SQLite builds


class Database:
    """Opened on first use. An older `version` counts as damage, which suits derived data; a newer one is refused."""

    def __init__(self, path: Path, schema: str, version: int) -> None:
        self.path = path
        self.damaged_path, self.outdated_path = Path(f"{path}.damaged"), Path(f"{path}.outdated")
        self._schema, self._version = schema, version
        self._idle: list[tuple[sqlite3.Connection, list[int | None]]] = []
        self._inode: int | None = None
        self._set_aside_as: Path | None = None  # where `recover` moves a file that cannot be used

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        idle = self._idle
        with self.explained():
            if self._inode is not None and self._inode != self._inode_now():
                raise Damaged(str(self.path))
            if self._set_aside_as == self.outdated_path:
                raise Damaged(str(self.path), "in an older format")

            try:
                connection, companions = idle.pop()
            except IndexError:
                connection, companions = self._connect(), self._companion_inodes()

            try:
                # If they were deleted, no other process would see our writes.
                if companions != self._companion_inodes():
                    raise Damaged(str(self.path))
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
                connection.execute("COMMIT")
            except BaseException:
                connection.close()
                raise

            # `close` replaces the list, so a connection that was in use then is not kept.
            if idle is self._idle and len(idle) < _IDLE_CONNECTIONS:
                idle.append((connection, companions))
            else:
                connection.close()

    def recover(self) -> None:
        """Forgets a file that was replaced, and sets aside a broken or older one. The next use opens a new one."""
        self.close()
        with self.explained(), self._creation_lock():
            if self._set_aside_as and self._inode == self._inode_now():
                with suppress(FileNotFoundError):
                    self.path.replace(self._set_aside_as)
            self._inode = self._set_aside_as = None

    @contextmanager
    def locked(self, purpose: str, wait: float) -> Iterator[bool]:
        """Takes a lock that the kernel frees if this process dies. False if it was still held after `wait`."""
        lock = FileLock(self._lock_path(purpose), mode=0o600)
        try:
            with self.explained(), suppress(Timeout):
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock.acquire(timeout=wait, poll_interval=0.01)
            yield lock.is_locked
        finally:
            lock.release()

    def lock_inode(self, purpose: str) -> int | None:
        """If this changes while a lock is held, its file was deleted, and it keeps nobody out."""
        with self.explained():
            return _inode_of(self._lock_path(purpose))

    def shrink(self) -> None:
        with self.explained(), closing(self._connect()) as connection:
            connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(PASSIVE)")

    def close(self) -> None:
        idle, self._idle = self._idle, []
        while idle:
            idle.pop()[0].close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0)
            if (
                code & 0xFF in _CORRUPTION_CODES
                or code == sqlite3.SQLITE_IOERR_SHORT_READ
                or "no such table" in str(error)
            ):
                self._set_aside_as = self.damaged_path
                raise Damaged(str(self.path)) from error

            busy = code & 0xFF == sqlite3.SQLITE_BUSY
            advice = "Another process is using it; try again." if busy else "Check its free space and permissions."
            raise FreshdexError("storage", f"Cannot use {self.path}: {error}. {advice}") from error

    def _connect(self) -> sqlite3.Connection:
        if self._inode is None:
            self._open_or_create()
        connection = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
        connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608")
        return connection

    def _open_or_create(self) -> None:
        with self._creation_lock():
            if self._inode_now() is None:
                for suffix in ("", *_COMPANIONS):  # what is left of a file that is gone
                    Path(f"{self.path}{suffix}").unlink(missing_ok=True)
                self.path.touch(0o600)

            inode = self.path.stat().st_ino
            try:
                with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as connection:
                    version = connection.execute("PRAGMA user_version").fetchone()[0] or self._create_tables(connection)
            except sqlite3.DatabaseError as error:
                self._inode = inode if error.sqlite_errorcode & 0xFF in _CORRUPTION_CODES else None
                raise

            if version > self._version:
                raise FreshdexError(
                    "newer_format",
                    f"{self.path} was written by a newer freshdex. Upgrade, or set FRESHDEX_HOME to another folder.",
                )
            self._inode = inode
            if version < self._version:
                self._set_aside_as = self.outdated_path
                raise Damaged(str(self.path), "in an older format")

    def _create_tables(self, connection: sqlite3.Connection) -> int:
        connection.executescript(
            "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
            f"BEGIN; {self._schema}; PRAGMA user_version = {self._version}; COMMIT"
        )
        return self._version

    def _lock_path(self, purpose: str) -> Path:
        return self.path.with_name(f"{purpose}.lock")

    def _creation_lock(self) -> FileLock:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(f"{self.path}.lock", mode=0o600)

    def _inode_now(self) -> int | None:
        """None if the file is gone, or was emptied, which an open connection would not notice."""
        stat = _stat(self.path)
        return stat.st_ino if stat and stat.st_size else None

    def _companion_inodes(self) -> list[int | None]:
        """SQLite keeps these files for as long as any connection is open."""
        return [_inode_of(f"{self.path}{suffix}") for suffix in _COMPANIONS]


def _stat(path: Path | str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def _inode_of(path: Path | str) -> int | None:
    stat = _stat(path)
    return stat.st_ino if stat else None


def select(connection: sqlite3.Connection, sql: str, values: Sequence[Any], *leading_values: Any) -> Iterator[Any]:
    """The rows of a statement whose `{}` stands for any number of values, after the leading ones."""
    for start in range(0, len(values), _MAX_PARAMETERS):
        batch = values[start : start + _MAX_PARAMETERS]
        yield from connection.execute(sql.format(",".join("?" * len(batch))), (*leading_values, *batch))
