"""Java."""

from freshdex.languages import base, lookup

LANGUAGE = base.Language(
    files=".java",
    grammar="java:language",
    name_characters="$",
    import_keywords=base.regex(r"^import (?:static )?"),
    resolve_import=lookup.by_name(lookup.Files.module, lookup.Files.package, lookup.Files.parent_module),
)
