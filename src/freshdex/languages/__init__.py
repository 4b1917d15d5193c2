"""Which language a file is in, and what it is for. A new language is a row here and a file in queries/."""

from __future__ import annotations

import re
from typing import NamedTuple

from freshdex.core.errors import FreshdexError


class Language(NamedTuple):
    files: str  # extensions, with their dot, and whole file names
    aliases: str = ""  # other names for it, and the interpreters that run it
    grammar: str = ""  # "package:function", after the tree_sitter_ prefix
    queries: str = ""  # its files in queries/, if not just the one of its own name
    kind: str = "code"


LANGUAGES = {
    "python": Language(".py .pyi .pyw sconstruct sconscript", "pypy uv", "python:language"),
    "javascript": Language(".js .jsx .mjs .cjs", "node nodejs bun", "javascript:language"),
    "typescript": Language(".ts .mts .cts", "deno ts-node", "typescript:language_typescript", "javascript typescript"),
    "tsx": Language(".tsx", "", "typescript:language_tsx", "javascript typescript"),
    "go": Language(".go", "golang", "go:language"),
    "rust": Language(".rs", "", "rust:language"),
    "java": Language(".java", "", "java:language"),
    "c": Language(".c .h", "", "c:language"),
    "cpp": Language(".cc .cpp .cxx .c++ .hh .hpp .hxx .h++ .ipp .tpp .inl .cppm .cu .cuh", "", "cpp:language", "c cpp"),
    "csharp": Language(".cs .csx", "c# c-sharp c_sharp", "c_sharp:language"),
    "ruby": Language(".rb .rake .gemspec .ru .podspec rakefile gemfile podfile vagrantfile", "", "ruby:language"),
    "php": Language(".php .phtml", "", "php:language_php"),
    "kotlin": Language(".kt .kts", "", "kotlin:language"),
    "swift": Language(".swift", "", "swift:language"),
    "scala": Language(".scala .sc .sbt", "", "scala:language"),
    "elixir": Language(".ex .exs", "", "elixir:language"),
    "lua": Language(".lua .rockspec", "luajit", "lua:language"),
    "haskell": Language(".hs .hsc", "runghc runhaskell", "haskell:language"),
    "zig": Language(".zig", "", "zig:language"),
    "bash": Language(".sh .bash .ksh .zsh .bats .bashrc .bash_profile .zshrc", "shell dash ash", "bash:language"),
    "markdown": Language(".md .markdown .mdx", kind="docs"),
    "rst": Language(".rst .rest", "restructuredtext", kind="docs"),
    "asciidoc": Language(".adoc .asciidoc", kind="docs"),
    "tex": Language(".tex", "latex", kind="docs"),
    "json": Language(".json .jsonc .json5 .jsonl", kind="config"),
    "yaml": Language(".yaml .yml", kind="config"),
    "toml": Language(".toml pipfile", kind="config"),
    "ini": Language(".ini .cfg .conf .properties .service", kind="config"),
    "xml": Language(".xml .xsd .plist .csproj .props .targets .resx .svg .xlf .xliff", kind="config"),
    "csv": Language(".csv .tsv", kind="config"),
    "gettext": Language(".po .pot", kind="config"),
    "make": Language(".mk .mak makefile gnumakefile makefile.am makefile.in", kind="config"),
    "cmake": Language(".cmake cmakelists.txt", kind="config"),
    "dockerfile": Language(".dockerfile dockerfile containerfile", "docker", kind="config"),
    "starlark": Language(".bzl .bazel", kind="config"),
    "hcl": Language(".hcl .tf .tfvars", "terraform", kind="config"),
    "nix": Language(".nix", kind="config"),
    "html": Language(".html .htm"),
    "css": Language(".css .scss .sass .less"),
    "vue": Language(".vue"),
    "svelte": Language(".svelte"),
    "sql": Language(".sql"),
    "graphql": Language(".graphql .gql"),
    "protobuf": Language(".proto"),
    "perl": Language(".pl .pm"),
    "r": Language(".r", "rscript"),
    "julia": Language(".jl"),
    "dart": Language(".dart"),
    "groovy": Language(".groovy .gradle jenkinsfile"),
    "clojure": Language(".clj .cljs .cljc"),
    "erlang": Language(".erl .hrl", "escript"),
    "ocaml": Language(".ml .mli"),
    "objc": Language(".m .mm", "objective-c"),
    "powershell": Language(".ps1 .psm1", "pwsh"),
    "tcl": Language(".tcl", "tclsh"),
    "vim": Language(".vim"),
    "assembly": Language(".s .asm"),
    "text": Language(".txt"),
}

_BY_FILE = {file: name for name, row in LANGUAGES.items() for file in row.files.split()}
_BY_NAME = {
    alias.lstrip("."): name
    for column in ("files", "aliases")
    for name, row in LANGUAGES.items()
    for alias in getattr(row, column).split()
} | {name: name for name in LANGUAGES}

_HEAD_BYTES = 1 << 16  # a header may open with pages of comments
_SHEBANG = re.compile(rb"#! ?(?:\S*/)?(?:env +(?:-\S+ +|\w+=\S* +)*)?([a-z-]+)")
_CPP = re.compile(
    rb"\n[ \t]*(?:namespace(?: [\w:]+)?\s{0,9}\{|template ?<|class \w[\w ]{0,80}(?:[:;{]|\n\{)|using namespace "
    rb"|enum class "
    rb"|(?:public|private|protected):|#include <[a-z_]+>)"
)
_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:(?i:(?:[^/]*[._-])?tests?|__tests__|__mocks__|__snapshots__|spec|e2e|test_?data|test[_-]suite|fixtures)"
    r"|\w+Tests?)/"
)
_TEST_FILE = re.compile(
    r"(?i:^tests?[_.-]|^conftest\.py$|[_.-](?:tests?|unittest|spec|test-d)\.\w+$|\.bats$)"
    r"|[a-z0-9](?:Tests?|TestCase)\.\w+$|[a-z0-9](?:Spec|Suite)\.(?:scala|hs|groovy)$"
)
_DOCS_FOLDER = re.compile(r"(?:^|/)(?:docs?|documentation|man)/", re.IGNORECASE)
_DOCS_FILE = re.compile(
    r"^(?:readme|licen[cs]e|copying|notice|authors|change(?:s|log)|news|history|contributing|install|todo)\b"
    r"|\.(?:txt|org|rdoc|pod|[1-8])$"
)
_CONFIG_FILE = re.compile(
    r"^\.|^(?:requirements|constraints)[\w.-]*\.(?:txt|in)$|\.config\.[cm]?[jt]s$"
    r"|\.(?:lock|gradle|gradle\.kts|sbt|cabal|gemspec|podspec|rockspec|sln|pbxproj|zon|ac)$"
    r"|^(?:go\.(?:mod|sum|work)|setup\.py|mix\.exs|build\.zig|package\.swift|gemfile|podfile|manifest\.in|codeowners)$"
)


def language_of(path: str, head: bytes = b"") -> str:
    """A key of LANGUAGES. `head` is the text or its start, which settles scripts and C++ headers."""
    name = path.rpartition("/")[2].lower()
    stem, dot, extension = name.rpartition(".")
    if found := _BY_FILE.get(name) or _BY_FILE.get(dot + extension):
        return "cpp" if extension == "h" and _CPP.search(b"\n" + head[:_HEAD_BYTES]) else found
    if shebang := _SHEBANG.match(head, 0, 200):
        return _BY_NAME.get(shebang[1].decode(), "text")
    return _BY_FILE[stem] if stem in ("dockerfile", "containerfile", "makefile") else "text"


def has_grammar(language: str) -> bool:
    return bool(LANGUAGES[language].grammar)


def extractor_version(language: str) -> int:
    """A file that was parsed with another version is parsed again."""
    return 1


def canonical(name: str) -> tuple[str, ...]:
    """The languages that a user means by a name, an alias or an extension."""
    found = _BY_NAME.get(name.strip().lower().lstrip("."))
    if found is None:
        raise FreshdexError(
            "bad_request", f"Unknown language {name[:40]!r}. Use one of: {', '.join(sorted(LANGUAGES))}."
        )
    return (found, "tsx") if found == "typescript" else (found,)


def kind_of(path: str, language: str) -> str:
    """code, test, docs or config."""
    folder, slash, name = path.rpartition("/")
    kind = LANGUAGES[language].kind
    if kind == "docs":
        return kind
    if _TEST_FOLDER.search(folder + slash) or (kind == "code" and _TEST_FILE.search(name)):
        return "test"
    if kind == "config" or _CONFIG_FILE.search(name.lower()):
        return "config"
    if language in ("text", "html") and (_DOCS_FOLDER.search(path) or _DOCS_FILE.search(name.lower())):
        return "docs"
    return kind
