"""Real PostgreSQL servers for tests. Import the `server` and `url` fixtures.

FRESHDEX_TEST_PG_BIN names the folder of the server's programs, from which throw-away servers are started on loopback.
Or FRESHDEX_TEST_PG_URL names a server with pgvector, where databases may be made; tests that restart one then skip.
"""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

PASSWORD = "pg-secret-4f1c"


def lacking(what):
    """Skips the test, except in CI, where nothing may be missing."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def sql(url, statement, *values):
    import psycopg

    with psycopg.connect(url, autocommit=True, options="-c search_path=freshdex,public") as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


def cut_locks(url):
    """Ends every connection to this database that holds an advisory lock."""
    here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    sql(url, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory' AND {here}")


def with_database(url, name):
    from psycopg.conninfo import make_conninfo

    return make_conninfo(url, dbname=name)


class Server:
    """A primary, or a streaming replica of one. PostgreSQL refuses to run as root, so root runs it as nobody."""

    def __init__(self, primary=None, settings="fsync = off\nshared_buffers = 64MB"):
        self.programs = Path(os.environ["FRESHDEX_TEST_PG_BIN"])
        self._user = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        self._folder = Path(tempfile.mkdtemp(prefix="freshdex-pg-", dir="/tmp"))
        self._data, self.port = self._folder / "data", free_port()
        self.url = f"postgresql://freshdex:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        if self._user:
            os.chown(self._folder, 65534, 65534)
        if primary:
            self.run("pg_basebackup", "-d", primary.url, "-D", self._data, "-R", "--checkpoint=fast", "--no-sync")
        else:
            (self._folder / "password").write_text(PASSWORD)
            (self._folder / "password").chmod(0o644)
            options = ("-U", "freshdex", "--pwfile=password", "-A", "password", "-E", "UTF8", "--locale=C", "--no-sync")
            self.run("initdb", "-D", self._data, *options)
        with (self._data / "postgresql.conf").open("a") as file:
            file.write(f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
            file.write(
                f"hot_standby_feedback = on\nwal_retrieve_retry_interval = 200\nwal_keep_size = 512\n{settings}\n"
            )
        self.start()

    def start(self):
        self.run("pg_ctl", "start", "-w", "-D", self._data, "-l", self._folder / "log")

    def stop(self, mode="fast"):
        """In the mode "immediate", it stops as in a crash."""
        self.run("pg_ctl", "stop", "-w", "-D", self._data, "-m", mode)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if (self._data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def run(self, program, *args):
        command = [self.programs / program, *args]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._user)
        assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def own_server(**options):
    if not os.environ.get("FRESHDEX_TEST_PG_BIN"):
        lacking("PostgreSQL's programs, with pgvector: set FRESHDEX_TEST_PG_BIN to their folder")
    with Server(**options) as started:
        yield started


@contextmanager
def database(server):
    name = f"freshdex_test_{secrets.token_hex(6)}"
    sql(server, f"CREATE DATABASE {name}")
    try:
        yield with_database(server, name)
    finally:
        sql(server, f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="module")
def server():
    """The URL of a server on which databases may be made."""
    if given := os.environ.get("FRESHDEX_TEST_PG_URL"):
        yield given
    elif os.environ.get("FRESHDEX_TEST_PG_BIN"):
        with Server() as started:
            yield started.url
    else:
        lacking("PostgreSQL with pgvector: set FRESHDEX_TEST_PG_BIN or FRESHDEX_TEST_PG_URL")


@pytest.fixture
def url(server):
    """An empty database."""
    with database(server) as made:
        yield made
