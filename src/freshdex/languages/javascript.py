"""JavaScript, with JSX."""

from freshdex.languages import base, lookup

_MINIFIED_LINE = 1000  # a bundle's mean line is longer than this. It is slow to parse, and its names mean nothing.

LANGUAGE = base.Language(
    files=".js .jsx .mjs .cjs",
    aliases="node nodejs bun",
    config_files=base.regex(r"\.config\.[cm]?js$"),
    grammar="javascript:language",
    is_minified=lambda source: len(source) > _MINIFIED_LINE * (source.count(b"\n") + 10),
    name_characters="$",
    resolve_import=lookup.by_path_unless_package,
    folder_stems=("index",),
)
