"""Names as the disk spells them. Many file systems, as on macOS and Windows, open a file by other spellings too."""

import os
import unicodedata
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import PurePath

_decomposed = partial(unicodedata.normalize, "NFD")


def folded(name: str) -> str:
    """The same for names that differ only in letter case or Unicode normalisation."""
    return _decomposed(_decomposed(name).casefold())


def alike(path: str, paths: Iterable[str]) -> list[str]:
    """Those of `paths`, which have "/" between names, that differ from `path` only in spelling."""
    wanted = folded(PurePath(path).as_posix())
    return sorted(other for other in paths if folded(other) == wanted)


def real_path(path: str | PurePath, *, strict: bool = False) -> str:
    """Absolute, with no link, and the same however `path` is spelled."""
    real = PurePath(os.path.realpath(path, strict=strict))
    if os.name == "nt":  # where that has asked the file system for the name
        return str(real)

    spelled = real.anchor
    for name in real.parts[1:]:
        if has_other_spellings(spelled, name):
            name = _Folder(spelled).spell(name)
        spelled = os.path.join(spelled, name)
    return spelled


def has_other_spellings(folder: str | PurePath, name: str) -> bool:
    """Whether it may. This costs one look-up, where the answer for certain costs a listing of the folder."""
    return not name.isascii() or (name != name.swapcase() and os.path.lexists(os.path.join(folder, name.swapcase())))


def same_path(one: str, other: str) -> bool:
    """For paths with no link in them."""
    return one == other or (folded(one) == folded(other) and real_path(one) == real_path(other))


def similar(root: str | PurePath, path: str) -> str | None:
    """A path below `root` that exists, and differs from this one only in spelling. It goes through no link."""
    names: list[str] = []
    for name in PurePath(path).parts:
        folder = os.path.join(root, *names)
        if (names and os.path.islink(folder)) or not (found := _Folder(folder).nearest(name)):
            return None
        names.append(found)
    return os.path.join(*names) if names else None


def speller(root: str | PurePath) -> Callable[[str], str]:
    """Respells paths below a root, which have "/" between names. It lists each folder once, so make one for a pass."""
    folders: dict[str, tuple[str, _Folder]] = {"": ("", _Folder(os.fspath(root)))}

    def spell(path: str) -> str:
        parent, _, name = path.rpartition("/")
        if parent not in folders:
            spelled = spell(parent)
            folders[parent] = f"{spelled}/", _Folder(os.path.join(root, spelled))
        prefix, folder = folders[parent]
        return prefix + folder.spell(name)

    return spell


class _Folder:
    def __init__(self, path: str) -> None:
        self._path = path
        self._by_folded: dict[str, list[str]] = {}
        try:
            self._names = set(os.listdir(path))
        except (OSError, ValueError):
            self._names = set()

    def spell(self, name: str) -> str:
        """The name of the entry that `name` opens. It stays as it is if there is none."""
        if name in self._names or not os.path.lexists(os.path.join(self._path, name)):
            return name
        return self.nearest(name) or name

    def nearest(self, name: str) -> str | None:
        if name in self._names:
            return name
        if not self._by_folded:
            for entry in sorted(self._names):
                self._by_folded.setdefault(folded(entry), []).append(entry)

        # A file system that ignores only one of the two can hold several.
        def distance(entry: str) -> bool:
            return entry.casefold() != name.casefold() and _decomposed(entry) != _decomposed(name)

        return min(self._by_folded.get(folded(name), ()), key=distance, default=None)
