"""The processes in which a query parses text. They are its own, so that no save waits behind it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from freshdex.core.settings import IndexSettings
from freshdex.parsing.pool import ParsePool


@dataclass(frozen=True)
class Workers:
    pool: ParsePool
    settings: IndexSettings

    def map(self, task: str, jobs: Iterable[tuple[Any, ...]]) -> Iterator[Any]:
        """As `ParsePool.map`. A job may be two versions of a file, or a parse and a search."""
        return self.pool.map(task, jobs, 2 * self.settings.parse_seconds)
