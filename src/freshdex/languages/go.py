"""Go."""

from freshdex.languages import base, lookup

_MAJOR_VERSION = base.regex(r"/v\d+$")


def _resolve_import(files: lookup.Files, folder: str, module: str) -> list[str]:
    """An import names a package, which is a folder."""
    parts = module.split("/")
    if len(parts) > 1 and (packages := files.folders_ending(parts)):
        return files.folders[lookup.nearest(packages, folder)[0]]

    # The module's own name comes first, and is not a folder. It is one word, or begins with a host.
    has_host = "." in parts[0]
    for name_length in range(1, len(parts) if has_host else min(2, len(parts))):
        if paths := files.folders.get("/".join(parts[name_length:])):
            return paths

    # The package at the root is known by a file with the module's name.
    name = _MAJOR_VERSION.sub("", module).rpartition("/")[2]
    return files.folders.get("", []) if has_host and f"{name}.go" in files.paths else []


LANGUAGE = base.Language(
    files=".go",
    aliases="golang",
    grammar="go:language",
    resolve_import=_resolve_import,
    never_imported=("_test.go",),
)
