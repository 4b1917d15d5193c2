"""`changes`, on real repositories."""

import pytest
from shell import run
from support import commit, git, write

from freshdex import FreshdexError, Index, render
from freshdex.api.operations import Changes
from freshdex.api.query import Query
from freshdex.queries.changes import versions

CART = '''LIMIT = 10


def total(prices, tax):
    """What is owed."""
    if prices:
        tax = tax * 2
        tax += 1
    return sum(price * (tax + 1) for price in prices if price < LIMIT)


class Cart:
    def add(self, item):
        return self.check(item)

    def check(self, item):
        return item in ('apple', 'pear', 'plum')
'''
FILES = {
    "shop/__init__.py": "",
    "shop/cart.py": CART,
    "shop/pay.py": "from shop.cart import total\n\n\ndef pay(prices):\n    return total(prices, 0)\n",
    "tests/test_pay.py": "from shop.pay import pay\n\n\ndef test_pay():\n    pay([])\n\n\ndef test_other():\n"
    "    pass\n",
    "README.md": "# Shop\n",
}


@pytest.fixture
def index(repo):
    commit(write(repo, FILES))
    with Index(repo) as opened:
        yield opened


def definitions(results):
    return {(hit.kind, hit.symbol) for hit in results.results if hit.symbol and hit.kind not in ("caller", "test")}


def stale(results):
    return [
        (hit.path, hit.start_line, hit.certain) for hit in results.results if hit.depth == 0 and hit.kind == "caller"
    ]


def listed_tests(results):
    return {hit.symbol: hit.via for hit in results.results if hit.kind == "test"}


def edit(repo, old, new, path="shop/cart.py"):
    text = (repo / path).read_text()
    assert old in text
    write(repo, {path: text.replace(old, new)})


def test_a_changed_function_comes_with_its_callers_and_tests(index, repo):
    edit(repo, "def total(prices, tax)", "def total(prices, tax, discount)")
    changed, caller, test = index.changes().results
    assert (changed.kind, changed.symbol, changed.reason) == (
        "changed",
        "total",
        "its signature was def total(prices, tax)",
    )
    assert (caller.kind, caller.path, caller.start_line, caller.via) == ("caller", "shop/pay.py", 5, ("total",))
    assert (test.kind, test.symbol, test.via, test.certain) == ("test", "test_pay", ("pay", "total"), True)

    printed = run("changes", "--no-service", cwd=repo).stdout
    assert "shop/cart.py:4: changed total, now def total(prices, tax, discount)" in printed
    assert "tests/test_pay.py:4: test_pay  [via pay > total]" in printed


def test_the_uses_of_a_much_used_definition_do_not_bury_the_others(index, repo):
    commit(write(repo, {"shop/rates.py": "RATE = 1\n" + "print(RATE)\n" * 21}))
    edit(repo, "RATE = 1", "RATE = 2", "shop/rates.py")
    edit(repo, "def total(prices, tax)", "def total(prices, tax, discount)")
    printed = run("changes", "--no-service", cwd=repo).stdout
    many, few = sorted(printed.partition("Callers:\n")[2].partition("\n\n")[0].splitlines())
    assert many == f"RATE: shop/rates.py:{','.join(map(str, range(2, 23)))}"
    assert few.startswith("shop/pay.py:5: ") and few.endswith("[in pay; uses total]")


def test_only_a_change_of_meaning_counts(index, repo):
    edits = {
        (
            "('apple', 'pear', 'plum')",
            '(\n            "apple",\n            "pear",  # ripe\n            "plum",\n        )',
        ): None,
        ("tax = tax * 2", "tax = (\n            tax*2\n        )"): None,
        ("What is owed.", "The sum."): None,
        ("\n", "\r\n"): None,
        ("        tax += 1", "    tax += 1"): "total",
        ("price * (tax + 1)", "price * tax + 1"): "total",
        ("'apple'", "'app le'"): "Cart.check",
        ("self.check(item)", "self.check((item,))"): "Cart.add",
        ("    def add", "    @staticmethod\n    def add"): "Cart.add",
        ("class Cart:", "class Cart(dict):"): "Cart",
        ("LIMIT = 10", "LIMIT = 11"): "LIMIT",
    }
    for (old, new), name in edits.items():
        write(repo, {"shop/cart.py": CART.replace(old, new)})
        results = index.changes()
        assert definitions(results) == ({("changed", name)} if name else set()), new
        assert results.results[0].path == "shop/cart.py"

    for encoding in ("utf-8-sig", "utf-16"):
        write(repo, {"shop/cart.py": CART.encode(encoding)})
        assert not definitions(index.changes())


def test_a_moved_function_is_not_changed_but_an_import_left_behind_is_found(index, repo):
    head, _, cart = CART.partition("class Cart")
    write(repo, {"shop/cart.py": "class Cart" + cart, "shop/sums.py": head})
    results = index.changes()
    assert not definitions(results) and stale(results) == [("shop/pay.py", 1, True), ("shop/pay.py", 5, True)]
    assert results.results[0].reason == "still names total, which was moved to shop/sums.py"

    edit(repo, "shop.cart", "shop.sums", "shop/pay.py")
    results = index.changes()
    assert [hit.path for hit in results.results] == ["shop/cart.py", "shop/pay.py", "shop/sums.py"]


def test_uses_of_a_renamed_or_removed_definition_come_first(index, repo):
    write(repo, {"shop/other.py": "def report(total):\n    return total + 1\n"})
    commit(repo)
    edit(repo, "def total", "def amount")
    edit(repo, "def check", "def verify")
    edit(repo, "LIMIT = 10\n", "\n")
    results = index.changes()
    expected = [("shop/cart.py", 9), ("shop/cart.py", 14), ("shop/pay.py", 1), ("shop/pay.py", 5)]
    assert stale(results) == [(*place, True) for place in expected]
    assert [(hit.path, hit.start_line) for hit in results.results[:4]] == expected
    reasons = {hit.symbol: hit.reason for hit in results.results if hit.kind == "removed"}
    assert reasons == {"LIMIT": None, "total": "renamed to amount", "Cart.check": "renamed to Cart.verify"}


@pytest.mark.parametrize(
    ("kept", "gone"),
    [
        (
            {"go.mod": "module app\n", "use.go": "package app\n\nfunc Use() { Old() }\n"},
            ("old.go", "package app\n\nfunc Old() {}\n"),
        ),
        ({"use.ts": 'import * as all from "./old";\n\nall.Old();\n'}, ("old.ts", "export function Old() {}\n")),
        ({"use.c": "int use(void) {\n\n  return Old();\n}\n"}, ("old.c", "int Old(void) { return 1; }\n")),
    ],
)
def test_a_deleted_file_leaves_its_uses_behind(repo, kept, gone):
    commit(write(repo, kept | dict([gone])))
    (repo / gone[0]).unlink()
    with Index(repo) as index:
        results = index.changes()
    assert stale(results) == [(max(kept), 3, True)] and definitions(results) == {("removed", "Old")}


def test_tests_are_reached_through_fixtures_set_ups_urls_templates_and_callbacks(repo):
    files = {
        "app/core.py": "def price():\n    return 1\n",
        "app/views.py": "from app.core import price\n\n\ndef show(request):\n    return price()\n\n\n"
        'def page(request):\n    return render("page.html")\n',
        "app/urls.py": "from app import views\n\n"
        'urls = [path("items/<int:id>/show/", views.show), path("page/", views.page)]\n',
        "templates/page.html": "<p>{{ item|price }}</p>\n",
        "tests/conftest.py": "from app.core import price\n\n\n@pytest.fixture\ndef cost():\n    return price()\n",
        "tests/test_all.py": "from app.core import price\n\n\ndef test_fixture(cost): ...\n"
        "def test_page(client): client.get('/page/')\n"
        "class TestSetUp:\n    def setUp(self): price()\n    def test_any(self): ...\n"
        "class TestUrl:\n    def setUp(self):\n        self.url = f'/items/{self.id}/show/'\n"
        "    def test_get(self): get(self.url)\n    def test_unrelated(self): ...\n",
        "web/sum.js": "export function sum() {\n  return 1;\n}\n",
        "web/sum.test.js": 'import { sum } from "./sum";\nit("adds", () => {\n  sum();\n});\nit("idles", () => {\n'
        "});\n",
        "src/lib.rs": "fn one() -> u8 { 1 }\n#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n"
        "    fn counts() { one(); }\n}\n",
    }
    commit(write(repo, files))
    for path in ("app/core.py", "web/sum.js", "src/lib.rs"):
        edit(repo, "1", "2", path)
    with Index(repo) as index:
        assert listed_tests(index.changes()) == {
            "test_fixture": ("cost", "price"),
            "test_page": ("page", "templates/page.html", "price"),
            "TestSetUp.test_any": ("TestSetUp", "TestSetUp.setUp", "price"),
            "TestUrl.test_get": ("TestUrl.url", "show", "price"),
            "adds": ("sum",),
            "tests.counts": ("one",),
        }


def test_revisions_are_read_as_git_reads_them(index, repo):
    git(repo, "switch", "-qc", "topic")
    commit(write(repo, {"one.py": "def one(): ...\n"}))
    git(repo, "switch", "-q", "main")
    commit(write(repo, {"two.py": "def two(): ...\n"}))
    assert definitions(index.changes("HEAD")) == {("added", "two")} and not index.changes("HEAD").notes[1:]
    assert definitions(index.changes("main...topic")) == definitions(index.changes("topic")) == {("added", "one")}
    assert definitions(index.changes("..topic")) == {("added", "one"), ("removed", "two")}
    assert ("added", "total") in definitions(index.changes("HEAD~1"))
    assert "the code as it is now" in index.changes("topic").notes[0]

    write(repo, {"staged.py": "def staged(): ...\n", "shop/new.py": "def untracked(): ...\n", "logo.png": b"\0"})
    git(repo, "add", "staged.py")
    (repo / "README.md").unlink()
    results = index.changes()
    assert definitions(results) == {("added", "staged"), ("added", "untracked")}
    assert {(hit.kind, hit.path) for hit in results.results if not hit.symbol} == {
        ("removed", "README.md"),
        ("added", "logo.png"),
    }
    assert (
        run("changes", "--no-service", "--", "shop", cwd=repo).stdout
        == "Definitions:\nshop/new.py:1: added untracked\n"
    )
    assert "added untracked" in run("changes", "--no-service", "--root", "shop", cwd=repo).stdout


def test_bad_input_gets_a_clear_answer(index, repo, tmp_path):
    messages = {"nowhere": "names no commit", "--output=x": "is no revision", "HEAD..-p": "is no revision"}
    for revision, message in (
        messages | {"shop": "It is a path", "HEAD:README.md": "names no commit", "a\0": "no revision"}
    ).items():
        with pytest.raises(FreshdexError, match=message):
            index.changes(revision)
    assert not (repo / "x").exists()

    with Index(write(tmp_path / "plain", FILES)) as plain, pytest.raises(FreshdexError, match="is not in git"):
        plain.changes()
    git(write(tmp_path / "new", FILES), "init", "-q")
    with Index(tmp_path / "new") as new:
        assert ("added", "total") in definitions(new.changes()) and "no commit yet" in new.changes().notes[0]
        with pytest.raises(FreshdexError, match="no commit yet"):
            new.changes("HEAD")

    commit(repo)
    git(tmp_path, "clone", "-q", "--depth=1", repo.as_uri(), "shallow")
    with Index(tmp_path / "shallow") as shallow, pytest.raises(FreshdexError, match="shallow clone lacks the parent"):
        shallow.changes("HEAD")


def test_a_merge_in_progress_names_its_conflicts(index, repo):
    git(repo, "switch", "-qc", "topic")
    commit(write(repo, {"shop/cart.py": CART.replace("* 2", "* 3"), "one.py": "def one(): ...\n"}))
    git(repo, "switch", "-q", "main")
    commit(write(repo, {"shop/cart.py": CART.replace("* 2", "* 4")}))
    with pytest.raises(Exception, match="merge"):
        git(repo, "merge", "topic")
    results = index.changes()
    assert definitions(results) == {("added", "one")}
    assert (results.results[1].path, results.results[1].reason) == ("shop/cart.py", "not compared: it has conflicts")
    assert "A merge is in progress" in results.notes[0] and "shop/cart.py" in results.notes[1]


def test_a_vast_change_lists_every_file_and_fits_a_budget(index, repo, monkeypatch):
    monkeypatch.setattr(versions, "MAX_FILES", 100)
    write(repo, {f"many/m{number}.py": f"def work{number}(): ...\n" for number in range(300)})
    results = index.changes()
    assert len({hit.path for hit in results.results}) == 300 and len(definitions(results)) == 100
    assert any("200 more are only listed" in note for note in results.notes)
    text = render.answer(Query(Changes()), results, budget=2000, base=str(repo))
    assert len(text) <= 2000 and "100 definitions, 200 other files" in text and "Continue with offset=" in text


def test_what_indexing_skips_is_listed_but_never_read(index, repo):
    write(repo, {".freshdex.toml": 'exclude = ["private/"]\n', "private/a.py": "HIDDEN = 1\n", ".env": "KEY=1\n"})
    commit(repo)
    results = index.changes("HEAD")
    assert not definitions(results) and {hit.path for hit in results.results} == {
        ".freshdex.toml",
        "private/a.py",
        ".env",
    }


def test_git_runs_nothing_that_the_repository_names(index, repo, tmp_path):
    commit(write(repo, {".gitattributes": "*.py diff=own filter=own\n"}))
    for key in (
        "diff.external",
        "diff.own.command",
        "diff.own.textconv",
        "filter.own.clean",
        "filter.own.process",
        "gpg.program",
    ):
        git(repo, "config", key, f"touch {tmp_path}/ran; cat")
    git(repo, "config", "filter.own.required", "true")
    git(repo, "config", "log.showSignature", "true")
    edit(repo, "* 2", "* 3")  # of the same size, so git must read it

    assert definitions(index.changes()) == {("changed", "total")} and index.changes("HEAD~1").results
    assert index.history("total").results and index.history("the step").results
    assert not (tmp_path / "ran").exists()
