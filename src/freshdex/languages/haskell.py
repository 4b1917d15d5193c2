"""Haskell."""

from freshdex.languages import base, c


def _blank_conditionals(source: bytes) -> tuple[bytes, list[base.Span]]:
    """The grammar skips all that follows an #else of the C preprocessor."""
    return c.CONDITIONAL.sub(lambda directive: directive[0].translate(c.TO_BLANKS), source), []


LANGUAGE = base.Language(
    files=".hs .hsc",
    aliases="runghc runhaskell",
    test_files=base.regex(r"[a-z0-9](?:Spec|Suite)\.hs$"),
    grammar="haskell:language",
    preprocess=_blank_conditionals,
    leading_nodes=("haddock", "signature"),
    line_comments=(b"--",),
    doc_opener=base.regex(r"\{-+ ?\|?"),
    doc_closer=base.regex(r"-\}\Z"),
    name_characters="'",
    call=base.regex(rb" \$ "),
)
