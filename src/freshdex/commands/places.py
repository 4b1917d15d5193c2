"""The repositories and paths that a command names. `folder` is the one that it was typed in."""

import os
from argparse import Namespace
from collections.abc import Sequence

from freshdex.core.errors import FreshdexError
from freshdex.core.places import Where
from freshdex.core.settings import Settings
from freshdex.core.spelling import real_path


def current_folder() -> str | None:
    """None if it no longer exists."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return None


def where(args: Namespace, settings: Settings, paths: Sequence[str], folder: str | None) -> Where:
    if "" in paths:
        raise FreshdexError("bad_request", "A PATH is empty. Leave it out to mean this folder.")
    if settings.service.url and args.root:
        message = "service.url is set, and that service cannot see this machine's folders."
        raise FreshdexError("bad_request", f"{message} Name a repository with --repo, or add --no-service.")
    if args.repo and args.root:
        raise FreshdexError("bad_request", "Give either --root or --repo.")

    if args.repo or settings.service.url:
        return Where(tuple(paths), tuple(args.repo))
    if args.root:
        # A path that is not found from this folder is taken from the root.
        root = real_path(absolute(args.root, folder))
        return Where(tuple(_below(root, path, folder) for path in paths), root=root)
    return Where(tuple(absolute(path, folder) for path in paths or ["."]))


def absolute(path: str, folder: str | None) -> str:
    """Not normalised: after a link, ".." does not undo the name before it."""
    if os.path.isabs(path):
        return path
    if folder is None:
        raise FreshdexError("bad_root", "The current folder no longer exists. Change to another.")
    return folder if path == "." else os.path.join(folder, path)


def _below(root: str, path: str, folder: str | None) -> str:
    from_here = absolute(path, folder)
    inside = os.path.join(real_path(from_here), "").startswith(os.path.join(root, ""))
    return from_here if inside and os.path.lexists(from_here) else path
