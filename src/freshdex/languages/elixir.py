"""Elixir."""

from freshdex.languages import base, lookup

LANGUAGE = base.Language(
    files=".ex .exs",
    config_files=base.regex(r"^mix\.exs$"),
    grammar="elixir:language",
    leading_nodes=("unary_operator",),  # attributes, such as @spec
    doc_opener=base.regex(r'@\w*doc\s+(?:~[sS])?"+'),
    doc_closer=base.regex(r'(?:"""|")\Z'),
    inner_docs=(b"@moduledoc",),
    body_opener=base.regex(rb" ?do\s{1,200}+(?!@doc|@typedoc)"),  # those two are about the next definition
    resolve_import=lookup.by_name(lookup.Files.module, lookup.Files.parent_module),
)
