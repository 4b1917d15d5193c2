"""A Jupyter notebook is searched as its cells."""

import json

import pytest
from indexes import paths
from support import write

from freshdex import Index

CELLS = [
    ("markdown", "# Tides\nWe estimate the harbour's water level, and call fit_curve(x) later."),
    ("code", "%matplotlib inline\n!pip install fit_curve\nfiles = !ls\nimport numpy"),
    ("code", 'def fit_curve(x):\n    print("größe")\n    return x'),
    ("code", "%%bash\ndef fake(): fit_curve(1)"),
    ("code", "%time fit_curve(2)\nfit_curve(3)"),
]
OUTPUT = {"output_type": "display_data", "data": {"image/png": "aGFyYm91cg", "source": ["only_output"]}}


def notebook(cells=CELLS, language="python", as_lines=True, **options):
    listed = [
        {"cell_type": kind, "outputs": [OUTPUT], "source": text.splitlines(keepends=True) if as_lines else text}
        for kind, text in cells
    ]
    return json.dumps({"cells": listed, "metadata": {"kernelspec": {"language": language}}}, **options)


@pytest.mark.parametrize(
    "saved",
    [
        notebook(indent=1),
        notebook(indent=2, ensure_ascii=False).replace("\n", "\r\n").encode("utf-8-sig"),
        notebook(indent=1, as_lines=False),
        notebook(),
    ],
    ids=["jupyter", "windows", "strings", "compact"],
)
def test_a_hit_has_its_cell_and_a_line_of_the_file(repo, saved):
    lines = (write(repo, {"a.ipynb": saved}) / "a.ipynb").read_text("utf-8-sig").split("\n")
    with Index(repo) as index:
        (definition,) = index.symbol("fit_curve").results
        assert definition.cell == 3 and "def fit_curve" in lines[definition.start_line - 1]

        (match,) = index.grep('print("größe")', fixed=True).results
        assert (match.cell, match.symbol, match.text) == (3, "fit_curve", '    print("größe")')
        assert "print(" in lines[match.start_line - 1]

        calls = index.callers("fit_curve").results
        assert {hit.cell for hit in calls} == {5} and len(calls) == 2
        assert all(hit.text in lines[hit.start_line - 1] for hit in calls)

        assert index.search("estimate the water level").results[0].cell == 1
        assert index.grep("aGFy|only_output|cell_type").results == index.symbol("fake").results == ()
        assert index.outline("a.ipynb").notes == ()


def test_the_kernel_gives_the_language(repo):
    files = {"a.ipynb": notebook([("code", "fun moor() {}")], "kotlin"), "b.py": "def moor(): ...\n"}
    with Index(write(repo, files)) as index:
        assert paths(index.symbol("moor", languages="kotlin")) == ["a.ipynb"]
        assert paths(index.grep("moor", languages="jupyter")) == paths(index.grep("moor", languages="ipynb"))
        assert paths(index.grep("moor", languages="!jupyter")) == ["b.py"]


def test_a_notebook_with_a_merge_conflict_is_searched_as_text_and_named(repo):
    with Index(write(repo, {"a.ipynb": "<<<<<<< HEAD\n" + notebook(indent=1)})) as index:
        assert paths(index.grep("def fit_curve")) == ["a.ipynb"]
        answer = index.symbol("fit_curve")
        assert answer.results == () and "a.ipynb" in " ".join(answer.notes)
