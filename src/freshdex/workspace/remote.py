"""Shallow clones of git URLs."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from freshdex.core.errors import FreshdexError
from freshdex.core.system import remove_tree
from freshdex.workspace import git

STALL_SECONDS = 60.0  # for a fetch to show progress
LOCAL_SECONDS = 1800.0  # for a step that needs no server, and reports no progress
_POLL_SECONDS = 0.2

# Neither a user nor a host may begin with a dash, which ssh would take for an option.
_URL = re.compile(
    r"(?:https?|ssh|git)://(?!-)(?:[^/\s]*@)?[\w\[][^/@\s]*(?:/.*)?|file:///.+|\w[\w.+-]*@\w[\w.-]*:(?![-:]).+",
    re.IGNORECASE,
)
_BRANCH = re.compile(r"\w[^\s~^:?*\[\\]{0,250}")
_LOGIN = re.compile(r"(?<=://)[^/\s]*:[^/\s]*@|(?<=http://)[^/\s]*@|(?<=https://)[^/\s]*@", re.IGNORECASE)
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file",
    "GIT_LFS_SKIP_SMUDGE": "1",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
}
# git reports the bytes that it receives only if it keeps them as a pack. Its housekeeping is silent, so it comes later.
_FETCH_SETTINGS: tuple[str, ...] = ("-c", "fetch.unpackLimit=1", "-c", "gc.auto=0", "-c", "maintenance.auto=false")
# An unchanged branch brings the same pack again. Windows lets it be linked to, but not renamed over, the one in use.
_FETCH_SETTINGS += ("-c", "core.createObject=link")
_OBJECT_FORMAT_ERROR = re.compile(
    r"mismatched algorithms|does not support (?:algorithm|this repository's object format)"
)
_PROGRESS = re.compile(rb"(?m)^(?:remote: )?(?:[A-Z][a-z]+ (?:objects|deltas): |Total \d).*")


def is_url(source: str) -> bool:
    return len(source) < 2048 and source.isprintable() and _URL.fullmatch(source) is not None


def redact(text: str) -> str:
    """`text` without the password or token of any URL in it."""
    return _LOGIN.sub("", text)


def check_branch(branch: str | None) -> None:
    if branch is not None and not (branch.isprintable() and _BRANCH.fullmatch(branch)):
        raise FreshdexError("bad_request", f"{branch[:300]!r} is not the name of a branch or tag. Check it.")


def fetch(url: str, branch: str | None, folder: Path, stopped: Callable[[], bool] = lambda: False) -> str:
    """Makes `folder` hold the tip of a branch or tag (by default the remote's default branch), and returns that commit.

    `stopped` is polled a few times a second. Once it is true, the fetch ends with an error.
    """
    return Fetch(url, branch, folder, stopped).run()


class Fetch:
    """One fetch, which another thread may watch."""

    def __init__(self, url: str, branch: str | None, folder: Path, stopped: Callable[[], bool]) -> None:
        self._url = re.sub(r"^\w+://", lambda scheme: scheme[0].lower(), url)
        self._branch = branch
        self._folder = folder.absolute()
        self._stopped = stopped
        self._waiting_since: float | None = None

    @property
    def stalled_seconds(self) -> float:
        """How long it has waited for the server with no progress. 0 while it does anything else."""
        since = self._waiting_since
        return 0.0 if since is None else time.monotonic() - since

    def run(self) -> str:
        if not is_url(self._url):
            cure = "Use https://, ssh://, git://, file:// or user@host:path."
            raise FreshdexError("bad_request", f"{redact(self._url[:300])!r} is not a git URL. {cure}")
        check_branch(self._branch)

        folder = self._folder
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            with self._locked():
                is_new = not folder.exists()
                folder.mkdir(exist_ok=True)
                try:
                    return self._update()
                except BaseException:
                    if is_new:
                        remove_tree(folder)
                    raise
        except OSError as error:
            raise FreshdexError("storage", f"Cannot write {folder}: {error.strerror}. Check the disk.") from error

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(f"{self._folder}.lock")
        while not lock.is_locked:
            self._check_stopped()
            with suppress(Timeout):
                lock.acquire(_POLL_SECONDS)
        try:
            yield
        finally:
            lock.release()

    def _update(self) -> str:
        folder = self._folder
        # Left by a killed run, since we hold the folder's lock.
        for stale in [*folder.glob(".git/*.lock"), *folder.glob(".git/objects/pack/tmp_*")]:
            stale.chmod(0o600)  # Windows deletes no read-only file
            stale.unlink()

        self._git(folder, "init", "--quiet", "--template=")
        try:
            self._download(folder)
        except FreshdexError as error:
            if not _OBJECT_FORMAT_ERROR.search(error.message):
                raise
            self._download_in_other_format()

        self._git(folder, "checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", "FETCH_HEAD")
        self._git(folder, "clean", "--quiet", "-ffdx")
        with suppress(FreshdexError):  # the clone works without it
            self._git(folder, "-c", "gc.autoDetach=false", "gc", "--auto", "--quiet")
        return self._git(folder, "rev-parse", "HEAD")

    def _download(self, folder: Path) -> None:
        # The URL is given each time and never saved in the clone, as it may hold a token.
        options = ("--progress", "--depth=1", "--no-tags", "--no-recurse-submodules")
        self._git(
            folder, *_FETCH_SETTINGS, "fetch", *options, "--", self._url, self._branch or "HEAD", uses_server=True
        )

    def _download_in_other_format(self) -> None:
        """SHA-1 and SHA-256 objects cannot share a repository. The old one stays until the new one is complete."""
        folder = self._folder
        other_format = "sha1" if self._git(folder, "rev-parse", "--show-object-format") == "sha256" else "sha256"
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f"{folder.name}.") as name:
            new_clone = Path(name)
            self._git(new_clone, "init", "--quiet", "--template=", f"--object-format={other_format}")
            self._download(new_clone)
            (folder / ".git").rename(new_clone / "old")
            (new_clone / ".git").rename(folder / ".git")

    def _git(self, folder: Path, *args: str, uses_server: bool = False) -> str:
        self._check_stopped()
        location_args = (f"--git-dir={folder / '.git'}", f"--work-tree={folder}")
        with tempfile.TemporaryFile(dir=folder.parent) as errors:
            with git.spawn([*location_args, *args], folder, _ENVIRONMENT, errors) as process:
                output = self._wait(process, errors.fileno(), uses_server)
            if process.returncode == 0:
                return output.decode(errors="replace").strip()
            errors.seek(0)
            stderr = _PROGRESS.sub(b"", errors.read().replace(b"\r", b"\n"))

        reason = git.error_summary(os.fsencode(redact(os.fsdecode(stderr))))
        raise self._failure(reason, "Check the URL and branch, and that `git clone` of it asks for no password.")

    def _wait(self, process: "subprocess.Popen[bytes]", stderr_fd: int, uses_server: bool) -> bytes:
        """The process's output. Whatever it writes to stderr counts as progress."""
        timeout = STALL_SECONDS if uses_server else LOCAL_SECONDS
        stderr_size, last_progress = 0, time.monotonic()
        try:
            while True:
                self._waiting_since = last_progress if uses_server else None
                with suppress(subprocess.TimeoutExpired):
                    return process.communicate(timeout=_POLL_SECONDS)[0]
                self._check_stopped()

                if (size := os.fstat(stderr_fd).st_size) > stderr_size:
                    stderr_size, last_progress = size, time.monotonic()
                elif time.monotonic() - last_progress > timeout:
                    cure = "Check the server and the network, and that `git clone` of it works from this machine."
                    raise self._failure(f"no progress in {timeout:g} seconds", cure)
        finally:
            self._waiting_since = None

    def _check_stopped(self) -> None:
        if self._stopped():
            raise self._failure("it was stopped", "Try again.")

    def _failure(self, reason: str, cure: str) -> FreshdexError:
        return FreshdexError("git", f"Cannot fetch {redact(self._url)}: {reason}. {cure}")
