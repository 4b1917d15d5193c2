"""PHP."""

from freshdex.languages import base, lookup


def _autoloaded(files: lookup.Files, folder: str, parts: list[str]) -> list[str]:
    """An autoloader maps the first one or two names of a namespace to a folder such as src."""
    for prefix_length in range(1, min(3, len(parts))):
        for root in ("src", "lib", "app"):
            if paths := files.module(folder, [root, *parts[prefix_length:]]):
                return paths
    return []


def _resolve_import(files: lookup.Files, folder: str, module: str) -> list[str]:
    """`require` takes a path, and `use` a name."""
    resolve = lookup.by_path if "." in module else lookup.by_name(lookup.Files.module, _autoloaded)
    return resolve(files, folder, module)


def _detect_text(name: str, head: bytes) -> str | None:
    """Drupal's extensions are other tools' too."""
    is_php = name.endswith((".php", ".phtml")) or not head or b"<?" in head[:1000]
    return None if is_php else "text"


LANGUAGE = base.Language(
    files=".php .phtml .module .install .theme .profile .engine .inc",
    detect_other=_detect_text,
    grammar="php:language_php",
    constructor="__construct",
    import_keywords=base.regex(r"^(?:(?:use|function|const) )+"),
    resolve_import=_resolve_import,
)
