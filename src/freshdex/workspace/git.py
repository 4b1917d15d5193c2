"""Finding git checkouts, and asking git about them without letting it write or run anything."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from freshdex.core.errors import FreshdexError
from freshdex.core.spelling import real_path
from freshdex.core.system import state_dir, write_atomically
from freshdex.workspace import lifetime, paths

SUBMODULE_MODE = "160000"  # of an index entry

# The variables that describe the user. The others, as set inside a hook, point git at some other repository.
_INHERITED_VARIABLES = (
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_COUNT", "GIT_CONFIG_KEY_"),
    *("GIT_CONFIG_VALUE_", "GIT_EXEC_PATH", "GIT_SSH", "GIT_SSL_", "GIT_HTTP_", "GIT_PROXY_", "GIT_ASKPASS"),
)
_FIXED_VARIABLES = {"LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_FLUSH": "0"}
# A partial clone fetches a missing .gitignore on demand, through a command that its config can name.
_OFFLINE_VARIABLES = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
_NO_EXTERNAL_COMMANDS = ("--no-pager", "-c", "core.fsmonitor=", "-c", f"core.hooksPath={os.devnull}")
_LONG_PATHS = ("-c", "core.longPaths=true") if os.name == "nt" else ()  # or it stops at 260 characters


@contextmanager
def spawn(
    args: Sequence[str], folder: Path, env: Mapping[str, str], stderr: IO[bytes] | int, stdin: int = subprocess.DEVNULL
) -> Iterator["subprocess.Popen[bytes]"]:
    """A git process with no terminal to prompt on. It and its children end with the block, or with this process."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_INHERITED_VARIABLES)
    }
    try:
        process = subprocess.Popen(
            ["git", *_NO_EXTERNAL_COMMANDS, *_LONG_PATHS, *args],
            cwd=folder,
            env={**inherited, **_FIXED_VARIABLES, **env},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # its counterpart on Windows
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
        )
    except OSError as error:
        cure = "Install git and put it on PATH." if os.access(folder, os.X_OK) else "Check that folder."
        raise FreshdexError("git", f"Cannot run git in {folder}: {error.strerror}. {cure}") from error

    with process, lifetime.kill_on_exit(process):
        yield process


def error_summary(stderr: bytes) -> str:
    """Git's error output as one short printable line."""
    text = " ".join(stderr[-600:].decode(errors="replace").split())
    return "".join(char if char.isprintable() else "?" for char in text).rstrip(".") or "it was stopped"


@dataclass(frozen=True)
class Checkout:
    """A folder, and the repository whose index and ignore rules apply to it. Paths are relative to `folder`."""

    folder: Path
    top: Path  # of the work tree: the folder, or one above it
    git_dir: Path | None  # None: a plain folder

    def records(self, *args: str, warnings: list[str] | None = None) -> Iterator[str]:
        """The NUL-terminated records of a command's output, streamed. Git's warnings are added to `warnings`."""
        try:
            with tempfile.TemporaryFile(dir=state_dir()) as errors:
                with self.spawn(["--literal-pathspecs", *args], errors) as process:
                    assert process.stdout
                    incomplete = b""
                    while block := process.stdout.read(1 << 16):
                        complete, separator, incomplete = (incomplete + block).rpartition(b"\0")
                        if separator:
                            yield from os.fsdecode(complete).split("\0")
                    process.wait()
                errors.seek(0)
                stderr = errors.read()
        except OSError as error:
            raise FreshdexError("storage", f"Cannot write in {state_dir()}: {error.strerror}. Free space.") from error

        if process.returncode:
            raise self.failure(stderr)
        if warnings is not None:
            warnings += os.fsdecode(b"\n" + stderr.removesuffix(b"\n")).split("\nwarning: ")[1:]

    def ignored(self, names: Iterable[str], *, unless_tracked: bool = False) -> set[str]:
        """The names that the ignore rules match. Each call starts git anew, as it never rereads a rule."""
        args = ["check-ignore", "-z", "--stdin", *([] if unless_tracked else ["--no-index"])]
        with self.spawn(args, subprocess.PIPE, subprocess.PIPE) as process:
            # The "./" keeps a leading colon from being read as pathspec magic.
            output, stderr = process.communicate(os.fsencode("".join(f"./{name}\0" for name in names)))
        if process.returncode not in (0, 1):
            raise self.failure(stderr)
        return {name[2:] for name in os.fsdecode(output).split("\0") if name}

    def spawn(
        self, args: Sequence[str], stderr: IO[bytes] | int, stdin: int = subprocess.DEVNULL
    ) -> AbstractContextManager["subprocess.Popen[bytes]"]:
        return spawn([*self._location_args(), *args], self.folder, _OFFLINE_VARIABLES, stderr, stdin)

    def _location_args(self) -> list[str]:
        # Naming both outright overrides core.worktree, and reads a checkout that another user owns.
        return [f"--git-dir={self.git_dir or _empty_repository()}", f"--work-tree={self.top}"]

    def failure(self, stderr: bytes) -> FreshdexError:
        return FreshdexError("git", f"git failed in {self.folder}: {error_summary(stderr)}. Try `git status` there.")


def checkout(root: Path) -> Checkout:
    """How to list a root. One that the work tree around it ignores was asked for by name, so it stands alone."""
    top = work_tree(root)
    if top is None or (git_folder := git_dir(top)) is None:
        return Checkout(root, root, None)

    subfolder = paths.below(top, root)
    is_ignored = subfolder and Checkout(top, top, git_folder).ignored([subfolder], unless_tracked=True)
    return Checkout(root, root, None) if is_ignored else Checkout(root, top, git_folder)


def work_tree(folder: Path) -> Path | None:
    """The top of the work tree around a folder. A repository of dotfiles in the home folder does not count."""
    for candidate in (folder, *folder.parents):
        if os.path.isfile(candidate / ".git") or git_dir(candidate):
            return None if paths.too_broad(candidate) else candidate
    return None


def git_dir(top: Path) -> Path | None:
    """The git folder of the work tree whose top this is, if it is one."""
    dot_git = top / ".git"
    folder = dot_git if os.path.isdir(dot_git) else read_path_file(dot_git, "gitdir: ")
    if folder is None or not os.path.lexists(folder / "HEAD"):
        return None

    common = common_dir(folder)
    return folder if os.path.isdir(common / "objects") and os.path.isdir(common / "refs") else None


def common_dir(git_folder: Path) -> Path:
    """The git folder that all the work trees of a repository share."""
    return read_path_file(git_folder / "commondir") or Path(real_path(git_folder))


def read_path_file(file: Path, prefix: str = "") -> Path | None:
    """The path in one of git's one-line files, such as a worktree's .git."""
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open("rb") as stream:
                line = os.fsdecode(stream.read(8192)).rstrip("\r\n")
            if line.startswith(prefix):
                return Path(real_path(file.parent / line.removeprefix(prefix)))
    return None


def _empty_repository() -> Path:
    """A git folder of our own, through which git lists a plain folder by its .gitignore files."""
    folder = state_dir() / "empty.git"
    if not (folder / "HEAD").exists():
        try:
            for name in ("objects", "refs"):
                (folder / name).mkdir(parents=True, exist_ok=True)
            write_atomically(folder / "HEAD", b"ref: refs/heads/main\n")
        except OSError as error:
            raise FreshdexError("storage", f"Cannot write {folder}: {error.strerror}. Free space.") from error
    return folder
