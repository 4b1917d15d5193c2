"""Names, types, members and expressions are each defined by the others. Their modules reach upwards through here."""

import time
from typing import Any

from freshdex.languages.base import Span
from freshdex.queries.graph import inference, members, results, variables
from freshdex.queries.graph.file import File
from freshdex.queries.graph.project import Project
from freshdex.queries.graph.values import Usage, Value, Values
from freshdex.queries.source import Source

MAX_USES = 30_000  # that one query resolves, which takes several seconds
_MAX_SECONDS = 15  # of CPU time, for generated code in which each use is slow


class Resolver:
    """It serves one query on one repository."""

    def __init__(self, source: Source, max_uses: int | None = None) -> None:
        self.project = Project(source)
        self.answers: dict[tuple[Any, ...], tuple[Any, ...]] = {}  # see memo.py
        self.depth = 0
        self.unread: set[str] = set()  # the files that hold uses past the limit
        self._uses_left = max_uses or MAX_USES
        self._deadline = time.thread_time() + _MAX_SECONDS

    def may_resolve(self, file: File) -> bool:
        """Counts one more use against the limits."""
        self._uses_left -= 1
        is_within = self._uses_left >= 0 and time.thread_time() < self._deadline
        if not is_within:
            self.unread.add(file.path)
        return is_within

    def member(self, value: Value, name: str, usage: Usage, user: File) -> Values:
        return members.member(self, value, name, usage, user.language)

    def contents(self, values: Values) -> Values:
        return variables.contents(self, values)

    def call(self, callee: Value, file: File) -> Values:
        return results.call(self, callee, file, [])

    def evaluate(self, file: File, span: Span) -> Values:
        return inference.evaluate(self, file, span)

    def refer(self, file: File, end: int, usage: Usage) -> Values:
        return inference.refer(self, file, end, usage)
