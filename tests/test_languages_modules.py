"""A language is a module and a query. These tests change a copy of the package, and ask a new process about it."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from freshdex import languages

VERSIONS = {name: languages.extractor_version(name) for name in languages.LANGUAGES}


@pytest.fixture
def folder(tmp_path):
    """The languages of a copy of the package."""
    package = Path(languages.__file__).parents[1]
    shutil.copytree(package, tmp_path / "src/freshdex", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path / "src/freshdex/languages"


def run(folder, *arguments):
    """The JSON that Python prints when it uses the copy."""
    environment = os.environ | {"PYTHONPATH": str(folder.parents[1])}
    return json.loads(subprocess.check_output([sys.executable, "-B", *arguments], env=environment))


def changed_versions(folder):
    script = "import json, freshdex.languages as l; print(json.dumps({n: l.extractor_version(n) for n in l.LANGUAGES}))"
    return {name for name, version in run(folder, "-c", script).items() if version != VERSIONS[name]}


@pytest.mark.parametrize(
    ("edited", "changed"),
    [
        ("kotlin", "kotlin"),
        ("java", "java"),
        ("c", "c cpp objc"),
        ("cpp", "cpp"),
        ("javascript", "javascript typescript tsx vue svelte astro html"),
        ("typescript", "typescript tsx vue svelte astro"),
    ],
)
@pytest.mark.parametrize(
    ("extension", "addition"),
    [("scm", "(comment) @comment\n"), ("py", "LANGUAGE = LANGUAGE._replace(version=LANGUAGE.version + 1)\n")],
    ids=["query", "version"],
)
def test_a_version_follows_the_language_and_those_it_extends(folder, edited, changed, extension, addition):
    with (folder / f"{edited}.{extension}").open("a") as file:
        file.write(addition)
    assert changed_versions(folder) == set(changed.split())


def test_versions_do_not_depend_on_line_endings_or_the_install_folder(folder):
    for path in folder.glob("*.scm"):
        path.write_text(path.read_text("utf-8"), newline="\r\n")
    assert changed_versions(folder) == set()


def test_versions_fit_in_32_signed_bits_and_are_not_the_zero_of_an_unparsed_file():
    assert all(0 < version < 2**31 for version in VERSIONS.values())


@pytest.mark.parametrize("name", ["snake", "tcl"], ids=["new", "in place of a plain row"])
def test_two_files_add_a_language(folder, repo, name):
    module = 'from freshdex.languages import base\nLANGUAGE = base.Language(".snake", grammar="python:language")\n'
    (folder / f"{name}.py").write_text(module)
    (folder / f"{name}.scm").write_text("(function_definition) @function\n")
    (repo / "a.snake").write_text("def slither(): pass\n")

    answer = run(
        folder, "-m", "freshdex", "symbol", "slither", "--lang", name, "--root", repo, "--json", "--no-service"
    )
    assert [(hit["path"], hit["symbol"]) for hit in answer["results"]] == [("a.snake", "slither")]


def test_importing_the_languages_loads_no_grammar_and_compiles_none_of_their_patterns(folder):
    script = """if True:
        import json, re, sys
        callers, compile = [], re.compile
        re.compile = lambda *args: callers.append(sys._getframe(1).f_globals["__name__"]) or compile(*args)
        import freshdex.languages
        eager = [name for name in callers if name.startswith("freshdex.languages")]
        print(json.dumps(eager + [name for name in sys.modules if name.startswith("tree_sitter")]))
    """
    assert run(folder, "-c", script) == []


@pytest.mark.parametrize("field", ["files", "aliases", "stems"])
def test_no_two_languages_claim_one_word(field):
    claims = Counter(word for language in languages.LANGUAGES.values() for word in getattr(language, field).split())
    assert [word for word, count in claims.items() if count > 1] == []


def test_each_query_belongs_to_a_language_with_a_grammar():
    assert all(languages.has_grammar(path.stem) for path in Path(languages.__file__).parent.glob("*.scm"))
