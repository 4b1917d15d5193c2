"""The store that a team shares. PostgreSQL does the storage, the locking and the replication."""

from importlib.util import find_spec

from freshdex.core.errors import FreshdexError

if find_spec("psycopg") is None:
    raise FreshdexError(
        "bad_settings", "store.url is set, but the PostgreSQL driver is missing. Install 'freshdex[postgres]'."
    )
