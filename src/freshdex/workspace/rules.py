"""What decides a checkout's list of files, besides the files in it: outer ignore rules, and git's index."""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

from freshdex.core import stats
from freshdex.workspace import git, reading

_MAX_BYTES = 1 << 20


class RuleFile:
    """A file that is checked at each barrier. It may be missing, or a link into a folder that nothing watches."""

    def __init__(self, path: Path) -> None:
        self._path = str(path)
        self._stamp, is_recent = self._stat()
        self._content = self._read() if is_recent else None  # kept while a write could leave the stamp as it is

    def changed(self) -> bool:
        stamp, is_recent = self._stat()
        if stamp != self._stamp or (self._content is not None and self._content != self._read()):
            return True
        if not is_recent:
            self._content = None
        return False

    def _stat(self) -> tuple[str | None, bool]:
        """The file's stamp, and whether it is too recent to be trusted."""
        try:
            file_stat = stats.stat(self._path)
        except OSError:
            return None, False
        if not stat.S_ISREG(file_stat.st_mode):
            return None, False
        return reading.stamp(file_stat), reading.too_recent(file_stat, time.time_ns())

    def _read(self) -> bytes:
        try:
            with open(self._path, "rb") as file:
                return file.read(_MAX_BYTES)
        except OSError:
            return b""


def rule_files(checkout: git.Checkout) -> list[RuleFile]:
    """The ignore files outside a checkout's folder, and the git settings that could name another."""
    return [RuleFile(path) for path in set(_rule_paths(checkout))]


def index_exceptions(checkout: git.Checkout) -> set[str]:
    """The index entries that change what is listed: files tracked in spite of a rule, and submodules."""
    if checkout.git_dir is None:
        return set()
    forced = set(checkout.records("ls-files", "-z", "--cached", "--ignored", "--exclude-standard"))
    staged = checkout.records("ls-files", "-z", "--stage")
    return forced | {entry.partition("\t")[2] for entry in staged if entry.startswith(git.SUBMODULE_MODE)}


def git_environment() -> list[str]:
    """What this process's environment adds to git's ignore rules, or could through its settings."""
    variables = [f"{name}={value}" for name, value in os.environ.items() if name.startswith("GIT_CONFIG_")]
    return [*map(str, _global_config_files()), str(_git_config_dir()), *sorted(variables)]


def _git_config_dir() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")


def _global_config_files() -> list[Path]:
    configured = os.environ.get("GIT_CONFIG_GLOBAL")
    return (
        [Path(configured)] if configured else [Path(os.path.expanduser("~/.gitconfig")), _git_config_dir() / "config"]
    )


def _rule_paths(checkout: git.Checkout) -> Iterator[Path]:
    yield from _global_config_files()

    excludes = _git_config_dir() / "ignore"
    records = list(checkout.records("config", "-z", "--list", "--show-origin"))
    for origin, setting in zip(records[::2], records[1::2], strict=False):
        key, _, value = setting.partition("\n")
        if origin.startswith("file:"):
            yield checkout.top / origin.removeprefix("file:")
        if key == "core.excludesfile":
            excludes = checkout.top / os.path.expanduser(value)
    yield excludes

    top = git.work_tree(checkout.folder) or checkout.top
    yield from (folder / ".gitignore" for folder in checkout.folder.parents if folder.is_relative_to(top))
    if git_folder := git.git_dir(top):
        yield git.common_dir(git_folder) / "info" / "exclude"
