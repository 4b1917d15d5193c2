"""Which of a repository's files an import names, judged by paths alone."""

from __future__ import annotations

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from freshdex.languages import LANGUAGES, language_of

# Languages that import each other's files.
_FAMILIES = {"typescript": "javascript", "tsx": "javascript", "cpp": "c", "kotlin": "java", "scala": "java"}
# Files that stand for their folder.
_FOLDER_FILES = {"python": ("__init__",), "javascript": ("index",), "rust": ("mod", "lib", "main"), "lua": ("init",)}
_SEPARATOR = re.compile(r"::|[./\\]")
_GROUP_PART = re.compile(r"([^{},]*)([{},]|$)")
_RENAMING = re.compile(r" (?:as|=>) .*")


def resolver(paths: Iterable[str]) -> Callable[[str, str, str], list[str]]:
    """A function from an importer's path, its language and an `Import.module` to the files that the import names."""
    files = _Files(paths)
    in_folder = lru_cache(maxsize=1 << 16)(files.resolve)

    def resolve(importer: str, language: str, module: str) -> list[str]:
        family = _FAMILIES.get(language, language)
        # Rust's paths start from the importing module; everyone else's from its folder.
        place = _module_path(importer, family) if family == "rust" else posixpath.dirname(importer)
        return [path for path in in_folder(place, family, module) if path != importer]

    return resolve


class _Files:
    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = set(paths)
        self.modules: dict[tuple[str, str], list[str]] = defaultdict(list)  # by family and module path
        self.folders: dict[tuple[str, str], list[str]] = defaultdict(list)
        for path in sorted(self.paths):
            language = language_of(path)
            if LANGUAGES[language].grammar:
                family = _FAMILIES.get(language, language)
                self.modules[family, _module_path(path, family)].append(path)
                if family in ("go", "java", "csharp", "swift") and not path.endswith("_test.go"):
                    self.folders[family, posixpath.dirname(path)].append(path)
        self.module_tails, self.folder_tails = _by_tail(self.modules), _by_tail(self.folders)

    def resolve(self, place: str, family: str, module: str) -> list[str]:
        if family in ("c", "javascript", "ruby", "bash", "zig") or (family == "php" and "." in module):
            return self._by_path(place, family, module)
        if family == "go":
            return self._go(place, module)
        found: list[str] = []
        for name in _expand(module):
            parts = [part for part in _SEPARATOR.split(name) if part not in ("", "*", "_")]
            if family == "python":
                found += self._python(place, len(name) - len(name.lstrip(".")), parts)
            elif family == "rust":
                found += self._rust(place, parts)
            else:
                found += self._by_name(place, family, parts)
        return list(dict.fromkeys(found))

    def _by_path(self, folder: str, family: str, module: str) -> list[str]:
        module = re.sub(r"^(?:.*[$)}][^/]*|[@~#])?/", "", module) if family != "c" else module  # $DIR/x, @/x
        beside = _join(folder, module)
        if beside in self.paths:
            return [beside]
        relative = module.startswith(".")
        if relative and (found := self.modules.get((family, beside))):
            return found
        # TypeScript imports x.ts as "./x.js".
        stem = _module_path(module, family) if LANGUAGES[language_of(module)].grammar else module
        if relative:
            return self.modules.get((family, _join(folder, stem)), [])
        if family in ("javascript", "zig") and "/" not in module:
            return []  # a package
        places = self._ending(self.module_tails, family, stem.split("/"))
        found = [path for place in places for path in self.modules[family, place]]
        if family == "c":
            found = [path for path in found if f"/{path}".endswith(f"/{module}")]
        return _nearest(found, folder)

    def _python(self, folder: str, dots: int, parts: list[str]) -> list[str]:
        if dots:
            base = _join(folder, "../" * (dots - 1))
            # In "from . import x", x may be a name in the package's own file.
            return self._longest("python", base, parts[:-1] if not self._has("python", base, parts) else parts)
        # An absolute import starts outside any package: "import json" does not name flask/json.
        places = [
            place
            for place in self._ending(self.module_tails, "python", parts)
            if _join(place, "../" * len(parts) + "__init__.py") not in self.paths
        ]
        return [path for place in _nearest(places, folder) for path in self.modules["python", place]]

    def _rust(self, module: str, parts: list[str]) -> list[str]:
        if not parts:
            return []
        if parts[0] == "crate":
            while module and not any(_join(module, root) in self.paths for root in ("lib.rs", "main.rs")):
                module = posixpath.dirname(module)
            return self._longest("rust", module, parts[1:])
        if parts[0] in ("self", "super"):
            rest = [part for part in parts if part not in ("self", "super")]
            return self._longest("rust", _join(module, "../" * parts.count("super")), rest)
        for base in (module, posixpath.dirname(module)):  # a test or an example is a root, with modules beside it
            if self._has("rust", base, parts[:1]) and (base == module or base.endswith(("tests", "examples"))):
                return self._longest("rust", base, parts)
        crates = _nearest(self._ending(self.module_tails, "rust", [parts[0], "src"]), module)
        return self._longest("rust", crates[0], parts[1:]) if crates else []

    def _go(self, folder: str, module: str) -> list[str]:
        parts = module.split("/")
        if len(parts) > 1 and (places := self._ending(self.folder_tails, "go", parts)):
            return self.folders["go", _nearest(places, folder)[0]]
        # The module's own name comes first, and is not a folder. It is one word, or begins with a host.
        for skip in range(1, len(parts) if "." in parts[0] else min(2, len(parts))):
            if found := self.folders.get(("go", "/".join(parts[skip:]))):
                return found
        name = re.sub(r"/v\d+$", "", module).rpartition("/")[2]
        return self.folders.get(("go", ""), []) if "." in parts[0] and f"{name}.go" in self.paths else []

    def _by_name(self, folder: str, family: str, parts: list[str]) -> list[str]:
        tries = [parts]
        if family in ("java", "csharp", "elixir") and len(parts) > 2:
            tries.append(parts[:-1])  # a member or a nested type
        for names in tries:
            if family != "swift" and (places := self._ending(self.module_tails, family, names)):
                return self.modules[family, _nearest(places, folder)[0]]
            if names is parts and (places := self._ending(self.folder_tails, family, names)):
                return [path for place in places for path in self.folders[family, place]]
        if family == "php":  # an autoloader maps the first names to a folder such as src
            for skip in range(1, min(3, len(parts))):
                for root in ("src", "lib", "app"):
                    if places := self._ending(self.module_tails, family, [root, *parts[skip:]]):
                        return self.modules[family, _nearest(places, folder)[0]]
        return []

    def _has(self, family: str, base: str, parts: list[str]) -> bool:
        return (family, _join(base, "/".join(parts))) in self.modules

    def _longest(self, family: str, base: str, parts: list[str]) -> list[str]:
        """The module at the longest leading run of `parts`; the rest are names inside it."""
        for length in range(len(parts), -1, -1):
            if found := self.modules.get((family, _join(base, "/".join(parts[:length])))):
                return found
        return []

    @staticmethod
    def _ending(tails: dict[tuple[str, ...], list[str]], family: str, parts: list[str]) -> list[str]:
        wanted = _words("/".join(parts))
        return [place for place in tails.get((family, *wanted[-2:]), ()) if _words(place)[-len(wanted) :] == wanted]


def _by_tail(places: Iterable[tuple[str, str]]) -> dict[tuple[str, ...], list[str]]:
    tails = defaultdict(list)
    for family, place in places:
        words = _words(place)
        for tail in {(family, *words[-1:]), (family, *words[-2:])}:
            tails[tail].append(place)
    return tails


def _words(path: str) -> list[str]:
    """A path's parts, spelt so that MyApp.Repo meets my_app/repo, and tokio_util meets tokio-util."""
    return path.lower().replace("_", "").replace("-", "").replace(".", "/").split("/")


def _module_path(path: str, family: str) -> str:
    stem = posixpath.splitext(path)[0].removesuffix(".d")
    folder, _, name = stem.rpartition("/")
    return folder if name in _FOLDER_FILES.get(family, ()) else stem


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def _nearest(paths: list[str], folder: str) -> list[str]:
    """The one that shares the most folders with `folder`, and then the shortest; or none."""
    here = folder.split("/")
    best = min(paths, key=lambda path: (-len(posixpath.commonprefix([path.split("/"), here])), len(path)), default=None)
    return [] if best is None else [best]


def _expand(module: str) -> Iterator[str]:
    """a::{b, c::{d as e}} gives a::b and a::c::d."""
    prefixes = [""]
    for text, mark in _GROUP_PART.findall(module):
        name = _RENAMING.sub("", text).strip()
        if mark == "{":
            prefixes.append(prefixes[-1] + name)
        elif name:
            yield prefixes[-1] + name
        if mark == "}" and len(prefixes) > 1:
            prefixes.pop()
