"""Swift."""

from freshdex.languages import base, lookup

LANGUAGE = base.Language(
    files=".swift",
    config_files=base.regex(r"^package\.swift$"),
    grammar="swift:language",
    constructor="init",
    resolve_import=lookup.by_name(lookup.Files.package),
)
