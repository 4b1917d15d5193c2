"""Which worker is fetching which repository. A worker's claims share one connection, however many fetches wait."""

import threading
from contextlib import ExitStack, suppress

from freshdex.core.errors import FreshdexError
from freshdex.store.postgres.database import Database, Lock, Session


class FetchClaims:
    """They only keep workers from repeating each other's work: all are lost, unnoticed, if the connection ends."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._connection = ExitStack()
        self._session: Session | None = None
        self._claimed: set[int] = set()

    def take(self, repo: int) -> bool:
        with self._lock:
            try:
                if self._session is None:
                    self._session = self._connection.enter_context(self._database.locked(Lock.CLAIM))
                assert self._session  # nobody else takes a lock on our connection's own id
                if self._session.rows("SELECT pg_try_advisory_lock(%s::int, %s::int)", int(Lock.FETCH), repo)[0][0]:
                    self._claimed.add(repo)
                return repo in self._claimed
            except FreshdexError:
                self._claimed.clear()
                raise
            finally:
                self._close_if_unused()

    def release(self, repo: int) -> None:
        with self._lock:
            if self._session and repo in self._claimed:
                self._claimed.remove(repo)
                with suppress(FreshdexError):  # the connection has ended, and the claim with it
                    self._session.rows("SELECT pg_advisory_unlock(%s::int, %s::int)", int(Lock.FETCH), repo)
            self._close_if_unused()

    def _close_if_unused(self) -> None:
        if not self._claimed:
            self._session = None
            self._connection.close()


def last_write(database: Database, repo: int) -> object:
    """A value that changes whenever a worker applies any part of a fetch, or finds that it has nothing to apply."""
    with database.reading() as session:
        sql = "SELECT fetched_at::text, commit, applying, clone, generation FROM repositories WHERE id = %s"
        return session.rows(sql, repo)
