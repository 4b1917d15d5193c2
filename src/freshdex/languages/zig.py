"""Zig."""

from freshdex.languages import base, lookup

LANGUAGE = base.Language(
    files=".zig",
    config_files=base.regex(r"^build\.zig$"),
    grammar="zig:language",
    leading_nodes=("signature",),
    resolve_import=lookup.by_path_unless_package,
)
