"""Languages and kinds of files, references, headings, and the files that imports name."""

import pytest

from freshdex import languages
from freshdex.core.errors import FreshdexError
from freshdex.languages import imports, marks
from freshdex.parsing import headings, syntax


@pytest.mark.parametrize(
    ("path", "head", "language", "kind"),
    [
        ("src/App.PY", b"", "python", "code"),
        ("bin/run", b"#!/usr/bin/env -S python3.12 -u\n", "python", "code"),
        ("bin/run", b"#!/bin/sh\n", "bash", "code"),
        ("a.h", b"/* a class of things */\nint f();", "c", "code"),
        ("a.h", b"// Licence\n" * 2000 + b"namespace a {", "cpp", "code"),
        ("Dockerfile.dev", b"", "dockerfile", "config"),
        ("CMakeLists.txt", b"", "cmake", "config"),
        ("requirements-dev.txt", b"", "text", "config"),
        ("vite.config.ts", b"", "typescript", "config"),
        ("LICENSE", b"", "text", "docs"),
        ("tests/README.md", b"", "markdown", "docs"),
        ("a/b_test.go", b"", "go", "test"),
        ("a/b.spec.tsx", b"", "tsx", "test"),
        ("Src/Lib.Tests/A.cs", b"", "csharp", "test"),
        ("core/jvmTest/A.kt", b"", "kotlin", "test"),
        ("src/ParserTest.java", b"", "java", "test"),
        ("src/latest/contest.py", b"", "python", "code"),
        ("src/flask/testing.py", b"", "python", "code"),
        ("app/tests_e2e/helpers.py", b"", "python", "test"),
        ("e2e_test_form.py", b"", "python", "test"),
        ("conftest.py", b"", "python", "test"),
        ("a.bats", b"", "bash", "test"),
        ("ParserSpec.scala", b"", "scala", "test"),
        ("ParserSpec.java", b"", "java", "code"),
        ("setup.py", b"", "python", "config"),
        ("build.gradle.kts", b"", "kotlin", "config"),
        ("Package.swift", b"", "swift", "config"),
        ("Gemfile", b"", "ruby", "config"),
        ("docs/a.html", b"", "html", "docs"),
        ("x.unknown", b"", "text", "code"),
    ],
)
def test_language_and_kind(path, head, language, kind):
    assert languages.language_of(path, head) == language
    assert languages.kind_of(path, language) == kind


def test_names_for_languages():
    assert [languages.canonical(name) for name in ("py", "C++", "c#", ".RS", "TypeScript")] == [
        ("python",),
        ("cpp",),
        ("csharp",),
        ("rust",),
        ("typescript", "tsx"),
    ]
    with pytest.raises(FreshdexError, match=r"'pyhton'.*python"):
        languages.canonical("pyhton")


@pytest.mark.parametrize(
    ("language", "text", "kinds"),
    [
        (
            "python",
            'from a import go\ndef go(): "go"\ngo() # go\nf"go {go} {f(\'go\')}"\négo, go_on',
            "import call use",
        ),
        (
            "javascript",
            "const {go} = require('go'); `go ${go(`go`)}`; /go/; $go; go?.(); x = go",
            "import call call use",
        ),
        ("typescript", "go<A<B>>(1); let a: go", "call use"),
        ("rust", 'use a::go; /// go\nfn f() { go::<u8>(); go![1]; m!(go, "go"); }', "import call call use"),
        ("go", "package p\nfunc go1() { a.go2(`go`) } // go", ""),
        ("c", '#define A go(1) /* go */\n#define B "go"\nint go(void);\nint f() { return go; }', "call use"),
        ("cpp", 'MY_DEPRECATED("use go") int f() MY_LOCKS(go);', "use"),
        ("ruby", 'def go; end\na.go\ngo 1\n"go #{go(2)}"', "call call call"),
        ("kotlin", 'fun f() {\n  a.go { }\n  val s = "go $go \\$go"\n}\n', "call use"),
        ("swift", 'a.go { }\nlet s = "go \\(go)"', "call use"),
        ("scala", 'val a = go { 1 }\nval s = s"go $go"', "call use"),
        ("elixir", '@doc "go"\ndef go(a), do: a |> go\n"go #{go}"', "call use"),
        ("haskell", "go :: Int\ngo 0 = go 1 + go' 2\nf = map go -- go", "call use"),
        ("lua", 'go "go"\nx = go -- go', "call use"),
        ("php", '<?php go("go $go"); ?> go', "call use"),
        ("csharp", 'var a = $"go {go}"; // go', "use"),
        ("bash", "go() { :; }\ngo 'go' \"go $go\"", "call use"),
    ],
)
def test_uses(language, text, kinds):
    source = text.encode()
    found = list(marks.uses(source, syntax.read(source, language).marks, "go", language))
    assert [kind for _, kind in found] == kinds.split()
    assert all(source.startswith(b"go", offset) for offset, _ in found)


def test_text_with_no_marks_is_all_code():
    assert [*marks.uses(b"go() ago go", b"", "go", "text")] == [(0, "call"), (9, "use")]
    assert marks.comments(b"") == []


def test_comments_include_docstrings():
    source = b'"""Doc."""\nx = "no"  # note\n'
    spans = marks.comments(syntax.read(source, "python").marks)
    assert [source[start:end] for start, end in spans] == [b'"""Doc."""', b"# note"]


def sections(text, language):
    symbols = headings.sections(text.encode(), languages.LANGUAGES[language].find_headings)
    return [(symbol.qualified, symbol.start_line, symbol.end_line) for symbol in symbols]


def test_markdown_sections():
    text = (
        "---\ntitle: x\n---\n# C# [guide](u) #\n````sh\n```\n# no\n````\n### `Deep`\n- item\n---\n\nNext\n----\n#no\n"
    )
    assert sections(text, "markdown") == [("C# guide", 4, 15), ("C# guide.Deep", 9, 12), ("C# guide.Next", 13, 15)]
    assert sections("", "markdown") == []


def test_rst_sections():
    text = "=====\n Top\n=====\n\nOne\n===\ntext\n\n----\n\n::\n\n  no\n  --\n\nSub\n~~~\n\nTwo\n===\n"
    assert sections(text, "rst") == [("Top", 1, 20), ("Top.One", 5, 18), ("Top.One.Sub", 16, 18), ("Top.Two", 19, 20)]


FILES = """
    src/app/__init__.py src/app/json/__init__.py src/app/views.py web/a.ts web/ui/index.tsx web/react.js
    my-lib/src/lib.rs my-lib/src/io/mod.rs my-lib/src/io/copy.rs my-lib/src/net.rs gin.go render/a.go render/a_test.go
    src/main/java/a/b/C.java src/main/java/a/b/D.kt include/lib/x.h src/x.h src/x.c lib/rack/utils.rb
    src/Handler/Curl.php lib/my_app/repo.ex
    lua/tele/init.lua src/Data/Map.hs src/main.zig lib/log.sh Src/Lib.Json/Linq/J.cs Sources/Kit/K.swift
"""


@pytest.mark.parametrize(
    ("importer", "module", "files"),
    [
        ("tests/t.py", "app.views", "src/app/views.py"),
        ("src/app/views.py", "json", ""),
        ("src/app/views.py", ".json", "src/app/json/__init__.py"),
        ("src/app/json/b.py", "..name", "src/app/__init__.py"),
        ("web/b.ts", "./a.js", "web/a.ts"),
        ("web/b.ts", "./ui", "web/ui/index.tsx"),
        ("web/b.ts", "react", ""),
        ("web/b.ts", "../../a", ""),
        ("my-lib/src/net.rs", "crate::io::{self, copy::Copy as C}", "my-lib/src/io/mod.rs my-lib/src/io/copy.rs"),
        ("my-lib/src/io/copy.rs", "super::super::net::*", "my-lib/src/net.rs"),
        ("my-lib/src/io/mod.rs", "copy", "my-lib/src/io/copy.rs"),
        ("other/src/lib.rs", "my_lib::net::Tcp", "my-lib/src/net.rs"),
        ("my-lib/src/net.rs", "std::io", ""),
        ("gin.go", "github.com/x/gin/render", "render/a.go"),
        ("render/a.go", "github.com/x/gin/v2", "gin.go"),
        ("gin.go", "render", ""),
        ("X.java", "a.b.C.member", "src/main/java/a/b/C.java"),
        ("X.scala", "a.b._", "src/main/java/a/b/C.java src/main/java/a/b/D.kt"),
        ("src/y.c", "x.h", "src/x.h"),
        ("src/y.cc", "lib/x.h", "include/lib/x.h"),
        ("t.rb", "rack/utils", "lib/rack/utils.rb"),
        ("lib/rack/a.rb", "utils", "lib/rack/utils.rb"),
        ("t.php", "Vendor\\Handler\\Curl", "src/Handler/Curl.php"),
        ("t.ex", "MyApp.{Repo, Gone}", "lib/my_app/repo.ex"),
        ("t.lua", "tele", "lua/tele/init.lua"),
        ("t.hs", "Data.Map", "src/Data/Map.hs"),
        ("src/t.zig", "main.zig", "src/main.zig"),
        ("t.sh", "${ROOT}/lib/log.sh", "lib/log.sh"),
        ("T.cs", "Lib.Json.Linq", "Src/Lib.Json/Linq/J.cs"),
        ("T.swift", "Kit", "Sources/Kit/K.swift"),
        ("T.swift", "K", ""),
        ("src/y.c", "lib/x.hpp", ""),
        ("t.ex", "MyApp.Repo.Nested", "lib/my_app/repo.ex"),
        ("T.cs", "Json.Linq.J.Nested", "Src/Lib.Json/Linq/J.cs"),
    ],
)
def test_imports_name_files(importer, module, files):
    assert imports.resolver(FILES.split())(importer, languages.language_of(importer), module) == files.split()
