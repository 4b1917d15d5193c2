"""The files that a JavaScript or TypeScript import names, by tsconfig.json and the packages of a workspace."""

import json
import posixpath
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from freshdex.languages import base, lookup

_MAX_EXTENDS = 8
_NOT_JSON = base.regex(r'("(?:[^"\\]|\\.)*+")|//.*|/\*(?s:.*?)\*/|,(?=(?:\s|//.*+|/\*(?s:.*?)\*/)*+[\]}])')
_BUILT_FOLDER = base.regex(r"^(?:\./)?(?:dist|lib|build|out)/(?:(?:esm|cjs|types)/)?")


class _Aliases(NamedTuple):
    patterns: dict[str, list[str]]  # from "@ui/*" to paths from the root, such as "src/components/*"
    base: str | None = None


class _Workspace(NamedTuple):
    aliases: dict[str, list[_Aliases]]  # by the folder that they apply in
    packages: dict[str, tuple[str, dict[str, Any]]]  # each one's folder and package.json, by its name


def resolve(files: lookup.Files, folder: str, module: str) -> list[str]:
    if not module.startswith("."):
        workspace = files.settings(_read_workspace)
        for path in (*_aliased(workspace, folder, module), *_in_package(workspace, module)):
            if found := files.beside("", f"./{path}"):
                return found
    return lookup.by_path_unless_package(files, folder, module)


def _aliased(workspace: _Workspace, folder: str, module: str) -> Iterator[str]:
    for ancestor in lookup.ancestors(folder):
        for aliases in workspace.aliases.get(ancestor, ()):
            yield from _expand(aliases.patterns, module)
            if aliases.base is not None:
                yield lookup.join(aliases.base, module)


def _expand(patterns: Mapping[str, list[str]], module: str) -> Iterator[str]:
    """An exact pattern comes first, and then the one with the longest prefix."""
    yield from patterns.get(module, ())
    for pattern in sorted(patterns, key=lambda pattern: -pattern.find("*")):
        prefix, star, suffix = pattern.partition("*")
        if star and module.startswith(prefix) and module.endswith(suffix):
            yield from (path.replace("*", module[len(prefix) :].removesuffix(suffix)) for path in patterns[pattern])


def _in_package(workspace: _Workspace, module: str) -> Iterator[str]:
    """A package's entry points are often built files, which are not indexed. Their sources are looked for in src."""
    name = next((name for name in lookup.ancestors(module) if name in workspace.packages), None)
    if name is None:
        return
    (folder, package), rest = workspace.packages[name], module[len(name) :]

    exports = package.get("exports")
    by_path = exports if isinstance(exports, dict) and any(key.startswith(".") for key in exports) else {".": exports}
    entries = list(_expand({key: _strings(value) for key, value in by_path.items()}, f".{rest}"))
    entries += [f".{rest}"] if rest else _strings([package.get(key) for key in ("source", "module", "main")])
    for entry in [*entries, *(_BUILT_FOLDER.sub("src/", entry) for entry in entries), f"src{rest}", f".{rest}"]:
        yield lookup.join(folder, entry)


def _read_workspace(manifests: Mapping[str, str]) -> _Workspace:
    parsed = {path: _read_json(text) for path, text in sorted(manifests.items())}
    workspace = _Workspace({}, {})
    for path, settings in parsed.items():
        folder, name = posixpath.split(path)
        if name == "package.json":
            if isinstance(settings.get("name"), str) and settings["name"]:
                workspace.packages.setdefault(settings["name"], (folder, settings))
            aliases = _Aliases(_patterns(settings.get("imports"), folder))
        else:
            aliases = _compiler_aliases(parsed, path)
        workspace.aliases.setdefault(folder, []).append(aliases)
    return workspace


def _compiler_aliases(parsed: Mapping[str, dict[str, Any]], path: str) -> _Aliases:
    """Each option is relative to the file that sets it, and `paths` to `baseUrl` if there is one."""
    options: dict[str, tuple[str, Any]] = {}
    chain = [path]
    while chain and len(chain) <= _MAX_EXTENDS and (settings := parsed.get(chain[-1])) is not None:
        folder, own = posixpath.dirname(chain[-1]), settings.get("compilerOptions")
        options = {name: (folder, value) for name, value in (own if isinstance(own, dict) else {}).items()} | options
        extended = [lookup.join(folder, other).removesuffix(".json") for other in _strings(settings.get("extends"))]
        chain.append(next((f"{other}.json" for other in reversed(extended) if f"{other}.json" in parsed), ""))

    folder, base_url = options.get("baseUrl", ("", None))
    base_folder = lookup.join(folder, base_url) if isinstance(base_url, str) else None
    folder, paths = options.get("paths", ("", None))
    return _Aliases(_patterns(paths, folder if base_folder is None else base_folder), base_folder)


def _patterns(written: Any, folder: str) -> dict[str, list[str]]:
    items = written.items() if isinstance(written, dict) else ()
    return {pattern: [lookup.join(folder, path) for path in _strings(paths)] for pattern, paths in items}


def _strings(value: Any) -> list[str]:
    """All that are in a value, however it nests them."""
    found, pending = [], [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            found.append(item)
        elif isinstance(item, dict | list):
            pending += reversed(item.values() if isinstance(item, dict) else item)
    return found


def _read_json(text: str) -> dict[str, Any]:
    """With comments and trailing commas. A file that is still being typed says nothing."""
    try:
        value = json.loads(_NOT_JSON.sub(lambda found: found[1] or "", text))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
