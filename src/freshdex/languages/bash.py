"""Bash, and the shells that are close to it."""

from freshdex.languages import base, lookup

LANGUAGE = base.Language(
    files=".sh .bash .ksh .zsh .bats .bashrc .bash_profile .zshrc",
    aliases="shell dash ash",
    test_files=base.regex(r"(?i)\.bats$"),
    grammar="bash:language",
    call=base.NO_CALL,  # only the query can tell a command from a word
    resolve_import=lookup.by_path,
)
