"""Kotlin."""

from freshdex.languages import base

LANGUAGE = base.Language(
    files=".kt .kts",
    config_files=base.regex(r"\.gradle\.kts$"),
    grammar="kotlin:language",
    constructor="constructor",
    interpolated_name=base.regex(rb"(?<=\$)(?<!\\\$)"),  # the grammar takes "$name" for plain text
    import_keywords=base.regex(r"^import "),
    family="java",
)
