"""Scala."""

from freshdex.languages import base

LANGUAGE = base.Language(
    files=".scala .sc .sbt",
    test_files=base.regex(r"[a-z0-9](?:Spec|Suite)\.scala$"),
    config_files=base.regex(r"\.sbt$"),
    grammar="scala:language",
    call=base.regex(rb"(?:\[[\w\s,.\[\]*]{0,120}\])?\("),
    import_keywords=base.regex(r"^import "),
    family="java",
)
