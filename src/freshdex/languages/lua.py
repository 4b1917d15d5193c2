"""Lua."""

from freshdex.languages import base

LANGUAGE = base.Language(
    files=".lua .rockspec",
    aliases="luajit",
    config_files=base.regex(r"\.rockspec$"),
    grammar="lua:language",
    line_comments=(b"--",),
    doc_opener=base.regex(r"--\[=*\["),
    doc_closer=base.regex(r"\]=*\]\Z"),
    call=base.regex(rb" ?[({\"']"),
    folder_stems=("init",),
)
