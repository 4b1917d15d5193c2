"""The variables that change what the service does. It has those of whoever started it, so clients say what theirs are.

Only checksums are sent, and only to this user's own service.
"""

import os
import zlib

from freshdex.core import system

HEADER = "Freshdex-Environment"
SETTINGS_FILE = "XDG_CONFIG_HOME"  # stands for which config.toml is read
KEYS = ("OPENAI_API_KEY", "VOYAGE_API_KEY", "CO_API_KEY")
IGNORE_RULES = ("GIT_CONFIG_GLOBAL",)
NETWORK = (
    *("HF_HOME", "HF_HUB_CACHE", "HF_ENDPOINT", "HF_TOKEN", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy"),
)
GIT_ACCESS = ("SSH_AUTH_SOCK", "GIT_SSH_COMMAND", "GIT_ASKPASS", "GIT_SSL_CAINFO")
COMPARED = (*KEYS, *IGNORE_RULES, *NETWORK, *GIT_ACCESS)


def fingerprints() -> dict[str, str]:
    """32 bits for each of those variables that is set."""
    values = {name: os.environ.get(name, "") for name in COMPARED}
    git_settings = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    settings_files = (str(system.config_path()), git_settings)
    values[SETTINGS_FILE] = "\0".join(map(os.path.realpath, filter(os.path.exists, settings_files)))
    return {name: f"{zlib.crc32(os.fsencode(value)):x}" for name, value in values.items() if value}


def differing(callers: dict[str, str], names: tuple[str, ...]) -> list[str]:
    """Those of `names` that the caller has set, and this process has not, or has set otherwise."""
    candidates = [name for name in names if name in callers]
    ours = fingerprints() if candidates else {}
    return [name for name in candidates if callers[name] != ours.get(name)]
