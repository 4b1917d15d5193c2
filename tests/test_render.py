"""Answers fit their budget, say what they leave out, and can be continued."""

import os
import random
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from freshdex import render
from freshdex.api.operations import COMMANDS, Grep, Outline, Search, Symbols
from freshdex.api.query import Query
from freshdex.core.places import Where
from freshdex.core.results import Hit, Results, Status
from freshdex.render.view import View

ROOT = os.path.abspath("/code/shop")


def hit(path, line, text, symbol=None, **more):
    end = more.pop("end", line + text.count("\n"))
    return Hit("shop", ROOT, path, line, end, symbol, "python", 0.5, text, **more)


def answer(query, hits, budget=render.BUDGET, base=ROOT, **more):
    page = tuple(hits[query.offset :])
    return render.answer(query, Results(page, more.pop("total", len(hits)), **more), budget=budget, base=base)


def pages(query, hits, budget):
    while True:
        text = answer(query, hits, budget)
        assert len(text.encode()) <= budget
        yield text
        if not (onward := re.search(r"offset=(\d+)", text)):
            return
        assert int(onward[1]) > query.offset
        query = replace(query, offset=int(onward[1]))


def query_of(command, text):
    operation, _ = COMMANDS[command]
    return Query(operation.request_type(text) if operation.text_parameter else operation.request_type())


def outline(path):
    return Query(Outline(), where=Where((f"{ROOT}/{path}",)))


def folder(paths, symbols):
    for path in paths:
        yield hit(path, 1, "", kind="file", end=500)
        for n in range(symbols):
            yield hit(path, 10 * n + 1, "", f"name{n}", kind="function", depth=0, end=10 * n + 1 + n)


def test_grep_is_grouped_by_file_and_labelled():
    hits = [hit("a.py", 1, "import x"), hit("a.py", 4, "  x()", "A.f"), hit("a.py", 5, "  x", "A.f")]
    hits += [hit("a.py", 9, "x = 1"), hit("b/c.py", 2, "x")]
    assert answer(Query(Grep("x")), hits) == "a.py\n1:import x\n[A.f]\n4:  x()\n5:  x\n[top]\n9:x = 1\n\nb/c.py\n2:x"


def test_context_lines_appear_once_and_never_hide_a_match():
    hits = [
        hit("a", 2, "x2", before=("l1",), after=("x3",)),
        hit("a", 3, "x3", before=("x2",), after=("l4",)),
        hit("a", 9, "x9", before=("l8",)),
    ]
    assert answer(Query(Grep("x", context=1)), hits) == "a\n1-l1\n2:x2\n3:x3\n4-l4\n--\n8-l8\n9:x9"


def test_matches_that_share_a_line_print_it_once():
    hits = [hit("a", 1, "p\nq p"), hit("a", 2, "q p\nq")]
    assert answer(Query(Grep(r"p\nq", multiline=True)), hits) == "a\n1:p\n2:q p\n3:q"


def test_context_goes_before_any_match_does():
    hits = [hit("a", 10 * n + 5, "x", before=("b" * 80,) * 3, after=("c" * 80,) * 3) for n in range(50)]
    text = answer(Query(Grep("x", context=3)), hits)
    assert text.count(":x") == 50
    assert "Context" in text and "bbb" not in text and "offset" not in text


def test_a_heavy_answer_gives_lines_then_files_then_the_way_on():
    minified = hit("app.min.js", 1, "a" * 3_000_000 + "needle" + "b" * 2_000_000, column=3_000_001)
    hits = [minified, *(hit(f"src/m{n // 100}.py", n % 100 + 1, f"needle({n})") for n in range(9999))]
    text = answer(Query(Grep("needle")), hits)
    assert len(text.encode()) <= 8192
    assert re.search(r"^1:…a+needleb+…$", text, re.MULTILINE)
    shown = len(re.findall(r"^\d+:", text, re.MULTILINE))
    assert f"Results 1-{shown} of 10,000. Continue with offset={shown}." in text
    assert f"The next {10_000 - shown:,}, by file:" in text and "src/m50.py (100)" in text


@pytest.mark.parametrize("budget", [300, 1024, 8192])
@pytest.mark.parametrize("operation", ["grep", "refs", "search", "symbol", "counts", "file", "folder"])
def test_following_the_offsets_gives_every_result_once(operation, budget):
    rng = random.Random(7)
    marks = [f"m{n:04}x" for n in range(700)]
    lines = [f"{mark} {'é' * rng.choice([0, 20, 400])}" for mark in marks]
    query, hits = {
        "counts": (Query(Grep("m", per_file=True)), [hit(mark, 1, "", count=3) for mark in marks]),
        "file": (outline("a.py"), [hit("a.py", n + 1, "", m, kind="class", depth=0) for n, m in enumerate(marks)]),
        "folder": (outline(""), list(folder([f"{mark}-a-long-name.py" for mark in marks], 3))),
        "symbol": (Query(Symbols("m")), [hit("a.py", 1, s, signature=s, docstring="About.") for s in lines]),
    }.get(operation) or (query_of(operation, "m"), [hit(f"f{n // 9}.py", n + 1, s) for n, s in enumerate(lines)])
    seen = [mark for text in pages(query, hits, budget) for mark in re.findall(r"m\d{4}x", text)]
    assert seen == marks


@pytest.mark.parametrize("budget", [1, 40, 256, 2000])
def test_nothing_breaks_the_budget(budget):
    hits = [hit("深" * 900, 1, "語\n" * 500, "名" * 900, signature="型" * 900, docstring="文" * 900)] * 3
    for operation in ("search", "grep", "symbol", "refs", "outline"):
        for some in (hits, []):
            text = answer(query_of(operation, "語"), some, budget, notes=("注" * 5000,), fresh=False, weak=True)
            assert len(text.encode()) <= budget


def test_a_page_cut_by_k_says_how_to_go_on():
    hits = [hit("a.py", n + 1, "x") for n in range(15)]
    text = answer(Query(Grep("x"), k=5, offset=10), hits, total=40, truncated=True)
    assert text.endswith("Results 11-15 of 40. Continue with offset=15.")


@pytest.mark.parametrize("symbol", ["run", "some.deeply.nested.Namespace.run", "a_very_long_name_for_a_test" * 2])
def test_uncut_grep_is_at_most_half_again_the_size_of_git_grep(symbol):
    hits = [hit(f"f{n}.c", n + 1, "  return x;", f"{symbol}{n}") for n in range(60)]
    text = answer(Query(Grep("x")), hits)
    assert len(text) <= 1.5 * sum(len(f"{each.path}:{each.start_line}:{each.text}\n") for each in hits)
    assert ("[run7]" in text) == symbol.endswith("run")


def test_a_long_line_in_a_search_hit_is_clipped_around_the_querys_word():
    assert "…" + "x" * 36 + "parseToken" in answer(Query(Search("parse")), [hit("a", 1, "x" * 900 + "parseToken" * 90)])


def test_a_long_body_is_cut_and_says_so():
    body = "def f():\n" + "\n".join(f"    line_{n} = {n}" for n in range(2000))
    text = answer(Query(Symbols("f", body=True)), [hit("a.py", 1, body, "f", kind="function", signature="def f()")])
    assert text.startswith("a.py:1-2001 function f\n   1: def f():")
    assert "… 1,841 more lines" in text and "bodies are cut" in text


def test_a_files_outline():
    hits = [
        hit("a.py", 1, "", kind="file", end=30, summary="Takes\norders."),
        hit("a.py", 1, "os", kind="import"),
        hit("a.py", 3, "", "A", kind="class", depth=0, end=30, signature="class A(B)", docstring="An order."),
        hit("a.py", 5, "", "A.f", kind="method", depth=1, end=6, signature="def f(self,\n  x)"),
    ]
    assert answer(outline("a.py"), hits).split("\n") == [
        "a.py (30 lines)",
        "  Summary (model-written): Takes orders.",
        "imports: os",
        "3-30 class A(B) -- An order.",
        "  5-6 def f(self, x)",
    ]


def test_imports_give_way_before_signatures_do():
    hits = [hit("a.py", 1, "", kind="file", end=300)]
    hits += [hit("a.py", n + 1, f"package.module{n}", kind="import") for n in range(100)]
    hits += [hit("a.py", 200, "", "f", kind="function", depth=0, signature="def f(x)")]
    assert "package.module99\n" in answer(outline("a.py"), hits)
    assert "package.module11, +88\n200 def f(x)\n" in answer(outline("a.py"), hits, 1024)


def test_a_folders_outline_shrinks_to_fit():
    hits = list(folder([f"src/p{p}/q{q}/f{f}.py" for p in range(4) for q in range(5) for f in range(6)], 10))
    firsts = [answer(outline("src"), hits, budget).split("\n")[0] for budget in (30_000, 8192, 2500, 800, 200)]
    assert firsts[0].startswith("src/p0/q0/f0.py  name0:1, name1:11,")
    assert firsts[1:] == [
        "src/p0/q0/f0.py  name7:71, name8:81, name9:91, +7",
        "src/p0/q0/f0.py",
        "src/p0/q0/ (6 files)",
        "src/p0/ (30 files)",
    ]


def test_folders_without_code_give_way_before_symbols_do():
    hits = [*folder([f"docs/page{n}.md" for n in range(900)], 0), *folder(["src/a.py"], 2)]
    assert answer(outline(""), hits).startswith("docs/ (900 files)\nsrc/a.py  name0:1, name1:11\n")


@pytest.mark.parametrize("cause", ["Still indexing (1 of 9 files).", "Indexing failed.", "Indexing was stopped."])
def test_a_stale_answer_says_so_and_leaves_the_cause_to_its_note(cause):
    query, stale = Query(Search("x")), {"fresh": False, "notes": (cause,)}
    assert answer(query, [], **stale) == f"Nothing so far, but the index may not be up to date.\n{cause}"
    assert answer(query, [hit("a", 1, "x")], **stale).endswith(f"\nThe index may not be up to date.\n{cause}")


def test_no_match_and_weak_read_differently():
    query = Query(Search("x"))
    assert answer(query, []) == "No match."
    assert "Weak" in answer(query, [hit("a", 1, "x")], weak=True)
    assert answer(Query(Symbols("Flsk")), [], suggestions=("Flask",)) == "No definition.\nSimilar names: Flask."
    assert answer(replace(query, offset=5), [hit("a", 1, "x")]) == "No more results: there are 1 in all."


@pytest.mark.parametrize(
    ("base", "shown"),
    [
        (ROOT, "src/a.py"),
        (f"{ROOT}/docs", "../src/a.py"),
        ("/code", "shop/src/a.py"),
        (f"{ROOT}2", f"{ROOT}/src/a.py".replace(os.sep, "/")),
    ],
)
def test_paths_open_from_the_base(base, shown):
    assert answer(Query(Grep("x")), [hit("src/a.py", 1, "x")], base=base) == f"{shown}\n1:x"


def test_a_team_answer_names_the_repository_and_its_commit():
    text = answer(Query(Grep("x")), [hit("a.py", 1, "x")], commits={"shop": "0123456789abcdef"})
    assert text == "shop/a.py\n1:x\n\nshop is at commit 0123456789ab."


@pytest.mark.parametrize("operation", ["search", "grep", "symbol", "refs", "outline"])
def test_file_text_is_never_a_command(operation):
    bad = "a\x1b]0;title\x07\x9b2J\r\u202e\udcff"
    hits = [hit(f"{bad}\n", 1, bad, bad, signature=bad, docstring=bad, summary=bad, before=(bad,))]
    text = answer(query_of(operation, "a"), hits, notes=(bad,), suggestions=(bad,))
    assert text.replace("\n", "").isprintable()
    assert r"a\x1b]0;title\x07\x9b2J\r\u202e\xff\n" in text


def test_work_is_bounded_by_the_budget_not_the_number_of_hits():
    class Counting(View):
        lines = 0

        def paint(self, role, text):
            self.lines += role == "number"
            return text

    view = Counting(ROOT)
    hits = tuple(hit(f"f{n // 50}.py", n % 50 + 1, "x = some_call(x)", "f") for n in range(100_000))
    render.parts(Query(Grep("x")), Results(hits, len(hits)), view, render.BUDGET)
    assert 300 < view.lines < 10_000


def test_status_never_rounds_up_to_done():
    status = Status("shop", ROOT, "indexing", 1200, 3, 5000, 0.999, 0.996, model="mini", error="Bad key.", notes=("n",))
    text = render.status([status])
    for part in ("shop: indexing (99%)", "1,200, 3 skipped", "99% (mini)", "error    Bad key.", "note     n"):
        assert part in text


def test_it_needs_only_the_standard_library():
    code = "import sys; old = set(sys.modules); import freshdex.render; print(*set(sys.modules) - old)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"freshdex"}
