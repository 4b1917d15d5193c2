"""Copying, deleting, cleaning and checking the indexes on this machine."""

from contextlib import closing, suppress
from pathlib import Path

from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.indexing import leases, packages, unparsed
from freshdex.store import Damaged
from freshdex.store.sqlite.cache import Cache
from freshdex.store.sqlite.store import SqliteStore, stored_indexes
from freshdex.workspace import paths, roots


def adopt_sibling(root: Path, store: SqliteStore) -> bool:
    """Starts a new index from the root's first copy, or another worktree's, where one is complete and idle."""
    for source in [root, *roots.siblings(root)] if store.copy else roots.siblings(root):
        with closing(SqliteStore(system.state_dir(), source)) as other:
            if store.adopt(other):
                return True
    return False


def delete_indexes(root: Path) -> None:
    state = system.state_dir()
    for copy in {0, *(copy for stored_root, copy in stored_indexes(state) if stored_root == root)}:
        SqliteStore(state, root, copy).delete()


def clean() -> tuple[list[str], int]:
    """Drops the indexes of folders that are gone and of dependencies, spare copies, and vectors unused for 30 days.

    Returns those folders, and the number of vectors. While a damaged index may need any vector, none is dropped.
    """
    state, vanished_roots, usage_known = system.state_dir(), set[str](), True
    for root, copy in stored_indexes(state):
        with closing(SqliteStore(state, root, copy)) as store:
            readable = store.clean()

            if paths.is_gone(root):
                store.delete()
                vanished_roots.add(str(root))
            elif root == packages.root():
                store.delete()
            elif copy:
                with leases.unused(root, copy) as is_unused:
                    if is_unused:
                        store.delete()
            elif not readable:
                usage_known = False

    cache = Cache(state)
    with closing(cache.database):
        return sorted(vanished_roots), cache.drop_unused() if usage_known else 0


def unparsed_source(root: Path) -> list[str] | None:
    """None if the root has no index that can be read."""
    state = system.state_dir()
    if (root, 0) not in stored_indexes(state):
        return None
    with closing(SqliteStore(state, root)) as store, suppress(FreshdexError):
        return unparsed.notes(store.parse_counts())
    return None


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
        if paths.is_gone(root):
            problems.append(f"{root} is gone, but still has an index. `freshdex clean` drops it.")
    return list(dict.fromkeys(problems))
