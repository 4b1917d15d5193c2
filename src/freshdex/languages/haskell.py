"""Haskell."""

from freshdex.languages import base, c


def _blank_conditionals(source: bytes) -> tuple[bytes, list[base.Span]]:
    """The grammar skips all that follows an #else of the C preprocessor."""
    return c.CONDITIONAL.sub(lambda directive: directive[0].translate(c.TO_BLANKS), source), []


def _drop_namesake(source: bytes, definition: base.Definition) -> base.Definition | None:
    """A constructor that has its type's name needs no symbol of its own."""
    declared = definition.node.parent if definition.role == "constant" else None
    while declared is not None and declared.type != "data_type":
        declared = declared.parent
    name = declared.child_by_field_name("name") if declared else None
    return None if name and base.node_text(source, name) == definition.name else definition


LANGUAGE = base.Language(
    files=".hs .hsc",
    aliases="runghc runhaskell",
    test_files=base.regex(r"[a-z0-9](?:Spec|Suite)\.hs$"),
    grammar="haskell:language",
    preprocess=_blank_conditionals,
    refine_definition=_drop_namesake,
    leading_nodes=("haddock", "signature"),
    line_comments=(b"--",),
    doc_opener=base.regex(r"\{-+ ?\|?"),
    doc_closer=base.regex(r"-\}\Z"),
    name_characters="'",
    call=base.regex(rb" \$ "),
)
