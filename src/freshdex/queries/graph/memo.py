"""Remembers answers for the length of a query. That also ends the circles that definitions can form."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from freshdex.queries.graph.values import UNKNOWN

MAX_DEPTH = 60  # of questions that wait for one another. Each takes up to twelve of Python's 1,000 frames.

F = TypeVar("F", bound=Callable[..., tuple[Any, ...]])


def remembered(function: F) -> F:
    """For a function from a resolver and hashable arguments to a tuple. If it comes to ask itself, it gets none."""

    @wraps(function)
    def remembering(resolver: Any, *arguments: Any) -> tuple[Any, ...]:
        key = function, *arguments
        answer: tuple[Any, ...] | None = resolver.answers.get(key)
        if answer is not None:
            return answer
        if resolver.depth >= MAX_DEPTH:
            return UNKNOWN if function.__annotations__["return"] == "Values" else ()

        resolver.answers[key] = ()
        resolver.depth += 1
        answer = resolver.answers[key] = function(resolver, *arguments)
        resolver.depth -= 1
        return answer

    return cast("F", remembering)
