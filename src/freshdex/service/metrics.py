"""/metrics, for Prometheus. Only a team's node has it, and loads this module."""

import time
from collections.abc import Callable, Iterator, Sequence

import prometheus_client as prometheus
from fastapi import FastAPI, Response
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from freshdex.core.errors import FreshdexError
from freshdex.core.results import Status
from freshdex.service.runtime import Runtime

BUCKET_SECONDS = (0.01, 0.025, 0.05, 0.1, 0.3, 1.0, 3.0, 10.0)

# Each repository's status, and the seconds since a worker last finished with it.
Survey = Callable[[], Sequence[tuple[Status, float]]]

_REPOSITORY_GAUGES: tuple[tuple[str, str, Callable[[Status, float], float]], ...] = (
    ("files", "Files indexed.", lambda status, age: status.total_files),
    ("chunks", "Chunks indexed.", lambda status, age: status.indexed_chunks),
    ("vector_coverage", "The share of chunks with a vector.", lambda status, age: status.vector_coverage),
    ("pending", "Whether text is still to be indexed.", lambda status, age: status.status not in ("ready", "error")),
    ("error", "Whether fetching, indexing or embedding last failed.", lambda status, age: bool(status.error)),
    ("fetch_age_seconds", "Time since a worker last finished with it.", lambda status, age: age),
)


def measured(guarded: ASGIApp, app: FastAPI, runtime: Runtime, survey: Survey) -> ASGIApp:
    """Adds the route to `app`, and counts the requests to `guarded`, refused ones too."""
    prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]  # they would add a series for each one
    registry = prometheus.CollectorRegistry()
    requests = prometheus.Counter(
        "freshdex_requests", "HTTP requests answered.", ["route", "status"], registry=registry
    )
    seconds = prometheus.Histogram(
        "freshdex_request_seconds",
        "Time to answer an HTTP request.",
        ["route"],
        registry=registry,
        buckets=BUCKET_SECONDS,
    )
    registry.register(_IndexCollector(survey))

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        text = await runtime.in_thread(lambda: prometheus.generate_latest(registry))
        return Response(text, media_type=prometheus.CONTENT_TYPE_PLAIN_0_0_4)

    routes = {getattr(route, "path", "") for route in app.routes}

    async def measure(scope: Scope, receive: Receive, send: Send) -> None:
        began, route = time.perf_counter(), scope["path"] if scope["path"] in routes else "other"

        async def count_and_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                requests.labels(route, message["status"]).inc()
                seconds.labels(route).observe(time.perf_counter() - began)
            await send(message)

        await guarded(scope, receive, count_and_send)

    return measure


class _IndexCollector:
    """Reads the database at each scrape."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey

    def collect(self) -> Iterator[prometheus.Metric]:
        try:
            repositories, up = self._survey(), True
        except FreshdexError:
            repositories, up = [], False
        yield GaugeMetricFamily("freshdex_database_up", "Whether this node can read the database.", up)

        tokens = max((status.tokens_sent for status, _ in repositories), default=0) if up else None
        yield CounterMetricFamily("freshdex_tokens_sent", "Tokens this node sent to its provider.", tokens)

        for name, description, value_of in _REPOSITORY_GAUGES:
            gauge = GaugeMetricFamily(f"freshdex_repository_{name}", description, labels=["repo"])
            for status, age in repositories:
                gauge.add_metric([status.repo], value_of(status, age))
            yield gauge
