"""Which language a file is in, and what it is for.

A language is NAME.py in this folder, which sets `LANGUAGE`, and its grammar's query, NAME.scm. Nothing lists them.
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from zlib import crc32

from freshdex.core.errors import FreshdexError
from freshdex.languages import base, plain

_FOLDER = Path(__file__).parent
_FACTS_VERSION = 2  # raise it when what is stored changes for every language with a grammar
_SHARED_MODULES = (
    *("base", "imports", "js_modules", "lookup", "marks", "markup", "names", "nodes", "plain", "roles", "scanning"),
    "semantics",
)

LANGUAGES: dict[str, base.Language] = plain.LANGUAGES | {
    path.stem: import_module(f"{__name__}.{path.stem}").LANGUAGE
    for path in sorted(_FOLDER.glob("[a-z]*.py"))
    if path.stem not in _SHARED_MODULES
}

_BY_FILE = {file: name for name, language in LANGUAGES.items() for file in language.files.split()}
_BY_STEM = {stem: name for name, language in LANGUAGES.items() for stem in language.stems.split()}
# A language's name wins over another's alias, and an alias over an extension.
_BY_NAME = (
    {file.lstrip("."): name for file, name in _BY_FILE.items()}
    | {alias: name for name, language in LANGUAGES.items() for alias in language.aliases.split()}
    | {name: name for name in LANGUAGES}
)

_SHEBANG = base.regex(rb"#! ?(?:\S*/)?(?:env +(?:-\S+ +|\w+=\S* +)*)?([a-z-]+)")
_TEST_FOLDER = base.regex(
    r"(?:^|/)(?:(?i:(?:[^/]*[._-])?tests?|__tests__|__mocks__|__snapshots__|spec|e2e|test_?data|test[_-]suite|fixtures"
    r"|tests?[_-](?:e2e|unit|integration|functional))|\w+Tests?)/"
)
_TEST_FILE = base.regex(
    r"(?i:^(?:e2e_)?tests?[_.-]|[_.-](?:tests?|unittest|spec|test-d)\.\w+$)|[a-z0-9](?:Tests?|TestCase)\.\w+$"
)
_DOCS_FOLDER = base.regex(r"(?i)(?:^|/)(?:docs?|documentation|man)/")
_DOCS_FILE = base.regex(
    r"^(?:readme|licen[cs]e|copying|notice|authors|change(?:s|log)|news|history|contributing|install|todo)\b"
    r"|\.(?:txt|org|rdoc|pod|[1-8])$"
)
# Dotfiles, and the files of build tools that are plain text to us.
_CONFIG_FILE = base.regex(
    r"^\.|^(?:requirements|constraints)[\w.-]*\.(?:txt|in)$|\.(?:lock|cabal|sln|pbxproj|zon|ac)$"
    r"|^(?:go\.(?:mod|sum|work)|manifest\.in|codeowners)$"
)


def language_of(path: str, head: bytes = b"") -> str:
    """A key of LANGUAGES. `head` is the text or its start, which decides where the file's name does not."""
    name = path.rpartition("/")[2].lower()
    stem, dot, extension = name.rpartition(".")
    if language := _BY_FILE.get(name) or _BY_FILE.get(dot + extension):
        return LANGUAGES[language].detect_other(name, head) or language
    if shebang := _SHEBANG.match(head, 0, 200):
        return _BY_NAME.get(shebang[1].decode(), "text")
    return _BY_STEM.get(stem, "text")


def is_notebook(path: str) -> bool:
    """What is stored of one is the text of its cells, in its kernel's language."""
    return path[-6:].lower() == ".ipynb"


def has_grammar(language: str) -> bool:
    """Whether its definitions are found, by a grammar or by a reader."""
    return bool(LANGUAGES[language].grammar or LANGUAGES[language].read)


def is_parsed_whole(language: str) -> bool:
    """Of a server's template, only the scripts are parsed."""
    return has_grammar(language) and not LANGUAGES[language].is_template


def query_text(language: str) -> str:
    """Its tree-sitter query, after those of the languages that it extends. Lines end in LF on every system."""
    paths = [_FOLDER / f"{name}.scm" for name in _lineage(language)]
    return "".join(path.read_text("utf-8") for path in paths if path.exists())


@cache
def extractor_version(language: str) -> int:
    """A file that was parsed with another version is parsed again. It fits in a signed 32-bit integer."""
    versions = [LANGUAGES[name].version for name in _lineage(language)]
    return (
        crc32(f"{_FACTS_VERSION if has_grammar(language) else ''}{versions}\n{query_text(language)}".encode())
        & 0x7FFFFFFF
    )


def named(name: str) -> str | None:
    """The language with this name, alias or extension."""
    return _BY_NAME.get(name.strip().lower().lstrip("."))


def canonical(name: str) -> tuple[str, ...]:
    """The languages that a user means by a name: that one, and its dialects."""
    if (language := named(name)) is None:
        raise FreshdexError(
            "bad_request", f"Unknown language {name[:40]!r}. Use one of: {', '.join(sorted(LANGUAGES))}."
        )
    return (language, *LANGUAGES[language].dialects)


def kind_of(path: str, language: str) -> str:
    """code, test, docs or config."""
    folder, slash, name = path.rpartition("/")
    rules = LANGUAGES[language]
    if rules.kind == "docs":
        return "docs"

    has_test_name = _TEST_FILE.search(name) or (rules.test_files and rules.test_files.search(name))
    if _TEST_FOLDER.search(folder + slash) or (rules.kind == "code" and has_test_name):
        return "test"

    name = name.lower()
    if rules.kind == "config" or _CONFIG_FILE.search(name) or (rules.config_files and rules.config_files.search(name)):
        return "config"
    if rules.may_be_docs and (_DOCS_FOLDER.search(path) or _DOCS_FILE.search(name)):
        return "docs"
    return rules.kind


def _lineage(language: str) -> list[str]:
    """The languages that it extends, and last itself."""
    parent = LANGUAGES[language].extends
    return [*_lineage(parent), language] if parent else [language]
