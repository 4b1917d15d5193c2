"""Shallow clones of git URLs."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from freshdex.model import FreshdexError
from freshdex.workspace import git

FETCH_SECONDS = 1800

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
_SETTINGS = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=60", "-c", "gc.autoDetach=false")


def is_url(source: str) -> bool:
    return len(source) < 2048 and source.isprintable() and _URL.fullmatch(source) is not None


def redact(text: str) -> str:
    """`text` without the password or token of any URL in it."""
    return _LOGIN.sub("", text)


def check_branch(branch: str | None) -> None:
    if branch is not None and not (branch.isprintable() and _BRANCH.fullmatch(branch)):
        raise FreshdexError("bad_request", f"{branch[:300]!r} is not the name of a branch or tag. Check it.")


def fetch(url: str, branch: str | None, folder: Path) -> str:
    """Makes `folder` hold the tip of a branch or tag (by default the remote's own), and returns that commit."""
    from filelock import FileLock

    if not is_url(url):
        message = f"{redact(url[:300])!r} is not a git URL. Use https://, ssh://, git://, file:// or user@host:path."
        raise FreshdexError("bad_request", message)
    check_branch(branch)
    url = re.sub(r"^\w+://", lambda scheme: scheme[0].lower(), url)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            is_new = not folder.exists()
            folder.mkdir(exist_ok=True)
            try:
                return _update(url, branch or "HEAD", folder.absolute())
            except BaseException:
                if is_new:
                    shutil.rmtree(folder, ignore_errors=True)
                raise
    except OSError as error:
        raise FreshdexError("storage", f"Cannot write {folder}: {error.strerror}. Check the disk.") from error


def _update(url: str, ref: str, folder: Path) -> str:
    def run(*args: str) -> str:
        place = (f"--git-dir={folder / '.git'}", f"--work-tree={folder}")
        with git.spawn([*place, *_SETTINGS, *args], folder, _ENVIRONMENT, subprocess.PIPE) as process:
            output, said = b"", f"no answer in {FETCH_SECONDS} seconds".encode()
            with suppress(subprocess.TimeoutExpired):
                output, said = process.communicate(timeout=FETCH_SECONDS)
        if process.returncode:
            reason = git.complaint(os.fsencode(redact(os.fsdecode(said))))
            cure = "Check the URL and branch, and that `git clone` of it asks for no password."
            raise FreshdexError("git", f"Cannot fetch {redact(url)}: {reason}. {cure}")
        return output.decode(errors="replace").strip()

    for stale in folder.glob(".git/*.lock"):  # left by a killed run, since we hold the folder's lock
        stale.unlink()
    run("init", "--quiet", "--template=")
    # The URL is given each time and never saved in the clone, as it may hold a token.
    run("fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "--", url, ref)
    run("checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", "FETCH_HEAD")
    run("clean", "--quiet", "-ffdx")
    return run("rev-parse", "HEAD")
