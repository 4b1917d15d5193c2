"""The service, with the methods of an Engine."""

import json
import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from freshdex import __version__
from freshdex.api.query import FILTERS, MAX_WAIT_SECONDS, Query
from freshdex.client import environment, launch
from freshdex.client.wire import DETAIL_HEADER, Address, Reply, Request, Unresponsive, exchange, responds
from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.results import DetailedResults, FileInfo, Results, Status
from freshdex.core.settings import SECRETS, Settings
from freshdex.workspace import config

ANSWER_SECONDS = 120.0  # beyond any wait that was asked for
RECHECK_SECONDS = 0.5  # for a service that hung before to show that it is back
RETRY_SECONDS = (0.02, 0.1, 0.5)
_CLIENT_SETTINGS = ("service.url", "service.token")


def fingerprints(settings: Settings, keys: Iterable[str], *, secrets: bool = True) -> dict[str, str]:
    """32 bits for each of these settings: enough to tell that two sides differ, too few to give a value away."""
    checksums = {}
    for key in keys:
        spec = config.known_keys().get(key)
        if spec and key not in _CLIENT_SETTINGS and (secrets or not (spec.name in SECRETS or key == "store.url")):
            section, _, name = key.partition(".")
            checksums[key] = f"{zlib.crc32(ascii(getattr(getattr(settings, section), name)).encode()):x}"
    return checksums


def in_work_tree(path: str) -> bool:
    real = Path(os.path.realpath(path))
    return any(os.path.exists(folder / ".git") for folder in (real, *real.parents))


def is_busy(status: Status) -> bool:
    return status.status in ("initializing", "indexing") or status.embedding


def quote(text: str) -> str:
    """Text for a URL or a header. A path keeps its bytes, valid UTF-8 or not."""
    return "".join(chr(byte) if byte < 128 and chr(byte).isalnum() else f"%{byte:02X}" for byte in os.fsencode(text))


class Remote:
    """Holds no connection, so threads may share it and the service may restart between any two calls."""

    def __init__(self, settings: Settings, *, stand_in: bool = False) -> None:
        """If this user's service hangs, a call raises Unresponsive; or with `stand_in`, goes to a second service."""
        self.settings, self._stand_in = settings, stand_in
        self._url = Address(url=settings.service.url, token=settings.service.token) if settings.service.url else None
        overrides = fingerprints(settings, config.overrides(), secrets=not self._url)
        self._headers = {
            "Freshdex-Version": __version__,
            "Freshdex-Overrides": ",".join(f"{key}={value}" for key, value in overrides.items()),
        }
        if not self._url:
            variables = environment.fingerprints().items()
            self._headers[environment.HEADER] = ",".join(f"{name}={value}" for name, value in variables)

    def ask(self, query: Query) -> Results:
        body = vars(query.where) | query.values()
        if self._url and query.globs:  # that service may be on another system
            from freshdex.core import globs

            body["globs"] = globs.readings(query.globs)
        body["filters"] = {name: body.pop(name) for name in FILTERS}
        if query.operation.path_description:
            body["path"], *body["paths"] = query.where.paths or (".",)
        if query.wait is not None and query.wait >= MAX_WAIT_SECONDS:
            body["wait"] = None

        timeout = None if body["wait"] is None else body["wait"] + ANSWER_SECONDS
        headers = self._clone_header(query.where) | ({DETAIL_HEADER: "1"} if query.detail else {})
        request = Request("POST", query.operation.route, json.dumps(body).encode(), headers, timeout)
        reply = self.send(request, query.where).json()
        return (DetailedResults if "details" in reply else Results).from_dict(reply)

    def index(self, where: Where, *, force: bool = False) -> list[Status]:
        reply = self.call("POST", "/index", vars(where) | {"force_reindex": bool(force)}, timeout=None, about=where)
        return list(map(Status.from_dict, reply["repositories"]))

    def status(self, where: Where) -> list[Status]:
        return list(map(Status.from_dict, self.call("GET", "/_/status?" + _parameters(where), about=where)))

    def follow_index(self, where: Where, *, force: bool = False) -> Iterator[list[Status]]:
        """Starts or joins a run, and yields its state every so often until it is done."""
        last_coverage = None
        while True:
            statuses = self.index(where, force=force and last_coverage is None)
            yield statuses
            if not any(map(is_busy, statuses)):
                return

            for statuses in self.follow_status(where):
                yield statuses

            # If the service was restarted meanwhile, it has forgotten that it was asked to make vectors.
            coverage = sum(status.vector_coverage for status in statuses)
            vectors_pending = any(
                status.model and status.vector_coverage < 1 and not status.error for status in statuses
            )
            if not vectors_pending or (last_coverage is not None and coverage <= last_coverage):
                return
            last_coverage = coverage

    def follow_status(self, where: Where) -> Iterator[list[Status]]:
        """Yields the state every so often until there is no more work. It starts no model."""
        began = time.monotonic()
        while True:
            statuses = self.status(where)
            yield statuses
            if not any(map(is_busy, statuses)):
                return
            time.sleep(min(0.01 + (time.monotonic() - began) / 20, 0.25))

    def files(self, where: Where, *, skipped: bool = False) -> list[FileInfo]:
        reply = self.call("GET", f"/files?skipped={bool(skipped)}&{_parameters(where)}", timeout=None, about=where)
        return list(map(FileInfo.from_dict, reply["files"]))

    def estimate(self, where: Where) -> tuple[int, int]:
        reply = self.call("POST", "/_/estimate", vars(where), timeout=None, about=where)
        return reply["inputs"], reply["tokens"]

    def clean(self) -> tuple[list[str], int]:
        reply = self.call("POST", "/_/clean", timeout=None)
        return reply["roots"], reply["vectors"]

    def repos(self) -> list[dict[str, Any]]:
        return list(self.call("GET", "/repos")["repos"])

    def add_repo(
        self, source: str, name: str | None = None, *, branch: str | None = None, discover: bool = False
    ) -> dict[str, Any]:
        body = {"source": source, "name": name, "branch": branch, "discover": discover}
        return dict(self.call("POST", "/repos", body, timeout=None))

    def remove_repo(self, name: str) -> dict[str, Any]:
        return dict(self.call("DELETE", f"/repos/{quote(name)}"))

    def ui_url(self, where: Where) -> str:
        """A link that signs one browser in to the page. This machine's service opens a loopback port for it."""
        reply = self.call("POST", "/_/ui", vars(where), about=where)
        base = self._url.url.strip().rstrip("/") if self._url else reply["url"]
        return f"{base}/#{reply['fragment']}"

    def health(self) -> dict[str, Any] | None:
        """What the service says of itself, or None if none answers. Never starts one."""
        address = self._url or launch.locate()
        try:
            return exchange(address, Request("GET", "/health", b"", self._headers, 10.0)).json() if address else None
        except (OSError, Unresponsive):
            return None

    def call(
        self,
        method: str,
        target: str,
        body: Any = None,
        *,
        timeout: float | None = ANSWER_SECONDS,
        about: Where | None = None,
    ) -> Any:
        data = b"" if body is None else json.dumps(body).encode()
        headers = self._clone_header(about) if about else {}
        return self.send(Request(method, target, data, headers, timeout)).json()

    def _clone_header(self, where: Where, folder: str = "") -> dict[str, str]:
        """A header that lets a team's node tell which of its repositories this machine's paths are in."""
        if not self._url or where.repos:
            return {}
        from freshdex.core import origins

        path = next(filter(os.path.isabs, (*where.paths, where.root or "")), None)
        try:
            return {origins.HEADER: origins.clone_at(folder or os.getcwd(), path).to_header()}
        except FileNotFoundError:  # the current folder is gone
            return {}

    def send(self, request: Request, warm: Where | None = None) -> Reply:
        request = request._replace(headers=self._headers | request.headers)
        if self._url:
            if folder := request.headers.get("Freshdex-Folder"):
                from urllib.parse import unquote

                request.headers.update(self._clone_header(Where(), unquote(folder, errors="surrogateescape")))
            try:
                return exchange(self._url, request)
            except OSError as error:
                message = f"No answer from {self._url.url}: {error.strerror or error}. Check service.url."
                raise FreshdexError("service", message) from error

        try:
            if self._stand_in and launch.locate(launch.STAND_IN) and (usual := launch.locate()):
                with suppress(OSError):
                    if not responds(usual, RECHECK_SECONDS):
                        raise Unresponsive
            return self._send_local(request, warm, launch.SERVICE)
        except Unresponsive:
            if not self._stand_in:
                raise
        return self._send_local(request, warm, launch.STAND_IN)

    def _send_local(self, request: Request, warm: Where | None, name: str) -> Reply:
        for pause in (*RETRY_SECONDS, 0):
            try:
                address = launch.locate(name) or launch.start(warm, name)
                reply = exchange(address, request, lambda: launch.loading(name))
                if reply.status != 503:  # it is stopping, perhaps to give way to our version
                    return reply
            except TimeoutError:
                break
            except OSError:
                pass  # it stopped or was killed: the next round starts another
            time.sleep(pause)
        raise launch.failure("does not answer")


def _parameters(where: Where) -> str:
    parameters = (("path", where.paths), ("repo", where.repos), ("root", (where.root,) if where.root else ()))
    return "&".join(f"{name}={quote(value)}" for name, values in parameters for value in values)
