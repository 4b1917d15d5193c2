"""Finding git checkouts, and asking git about them without letting it write or run anything."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from freshdex.core.errors import FreshdexError
from freshdex.core.system import state_dir
from freshdex.workspace import lifetime, paths

# The variables that describe the user. The others, as set inside a hook, point git at some other repository.
_INHERITED = (
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_"),
    *("GIT_CONFIG_VALUE_", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL_", "GIT_HTTP_", "GIT_PROXY_", "GIT_ASKPASS"),
)
_ALWAYS = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_FLUSH": "0"}
# A partial clone fetches a missing .gitignore on demand, through a command that its config can name.
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
_NO_COMMANDS = ("--no-pager", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")


@contextmanager
def spawn(
    args: Sequence[str], folder: Path, env: Mapping[str, str], stderr: IO[bytes] | int, stdin: int = subprocess.DEVNULL
) -> Iterator["subprocess.Popen[bytes]"]:
    """A git process with no terminal to prompt on. It and its children end with the block, or with this process."""
    kept = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name.startswith(_INHERITED)}
    streams: dict[str, Any] = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": stderr}
    try:
        process = subprocess.Popen(
            ["git", *_NO_COMMANDS, *args], cwd=folder, env={**kept, **_ALWAYS, **env}, start_new_session=True, **streams
        )
    except OSError as error:
        cure = "Install git and put it on PATH." if os.access(folder, os.X_OK) else "Check that folder."
        raise FreshdexError("git", f"Cannot run git in {folder}: {error.strerror}. {cure}") from error
    with process, lifetime.bound(process):
        yield process


def complaint(stderr: bytes) -> str:
    """What git said, as one short printable line."""
    text = " ".join(stderr[-600:].decode(errors="replace").split())
    return "".join(char if char.isprintable() else "?" for char in text).rstrip(".") or "it was stopped"


@dataclass(frozen=True)
class Checkout:
    """A folder, and the repository whose index and ignore rules apply to it. Paths are relative to `folder`."""

    folder: Path
    top: Path  # of the work tree: the folder, or one above it
    git_dir: Path | None  # None: a plain folder

    def records(self, *args: str, warnings: list[str] | None = None) -> Iterator[str]:
        """The NUL-ended records of a command's output, as they come."""
        try:
            with tempfile.TemporaryFile(dir=state_dir()) as errors:
                with spawn([*self._place(), "--literal-pathspecs", *args], self.folder, _OFFLINE, errors) as process:
                    assert process.stdout
                    rest = b""
                    while block := process.stdout.read(1 << 16):
                        whole, end, rest = (rest + block).rpartition(b"\0")
                        if end:
                            yield from os.fsdecode(whole).split("\0")
                    process.wait()
                errors.seek(0)
                said = errors.read()
        except OSError as error:
            raise FreshdexError("storage", f"Cannot write in {state_dir()}: {error.strerror}. Free space.") from error
        if process.returncode:
            raise self._failure(said)
        if warnings is not None:
            warnings += os.fsdecode(b"\n" + said.removesuffix(b"\n")).split("\nwarning: ")[1:]

    def ignored(self, names: Iterable[str], *, unless_tracked: bool = False) -> set[str]:
        """Those of `names` that the ignore rules match. A process for each call, as git never rereads a rule."""
        args = [*self._place(), "check-ignore", "-z", "--stdin", *([] if unless_tracked else ["--no-index"])]
        with spawn(args, self.folder, _OFFLINE, subprocess.PIPE, subprocess.PIPE) as process:
            # The "./" keeps a leading colon from being read as pathspec magic.
            found, said = process.communicate(os.fsencode("".join(f"./{name}\0" for name in names)))
        if process.returncode not in (0, 1):
            raise self._failure(said)
        return {name[2:] for name in os.fsdecode(found).split("\0") if name}

    def _place(self) -> list[str]:
        # Naming both outright overrides core.worktree, and reads a checkout that another user owns.
        return [f"--git-dir={self.git_dir or _empty_repository()}", f"--work-tree={self.top}"]

    def _failure(self, said: bytes) -> FreshdexError:
        return FreshdexError("git", f"git failed in {self.folder}: {complaint(said)}. Try `git status` there.")


def checkout(root: Path) -> Checkout:
    """How to list a root. One that the work tree around it ignores was asked for by name, so it stands alone."""
    top = work_tree(root)
    if top is None or (found := git_dir(top)) is None:
        return Checkout(root, root, None)
    if (inside := paths.below(top, root)) and Checkout(top, top, found).ignored([inside], unless_tracked=True):
        return Checkout(root, root, None)
    return Checkout(root, top, found)


def work_tree(folder: Path) -> Path | None:
    """The top of the work tree around a folder. A repository of dotfiles in the home folder does not count."""
    for each in (folder, *folder.parents):
        if os.path.isfile(each / ".git") or git_dir(each):
            return None if paths.too_broad(each) else each
    return None


def git_dir(top: Path) -> Path | None:
    """The git folder of the work tree whose top this is, if it is one."""
    found = top / ".git"
    if not os.path.isdir(found):
        if (target := pointer(found, "gitdir: ")) is None:
            return None
        found = target
    common = common_dir(found)
    whole = os.path.lexists(found / "HEAD") and os.path.isdir(common / "objects") and os.path.isdir(common / "refs")
    return found if whole else None


def common_dir(found: Path) -> Path:
    """The git folder that all the work trees of a repository share."""
    return pointer(found / "commondir") or Path(os.path.realpath(found))


def pointer(file: Path, label: str = "") -> Path | None:
    """Where one of git's one-line files points."""
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as stream:
                line = os.fsdecode(stream.read(8192)).rstrip("\r\n")
            if line.startswith(label):
                return Path(os.path.realpath(file.parent / line.removeprefix(label)))
    return None


def _empty_repository() -> Path:
    """A git folder of our own, through which git lists a plain folder by its .gitignore files."""
    folder = state_dir() / "empty.git"
    if not (folder / "HEAD").exists():
        try:
            for name in ("objects", "refs"):
                (folder / name).mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as head:
                head.write(b"ref: refs/heads/main\n")
            os.replace(head.name, folder / "HEAD")
        except OSError as error:
            raise FreshdexError("storage", f"Cannot write {folder}: {error.strerror}. Free space.") from error
    return folder
