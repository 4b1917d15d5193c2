"""C#."""

from freshdex.languages import base, lookup


def _name_operator(source: bytes, definition: base.Definition) -> base.Definition:
    """The query finds only the keyword of `operator +`. The rest of the name follows it."""
    if definition.name != "operator" or definition.name_node.is_named:
        return definition

    start = definition.name_node.start_byte
    written = source[start : start + base.MAX_NAME].decode(errors="ignore").partition("(")[0]
    return definition._replace(name=" ".join(written.split()))


LANGUAGE = base.Language(
    files=".cs .csx",
    aliases="c# c-sharp c_sharp",
    grammar="c_sharp:language",
    refine_definition=_name_operator,
    import_keywords=base.regex(r"^(?:(?:global|using|static|unsafe) )+(?:\w+ ?= ?)?"),
    resolve_import=lookup.by_name(lookup.Files.module, lookup.Files.package, lookup.Files.parent_module),
)
