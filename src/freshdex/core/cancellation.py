"""Lets slow work notice that its caller has gone. The front end binds an event, and the work checks it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from freshdex.core.errors import FreshdexError

if TYPE_CHECKING:
    from threading import Event

T = TypeVar("T")

POLL_SECONDS = 0.2  # how often waiting code checks for cancellation

_event: ContextVar[Event | None] = ContextVar("cancelled", default=None)


class Cancelled(FreshdexError):
    def __init__(self) -> None:
        super().__init__("service", "The request was cancelled.")


@contextmanager
def bind(cancelled: Event | None) -> Iterator[None]:
    """Within the block, on this thread or in this task, `check` raises once `cancelled` is set."""
    token = _event.set(cancelled)
    try:
        yield
    finally:
        _event.reset(token)


def run(work: Callable[[], T], cancelled: Event | None) -> T:
    with bind(cancelled):
        check()
        return work()


def current() -> Event | None:
    """The event to pass to `run` on a thread that does part of this work."""
    return _event.get()


def requested() -> bool:
    event = _event.get()
    return event is not None and event.is_set()


def check() -> None:
    if requested():
        raise Cancelled
