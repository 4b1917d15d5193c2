"""The ways to find a repository's file from an import, which each language's resolver is made of."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Files:
    """The files of one family of languages. A module's path is its file's, without the extension."""

    def __init__(
        self,
        paths: set[str],
        sources: list[str],
        folder_stems: tuple[str, ...],
        is_source: Callable[[str], bool],
        manifests: Mapping[str, str],
    ) -> None:
        self.paths = paths  # of all the repository's files
        self._manifests = manifests
        self._derived: dict[Callable[[Mapping[str, str]], Any], Any] = {}
        self._folder_stems, self._is_source = folder_stems, is_source

        self.modules: dict[str, list[str]] = defaultdict(list)
        self.folders: dict[str, list[str]] = defaultdict(list)
        for path in sources:
            self.modules[self.module_path(path)].append(path)
            self.folders[posixpath.dirname(path)].append(path)
        self.modules_ending, self.folders_ending = _suffix_finder(self.modules), _suffix_finder(self.folders)

    def settings(self, read: Callable[[Mapping[str, str]], T]) -> T:
        """What `read` makes of the language's manifests, given their texts by path. It is called once."""
        if read not in self._derived:
            self._derived[read] = read(self._manifests)
        return cast("T", self._derived[read])

    def module_path(self, path: str) -> str:
        stem = posixpath.splitext(path)[0].removesuffix(".d")
        folder, _, name = stem.rpartition("/")
        return folder if name in self._folder_stems else stem

    def module(self, folder: str, parts: list[str]) -> list[str]:
        """The files of the nearest module whose path ends with `parts`."""
        return [path for module in nearest(self.modules_ending(parts), folder) for path in self.modules[module]]

    def parent_module(self, folder: str, parts: list[str]) -> list[str]:
        """The same, where the last part is a member or a nested type."""
        return self.module(folder, parts[:-1]) if len(parts) > 2 else []

    def package(self, folder: str, parts: list[str]) -> list[str]:
        """The files in every folder whose path ends with `parts`."""
        return [path for package in self.folders_ending(parts) for path in self.folders[package]]

    def has_module(self, root: str, parts: list[str]) -> bool:
        return join(root, "/".join(parts)) in self.modules

    def longest_module(self, root: str, parts: list[str]) -> list[str]:
        """The files of the module at the longest leading run of `parts`. The rest are names inside it."""
        for length in range(len(parts), -1, -1):
            if paths := self.modules.get(join(root, "/".join(parts[:length]))):
                return paths
        return []

    def beside(self, folder: str, written: str) -> list[str]:
        """The files that a written path names from `folder`."""
        path = join(folder, written)
        if path in self.paths:
            return [path]
        if not written.startswith("."):
            return []
        module = self.module_path(f"{path}.extension")  # "./a/index" is the module a
        return self.modules.get(module) or self.modules.get(join(folder, self._without_extension(written)), [])

    def anywhere(self, written: str) -> list[str]:
        """The files that a written path may name from any folder. A relative one names none."""
        modules = [] if written.startswith(".") else self.modules_ending(self._without_extension(written).split("/"))
        return [path for module in modules for path in self.modules[module]]

    def _without_extension(self, written: str) -> str:
        """An import may give another extension than its file has: "./x.js" for x.ts."""
        return self.module_path(written) if self._is_source(written) else written


# From the files, the importer's folder and an `Import.module` to the paths that the import names.
Resolver = Callable[[Files, str, str], list[str]]


def by_name(*finders: Callable[[Files, str, list[str]], list[str]]) -> Resolver:
    """Resolves names such as `a.b.C` or `a::{b, c}`. For each name, the first finder that finds a file decides."""

    def resolve(files: Files, folder: str, module: str) -> list[str]:
        paths = []
        for parts in (name_parts(name) for name, _ in expand_groups(module)):
            paths += next(filter(None, (find(files, folder, parts) for find in finders)), [])
        return list(dict.fromkeys(paths))

    return resolve


def by_path(files: Files, folder: str, module: str) -> list[str]:
    """Resolves a path from the importer's folder, or else from the nearest folder where it fits."""
    path = _without_root(module)
    return files.beside(folder, path) or nearest(files.anywhere(path), folder)


def by_path_unless_package(files: Files, folder: str, module: str) -> list[str]:
    """Like `by_path`, but a single word that names no file beside the importer is an installed package."""
    path = _without_root(module)
    return by_path(files, folder, module) if "/" in path else files.beside(folder, path)


def name_parts(name: str) -> list[str]:
    """Without wildcards."""
    return [part for part in re.split(r"::|[./\\]", name) if part not in ("", "*", "_")]


def join(folder: str, path: str) -> str:
    """The repository's root is ""."""
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def ancestors(folder: str) -> Iterator[str]:
    """The folder, and each above it up to the root."""
    yield folder
    while folder:
        folder = folder.rpartition("/")[0]
        yield folder


def nearest(paths: list[str], folder: str) -> list[str]:
    """A list of at most one: the path that shares the most folders with `folder`, and then the shortest."""
    parts = folder.split("/")
    ranked = sorted(paths, key=lambda path: (-len(posixpath.commonprefix([path.split("/"), parts])), len(path)))
    return ranked[:1]


def _without_root(module: str) -> str:
    """`$DIR/x`, `@/x` and `/x` all give `x`."""
    return re.sub(r"^(?:.*[$)}][^/]*|[@~#])?/", "", module)


def _suffix_finder(paths: Iterable[str]) -> Callable[[list[str]], list[str]]:
    """A function from the last parts of a path to the paths that end with them."""
    by_last_words = defaultdict(list)
    for path in paths:
        words = _words(path)
        for last_words in {tuple(words[-1:]), tuple(words[-2:])}:
            by_last_words[last_words].append(path)

    def find(parts: list[str]) -> list[str]:
        wanted = _words("/".join(parts))
        return [path for path in by_last_words.get(tuple(wanted[-2:]), ()) if _words(path)[-len(wanted) :] == wanted]

    return find


def _words(path: str) -> list[str]:
    """A path's parts, normalized so that MyApp.Repo equals my_app/repo, and tokio_util equals tokio-util."""
    return path.lower().replace("_", "").replace("-", "").replace(".", "/").split("/")


def expand_groups(module: str) -> Iterator[tuple[str, str]]:
    """Each name with its alias, if any: a::{b, c::{d as e}} gives a::b, and a::c::d with e."""
    prefixes = [""]
    for text, delimiter in re.findall(r"([^{},]*)([{},]|$)", module):
        name, *alias = re.split(r" (?:as|=>) ", text.strip())
        if delimiter == "{":
            prefixes.append(prefixes[-1] + name)
        elif name:
            yield prefixes[-1] + name, "".join(alias)
        if delimiter == "}" and len(prefixes) > 1:
            prefixes.pop()
