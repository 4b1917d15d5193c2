"""Ruby."""

from freshdex.languages import base, lookup


def _refine_definition(source: bytes, definition: base.Definition) -> base.Definition | None:
    """For the calls that define methods, such as `attr_reader :a, :b`."""
    if definition.node.type != "call":
        return definition
    if "#{" in base.node_text(source, definition.name_node):  # its name is made when the program runs
        return None
    is_quoted = definition.name_node.type == "string"
    is_block = definition.node.child_by_field_name("block") is not None
    return definition._replace(name_end=definition.name_end - is_quoted, is_scope=is_block)


LANGUAGE = base.Language(
    files=".rb .rake .gemspec .ru .podspec rakefile gemfile podfile vagrantfile",
    config_files=base.regex(r"\.(?:gemspec|podspec)$|^(?:gemfile|podfile)$"),
    grammar="ruby:language",
    refine_definition=_refine_definition,
    more_bases=base.regex(rb"(?m)^[ \t]*(?:include|extend|prepend) ([A-Z][\w:]*)$"),
    constructor="initialize",
    doc_opener=base.regex("=begin"),
    doc_closer=base.regex(r"=end\Z"),
    resolve_import=lookup.by_path,
)
