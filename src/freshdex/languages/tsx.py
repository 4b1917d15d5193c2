"""TypeScript with JSX. It has a grammar of its own, and needs no query of its own."""

from freshdex.languages import typescript

LANGUAGE = typescript.LANGUAGE._replace(
    files=".tsx",
    aliases="",
    dialects=(),
    grammar="typescript:language_tsx",
    extends="typescript",
    version=1,
)
