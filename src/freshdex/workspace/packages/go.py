"""The modules that a go.mod requires, in the module cache."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from freshdex.core import system
from freshdex.workspace.packages.package import Installed, Package, is_plain_path, read_text


def installed(folder: Path, found: Installed) -> None:
    manifest = read_text(folder / "go.mod")
    replaced = {}
    for words, _ in _directives(manifest, "replace"):
        if "=>" in words:
            arrow = words.index("=>")
            replaced[tuple(words[:arrow])] = words[arrow + 1 :]

    cache = _module_cache() if manifest else folder
    for words, comment in _directives(manifest, "require"):
        target = replaced.get(tuple(words)) or replaced.get(tuple(words[:1])) or words
        if len(target) != 2:
            continue  # a folder takes its place, which is source like the project's own
        name, version = target
        escaped = re.sub("[A-Z]", lambda letter: f"!{letter[0].lower()}", f"{name}@{version}")
        is_declared = "indirect" not in comment
        if is_plain_path(escaped) and os.path.isdir(cache / escaped):
            found.add(Package("go", name, version, (cache / escaped).resolve(), (words[0],), (), is_declared))
        elif is_declared and not (folder / "vendor").is_dir():
            found.missing[f"{name} {version}"] = None


def _directives(manifest: str, verb: str) -> Iterator[tuple[list[str], str]]:
    """The words and the comment of each, whether it stands alone or in a block."""
    for block, single in re.findall(rf"(?m)^\s*{verb}\s*(?:\(((?s:.*?))^\s*\)|\s([^(\n].*))", manifest):
        for line in (block or single).split("\n"):
            code, _, comment = line.partition("//")
            if words := code.replace('"', "").split():
                yield words, comment


def _module_cache() -> Path:
    """As `go env GOMODCACHE` would say."""
    file = os.environ.get("GOENV") or system.user_config_dir() / "go/env"
    saved = dict(re.findall(r"(?m)^(\w+)=(.*)", read_text(Path(file))))
    cache, workspaces = (os.environ.get(name) or saved.get(name, "") for name in ("GOMODCACHE", "GOPATH"))
    return Path(cache or Path(workspaces.split(os.pathsep)[0] or Path.home() / "go", "pkg/mod"))
