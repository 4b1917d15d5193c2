"""The user's folders and variables. Every command needs them, so this imports neither pathlib nor platformdirs."""

import os
import sys
import zlib

HEADER = "Freshdex-Variables"  # holds a client's `checksum`

# Besides our own, the variables that change what the service does.
KEYS = ("OPENAI_API_KEY", "VOYAGE_API_KEY", "CO_API_KEY")
NETWORK = (
    *("HF_HOME", "HF_HUB_CACHE", "HF_ENDPOINT", "HF_TOKEN", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy"),
)
GIT_ACCESS = ("SSH_AUTH_SOCK", "GIT_SSH_COMMAND", "GIT_ASKPASS", "GIT_SSL_CAINFO")
PACKAGE_CACHES = ("GOMODCACHE", "GOPATH", "GOENV", "CARGO_HOME")
_OF_FILES = ("HOME", "XDG_CONFIG_HOME")


def state_folder() -> str:
    return _freshdex_home() or platform_folder("XDG_DATA_HOME", ".local/share")


def config_folder() -> str:
    return _freshdex_home() or platform_folder("XDG_CONFIG_HOME", ".config")


def platform_folder(variable: str, below_home: str) -> str:
    if sys.platform == "win32":
        variable, below_home = "LOCALAPPDATA", "AppData/Local"
    elif sys.platform == "darwin":
        below_home = "Library/Application Support"

    configured = os.environ.get(variable, "")
    return os.path.join(configured if os.path.isabs(configured) else os.path.expanduser(f"~/{below_home}"), "freshdex")


def checksum() -> str:
    """The same in two processes that share a state folder, if a query would find the same settings in both."""
    names = [name for name in sorted(os.environ) if name.startswith(("FRESHDEX_", "GIT_CONFIG_"))]
    names += [*_OF_FILES, *KEYS, *NETWORK, *PACKAGE_CACHES]
    values = [f"{name}={os.environ.get(name, '')}" for name in names if name != "FRESHDEX_HOME"]
    return f"{zlib.crc32(ascii([bool(_freshdex_home()), *values]).encode()):x}"


def _freshdex_home() -> str:
    return os.path.expanduser(os.environ.get("FRESHDEX_HOME", ""))
