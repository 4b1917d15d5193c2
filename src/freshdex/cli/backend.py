"""Who does a command's work, the service or this process."""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, TypeAlias

from freshdex.cli import output
from freshdex.client import Remote
from freshdex.client.wire import Unresponsive
from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.settings import Settings
from freshdex.workspace import config

if TYPE_CHECKING:
    from freshdex.engine.engine import Engine

Backend: TypeAlias = "Engine | Remote"
_WITHOUT_SERVICE = "Working without the service, which is slower."
_QUICK_SECONDS = 0.5  # work that ends sooner gets no progress bar, and does not load the library that draws one


def load_settings(args: Namespace) -> Settings:
    return config.load({"service.url": ""} if getattr(args, "no_service", False) else None)


def use(args: Namespace, settings: Settings, work: Callable[[Backend], int]) -> int:
    """Runs `work`, which prints its own results, so that they are out before an engine takes its time to close."""
    if hung := getattr(args, "service_hangs", False):
        output.say(f"{Unresponsive()}\n{_WITHOUT_SERVICE}")
    elif not args.no_service:
        remote = Remote(settings)
        try:
            return work(remote)
        except FreshdexError as error:
            hung = isinstance(error, Unresponsive)
            if error.code != "service" or settings.service.url or (not hung and remote.health()):
                raise
            output.say(f"{error.message}\n{_WITHOUT_SERVICE}")

    system.limit_blas_threads()
    from freshdex.engine.engine import Engine

    with closing(Engine(settings, isolated=hung)) as engine:
        return work(engine)


@contextmanager
def progress(backend: Backend, where: Where, *, vectors: bool) -> Iterator[None]:
    """Shows progress bars on a terminal while the body waits for an index."""
    if not sys.stderr.isatty():
        yield
        return
    from threading import Event, Thread

    done = Event()

    def show() -> None:
        if done.wait(_QUICK_SECONDS):
            return
        from freshdex.cli.bars import follow

        follow(lambda: backend.status(where), done, vectors=vectors)

    thread = Thread(target=show, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join(2)
