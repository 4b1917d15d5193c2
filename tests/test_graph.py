"""callers, callees, impls, refs and symbol: what is asked, how it is shown, and what the answer admits."""

import json

import pytest
from indexes import places
from services import cli
from support import write

from freshdex import FreshdexError, Index, render
from freshdex.api.operations import References
from freshdex.api.query import Query
from freshdex.queries.graph import resolver

MODELS = """\
from hc.auth import login_required


class Transport:
    def post(self):
        pass


class Http(Transport):
    pass


class Sms(Http):
    def post(self):
        pass


class Mail(Http):
    pass


class Check:
    n_pings = 0

    @login_required
    @staticmethod
    def ping():
        pass


class Channel:
    def ping(self):
        pass
"""
VIEWS = """\
from hc.models import Channel, Check


def record(check: Check, channel: Channel, anything):
    check.ping()
    channel.ping()
    anything.ping()
    return check.n_pings


def view(again):
    record(Check(), Channel(), None)
    if again:
        retry()


def retry():
    view(False)


def main():
    view(True)
    retry()
"""
FILES = {
    "hc/__init__.py": "",
    "hc/models.py": MODELS,
    "hc/views.py": VIEWS,
    "hc/auth.py": "def login_required(f): ...\n",
}


@pytest.fixture
def index(repo):
    with Index(write(repo, FILES)) as opened:
        yield opened


def tree(results):
    return [(hit.depth, hit.symbol, hit.start_line) for hit in results.results if hit.certain]


def shown(index, name, relation, **options):
    query = Query(References(name, relation, **options), index._where())
    return render.answer(query, index._ask(query), budget=render.BUDGET, base=index._base)


def test_a_hit_says_how_sure_it_is_and_of_what(index):
    for name in (
        "Check.ping",
        "models.Check.ping",
        "hc/models.py:27",
        "models.py:25",
        "hc/models.py:28:9",
        "check.ping",
    ):
        results = index.callers(name)
        assert [(hit.start_line, hit.certain, hit.target, hit.reason, hit.depth) for hit in results.results] == [
            (5, True, "hc/models.py:27", None, 1),
            (7, False, None, "the receiver's type is unknown", 1),
        ], name
    assert results.notes == ("Left out, as they call another definition or a library: 1.",)


def test_an_ambiguous_name_lists_each_definition_with_its_callers(index):
    assert shown(index, "ping", "callers") == (
        "Of hc/models.py:27:\n"
        "hc/views.py:5: check.ping()  [call in record]\n\n"
        "Of hc/models.py:32:\n"
        "hc/views.py:6: channel.ping()  [call in record]\n\n"
        "Possible:\n"
        "hc/views.py:7: anything.ping()  [call in record; the receiver's type is unknown]\n\n"
        "ping has 2 definitions: qualify it, or give FILE:LINE. "
        "Check.ping (hc/models.py:27) has 1; Channel.ping (hc/models.py:32) has 1."
    )


def test_depth_gives_a_tree_with_its_cycles_cut(index):
    assert tree(index.callers("Check.ping", depth=9)) == [
        (1, "record", 5),
        (2, "view", 12),
        (3, "retry", 18),
        (4, "view", 14),
        (4, "main", 23),
        (3, "main", 22),
    ]
    assert tree(index.callers("Check.ping", depth=2)) == [(1, "record", 5), (2, "view", 12)]
    assert tree(index.callees("retry", depth=2))[:2] == [(1, "retry", 18), (2, "view", 12)]
    assert "\n  hc/views.py:12: record(" in shown(index, "Check.ping", "callers", depth=2)


def test_to_gives_only_the_shortest_paths(index):
    assert tree(index.callees("main", to="Check.ping")) == [(1, "main", 22), (2, "view", 12), (3, "record", 5)]
    assert tree(index.callers("Check.ping", to="main")) == [(1, "record", 5), (2, "view", 12), (3, "main", 22)]
    assert tree(index.callees("view", to="view")) == [(1, "view", 14), (2, "retry", 18)]
    assert index.callees("main", to="Check.ping", depth=2).total == 0
    assert "`callees` looks the other way" in index.callers("main", to="record").notes[0]


def test_a_path_goes_through_a_base_class_if_it_must(index, repo):
    write(repo, {"send.py": "from hc.models import Transport\n\n\ndef send(via: Transport):\n    via.post()\n"})
    (hit,) = index.callees("send", to="Sms.post").results
    assert (hit.start_line, hit.certain, hit.reason) == (5, False, "through Transport.post")


def test_impls_go_one_level_down_and_say_what_is_below(index):
    direct = index.impls("Transport")
    assert (tree(direct), direct.notes) == ([(1, "Http", 9)], ("A greater depth lists 2 more, below these.",))
    assert tree(index.impls("Transport", depth=2)) == [(1, "Http", 9), (2, "Sms", 13), (2, "Mail", 18)]
    assert tree(index.impls("Transport.post")) == [(1, "Sms.post", 14)]


def test_paths_narrow_the_answer_and_not_the_name(index, repo):
    write(repo, {"tests/test_ping.py": "from hc.models import Check\n\nCheck.ping()\n"})
    narrowed = index.callers("Check.ping", paths="tests")
    assert (places(narrowed), narrowed.notes[0][:20]) == ([("tests/test_ping.py", 3)], "Looked only in tests")


def test_a_name_that_is_not_defined_has_no_callers_and_says_so(index):
    results = index.callers("Nonexistent.ping")
    assert (results.total, results.suggestions) == (0, ("Check.ping", "Channel.ping"))
    assert results.notes[0].startswith("No definition was found for 'Nonexistent.ping'")
    assert "'absent'" in index.callers("main", to="absent").notes[0]
    assert index.refs("Nonexistent.ping").total == 0


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("hc/gone.py:3", {}, "not an indexed file"),
        ("hc/views.py:99", {}, "has 23 lines"),
        ("hc/views.py:0", {}, "has 23 lines"),
        ("main", {"depth": 0}, "depth must be from 1 to 50"),
        ("main", {"to": "x" * 40_000}, "Shorten it"),
    ],
)
def test_a_bad_request_says_what_is_wrong(index, name, options, message):
    with pytest.raises(FreshdexError, match=message):
        index.callers(name, **options)


def test_a_depth_needs_a_relation(index):
    with pytest.raises(FreshdexError, match="need a relation"):
        shown(index, "main", "refs", depth=2)


@pytest.mark.parametrize("name", ["::", "a.\0.b", "\ud800.x", "x." * 5000, "a/b.c:", "(*).", ":1", "é.ü", "a b.c d"])
def test_an_odd_name_is_answered(index, name):
    for ask in (index.callers, index.callees, index.impls, index.symbol, index.refs):
        try:
            assert ask(name).total == 0
        except FreshdexError as error:
            assert error.code == "not_found"


def test_no_caller_names_its_blind_spots(index, repo):
    write(
        repo,
        {
            "hc/job.py": "def sweep(): ...\n\n\nHOURLY = [sweep]\n",
            "hc/half.py": "def broken(:\n    sweep\n",
            "job.jl": "sweep()\n",
            "hc/huge.py": b"\0",
        },
    )
    notes = " ".join(index.callers("sweep").notes)
    for expected in (
        "not parsed, which grep searches: job.jl",
        "misread: hc/half.py",
        "not searched: hc/huge.py (binary)",
        "lists: 1.",
    ):
        assert expected in notes


def test_a_name_with_many_uses_gives_a_bounded_answer(index, repo, monkeypatch):
    write(repo, {"a.py": "def log(): ...\n" + "log()\n" * 1100, "b.py": "from a import log\n" + "log()\n" * 100})
    first, rest = index.callers("log"), index.callers("log", offset=1000)
    assert (len(first.results), first.total, first.truncated, len(rest.results)) == (1000, 1200, True, 200)

    monkeypatch.setattr(resolver, "MAX_USES", 1150)
    cut = index.callers("log")
    assert cut.total == 1150
    assert "left out the rest, in b.py" in cut.notes[-1]


def test_many_possible_callers_are_counted_and_can_be_listed(index, repo):
    write(repo, {"loose.py": "def poke(thing):\n" + "    thing.ping()\n" * 30})
    assert "31 possible, which offset=1 lists: the receiver's type is unknown (31)." in shown(
        index, "Check.ping", "callers"
    )
    query = Query(References("Check.ping", "callers"), index._where(), offset=1)
    assert render.answer(query, index._ask(query)).count("thing.ping()") == 31


def test_circles_and_long_chains_end(repo):
    chain = "".join(f"v{number} = v{number - 1}.same()\n" for number in range(1, 400))
    heirs = "".join(f"class C{number}(C{number - 1}): ...\n" for number in range(1, 400))
    files = {
        "a.py": "from b import B, loop\n\n\nclass A(B): ...\n\n\nA().hit()\nloop.hit()\nx = y\ny = x\ny.hit()\n",
        "b.py": "from a import A, loop\n\n\nclass B(A): ...\n",
        "c.py": f"class C0:\n    def hit(self): ...\n    def same(self): return self\nv0 = C0()\n{chain}v399.hit()\n",
        "d.py": f"from c import C0\n{heirs}C399().hit()\n"
        f"{'(' * 150}C0(){')' * 150}.hit()\nC0(){'.same()' * 900}.hit()\n",
        "e.py": "from c import C0\n"
        + "".join(f"def f{number}(): return f{number + 1}()\n" for number in range(300))
        + "f0().hit()\n",
    }
    with Index(write(repo, files)) as index:
        assert [hit.path for hit in index.callers("C0.hit").results] == ["a.py"] * 3 + ["c.py"] + ["d.py"] * 3 + [
            "e.py"
        ]
        assert index.impls("A", depth=50).total == 2
        assert index.impls("C0", depth=50).total == 50


def test_a_name_that_is_assigned_again_and_again_is_still_resolved(index, repo):
    again = "x = Channel()\nx = Check()\nx.ping()\n" * 400
    write(repo, {"again.py": f"from hc.models import Channel, Check\n{again}def later():\n    x.ping()\n"})
    assert [hit.certain for hit in index.callers("Check.ping", paths="again.py").results] == [True] * 400 + [False]


def test_refs_of_a_qualified_name_keep_what_can_mean_it(index):
    assert [(hit.start_line, hit.kind, hit.certain) for hit in index.refs("Check.ping").results] == [
        (5, "call", True),
        (7, "call", False),
    ]
    assert places(index.refs("Check.n_pings")) == places(index.refs("hc/models.py:23")) == [("hc/views.py", 8)]
    assert [(hit.start_line, hit.target) for hit in index.refs("ping").results] == [
        (5, "hc/models.py:27"),
        (6, "hc/models.py:32"),
        (7, None),
    ]


def test_refs_follow_an_alias(repo):
    files = {"scan.py": "def sniff(x): ...\n", "gate.py": "from scan import sniff as _sniff\n_sniff(1)\n"}
    with Index(write(repo, files | {"other.py": "def _sniff(): ...\n\n\n_sniff()\n"})) as index:
        assert places(index.refs("sniff")) == places(index.refs("scan.sniff")) == [("gate.py", 1), ("gate.py", 2)]


def test_refs_of_a_librarys_name_go_by_how_it_is_written(repo):
    source = "import json, pickle\nfrom json import dumps\njson.dumps(1)\npickle.dumps(1)\ndumps(1)\n"
    with Index(write(repo, {"a.py": source})) as index:
        assert places(index.refs("json.dumps")) == [("a.py", 2), ("a.py", 3), ("a.py", 5)]


def test_refs_list_names_in_strings_apart(index, repo):
    write(
        repo,
        {
            "hc/urls.py": 'path("ping", view, name="hc-ping")\nprint("ping", "ping.txt", "we ping a.ping")\n',
            "tests/test_ping.py": 'patch("hc.views.Check.ping")\npatch("hc.models.Channel.ping")\ngetattr(x, "ping")\n',
            "templates/front/row.html": "<p>ping</p>\n{{ check.ping }}\n{% url 'hc-ping' %} hc-ping-again\n{{ ping }}",
            "templates/page.html": '{% include "front/row.html" %}\n{% include "back/row.html" %}\n',
            "cron.yml": "task: hc.models.Check.ping\n",
        },
    )
    strings = [
        (hit.path, hit.start_line, hit.certain) for hit in index.refs("Check.ping").results if hit.kind == "string"
    ]
    assert strings == [
        ("cron.yml", 1, True),
        ("tests/test_ping.py", 1, True),
        ("templates/front/row.html", 2, False),
        ("tests/test_ping.py", 3, False),
    ]
    assert [hit.kind for hit in index.refs("ping").results] == ["call"] * 3 + ["string"] * 6
    assert index.refs("ping", offset=4).results == index.refs("ping").results[4:]
    assert places(index.refs("hc-ping")) == [("hc/urls.py", 1), ("templates/front/row.html", 3)]
    assert places(index.refs("templates/front/row.html")) == [("templates/page.html", 1)]
    assert "\n\nIn strings:\n" in shown(index, "Check.ping", "refs")


def test_refs_for_a_rename_list_a_field_in_strings_and_name_no_translation(repo):
    files = {
        "models.py": "class Link:\n    is_archived = False\n    title = ''\n",
        "admin.py": 'FIELDS = ["title", "is_archived"]\nprint("is_archived now")\n',
        "i18n/da.json": '{"is_archived": "Arkiveret"}',
    }
    with Index(write(repo, files)) as index:
        results = index.refs("Link.is_archived")
        assert [(hit.path, hit.start_line, hit.certain) for hit in results.results] == [("admin.py", 1, False)]
        assert not results.notes and not index.refs("Link.title").results


def test_refs_of_a_file_read_manifests(repo):
    files = {
        "tsconfig.json": '{"compilerOptions": {"baseUrl": ".", "paths": {"@/*": ["src/*"], "@ui/*": ["src/parts/*"]}}}',
        "src/app/a.ts": "import { a } from '@/lib';\nimport { Knob } from '@ui/Knob';\n",
        "src/lib/index.ts": "export const a = 1;\n",
        "src/parts/Knob.tsx": "export const Knob = 1;\n",
        "go.mod": "module example.org/app\n",
        "main.go": 'package main\n\nimport (\n\t"example.org/app/store"\n\t"example.org/other/store"\n)\n',
        "store/store.go": "package store\n",
        "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["lib"]\n',
        "lib/util.py": "",
        "old/util.py": "",
        "tests/test_util.py": "import util\n",
    }
    with Index(write(repo, files)) as index:
        assert places(index.refs("src/lib/index.ts")) == [("src/app/a.ts", 1)]
        assert places(index.refs("src/parts/Knob.tsx")) == [("src/app/a.ts", 2)]
        assert places(index.refs("store/store.go")) == [("main.go", 4)]
        assert (places(index.refs("lib/util.py")), index.refs("old/util.py").total) == ([("tests/test_util.py", 1)], 0)

        write(repo, {"tsconfig.json": "{}"})
        assert index.refs("src/parts/Knob.tsx").total == 0


def test_symbol_finds_inherited_methods_fields_and_places(index):
    assert places(index.symbol("Mail.post")) == [("hc/models.py", 5)]
    for name in ("Check.n_pings", "n_pings", "hc/models.py:23"):
        assert [(hit.symbol, hit.kind, hit.text) for hit in index.symbol(name).results] == [
            ("Check.n_pings", "field", "n_pings = 0")
        ]
    assert index.symbol("hc/views.py:13").results[0].symbol == "view"


def test_symbol_takes_go_as_it_is_pasted(repo):
    files = {
        "go.mod": "module example.org/app/v2\n",
        "internal/storage/user.go": "package storage\n\ntype Storage struct{}\n\n"
        "func New() {}\n\nfunc (s *Storage) User() {}\n",
        "client/client.go": "package client\n\ntype Client struct{}\n\nfunc New() {}\n\nfunc (c Client) User() {}\n",
        "ui/ui.go": 'package ui\n\nimport "example.org/app/v2/internal/storage"\n\n'
        "type handler struct{ store *storage.Storage }\n\nfunc (h *handler) show() { h.store.User() }\n",
    }
    with Index(write(repo, files)) as index:
        for name in ("storage.(*Storage).User", "example.org/app/v2/internal/storage.(*Storage).User", "h.store.User"):
            assert places(index.symbol(name)) == [("internal/storage/user.go", 7)], name
        assert places(index.symbol("example.org/app/v2/internal/storage.New")) == [("internal/storage/user.go", 5)]


def test_near_names_come_with_their_places_and_the_exact_one_first(index, repo):
    write(repo, {"feed.py": "def refreshFeeds(): ...\n\n\nclass Store:\n    def RefreshFeed(self): ...\n"})
    results = index.symbol("Foo.RefreshFeed")
    assert results.suggestions == ("Store.RefreshFeed", "refreshFeeds")
    assert results.notes == ("Similar names: Store.RefreshFeed (feed.py:5), refreshFeeds (feed.py:1).",)


@pytest.mark.parametrize(
    ("path", "before", "body"),
    [
        ("a.py", "x = 1\n", '@route(\n    "/",\n)\n@login_required\ndef wanted():\n    pass'),
        ("A.java", "class A {\n  int x;\n", '  @Override\n  @Path("/")\n  public void wanted() {}'),
        ("a.rs", "use a::b;\n", "#[inline]\n/// About it.\n#[cfg(unix)]\nfn wanted() {}"),
        ("a.ts", "class A {\n  x = 1;\n", "  @Get()\n  wanted() {}"),
        ("A.cs", "class A {\n", "  [HttpGet]\n  void wanted() {}"),
    ],
)
def test_a_body_includes_its_decorators(repo, path, before, body):
    with Index(write(repo, {path: before + body + ("\n}\n" if "{" in before else "\n")})) as index:
        (hit,) = index.symbol("wanted", body=True).results
    assert (hit.text, hit.start_line) == (body, before.count("\n") + 1)


def test_the_command_line_reads_a_place_from_its_own_folder(repo):
    write(repo, FILES | {"old/hc/views.py": VIEWS, "old/hc/models.py": MODELS})
    folder = repo / "hc"
    answer = cli("callees", "views.py:21", "--to", "./models.py:27", "--json", "--no-service", cwd=folder)
    assert [(hit["path"], hit["depth"]) for hit in json.loads(answer.stdout)["results"]] == [
        ("hc/views.py", depth) for depth in (1, 2, 3)
    ]
    nothing = cli("callers", "views.py:21", "--no-service", cwd=folder)
    assert (nothing.returncode, nothing.stdout, nothing.stderr.split("\n")[0]) == (1, "", "No caller.")
