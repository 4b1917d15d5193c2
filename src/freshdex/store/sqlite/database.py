"""A SQLite file that several threads and processes share, with its failures put into words."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from freshdex.core.errors import FreshdexError
from freshdex.store import Damaged

_BROKEN = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_COMPANIONS = ("-wal", "-shm")
_IDLE_CONNECTIONS = 3
_PARAMETERS = 900  # under the limit of the oldest SQLite builds


class Database:
    """Opened on first use. An older `version` counts as damage, which suits derived data; a newer one is refused."""

    def __init__(self, path: Path, schema: str, version: int) -> None:
        self.path = path
        self._schema, self._version = schema, version
        self._idle: list[tuple[sqlite3.Connection, list[int | None]]] = []
        self._inode: int | None = None
        self._broken = False

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        idle = self._idle
        with self.explained():
            if self._inode is not None and self._inode != self._inode_now():
                raise Damaged(str(self.path))
            try:
                connection, companions = idle.pop()
            except IndexError:
                connection, companions = self._connect(), self._companions()
            try:
                if companions != self._companions():  # deleted: what we write there, no other process would see
                    raise Damaged(str(self.path))
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield connection
                connection.execute("COMMIT")
            except BaseException:
                connection.close()
                raise
            if idle is self._idle and len(idle) < _IDLE_CONNECTIONS:
                idle.append((connection, companions))
            else:
                connection.close()

    def recover(self) -> None:
        """Forgets a file that was replaced, and sets aside one that is broken. The next use opens it afresh."""
        self.close()
        with self.explained(), self._creating():
            if self._broken and self._inode == self._inode_now():
                with suppress(FileNotFoundError):
                    self.path.replace(f"{self.path}.damaged")
            self._inode, self._broken = None, False

    @contextmanager
    def locked(self, purpose: str, wait: float) -> Iterator[bool]:
        """Takes a lock that the kernel frees if this process dies. False if it was still held after `wait`."""
        lock = FileLock(self.path.with_name(f"{purpose}.lock"), mode=0o600)
        try:
            with self.explained(), suppress(Timeout):
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock.acquire(timeout=wait, poll_interval=0.01)
            yield lock.is_locked
        finally:
            lock.release()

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
            if code & 0xFF in _BROKEN or code == sqlite3.SQLITE_IOERR_SHORT_READ or "no such table" in str(error):
                self._broken = True
                raise Damaged(str(self.path)) from error
            busy = code & 0xFF == sqlite3.SQLITE_BUSY
            cure = "Another process is using it; try again." if busy else "Check its free space and permissions."
            raise FreshdexError("storage", f"Cannot use {self.path}: {error}. {cure}") from error

    def _connect(self) -> sqlite3.Connection:
        if self._inode is None:
            self._create()
        connection = sqlite3.connect(self.path, timeout=30, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA journal_size_limit = 8388608")
        return connection

    def _create(self) -> None:
        with self._creating():
            if self._inode_now() is None:
                for suffix in ("", *_COMPANIONS):  # what is left of a file that is gone
                    Path(f"{self.path}{suffix}").unlink(missing_ok=True)
                self.path.touch(0o600)
            inode = self.path.stat().st_ino
            try:
                with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as connection:
                    version = connection.execute("PRAGMA user_version").fetchone()[0] or self._fill(connection)
            except sqlite3.DatabaseError as error:
                self._inode = inode if error.sqlite_errorcode & 0xFF in _BROKEN else None
                raise
            if version > self._version:
                message = (
                    f"{self.path} was written by a newer freshdex. Upgrade, or set FRESHDEX_HOME to another folder."
                )
                raise FreshdexError("newer_format", message)
            self._inode = inode
            if version < self._version:
                self._broken = True
                raise Damaged(str(self.path))

    def _fill(self, connection: sqlite3.Connection) -> int:
        connection.executescript(
            "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
            f"BEGIN; {self._schema}; PRAGMA user_version = {self._version}; COMMIT"
        )
        return self._version

    def _creating(self) -> FileLock:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(f"{self.path}.lock", mode=0o600)

    def _inode_now(self) -> int | None:
        """None if the file is gone, or was emptied, which an open connection would not notice."""
        found = _stat(self.path)
        return found.st_ino if found and found.st_size else None

    def _companions(self) -> list[int | None]:
        """SQLite keeps these files for as long as any connection is open."""
        return [found.st_ino if (found := _stat(f"{self.path}{suffix}")) else None for suffix in _COMPANIONS]


def _stat(path: Path | str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except FileNotFoundError:
        return None


def select(connection: sqlite3.Connection, sql: str, values: Sequence[Any], *first: Any) -> Iterator[Any]:
    """The rows of a statement whose `{}` stands for any number of values."""
    for at in range(0, len(values), _PARAMETERS):
        some = values[at : at + _PARAMETERS]
        yield from connection.execute(sql.format(",".join("?" * len(some))), (*first, *some))
