"""The environment variables that freshdex reads, for the agents that pass a variable on only if it is named."""

import os
import re

from freshdex.client import environment
from freshdex.workspace import config

# Besides those that a client compares with the service's.
_FOLDERS = ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "LOCALAPPDATA")
_MODEL_HUB = ("HF_HUB_OFFLINE", "HF_TOKEN_PATH")
_GIT = (
    *("GIT_SSL_CAPATH", "GIT_SSL_CERT", "GIT_SSL_KEY", "GIT_SSH", "GIT_EXEC_PATH"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_COUNT"),
)
_GIT_CONFIG_PAIRS = 8  # git fails if GIT_CONFIG_COUNT arrives without the pairs that it counts
# Families too large to list. Their members are named if they are set.
_NAMED_IF_SET = re.compile(r"HF_|GIT_(CONFIG_(KEY|VALUE)_|SSH|SSL_|HTTP_|PROXY_)|PG(HOST|PORT|USER|PASS|SERVICE|SSL)")
# Gemini CLI withholds a variable for these words in its name, or for a password in a URL in its value.
_SECRET_LOOKING = re.compile(r"KEY|TOKEN|AUTH|CERT|PASSWORD|(?<!NO)_PROXY$|_URL$", re.IGNORECASE)


def names() -> list[str]:
    settings = [f"FRESHDEX_{key.upper().replace('.', '__')}" for key in config.known_keys()]
    pairs = [f"GIT_CONFIG_{part}_{number}" for number in range(_GIT_CONFIG_PAIRS) for part in ("KEY", "VALUE")]
    always_named = ["FRESHDEX_HOME", *settings, *environment.COMPARED, *_FOLDERS, *_MODEL_HUB, *_GIT, *pairs]
    return always_named + sorted(name for name in os.environ if _NAMED_IF_SET.match(name) and name not in always_named)


def references() -> dict[str, str]:
    """An `env` table for Gemini CLI, which fills in each value as it loads its settings."""
    withheld = [name for name in names() if _SECRET_LOOKING.search(name) and not name.startswith("GIT_CONFIG_")]
    return {name: f"${{{name}}}" for name in withheld}


def drop_unfilled() -> None:
    """Unsets each reference to a variable that Gemini CLI did not have.

    It arrives empty or, from older versions, as it was written. Either would override the user's settings file.
    """
    from_gemini = "GEMINI_CLI" in os.environ
    for name, reference in references().items():
        if os.environ.get(name) == reference or (from_gemini and os.environ.get(name) == ""):
            del os.environ[name]
