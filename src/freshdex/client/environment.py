"""The variables that change what the service does. It has those of whoever started it, so clients say what theirs are.

Only checksums are sent, and only to this user's own service.
"""

import os
import zlib
from contextlib import suppress

from freshdex.core import system
from freshdex.core.user import GIT_ACCESS, KEYS, NETWORK, PACKAGE_CACHES

HEADER = "Freshdex-Environment"
FILES = {
    "settings": "config.toml (see XDG_CONFIG_HOME)",
    "git": "git ignore rules (see GIT_CONFIG_GLOBAL, HOME and XDG_CONFIG_HOME)",
}
COMPARED = (*KEYS, *NETWORK, *GIT_ACCESS, *PACKAGE_CACHES)


def fingerprints() -> dict[str, str]:
    """32 bits for each of those variables that is set, and for the settings files that the environment leads to."""
    values = {name: os.environ[name] for name in COMPARED if os.environ.get(name)}
    values["settings"] = "\0".join(_existing(str(system.config_path())))
    values["git"] = "\0".join(_git_ignore_sources())
    return {name: f"{zlib.crc32(os.fsencode(value)):x}" for name, value in values.items()}


def differing(callers: dict[str, str], names: tuple[str, ...]) -> list[str]:
    """Those of `names` that the caller has, and this process lacks or has otherwise, as a message names them."""
    candidates = [name for name in names if name in callers]
    ours = fingerprints() if candidates else {}
    return [FILES.get(name, name) for name in candidates if callers[name] != ours.get(name)]


def _git_ignore_sources() -> list[str]:
    """The files and variables that give git ignore rules for every repository. Most people's settings give none."""
    folder = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    chosen = os.environ.get("GIT_CONFIG_GLOBAL")
    sources = _existing(f"{folder}/ignore")
    for path in _existing(chosen) if chosen else _existing(os.path.expanduser("~/.gitconfig"), f"{folder}/config"):
        with suppress(OSError), open(path, "rb") as file:
            if _may_ignore(os.fsdecode(file.read())):
                sources.append(path)

    keys = sorted(name for name in os.environ if name.startswith("GIT_CONFIG_KEY_"))
    return sources + [os.environ.get(key.replace("KEY", "VALUE"), "") for key in keys if _may_ignore(os.environ[key])]


def _may_ignore(git_settings: str) -> bool:
    return any(word in git_settings.lower() for word in ("excludesfile", "include"))


def _existing(*paths: str) -> list[str]:
    return [os.path.realpath(path) for path in paths if os.path.isfile(path)]
