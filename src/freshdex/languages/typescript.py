"""TypeScript."""

from freshdex.languages import base, javascript

LANGUAGE = javascript.LANGUAGE._replace(
    files=".ts .mts .cts",
    aliases="deno ts-node",
    dialects=("tsx",),
    config_files=base.regex(r"\.config\.[cm]?ts$"),
    grammar="typescript:language_typescript",
    extends="javascript",
    version=1,
    is_minified=lambda source: False,
    leading_nodes=("signature",),
    family="javascript",
)
