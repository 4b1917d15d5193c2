"""Who does a command's work, the service or this process, and on which repositories."""

import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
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
_QUICK_SECONDS = 0.5  # work that ends sooner gets no progress bar, and does not load the library that draws one


def load_settings(args: Namespace) -> Settings:
    return config.load({"service.url": ""} if getattr(args, "no_service", False) else None)


def use(args: Namespace, settings: Settings, work: Callable[[Backend], int]) -> int:
    """Runs `work`, which prints its own results, so that they are out before an engine takes its time to close."""
    hung = False
    if not args.no_service:
        remote = Remote(settings)
        try:
            return work(remote)
        except FreshdexError as error:
            hung = isinstance(error, Unresponsive)
            if error.code != "service" or settings.service.url or (not hung and remote.health()):
                raise
            output.say(f"{error.message}\nWorking without the service, which is slower.")

    system.limit_blas_threads()
    from freshdex.engine.engine import Engine

    with closing(Engine(settings, isolated=hung)) as engine:
        return work(engine)


def where(args: Namespace, settings: Settings, paths: Sequence[str]) -> Where:
    if "" in paths:
        raise FreshdexError("bad_request", "A PATH is empty. Leave it out to mean this folder.")
    if settings.service.url and args.root:
        message = "service.url is set, and that service cannot see this machine's folders."
        raise FreshdexError("bad_request", f"{message} Name a repository with --repo, or add --no-service.")
    if args.repo and args.root:
        raise FreshdexError("bad_request", "Give either --root or --repo.")

    if args.repo or settings.service.url:
        return Where(tuple(paths), tuple(args.repo))
    if args.root:
        # A path that is not found from this folder is taken from the root.
        root = os.path.realpath(absolute(args.root))
        return Where(tuple(_below(root, path) for path in paths), root=root)
    return Where(tuple(map(absolute, paths or ["."])))


def absolute(path: str) -> str:
    """Not normalised: after a link, ".." does not undo the name before it."""
    if os.path.isabs(path):
        return path
    try:
        return os.getcwd() if path == "." else os.path.join(os.getcwd(), path)
    except FileNotFoundError as error:
        raise FreshdexError("bad_root", "The current folder no longer exists. Change to another.") from error


def _below(root: str, path: str) -> str:
    from_here = absolute(path)
    inside = os.path.join(os.path.realpath(from_here), "").startswith(os.path.join(root, ""))
    return from_here if inside and os.path.lexists(from_here) else path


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
