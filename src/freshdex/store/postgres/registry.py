"""The team's list of repositories, and the requests that any node may leave in it for the workers."""

import secrets
from collections.abc import Callable, Sequence

from freshdex.core.records import INDEX_FORMAT
from freshdex.store.postgres.database import Database, Lock
from freshdex.store.postgres.records import Records, State, state_of, states


def registered(database: Database) -> list[State]:
    with database.reading() as session:
        return sorted(states(session, "folder IS NULL"), key=lambda state: state.name.casefold())


def current(database: Database, key: str) -> State:
    """Its `id` is 0 if it has been removed."""
    with database.reading() as session:
        return state_of(session, key)


def has_path(database: Database, state: State, path: str) -> bool:
    with database.reading() as session:
        return Records(session, state).has(path)


def add(database: Database, url: str, branch: str, choose: Callable[[list[State]], tuple[State | None, str]]) -> State:
    """`choose` sees the list while nobody can change it, and gives the entry to replace, if any, and the name."""
    with database.writing() as session:
        session.rows("SELECT pg_advisory_xact_lock(%s::int, 0)", int(Lock.REGISTRY))
        old, name = choose(states(session, "folder IS NULL"))
        key = old.key if old else secrets.token_hex(10)
        session.rows(
            "INSERT INTO repositories AS old (key, format, name, url, branch, asked) VALUES (%s, %s, %s, %s, %s, 1)"
            " ON CONFLICT (key) DO UPDATE SET name = excluded.name, url = excluded.url, asked = old.asked + 1",
            key,
            INDEX_FORMAT,
            name,
            url,
            branch,
        )
        return states(session, "key = %s", key)[0]


def request_fetch(database: Database, state: State, *, force: bool = False, reread: Sequence[str] = ()) -> None:
    """Has a worker fetch and reconcile now. The files in `reread` are read even if they look unchanged."""
    with database.writing() as session:
        forced = "asked + 1" if force else "forced"
        sql = f"UPDATE repositories SET asked = asked + 1, forced = {forced}, model_error = '' WHERE id = %s"
        session.rows(sql, state.id)
        Records(session, state).restamp(dict.fromkeys(reread, ""))


def report_models(database: Database, state: State, error: str) -> None:
    """Records why vectors or summaries are not being made, for every node to report. Empty once they are."""
    if error != state.model_error:
        with database.writing() as session:
            session.rows("UPDATE repositories SET model_error = %s WHERE id = %s", error, state.id)
