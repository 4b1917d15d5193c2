"""Ruby."""

from freshdex.languages import base, lookup

LANGUAGE = base.Language(
    files=".rb .rake .gemspec .ru .podspec rakefile gemfile podfile vagrantfile",
    config_files=base.regex(r"\.(?:gemspec|podspec)$|^(?:gemfile|podfile)$"),
    grammar="ruby:language",
    constructor="initialize",
    doc_opener=base.regex("=begin"),
    doc_closer=base.regex(r"=end\Z"),
    resolve_import=lookup.by_path,
)
