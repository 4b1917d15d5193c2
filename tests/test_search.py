"""The right lines come first, whatever the query looks like."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from indexes import function, many_files, paths
from providers import Provider, vector
from support import write

from freshdex import FreshdexError, Index
from freshdex.api.operations import Search
from freshdex.api.query import Query
from freshdex.core.places import Where
from freshdex.engine.engine import Engine
from freshdex.queries.search import wording
from freshdex.workspace import config

PROJECT = {
    "app/sessions.py": '''
class SessionStore:
    """Keeps a visitor's session in a cookie that is signed with the secret key."""

    def sign_cookie(self, session, secret_key):
        return hmac(secret_key, serialize(session))
''',
    "app/retry.py": '''
def with_backoff(call, attempts):
    """Call again after a failure, pausing longer each time."""
    for attempt in range(attempts):
        sleep(2**attempt)
        call()
''',
    "app/images.py": '''
def make_thumbnail(picture, width):
    """Shrink a picture so that it fits the gallery."""
    return picture.resize(width)
''',
    "app/views.py": "from app.sessions import SessionStore\n\n\ndef login(store: SessionStore):\n    SessionStore()\n",
    "web/router.ts": "export class HTTPRouter {\n  addRoute(path: string) {}\n}\n",
    "docs/deploying.md": "# Deploying behind nginx\n\nPut nginx in front, and forward to the app's port.\n",
    "ci.yml": "linters:\n  enable: [ruff]\n",
    **{
        f"tests/test_sessions_{at}.py": "def test_sign_cookie():\n    sign_cookie(session)  # signed session cookie\n"
        for at in range(10)
    },
}


@pytest.fixture
def index(repo):
    with Index(write(repo, PROJECT | many_files(12, 3))) as opened:
        yield opened


@pytest.mark.parametrize(
    ("query", "path"),
    [
        ("where is the session cookie signed", "app/sessions.py"),
        ("SessionStore", "app/sessions.py"),
        ("session_store", "app/sessions.py"),
        ("http router", "web/router.ts"),
        ("adding routes", "web/router.ts"),
        ("how do I deploy behind nginx", "docs/deploying.md"),
        ("which linters are enabled", "ci.yml"),
    ],
)
def test_the_right_file_is_first(index, query, path):
    results = index.search(query)
    assert (results.results[0].path, results.weak) == (path, False)
    scores = [hit.score for hit in results.results]
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] >= 0 and scores[0] <= 1


def test_tests_come_first_when_asked_for(index):
    assert index.search("tests for signing the session cookie").results[0].path.startswith("tests/")


def test_the_implementation_beats_the_tests_in_its_own_file(index, repo):
    tests = "".join(
        f"    fn test_commit_offsets_{at}() {{\n" + "        commit(offsets);\n" * 30 + "    }\n" for at in range(9)
    )
    write(
        repo,
        {"kafka.rs": "fn commit(offsets: Vec<u64>) {\n" + "    send();\n" * 70 + "}\n\nmod tests {\n" + tests + "}\n"},
    )
    assert index.search("commit offsets").results[0].symbol == "commit"
    assert index.search("test of commit offsets").results[0].symbol.startswith("tests")
    assert [hit.symbol for hit in index.outline(globs="*.rs").results] == [None, "commit"]


def test_a_question_about_documents_does_not_ask_for_documentation(index, repo):
    write(
        repo,
        {
            "scan.py": function("reject_duplicate_document"),
            "docs/use.md": "# Duplicates\n\nWe reject a duplicate document.\n",
        },
    )
    assert paths(index.search("reject a duplicate document"))[0] == "scan.py"
    assert paths(index.search("documentation on rejecting a duplicate"))[0] == "docs/use.md"


def test_a_hit_is_named_for_the_definition_that_was_asked_for(index, repo):
    write(repo, {"jobs.py": function("expire_links", 8) + "\n\nclass Jobs:\n    def purge_previews(self): ...\n"})
    labels = [index.search(query).results[0].symbol for query in ("purge_previews", "when do links expire")]
    assert labels == ["Jobs.purge_previews", "expire_links"]


def test_translations_rank_below_code(index, repo):
    said = 'msgid "Duplicate upload rejected"\nmsgstr "Duplicate upload rejected"\n\n'
    write(repo, {"locale/en.po": said * 5, "intake.py": "def check(upload):\n    reject_if_duplicate(upload)\n"})
    assert paths(index.search("where is a duplicate upload rejected"))[:2] == ["intake.py", "locale/en.po"]


def test_an_answer_has_the_documented_shape(index, repo):
    answer = index.search("make_thumbnail", k=1).to_dict()
    assert list(answer) == ["results", "total", "truncated", "took_ms", "fresh", "vector_coverage", "weak", "notes"]
    assert answer["results"][0] | {"score": 0} == {
        "repo": "repo",
        "root": str(repo),
        "path": "app/images.py",
        "start_line": 2,
        "end_line": 4,
        "symbol": "make_thumbnail",
        "language": "python",
        "score": 0,
        "text": PROJECT["app/images.py"].strip(),
    }


@pytest.mark.parametrize(
    "query",
    ["foo-bar", "a.b(", '"', "(a+)+$", "body:cookie AND NOT *", "\0", "\ud800", "the", "a" * 30_000, "a.b:1 " * 5000],
    ids=lambda query: ascii(query[:12]),
)
def test_query_text_is_data(index, query):
    assert all(ask(query).fresh for ask in (index.search, index.symbol, index.refs))
    assert index.grep(query, fixed=True).fresh


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"query": " "}, "bad_request"),
        ({"query": "a" * 40_000}, "too_large"),
        ({"query": "a", "k": 1001}, "bad_request"),
        ({"query": "a", "kinds": "prose"}, "bad_request"),
        ({"query": "a", "languages": "klingon"}, "bad_request"),
        ({"query": "a", "paths": "nowhere"}, "not_found"),
    ],
)
def test_bad_requests_are_refused(index, options, code):
    with pytest.raises(FreshdexError) as caught:
        index.search(**options)
    assert caught.value.code == code


def test_filters_apply_before_the_top_k(repo):
    strong = {f"src/token_{at}.py": function("refresh_token") * 3 for at in range(150)}
    faint = "// among many other things, this may refresh a token\n" + "var filler = 1\n" * 40
    with Index(write(repo, strong | {"src-old/far.js": faint, "src-old/far.md": faint})) as index:
        for options in ({"paths": "src-old/far.js"}, {"languages": "JS"}, {"globs": "*.{js,ts}"}):
            assert paths(index.search("refresh token", k=1, **options)) == ["src-old/far.js"]
        assert paths(index.search("refresh token", k=1, kinds="docs")) == ["src-old/far.md"]
        assert len(paths(index.search("refresh token", globs="!src/"))) == 2
        assert "src-old/far.js" not in paths(index.search("refresh token", k=1000, paths="src"))
        assert index.search("refresh token", k=140).total == 140
    with Index(repo / "src-old") as narrowed:
        assert sorted(paths(narrowed.search("refresh token"))) == ["src-old/far.js", "src-old/far.md"]


def test_offset_continues_the_ranking(index):
    first = index.search("work step", k=8).results
    assert index.search("work step", k=5, offset=3).results == first[3:]
    assert index.search("work step", offset=2**40).results == ()


@pytest.mark.parametrize(
    "trace",
    [
        'Traceback (most recent call last):\n  File "/srv/x/app/views.py", line 5, in login\n'
        '  File "C:\\srv\\pkg3\\m3.py", line 40, in <lambda>\n'
        '  File "/usr/lib/other/retry.py", line 3, in go\nKeyError: 1',
        "panic: session cookie\n\tpkg3/m3.py:40 +0x1d\n\tapp/views.py:5",
    ],
)
def test_a_stack_trace_finds_its_frames_innermost_first(index, trace):
    results = index.search(trace)
    inner, outer = results.results[:2]
    assert (inner.path, outer.path, results.weak) == ("pkg3/m3.py", "app/views.py", False)
    assert inner.start_line <= 40 <= inner.end_line


def test_a_page_long_report_finds_its_subject(index):
    chatter = "Hello all, thanks for this project. We upgraded last week and since then our users are unhappy. "
    report = chatter * 15 + "The thumbnail of a wide picture no longer fits in the gallery. " + chatter * 15
    assert index.search(report).results[0].path == "app/images.py"


def test_a_question_that_nothing_answers_is_weak(index):
    results = index.search("orbital width of a geostationary weather satellite")
    assert (results.total > 0, results.weak) == (True, True)


def test_one_query_ranks_several_repositories_together(repo, tmp_path):
    write(repo, PROJECT)
    other = write(tmp_path / "other", {"notes.py": "# a cookie recipe\n" + function("bake")})
    engine = Engine(config.load())
    try:
        hits = engine.ask(Query(Search("sign the session cookie"), Where((str(other), str(repo))), k=30)).results
    finally:
        engine.close()
    assert (hits[0].repo, hits[0].path) == ("repo", "app/sessions.py")
    assert "other" in [hit.repo for hit in hits[11:]]  # after the code and the ten tests that have all of the query


def test_the_real_model_finds_code_that_shares_no_word_with_the_query(repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_EMBEDDING__PROVIDER", "local")
    with Index(write(repo, PROJECT)) as index:
        assert index.search("scale down photos").total == 0
        assert index.index().vector_coverage == 1
        for mode in ("auto", "semantic"):
            results = index.search("scale down photos", mode=mode)
            assert (results.results[0].path, results.notes) == ("app/images.py", ())
        assert index.search("scale down photos", mode="keyword").total == 0
        assert paths(index.search("scale down photos", similarity_threshold=0.25)) == ["app/images.py"]
        assert index.search("orbit of a weather satellite").weak


@pytest.mark.parametrize("path", ["tests/test_odd.py", "examples/internal/odd.py"])
def test_the_only_file_with_a_word_beats_code_that_is_merely_near_it(repo, monkeypatch, path):
    monkeypatch.setenv("FRESHDEX_EMBEDDING__PROVIDER", "local")
    alike = {f"src/{letter}.py": f"# zqbcd{letter}x\n" * 40 for letter in "ghjkmnpqrstvw"}
    with Index(write(repo, PROJECT | alike | {path: "# zqbcdfx\n"})) as index:
        index.index()
        assert paths(index.search("zqbcdfx"))[0] == path


def test_meaning_finds_code_though_many_chunks_hold_one_word_of_the_query(repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_EMBEDDING__PROVIDER", "local")
    monkeypatch.setattr(wording, "near_words", lambda term: {})  # they would find it too
    crowd = {f"net/link{at}.py": f"def link_{at}(port):\n    port.down()\n" for at in range(80)}
    with Index(write(repo, PROJECT | crowd)) as index:
        index.index()
        assert "app/images.py" in paths(index.search("scale down photos"))
        assert "app/images.py" not in paths(index.search("scale down photos", mode="keyword"))


def test_ranking_and_weak_do_not_depend_on_a_models_range(repo, monkeypatch):
    def squeezed(texts, model, _):
        # A shared direction lifts every cosine above 0.7, as in the E5 models.
        units = [each / np.linalg.norm(each) for each in (vector(text, "", 256) for text in texts)]
        return [np.append(each, [0.1 * (model == "narrow")] * 256) for each in units]

    write(repo, PROJECT | many_files(12, 3))
    answers = []
    with Provider("openai") as provider:
        provider.encode = squeezed
        for model in ("wide", "narrow"):
            provider.use(monkeypatch, model=model)
            with Index(repo) as index:
                index.index()
                found = [index.search(query) for query in ("signed session cookie", "orbital width of satellites")]
                answers.append([found[0].results[0].path, found[0].weak, found[1].weak])
    assert answers == [["app/sessions.py", False, True]] * 2


def test_the_standard_library_is_searchable(tmp_path):
    for package in ("json", "http", "email", "logging"):
        shutil.copytree(
            Path(shutil.__file__).parent / package, tmp_path / package, ignore=shutil.ignore_patterns("*.pyc")
        )
    with Index(tmp_path) as index:
        assert index.search("rotate the log file when it gets too big").results[0].path == "logging/handlers.py"
        assert index.search("JSONDecodeError").results[0].path == "json/decoder.py"
