"""JSON over HTTP to a model's server: deadlines, back-off, and errors that never hold the key."""

from __future__ import annotations

import json
import os
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from threading import Event, Lock, Thread
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from freshdex.core.errors import FreshdexError

if TYPE_CHECKING:
    import httpx2

T = TypeVar("T")

# rejected: it will not take this request. broken: it failed, or replied with nonsense. slow: no reply in time.
# busy: come back later. down: no connection.
FailureKind = Literal["rejected", "broken", "slow", "busy", "down"]

TRIES: dict[FailureKind, int] = {"broken": 3, "down": 3, "busy": 9}  # nine outlast a per-minute rate limit
FIRST_PAUSE = 0.4
MAX_PAUSE = 120.0
# Ollama stops loading a model if its caller hangs up, so an abandoned request keeps running for this long.
ABANDONED_REQUEST_SECONDS = 20.0
GRACE_SECONDS = 1.0  # after a stop, for a reply that is already paid for
MAX_REPLY_BYTES = 256 << 20


class Site(NamedTuple):
    """A provider's own address, and the variable that usually holds a key for it."""

    url: str = ""
    variable: str = ""


SITES = {
    "openai": Site("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "voyage": Site("https://api.voyageai.com/v1", "VOYAGE_API_KEY"),
    "cohere": Site("https://api.cohere.com/v2", "CO_API_KEY"),
    "ollama": Site("http://127.0.0.1:11434"),
    "tei": Site(),
}


class Stopped(Exception):
    """The caller gave up."""


class RequestFailure(FreshdexError):
    """A failure that waiting, or a different request, may get past."""

    def __init__(self, kind: FailureKind, message: str, retry_after: float | None = None) -> None:
        super().__init__("provider", message)
        self.kind = kind
        self.retry_after = retry_after

    @property
    def too_long(self) -> bool:
        return bool(re.search(r"too (long|large)|context (length|size|window)|\btokens\b", self.message, re.IGNORECASE))


class Endpoint:
    """One model server. `section` is the part of the settings that its error messages point to.

    The names of its keys there begin with `key_prefix`.
    """

    def __init__(self, section: str, provider: str, base_url: str, api_key: str, key_prefix: str = "") -> None:
        site = SITES[provider]
        self._section, self._setting = section, f"{section}.{key_prefix}"
        try:
            self._url = urlsplit(base_url.strip() or site.url)
            is_valid = self._url.scheme in ("http", "https") and bool(self._url.hostname) and self._url.port != 0
        except ValueError:
            self._url, is_valid = urlsplit(""), False

        # Without the password or query that the URL may have, so fit for messages and cache keys.
        self.address = (
            self._url.netloc.rpartition("@")[2].lower() + self._url.path.rstrip("/") if is_valid else provider
        )
        self._password = unquote(self._url.password or "")

        # The usual variable is a key to the provider's own site. Another server gets only a key that was set for it.
        site_url = urlsplit(site.url)
        is_site = (self._url.scheme, self._url.netloc.lower()) == (site_url.scheme, site_url.netloc)
        key_variable = site.variable if is_site else ""
        self._key = (api_key or os.environ.get(key_variable, "")).strip()
        self._key_source = f"{self._setting}api_key" + (f" or {key_variable}" if key_variable else "")

        # Raised on use, not here: text search must work whatever is wrong with a model's settings.
        self._settings_error = ""
        if not is_valid:
            self._settings_error = (
                f"Set {self._setting}base_url to the server's address, starting with http:// or https://."
            )
        elif key_variable and not self._key:
            self._settings_error = f"{self.address} needs a key. Set {self._key_source}."
        elif not re.fullmatch(r"[!-~]*", self._key):
            self._settings_error = (
                f"The key in {self._key_source} has a space or a character that no key has. Copy it again."
            )

        self._client: httpx2.Client | None = None
        self._proxy = ""  # the variable that names the client's proxy
        self._lock = Lock()
        self._paused_until = 0.0

    def prepare(self) -> httpx2.Client:
        """Checks the settings and makes the client. Opens no connection."""
        if self._settings_error:
            raise FreshdexError("provider", self._settings_error)
        import httpx2

        from freshdex.core import connection

        with self._lock:
            if self._client is None:
                direct = connection.is_loopback(self._url.hostname or "")  # or a proxy would get the code
                with connection.explain_bad_variables():
                    self._proxy = "" if direct else connection.proxy_variable(self._url)
                    self._client = httpx2.Client(
                        headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
                        auth=(unquote(self._url.username or ""), self._password) if self._password else None,
                        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=64),
                        verify=connection.tls_context(self._url),
                        trust_env=not direct,
                    )
            return self._client

    def request(self, path: str, body: Any, parse: Callable[[Any], T], timeout: float, stop: Event | None = None) -> T:
        """One attempt, which ends within `timeout` seconds. `parse` may assume that the reply has the right shape."""
        self.prepare()  # loading its libraries can take seconds, which are not the server's
        deadline = time.monotonic() + timeout
        reply: Future[Any] = Future()

        def run() -> None:
            try:
                reply.set_result(self._post(path, body, max(timeout, ABANDONED_REQUEST_SECONDS)))
            except Exception as error:  # noqa: BLE001  raised again by result(), below
                reply.set_exception(error)

        # A thread that is reading a socket cannot be interrupted, but it can be left behind.
        Thread(target=run, name="freshdex-request", daemon=True).start()
        while not wait([reply], 0.05).done:
            if stop and stop.is_set():
                if wait([reply], GRACE_SECONDS).done:
                    break
                raise Stopped
            if time.monotonic() > deadline:
                raise RequestFailure("slow", f"{self.address} did not answer within {timeout:g} s.")

        try:
            return parse(reply.result())
        except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError):
            cure = f"Check {self._setting}base_url and {self._setting}model."
            raise RequestFailure("broken", f"{self.address} gave a reply of the wrong shape. {cure}") from None

    def request_with_retries(self, path: str, body: Any, parse: Callable[[Any], T], timeout: float, stop: Event) -> T:
        """As `request`, with retries and back-off. When the server asks one thread to wait, they all do."""
        failures: Counter[FailureKind] = Counter()
        pause = 0.0
        while not stop.wait(max(pause, self._paused_until - time.monotonic(), 0)):
            try:
                return self.request(path, body, parse, timeout, stop)
            except RequestFailure as failure:
                failures[failure.kind] += 1
                if failures[failure.kind] >= TRIES.get(failure.kind, 1) or (failure.retry_after or 0) > MAX_PAUSE:
                    raise
                if failure.retry_after is None:
                    pause = min(FIRST_PAUSE * 2 ** (failures[failure.kind] - 1), MAX_PAUSE)
                    pause *= random.uniform(0.6, 1)
                else:
                    pause = failure.retry_after * random.uniform(1, 1.2)
                    self._paused_until = max(self._paused_until, time.monotonic() + failure.retry_after)
        raise Stopped

    def close(self) -> None:
        with self._lock:
            client, self._client = self._client, None
        if client:
            client.close()

    def _post(self, path: str, body: Any, timeout: float) -> Any:
        client = self.prepare()
        import httpx2

        from freshdex.core import connection

        url = f"{self._url.scheme}://{self.address}{path}" + (f"?{self._url.query}" if self._url.query else "")
        deadline, data = time.monotonic() + timeout, bytearray()
        try:
            with client.stream("POST", url, json=body, timeout=httpx2.Timeout(timeout + 1, connect=5)) as response:
                for part in response.iter_bytes():
                    data += part
                    if len(data) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                        raise RequestFailure("slow", f"{self.address} gave a reply with no end.")
        except (*connection.ERRORS, RuntimeError) as error:  # the last: closed in the meantime
            raise self._connection_error(error) from None

        if response.status_code == 407:
            advice = connection.login_needed(self._proxy).advice
            raise FreshdexError("provider", f"Cannot reach {self.address} (HTTP 407): {advice}")
        if response.status_code == 403:
            raise self._forbidden_error(body.get("model", ""), bytes(data))
        if not response.is_success:
            raise self._status_error(response.status_code, response.headers, bytes(data))
        return json.loads(data)

    def _connection_error(self, error: Exception) -> FreshdexError:
        from freshdex.core.connection import diagnose

        if diagnosis := diagnose(error, self._proxy):
            message = f"Cannot reach {self.address}: {diagnosis.advice}"
            return FreshdexError("provider", message) if diagnosis.permanent else RequestFailure("down", message)

        cause = self._redact(str(error)) or type(error).__name__
        cure = f"Check that it is running, and {self._setting}base_url."
        return RequestFailure("down", f"Cannot reach {self.address}: {cause}. {cure}")

    def _forbidden_error(self, model: str, data: bytes) -> FreshdexError:
        """The server's text is read but not quoted, as it often repeats part of the key."""
        if b"unsupported_country" in data:
            cause, cure = "does not serve this country or region", f"Choose another provider in [{self._section}]."
        elif model and (b"model_not_found" in data or re.search(r"\bmodel\b", _error_text(data), re.IGNORECASE)):
            cause = f"does not let this key use the model {model}"
            cure = f"Allow it in the key's project or account, or set {self._setting}model to another."
        else:
            cause = "forbids this request"
            cure = f"Check that the key in {self._key_source} is valid and may use {model or 'this server'}."
            if self._proxy and self._url.scheme == "http":  # with no tunnel, the answer may be the proxy's own
                cure += f" Check also that the proxy in {self._proxy} allows this host."
        return FreshdexError("provider", f"{self.address} {cause} (HTTP 403). {cure}")

    def _status_error(self, status: int, headers: Mapping[str, str], data: bytes) -> FreshdexError:
        if status == 401:  # its text often repeats part of the key
            message = f"{self.address} refused the key (HTTP 401). Set {self._key_source} to a valid one."
            return FreshdexError("provider", message)

        reply = f"{self.address} answered HTTP {status}: {self._redact(_error_text(data)) or 'no reason given'}."
        if status == 402 or b"insufficient_quota" in data:
            return FreshdexError("provider", f"{reply} Check the account's credit.")
        if status == 429 and b"request too large" in data.lower():  # it alone exceeds the rate limit
            return RequestFailure("rejected", f"{reply} Raise the account's rate limit for this model.")
        if status in (400, 413, 422):
            return RequestFailure("rejected", f"{reply} Check the settings in [{self._section}].")
        if status in (408, 429) or status >= 500:
            return RequestFailure(
                "broken" if status == 500 else "busy", f"{reply} Try again later.", _retry_after(headers)
            )
        return FreshdexError("provider", f"{reply} Check {self._setting}base_url and {self._setting}model.")

    def _redact(self, text: str) -> str:
        """The server's words, safe for a log or a terminal. A word with any eight characters of a secret is hidden."""
        secrets = [
            secret for secret in (self._key, self._password, *re.findall(r"=([^&]+)", self._url.query)) if secret
        ]
        pieces = {secret[start : start + 8] for secret in secrets for start in range(max(len(secret) - 7, 1))}
        words = "".join(char if char.isprintable() else " " for char in text[:2000]).split()
        return " ".join("***" if any(piece in word for piece in pieces) else word for word in words)[:240].rstrip(".")


class RemoteModel:
    """The base of a model that is reached through an endpoint."""

    remote = True
    _endpoint: Endpoint

    def load(self, download: bool) -> None:
        self._endpoint.prepare()

    def close(self) -> None:
        self._endpoint.close()


def chat_request(model: str, instructions: str, content: str) -> dict[str, Any]:
    # No temperature or token limit: models disagree on what those are called and whether they are allowed.
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": content}]
    return {"model": model, "messages": messages}


def chat_answer(reply: Any) -> str:
    """A chat model's words, without its reasoning."""
    content: str = reply["choices"][0]["message"]["content"] or ""
    return content.rpartition("</think>")[2]


def send_or_shorten(send: Callable[[str], T], text: str, min_length: int, probe: Callable[[], object]) -> T | None:
    """Sends one text, and halves it while the server finds it too long. None if the server rejects it anyway.

    `probe` sends something that no working server rejects, so it raises if the fault is the server's.
    """
    while text.strip():
        try:
            return send(text)
        except RequestFailure as failure:
            if failure.kind not in ("rejected", "broken"):
                raise
            if not failure.too_long or len(text) < min_length:
                probe()
                break
            text = text[: len(text) // 2]
    return None


def _error_text(data: bytes) -> str:
    try:
        content = json.loads(data)
    except ValueError:
        return data.decode(errors="replace")
    for key in ("error", "detail", "message"):
        content = content.get(key, content) if isinstance(content, dict) else content
    return str(content)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that the server asks us to wait, if it asks for any."""
    from email.utils import parsedate_to_datetime

    for name, scale in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) * scale or None
    try:
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0) or None
    except (OverflowError, ValueError):
        return None
