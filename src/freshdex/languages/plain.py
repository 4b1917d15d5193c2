"""Languages that are only recognized. A module of the same name takes the place of a row."""

from freshdex.languages.base import Language, regex

LANGUAGES = {
    "asciidoc": Language(".adoc .asciidoc", kind="docs"),
    "tex": Language(".tex", "latex", kind="docs"),
    "json": Language(".json .jsonc .json5 .jsonl", kind="config"),
    "jupyter": Language(".ipynb", kind="config"),  # one that can be read is stored in its kernel's language
    "yaml": Language(".yaml .yml", kind="config"),
    "toml": Language(".toml pipfile", kind="config"),
    "ini": Language(".ini .cfg .conf .properties .service", kind="config"),
    "xml": Language(".xml .xsd .plist .csproj .props .targets .resx .svg .xlf .xliff", kind="config"),
    "csv": Language(".csv .tsv", kind="config"),
    "gettext": Language(".po .pot", kind="config"),
    "make": Language(".mk .mak makefile gnumakefile makefile.am makefile.in", stems="makefile", kind="config"),
    "cmake": Language(".cmake cmakelists.txt", kind="config"),
    "dockerfile": Language(
        ".dockerfile dockerfile containerfile", "docker", stems="dockerfile containerfile", kind="config"
    ),
    "starlark": Language(".bzl .bazel", kind="config"),
    "nix": Language(".nix", kind="config"),
    "css": Language(".css .scss .sass .less"),
    "r": Language(".r", "rscript"),
    "julia": Language(".jl"),
    "groovy": Language(
        ".groovy .gradle jenkinsfile",
        test_files=regex(r"[a-z0-9](?:Spec|Suite)\.groovy$"),
        config_files=regex(r"\.gradle$"),
    ),
    "clojure": Language(".clj .cljs .cljc"),
    "erlang": Language(".erl .hrl", "escript"),
    "ocaml": Language(".ml .mli"),
    "tcl": Language(".tcl", "tclsh"),
    "vim": Language(".vim"),
    "assembly": Language(".s .asm"),
    "text": Language(".txt", may_be_docs=True),
}
