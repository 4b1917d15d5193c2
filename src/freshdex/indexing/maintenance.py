"""Work on the indexes on this machine as a whole."""

from contextlib import closing, suppress
from pathlib import Path

from freshdex import config
from freshdex.model import FreshdexError
from freshdex.store import Damaged
from freshdex.store.local.cache import Cache
from freshdex.store.local.store import LocalStore, folder_of, stored_roots
from freshdex.workspace import roots


def adopt_sibling(root: Path, store: LocalStore) -> bool:
    """Starts a new worktree's index from another worktree's, where one is complete and idle."""
    state = config.state_dir()
    for sibling in roots.siblings(root):
        with closing(LocalStore(state, sibling)) as other:
            if store.adopt(other):
                return True
    return False


def clean() -> tuple[list[str], int]:
    """Drops the indexes of folders that are gone, and the vectors that no index has held for 30 days."""
    state, dropped = config.state_dir(), []
    for root in stored_roots(state):
        with closing(LocalStore(state, root)) as store:
            with suppress(Damaged):
                store.touch_cache()
            if not root.is_dir():
                store.delete()
                dropped.append(str(root))
        (folder_of(state, root) / "records.sqlite.damaged").unlink(missing_ok=True)
    cache = Cache(state)
    with closing(cache.database):
        return dropped, cache.drop_unused()


def check_indexes() -> list[str]:
    state, problems = config.state_dir(), []
    for root in stored_roots(state):
        with closing(LocalStore(state, root)) as store:
            try:
                store.totals()
            except Damaged:
                problems.append(f"The index of {root} is damaged or in an old format. The next search rebuilds it.")
            except FreshdexError as error:
                problems.append(str(error))
        if not root.is_dir():
            problems.append(f"{root} is gone, but still has an index. `freshdex clean` drops it.")
    return problems
