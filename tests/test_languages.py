"""Each language's awkward forms, and the wording of signatures and docstrings."""

import random
import sysconfig
from pathlib import Path
from textwrap import dedent

import outlines
import pytest
from language_samples import SAMPLES, unmarked

from freshdex.languages import LANGUAGES, has_grammar, marks
from freshdex.parsing import syntax


def read(text, language):
    return syntax.read(dedent(text).encode(), language)


@pytest.mark.parametrize("language", list(filter(has_grammar, LANGUAGES)))
def test_awkward_forms(language):
    lines = enumerate(SAMPLES[language].split("\n"), 1)
    wanted = [(number, note.rstrip("» ")) for number, line in lines for note in line.split("«")[1:]]
    result = syntax.read(unmarked(language), language)
    found = [(symbol.start_line, f"{symbol.kind} {symbol.qualified}") for symbol in result.symbols]
    assert found == sorted(found, key=lambda entry: entry[0])
    assert sorted(found + [(entry.line, f"import {entry.module}") for entry in result.imports]) == sorted(wanted)


@pytest.mark.parametrize(
    ("language", "text", "signature"),
    [
        (
            "python",
            'def f(\n    a,  # why\n    b,\n) -> int:  # no\n    r"""One.\n\n    Two."""\n',
            "def f(a, b) -> int",
        ),
        ("python", "x = 1  # no\n# One.\n#\n# Two.\n@cache\ndef f():\n    pass\n", "def f()"),
        ("javascript", "/**\n * One.\n *\n * Two.\n */\nexport const f = (a) => {}\n", "export const f = (a) =>"),
        ("go", "package p\n// No.\n\n// One.\n//\n// Two.\nfunc (s *S) f() error {}\n", "func (s *S) f() error"),
        ("rust", "//! No.\n/// One.\n///\n/// Two.\n#[cfg(\n    a\n)]\npub fn f<T>() {}\n", "pub fn f<T>()"),
        ("java", "class A {\n/** One.\n\nTwo. */\n@Test(a = f(1))\npublic void f() {}}\n", "public void f()"),
        ("c", "/* One.\n *\n * Two. */\nchar *\nf(int a);\n", "char * f(int a);"),
        ("cpp", "// One.\n//\n// Two.\ntemplate <class T>\nMY_API T f(T a) {}\n", "MY_API T f(T a)"),
        ("csharp", "class A {\n/// <summary>One.\n///\n/// Two.</summary>\n[Pure]\nint f() => 1; }\n", "int f()"),
        ("ruby", "# One.\n#\n# Two.\ndef f(a)\n  # No.\n  a\nend\n", "def f(a)"),
        ("kotlin", "/** One.\n\nTwo. */\nfun f(\n  a: Int\n): Int {\n  return a\n}\n", "fun f(a: Int): Int"),
        ("elixir", '@doc """\nOne.\n\nTwo.\n"""\n@spec f(t) :: t\ndef f(%{a: a}) do\n  a\nend\n', "def f(%{a: a})"),
        ("elixir", 'defmodule M.F do\n  @moduledoc """\n  One.\n\n  Two.\n  """\nend\n', "defmodule M.F"),
        ("lua", "--- One.\n--\n-- Two.\nfunction M.f(a)\n  return a\nend\n", "function M.f(a)"),
        ("haskell", "import A\n-- | One.\n--\n-- Two.\nf :: Int\n  -> Int\nf a = a\n", "f :: Int -> Int"),
        ("bash", "#!/bin/sh\n# One.\n#\n# Two.\nf() {\n  :\n}\n", "f()"),
    ],
)
def test_signature_and_docstring(language, text, signature):
    symbol = read(text, language).symbols[-1]
    assert (symbol.signature, symbol.docstring) == (signature, "One.\n\nTwo.")
    assert symbol.end_line == text.count("\n")


def test_a_comment_about_something_else_is_no_docstring():
    symbols = read("int a; // About a.\nint f() {}\n// Adrift.\n\nint g() {}\n", "c").symbols
    assert [symbol.docstring for symbol in symbols] == ["", "", ""]


def test_the_doc_of_a_modules_first_function_is_not_the_modules():
    symbols = read('defmodule M do\n  @doc "About f."\n  def f, do: 1\nend\n', "elixir").symbols
    assert [symbol.docstring for symbol in symbols] == ["", "About f."]


def test_long_wording_is_cut():
    (symbol,) = read(f'def f({"é, " * 900}):\n    "{"é" * 9000}"\n', "python").symbols
    assert (len(symbol.signature), symbol.signature[-1]) == (200, "…")
    assert 500 < len(symbol.docstring) <= 600


def test_a_language_with_no_grammar():
    assert syntax.read(b"a: 1", "yaml") is None


def test_outlines_agree_with_ast():
    results = outlines.against_ast(sorted(Path(sysconfig.get_path("stdlib"), "asyncio").glob("*.py")))
    assert len(results) > 500
    assert [place for found, _, place in results if not found] == []


@pytest.mark.parametrize("language", SAMPLES)
def test_damaged_and_deep_files(language):
    sample, chance = unmarked(language), random.Random(1)
    sources = [b"", b"x = " + b"(" * 5000 + b"1" + b")" * 5000]
    for _ in range(60):
        start, end = sorted(chance.choices(range(len(sample)), k=2))
        sources.append((sample[:start] + sample[end:]).decode(errors="ignore").encode())
    for source in sources:
        result = syntax.read(source, language)
        assert all(
            symbol.name and 1 <= symbol.start_line <= symbol.end_line <= source.count(b"\n") + 1
            for symbol in result.symbols
        )
        assert all(start < end <= len(source) for start, end in marks.comments(result.marks))


def test_wording_and_scopes_stay_small_in_dense_files():
    wide = read("".join(f"function f{n}(){{}}" for n in range(20_000)), "javascript").symbols
    deep = read("function outer(){" * 5000 + "}" * 5000, "javascript").symbols
    assert len(wide) == 20_000
    assert len(deep) > 100
    assert max(len(symbol.scope) + len(symbol.signature) for symbol in wide + deep) < 500
