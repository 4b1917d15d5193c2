"""Connections to one database: shared between threads, checked for format, and with errors that say what to do."""

import struct
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from enum import IntEnum
from typing import Any

import psycopg
from psycopg.adapt import Dumper
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format

from freshdex.core.errors import FreshdexError
from freshdex.store import Floats
from freshdex.store.postgres.schema import MIGRATIONS

Connection = psycopg.Connection[Any]

CONNECTIONS = 16  # for transactions; each lock that is held takes one more
_DEFAULTS = {
    "application_name": "freshdex",
    "connect_timeout": 10,
    "keepalives_idle": 30,
    "keepalives_interval": 10,
    "keepalives_count": 3,
}
# Every statement here is written for an index, and must use it even in tables that were filled a second ago and
# have no statistics. The keepalives free the locks of a worker whose machine has gone, within a minute.
_SESSION_SETTINGS = """
SET jit = off; SET enable_seqscan = off; SET enable_sort = off;
SET max_parallel_workers_per_gather = 0; SET hnsw.iterative_scan = relaxed_order; SET hnsw.ef_search = 200;
SET hnsw.max_scan_tuples = 1000000; SET hnsw.scan_mem_multiplier = 16;
SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3
"""
# pgvector's types and operators are found in whichever schema holds them. The first migration step installs it in
# public if it is nowhere. As text, a regnamespace is quoted where it needs to be.
_VECTOR_SCHEMA = """
SELECT extnamespace::regnamespace::text, has_schema_privilege(extnamespace, 'USAGE'), quote_ident(current_user)
FROM pg_extension WHERE extname = 'vector'
"""


class Lock(IntEnum):
    """The first half of an advisory lock's key."""

    SCHEMA = 0x66647800
    REGISTRY = 0x66647801
    WRITER = 0x66647802  # the second half is the repository
    SUMMARIES = 0x66647803  # likewise
    CLAIM = 0x66647804  # the second half is the holder
    FETCH = 0x66647810  # the second half is the repository


class _VectorDumper(Dumper):
    """Sends an array as the parameter `%b::halfvec`, in pgvector's binary form."""

    format = Format.BINARY

    def dump(self, obj: Floats) -> bytes:
        return struct.pack(">HH", len(obj), 0) + obj.astype(">f2").tobytes()


def pack(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def unpack(data: bytes) -> str:
    return data.decode(errors="surrogatepass")


class Session:
    """One use of a connection. A read transaction sees one snapshot, so what it has read is kept in `cache`."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.began = time.monotonic()
        self.cache: dict[object, Any] = {}

    def rows(self, sql: str, *values: Any) -> list[Any]:
        with explained():
            cursor = self.connection.execute(sql, values, binary=True)
            return cursor.fetchall() if cursor.description is not None else []

    def copy(self, table: str, types: str, rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            with self.connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy:
                copy.set_types(types.split())
                for row in rows:
                    copy.write_row(row)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with explained(), self.connection.transaction():
            _check_format(self.rows("SELECT version FROM format")[0][0])
            yield


class Database:
    """Connects on first use, and again whenever the server has been restarted."""

    def __init__(self, url: str) -> None:
        try:
            options = conninfo_to_dict(url.strip())
        except (psycopg.Error, UnicodeError):
            options = {}  # the driver's complaint would quote the password
        if (
            not options
            or "@" in str(options.get("host"))
            or not set(str(options.get("port", ""))) <= set("0123456789,")
        ):
            raise FreshdexError(
                "bad_settings",
                "store.url must look like postgresql://USER:PASSWORD@HOST/DATABASE, with @ and / in a password"
                " written as %40 and %2F.",
            )

        self._options: dict[str, Any] = _DEFAULTS | options | {"client_encoding": "UTF8"}
        self._idle: list[Connection] = []
        self._connection_slots = threading.Semaphore(CONNECTIONS)
        self._local = threading.local()

    @contextmanager
    def reading(self) -> Iterator[Session]:
        """A read transaction. If this thread is already in one, it gives the same, so both see one snapshot."""
        if session := getattr(self._local, "session", None):
            yield session
            return
        with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY") as session:
            self._local.session = session
            try:
                yield session
            finally:
                self._local.session = None

    def writing(self) -> AbstractContextManager[Session]:
        return self._transaction("BEGIN")

    @contextmanager
    def locked(self, kind: Lock, number: int | None = None, wait: float = 0) -> Iterator[Session | None]:
        """A connection that holds a lock (by default, on its own process id), or None if another kept it for `wait`.

        The server frees the lock when the connection ends, so whatever is written through it is written under the lock.
        """
        try_lock = "SELECT pg_try_advisory_lock(%s::int, coalesce(%s::int, pg_backend_pid()))"
        deadline = time.monotonic() + wait
        with explained():
            session = self._check_out("BEGIN; COMMIT")
            try:
                while not (acquired := session.rows(try_lock, int(kind), number)[0][0]) and time.monotonic() < deadline:
                    time.sleep(0.02)
                yield session if acquired else None
            finally:
                self._check_in(session, "SELECT pg_advisory_unlock_all()")

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Session]:
        with self._connection_slots, explained():
            session = self._check_out(begin)
            try:
                yield session
                session.connection.commit()
            finally:
                self._check_in(session)

    def _check_out(self, begin: str) -> Session:
        """The first statement doubles as the test of an idle connection."""
        while True:
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = self._connect(), True
            try:
                # The cast fails if pgvector has moved to another schema since this connection was made.
                cursor = connection.execute(f"{begin}; SELECT version, NULL::halfvec FROM format", prepare=False)
                while cursor.nextset():
                    pass
                _check_format(cursor.fetchall()[0][0])
                return Session(connection)
            except BaseException as error:
                connection.close()
                if is_new or not isinstance(error, psycopg.Error):
                    raise

    def _check_in(self, session: Session, cleanup_sql: str = "") -> None:
        connection = session.connection
        try:
            connection.rollback()
            if cleanup_sql:
                connection.execute(cleanup_sql)
        except psycopg.Error:
            connection.close()

        if connection.closed or len(self._idle) >= CONNECTIONS:
            connection.close()
        else:
            self._idle.append(connection)

    def _connect(self) -> Connection:
        connection = psycopg.connect(autocommit=True, **self._options)
        try:
            connection.adapters.register_dumper("numpy.ndarray", _VectorDumper)
            connection.execute(_SESSION_SETTINGS)
            _set_search_path(connection)
            _migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection


def _set_search_path(connection: Connection) -> None:
    schema, usable, role = connection.execute(_VECTOR_SCHEMA).fetchone() or ("public", True, "")
    if not usable:  # the server would skip the schema in silence
        advice = f"As its owner, run GRANT USAGE ON SCHEMA {schema} TO {role}."
        raise FreshdexError("storage", f"PostgreSQL: pgvector is in a schema that this role may not use. {advice}")
    connection.execute("SELECT set_config('search_path', %s, false)", (f"freshdex, {schema}",))


def _migrate(connection: Connection) -> None:
    """Nodes that start together take turns, and all but the first find nothing left to do."""
    session = Session(connection)

    def version() -> int:
        if not session.rows("SELECT FROM pg_tables WHERE schemaname = 'freshdex' AND tablename = 'format'"):
            return 0
        return int(session.rows("SELECT version FROM format")[0][0])

    if version() >= len(MIGRATIONS):
        return
    if session.rows("SELECT current_setting('transaction_read_only')::bool")[0][0]:
        raise FreshdexError(
            "storage", "This database is read-only, and not yet set up for this version. Start a worker on the primary."
        )

    # A session lock, because a transaction that began before the wait might not see the new schema.
    session.rows("SELECT pg_advisory_lock(%s::int, 0)", int(Lock.SCHEMA))
    with connection.transaction(), connection.cursor() as cursor:
        for number, step in list(enumerate(MIGRATIONS, 1))[version() :]:
            cursor.execute(step)
            cursor.execute("UPDATE format SET version = %s", (number,))
    session.rows("SELECT pg_advisory_unlock_all()")


def _check_format(version: int) -> None:
    if version > len(MIGRATIONS):
        raise FreshdexError("newer_format", "The database was set up by a newer freshdex. Upgrade this one.")


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except psycopg.errors.ReadOnlySqlTransaction as error:
        raise FreshdexError(
            "forbidden", "This node reads from a replica, and can change nothing. Send this to a node on the primary."
        ) from error
    except psycopg.Error as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        advice = "Check that it is running, and that store.url is right."
        # InvalidSchemaName: there is no schema public to install it in.
        if "extension" in cause or isinstance(error, psycopg.errors.InvalidSchemaName):
            advice = "Install pgvector 0.8 or later, and run CREATE EXTENSION vector in this database as a superuser."
        elif isinstance(error, psycopg.errors.UndefinedObject) and "halfvec" in cause:
            advice = "Install pgvector 0.8 or later, and run ALTER EXTENSION vector UPDATE in this database."
        elif isinstance(error, psycopg.errors.InsufficientPrivilege):
            advice = "The role in store.url needs CREATE on the database, and the use of the schema freshdex."
        raise FreshdexError("storage", f"PostgreSQL: {cause}. {advice}") from error
