"""Work on the indexes on this machine as a whole."""

from contextlib import closing, suppress
from pathlib import Path

from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.indexing import leases
from freshdex.store import Damaged
from freshdex.store.sqlite.cache import Cache
from freshdex.store.sqlite.store import SqliteStore, folder_of, stored_indexes
from freshdex.workspace import roots


def adopt_sibling(root: Path, store: SqliteStore) -> bool:
    """Starts a new index from the root's first copy, or another worktree's, where one is complete and idle."""
    state = system.state_dir()
    for sibling in [root, *roots.siblings(root)] if store.copy else roots.siblings(root):
        with closing(SqliteStore(state, sibling)) as other:
            if store.adopt(other):
                return True
    return False


def delete_indexes(root: Path) -> None:
    state = system.state_dir()
    for copy in {0, *(copy for stored, copy in stored_indexes(state) if stored == root)}:
        SqliteStore(state, root, copy).delete()


def clean() -> tuple[list[str], int]:
    """Drops the indexes of folders that are gone, spare copies, and the vectors that no index has held for 30 days."""
    state, dropped = system.state_dir(), set[str]()
    for root, copy in stored_indexes(state):
        with closing(SqliteStore(state, root, copy)) as store:
            with suppress(Damaged):
                store.touch_cache()
            if not root.is_dir():
                store.delete()
                dropped.add(str(root))
            elif copy:
                with leases.unused(root, copy) as free:
                    if free:
                        store.delete()
        (folder_of(state, root, copy) / "records.sqlite.damaged").unlink(missing_ok=True)
    cache = Cache(state)
    with closing(cache.database):
        return sorted(dropped), cache.drop_unused()


def check_indexes() -> list[str]:
    state, problems = system.state_dir(), []
    for root, copy in stored_indexes(state):
        with closing(SqliteStore(state, root, copy)) as store:
            try:
                store.totals()
            except Damaged:
                problems.append(f"The index of {root} is damaged or in an old format. The next search rebuilds it.")
            except FreshdexError as error:
                problems.append(str(error))
        if not root.is_dir():
            problems.append(f"{root} is gone, but still has an index. `freshdex clean` drops it.")
    return list(dict.fromkeys(problems))
