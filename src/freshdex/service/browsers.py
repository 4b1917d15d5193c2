"""Which browsers may read. A link's one-time token is traded for a cookie and a key, and a request needs both.

A browser sends a cookie to every port of a host, so any other local server that it visits could collect ours. The key
is kept in the page's own storage, which belongs to one port. The cookie in turn is out of any script's reach.
"""

import hashlib
import secrets
import time
from pathlib import Path

from starlette.datastructures import Headers
from starlette.requests import cookie_parser

from freshdex.core.errors import FreshdexError
from freshdex.core.settings import ServiceSettings

TOKEN_SECONDS = 600
MAX_KEPT = 1000
STATIC = Path(__file__).with_name("page") / "static"
FILES = {"/" if file.name == "index.html" else f"/_/static/{file.name}": file for file in STATIC.iterdir()}
# The page's files hold no data. They must load with no cookie: a link followed from another site brings none.
OPEN = {*FILES, "/_/page/enter"}
PREFIX = "/_/page/"


class BrowserSessions:
    """Used only on the event loop, and forgotten when the service stops."""

    def __init__(self) -> None:
        self.cookie_name = f"freshdex-{secrets.token_hex(4)}"  # two services on one host must not share a name
        self._tokens: dict[bytes, float] = {}  # by digest: when each runs out
        self._sessions: dict[bytes, float] = {}  # by digest: when each began

    def invite(self, settings: ServiceSettings) -> str:
        token = secrets.token_urlsafe(24)
        _remember(self._tokens, _digest(settings, token), time.time() + TOKEN_SECONDS)
        return token

    def sign_in(self, token: str, settings: ServiceSettings) -> tuple[str, str]:
        """Spends the token. Returns the cookie and the key."""
        if self._tokens.pop(_digest(settings, token), 0) < time.time():
            raise FreshdexError("unauthorized", "This link was used already, or is too old. Run `freshdex ui` again.")
        cookie, key = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        _remember(self._sessions, _digest(settings, cookie, key), time.time())
        return cookie, key

    def check(self, headers: Headers, settings: ServiceSettings) -> None:
        cookie = cookie_parser(headers.get("cookie", "")).get(self.cookie_name, "")
        if _digest(settings, cookie, headers.get("freshdex-key", "")) not in self._sessions:
            raise FreshdexError("unauthorized", "This browser is not signed in. Run `freshdex ui` in a terminal.")


def _digest(settings: ServiceSettings, *credentials: str) -> bytes:
    # With the service's tokens mixed in, changing one also signs out the browsers that it let in.
    return hashlib.sha256(ascii((settings.token, settings.read_token, credentials)).encode()).digest()


def _remember(times: dict[bytes, float], digest: bytes, when: float) -> None:
    times[digest] = when
    if len(times) > MAX_KEPT:
        del times[next(iter(times))]
