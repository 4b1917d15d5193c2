"""/metrics, in Prometheus's text format. Only a team's node has it."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from fastapi import FastAPI, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from freshdex.core.errors import FreshdexError
from freshdex.service.runtime import Runtime

if TYPE_CHECKING:
    from freshdex.engine.team.team import Team

BOUNDS = ("0.01", "0.025", "0.05", "0.1", "0.3", "1.0", "3.0", "10.0", "+Inf")  # seconds

# Labels hold only routes and repositories' names, in which nothing needs escaping.
Sample = tuple[str, float]  # what follows the metric's name, and its value


def measured(guarded: ASGIApp, app: FastAPI, runtime: Runtime) -> ASGIApp:
    """Adds the route to `app`, and counts the requests to `guarded`, refused ones too."""
    if not (team := runtime.service.team):
        return guarded
    requests, times = Counter[str](), dict[str, float]()

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        lines = [
            *_family("requests_total", "counter", "HTTP requests answered.", requests.items()),
            *_family("request_seconds", "histogram", "Time to answer an HTTP request.", times.items()),
            *await runtime.in_thread(lambda: list(_of_index(team))),
        ]
        return Response("".join(lines), media_type="text/plain; version=0.0.4")

    routes = {getattr(route, "path", "") for route in app.routes}

    async def measure(scope: Scope, receive: Receive, send: Send) -> None:
        began, route = time.perf_counter(), scope["path"] if scope["path"] in routes else "other"

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                took, label = time.perf_counter() - began, f'route="{route}"'
                requests[f'{{{label},status="{message["status"]}"}}'] += 1
                added = {f'_bucket{{{label},le="{at}"}}': float(took <= float(at)) for at in BOUNDS}
                for name, value in (added | {f"_sum{{{label}}}": took, f"_count{{{label}}}": 1}).items():
                    times[name] = times.get(name, 0) + value
            await send(message)

        await guarded(scope, receive, sending)

    return measure


def _of_index(team: Team) -> Iterator[str]:
    try:
        found, up = team.survey(), 1
    except FreshdexError:
        found, up = [], 0
    yield from _family("database_up", "gauge", "Whether this node can read the database.", [("", up)])
    tokens = max((status.tokens_sent for status, _ in found), default=0)
    yield from _family("tokens_sent_total", "counter", "Tokens this node sent to its provider.", [("", tokens)] * up)
    labels = [f'{{repo="{status.repo}"}}' for status, _ in found]
    for name, about, values in (
        ("files", "Files indexed.", [each.total_files for each, _ in found]),
        ("chunks", "Chunks indexed.", [each.indexed_chunks for each, _ in found]),
        ("vector_coverage", "The share of chunks with a vector.", [each.vector_coverage for each, _ in found]),
        (
            "pending",
            "Whether text is still to be indexed.",
            [each.status not in ("ready", "error") for each, _ in found],
        ),
        ("error", "Whether fetching, indexing or embedding last failed.", [bool(each.error) for each, _ in found]),
        ("fetch_age_seconds", "Time since a worker last finished with it.", [age for _, age in found]),
    ):
        yield from _family(f"repository_{name}", "gauge", about, zip(labels, map(float, values), strict=True))


def _family(name: str, kind: str, about: str, samples: Iterable[Sample]) -> Iterator[str]:
    yield f"# HELP freshdex_{name} {about}\n# TYPE freshdex_{name} {kind}\n"
    yield from (f"freshdex_{name}{rest} {value:.12g}\n" for rest, value in samples)
