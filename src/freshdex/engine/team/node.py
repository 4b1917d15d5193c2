"""What a node's threads share: its models, the database, and a store for each repository."""

import logging
import re
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.settings import Settings
from freshdex.core.spelling import real_path
from freshdex.indexing.scheduler import EmbeddingScheduler
from freshdex.store.postgres.database import Database
from freshdex.store.postgres.records import State
from freshdex.store.postgres.store import PostgresStore
from freshdex.workspace import remote

POLL_SECONDS = 1.0  # a replica passes on no notification, and a worker that dies sends none
CLOSE_SECONDS = 1.5  # for threads to end, out of the time allowed for a stop
HIDDEN = "<a path on the server>"

_PATH = re.compile(r"""file://[^\s'"]*[^\s'".,:]|(?<![^\s'"(=])/[^\s'"]*[^\s'".,:]""", re.IGNORECASE)

log = logging.getLogger("freshdex.team")


class Node:
    def __init__(self, scheduler: EmbeddingScheduler) -> None:
        self.scheduler = scheduler
        self.database = Database(self.settings.store.url)
        self.folder = Path(real_path(system.state_dir()), "team")
        self.stop = threading.Event()
        self._stores: dict[str, PostgresStore] = {}
        self._threads: list[threading.Thread] = []
        self._starting = threading.Lock()

    @property
    def settings(self) -> Settings:
        return self.scheduler.models.settings

    def store(self, key: str) -> PostgresStore:
        store = self._stores.get(key) or PostgresStore(self.database, key, self.folder / key / "keywords")
        return self._stores.setdefault(key, store)

    def clone_folder(self, state: State) -> Path:
        return self.folder / state.key / "clone"

    def local_keys(self) -> list[str]:
        """The keys of the repositories that have anything on this machine."""
        return [folder.name for folder in self.folder.glob("*")]

    def drop(self, key: str) -> None:
        self._stores.pop(key, None)
        system.remove_tree(self.folder / key)

    def scrub(self, text: str, urls: Sequence[str] = ()) -> str:
        """`text` with no credential and no path of this machine, fit for any caller and for the database."""
        local = [url[len("file://") :] for url in urls if url.lower().startswith("file://")]
        for path in (str(self.folder.parent), self.settings.embedding.model, self.settings.rerank.model, *local):
            if path.startswith("/"):  # these may hold spaces, where the pattern would stop
                text = text.replace(path, "/path")
        return _PATH.sub(HIDDEN, remote.redact(text)).replace("\0", "").encode(errors="replace").decode()

    def repeat(self, name: str, step: Callable[[], object]) -> None:
        """Runs `step` on a thread of its own: again at once if it did something, else after a pause."""

        def loop() -> None:
            last_error = ""
            while not self.stop.is_set():
                worked: object = False
                try:
                    worked, last_error = step(), ""
                except Exception as error:  # the node is of no use without this thread
                    message = self.scrub(str(error))
                    if message != last_error and not self.stop.is_set():
                        log.warning("%s", message, exc_info=not isinstance(error, FreshdexError))
                    last_error = message
                if not worked:
                    self.stop.wait(POLL_SECONDS)

        self.start(name, loop)

    def start(self, name: str, work: Callable[[], None]) -> None:
        """Runs `work` on a thread that `close` waits for."""
        started = threading.Thread(target=work, name=f"freshdex-{name}", daemon=True)
        with self._starting:
            started.start()
            self._threads = [thread for thread in (*self._threads, started) if thread.is_alive()]

    def close(self) -> None:
        self.stop.set()
        deadline = time.monotonic() + CLOSE_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self.database.close()
