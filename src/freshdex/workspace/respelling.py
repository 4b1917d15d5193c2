"""Git's paths, where a file system opens a file by more than one spelling.

Git keeps the name that a file was added under, though its letter case or normalisation has changed since.
An index holds the names that are on the disk.
"""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from freshdex.core import spelling
from freshdex.workspace.git import Checkout


def ignores_case(checkout: Checkout) -> bool:
    """False for a plain folder too, where git has no names of its own."""
    return checkout.git_dir is not None and spelling.has_other_spellings(checkout.top, ".git")


def ls_files(checkout: Checkout, options: Iterable[str], pathspecs: Iterable[str]) -> list[str]:
    """The arguments that list at least these paths, however git spells them. It can ignore case only in ASCII."""
    widened = {"/".join(takewhile(str.isascii, path.split("/"))) for path in pathspecs}
    magic = ":(literal,icase)" if ignores_case(checkout) else ":(literal)"
    selected = [] if "" in widened else [magic + path for path in sorted(widened)]
    return ["--no-literal-pathspecs", "ls-files", "-z", *options, "--", *selected]


def on_disk(checkout: Checkout, entries: Iterable[tuple[str, bool]]) -> Iterator[tuple[str, bool]]:
    """Each entry with its path respelled, and only once: git may know the old spelling and find the new."""
    spell, check_all, seen = spelling.speller(checkout.folder), ignores_case(checkout), set()
    for path, is_checkout in entries:
        if check_all or not path.isascii():
            if (path := spell(path)) in seen:
                continue
            seen.add(path)
        yield path, is_checkout


def in_git(checkout: Checkout, path: str) -> str:
    """The name under which git tracks a file on the disk."""
    if path.isascii() and not ignores_case(checkout):
        return path
    spell = spelling.speller(checkout.folder)
    similar = spelling.alike(path, checkout.records(*ls_files(checkout, (), [path])))
    return path if path in similar else next((name for name in similar if spell(name) == path), path)
