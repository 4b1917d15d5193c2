"""What a release stored opens in every later one. formats/ holds a small sample of each format.

INDEX_FORMAT.tar.gz is a user's state folder, with a local model's vectors.
postgres-SCHEMA-INDEX_FORMAT.sql is a team's database, with a provider's.

Before a release, `python tests/test_formats.py` makes those that the present formats lack. Add them to RELEASED.
A released one is never remade.
"""

# ruff: noqa: F811

import json
import re
import sqlite3
import subprocess
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg
import pytest
from indexes import assert_clean, folder
from postgres import Server, database, own_server, server, sql, url  # noqa: F401
from providers import vector
from support import commit, git, until, write

from freshdex import FreshdexError, Index
from freshdex.api.operations import Outline, References, Search
from freshdex.api.query import Query
from freshdex.core import stats
from freshdex.core.facts import Facts
from freshdex.core.places import Where
from freshdex.core.records import INDEX_FORMAT
from freshdex.engine.engine import Engine
from freshdex.indexing import maintenance
from freshdex.models import files
from freshdex.models.endpoint import Endpoint
from freshdex.models.local import LocalEmbedder
from freshdex.store import Damaged
from freshdex.store.postgres.database import Database
from freshdex.store.postgres.schema import MIGRATIONS
from freshdex.store.sqlite.cache import Cache
from freshdex.store.sqlite.store import SqliteStore
from freshdex.workspace import config, reading, repos
from freshdex.workspace.repos import Repo

FORMATS = Path(__file__).with_name("formats")
ARCHIVE = FORMATS / f"{INDEX_FORMAT}.tar.gz"
DUMP = FORMATS / f"postgres-{len(MIGRATIONS)}-{INDEX_FORMAT}.sql"
RELEASED = ("1.tar.gz", "postgres-1-1.sql")
FIRST_ARCHIVE, FIRST_DUMP = FORMATS / RELEASED[0], FORMATS / RELEASED[1]
FILES = {
    "images.py": 'import math\n\n\ndef thumbnail(picture):\n    """Shrink a picture."""\n    return math.floor(1)\n',
    "src/retry.rs": "/// Calls again after a failure.\npub fn with_backoff() {}\n",
    "README.md": "# Sample\n\nA project to store.\n",
    "logo.png": "not text",
}
SETTINGS = '[index]\nexclude = ["vendor/"]\n\n[service]\nidle_seconds = 60\n'
PIN = ("0" * 40, ["tokenizer.json", "onnx/model.onnx"])
ORIGIN = "https://git.example.invalid/sample.git"
MODELS = "http://models.example.invalid"
SUMMARY = "A summary."
QUESTION = Query(Search("shrink picture math", mode="semantic"), Where(repos=("sample",)))
OUTLINE = Query(Outline(), Where(("sample/images.py",)))


def test_the_released_formats_have_samples():
    assert sorted(path.name for path in FORMATS.iterdir()) == sorted(RELEASED)


def unpack(archive, home, root):
    """Makes the archive's index that of `root`."""
    with tarfile.open(archive) as stored:
        stored.extractall(home, filter="data")
    folder(root).parent.mkdir()
    (home / "index").rename(folder(root))
    (folder(root) / "root").write_bytes(bytes(root))


@pytest.mark.parametrize("archive", sorted(FORMATS.glob("*.tar.gz")), ids=lambda path: path.name)
def test_a_released_state_folder_opens_whole(archive, home, repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_EMBEDDING__PROVIDER", "local")
    if archive != FIRST_ARCHIVE:  # the local model reads more of a chunk than it did for format 1
        monkeypatch.setattr(LocalEmbedder, "embed", lambda *_: pytest.fail("a stored vector was lost"))
    unpack(archive, home, repo)
    with closing(sqlite3.connect(folder(repo) / "records.sqlite")) as db:
        stored_horizon = db.execute("SELECT horizon FROM state").fetchone()
        paid_keys = sorted(db.execute("SELECT text_key FROM chunks"))
    with Index(write(repo, FILES)) as index:
        assert index.index().vector_coverage == 1
        assert index.search("scale down photos").results[0].symbol == "thumbnail"
        assert index.symbol("images.py:6").results[0].symbol == "thumbnail"  # by the facts of the call graph
        # If this fails, parsing has changed, and INDEX_FORMAT or an extractor's version must rise.
        assert_clean(index, repo)
    with closing(sqlite3.connect(folder(repo) / "records.sqlite")) as db:
        rebuilt = db.execute("SELECT horizon FROM state").fetchone() != stored_horizon  # it starts at random
        assert sorted(db.execute("SELECT text_key FROM chunks")) == paid_keys, "a provider would be paid again"
    assert rebuilt == (archive != ARCHIVE)
    assert Cache(home).summaries("chat", [b"digest"]) == {b"digest": SUMMARY}
    assert repos.registered() == [Repo("projects", "/projects", discover=True), Repo("sample", "/projects/sample")]
    assert files._read_pin("owner/model") == PIN
    assert config.load().index.exclude == ("vendor/",)


def test_clean_keeps_the_vectors_of_format_1(home, repo, monkeypatch):
    unpack(FIRST_ARCHIVE, home, repo)
    monkeypatch.setattr("freshdex.store.sqlite.cache._today", lambda: 100_000)
    assert maintenance.clean() == ([], 0)
    assert Cache(home).summaries("chat", [b"digest"]) == {}  # it belongs to no file


def test_an_older_index_is_never_read_as_a_current_one(home, repo):
    unpack(FIRST_ARCHIVE, home, repo)
    with closing(SqliteStore(home, repo)) as store:
        for _ in range(2):
            with pytest.raises(Damaged, match="in an older format"):
                store.records_at(["images.py"])


def test_a_secret_that_format_1_held_leaves_the_disk(home, tmp_path):
    root = write(tmp_path.resolve() / "config", {"master.key": "hunter2"})
    unpack(FIRST_ARCHIVE, home, root)
    with closing(sqlite3.connect(folder(root) / "records.sqlite")) as db, db:
        db.execute("UPDATE files SET path = ?, stamp = ? WHERE path = ?", (b"master.key", stamp(root), b"README.md"))
        db.execute("UPDATE texts SET text = ?", (b"hunter2",))

    with Index(root) as index:
        assert [(file.path, file.reason) for file in index.files()] == [("master.key", "holds secrets")]
        assert index.grep("hunter2").total == 0
    assert not [path for path in home.rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]


def test_a_secret_that_format_1_held_leaves_the_database(url, tmp_path, monkeypatch):
    monkeypatch.setenv("FRESHDEX_STORE__URL", url)
    root = write(tmp_path.resolve() / "config", {"master.key": "hunter2"})
    with monkeypatch.context() as first_release, Index(root) as index:
        first_release.setattr("freshdex.workspace.secrets.has_secret_name", lambda _: False)
        assert index.grep("hunter2").total == 1
    sql(url, "UPDATE files SET extractor_version = DEFAULT, stamp = %s", stamp(root))  # as the migration leaves it

    with Index(root) as index:
        assert [(file.path, file.reason) for file in index.files()] == [("master.key", "holds secrets")]
    assert sql(url, "SELECT count(*) FROM contents") == [(0,)]


def stamp(root):
    return reading.stamp(stats.lstat(root / "master.key"))


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("*.sql")), ids=lambda path: path.name)
def test_a_released_database_opens_whole(dump, url, server, tmp_path):
    sql(url, dump.read_text("utf-8"))
    current = dump.stem.endswith(f"-{INDEX_FORMAT}")
    with surroundings(tmp_path) as sent:
        with node(url, "search") as team:
            assert team.catalog.registered() == [Repo("sample", f"{ORIGIN}#main", ORIGIN, "main")]
            assert_whole(team)  # with no worker
        stored = records(url)
        with node(url, "all") as team:
            team.index(Where(), force=True)
            assert_whole(team)
    assert set(sent) == {QUESTION.text}, "a stored vector or summary was lost"
    assert not current or stored == records(url), "parsing has changed, so a version must rise"
    with database(server) as new, closing(Database(new)) as opened, opened.reading():
        assert layout(url) == layout(new), "a released step of the schema has changed: add another instead"


def test_migrated_facts_answer_until_a_worker_has_parsed_them_again(url, tmp_path):
    sql(url, FIRST_DUMP.read_text("utf-8"))
    sql(url, "UPDATE repositories SET fetched_at = 'epoch'")
    old_parts = sql(url, "SELECT symbols, imports, marks FROM contents ORDER BY file")
    unparsed = "SELECT count(*) FROM files WHERE skipped = '' AND (extractor_version = 0 OR parse_status = '')"

    with surroundings(tmp_path) as sent:
        with node(url, "search") as team:
            assert_whole(team)
        migrated = [Facts(encoded) for (encoded,) in sql(url, "SELECT facts FROM contents ORDER BY file")]
        for facts, (symbols, imports, marks) in zip(migrated, old_parts, strict=True):
            assert [list(symbol[:7]) for symbol in facts.symbols] == json.loads(symbols)
            assert ([list(imported[:2]) for imported in facts.imports], facts.marks) == (json.loads(imports), marks)
        assert sql(url, unparsed) == [(3,)]

        # Even if the branch has not moved.
        sql(url, "UPDATE repositories SET commit = %s", git(tmp_path / "origin", "rev-parse", "HEAD").strip())
        with node(url, "all") as team:
            until(lambda: team.ask(OUTLINE).results and sql(url, unparsed) == [(0,)])
            assert_whole(team)
    assert set(sent) == {QUESTION.text}


def test_the_call_graph_of_format_1_says_what_it_lacks_until_it_is_parsed_again(url, tmp_path):
    sql(url, FIRST_DUMP.read_text("utf-8"))
    uses = Query(References("images.thumbnail", "callees"), QUESTION.where)
    with surroundings(tmp_path) as sent:
        with node(url, "search") as team:
            assert "not fully parsed, so it may be missed or misread: images.py" in " ".join(team.ask(uses).notes)
        sql(url, "UPDATE repositories SET fetched_at = 'epoch'")
        with node(url, "all") as team:
            until(lambda: "images" not in " ".join(team.ask(uses).notes))
    assert not sent


def test_nodes_that_start_together_migrate_format_1_beside_a_running_one_and_a_replica_follows():
    def read_facts(address):
        with closing(Database(address)) as opened, opened.reading() as session:
            return [Facts(encoded).symbols[0].name for (encoded,) in session.rows("SELECT facts FROM contents")]

    with own_server() as primary, ThreadPoolExecutor(4) as nodes:
        sql(primary.url, FIRST_DUMP.read_text("utf-8"))
        with Server(primary) as replica:
            with pytest.raises(FreshdexError, match="Start a worker on the primary"):
                read_facts(replica.url)

            with psycopg.connect(primary.url) as older_node:
                older_node.execute("SELECT FROM freshdex.format, freshdex.contents")
                starting = [nodes.submit(read_facts, primary.url) for _ in range(4)]
                until(lambda: sql(primary.url, "SELECT 1 FROM pg_locks WHERE locktype = 'relation' AND NOT granted"))
                older_node.execute("SELECT FROM freshdex.files")  # a deadlock, if the migration had locked it

            until(lambda: sql(replica.url, "SELECT version FROM format") == [(len(MIGRATIONS),)])
            for names in [*(future.result() for future in starting), read_facts(replica.url)]:
                assert sorted(names) == ["Sample", "thumbnail", "with_backoff"]


def test_a_worker_rebuilds_an_older_index_at_once(url, tmp_path):
    sql(url, FIRST_DUMP.read_text("utf-8"))
    sql(url, "UPDATE repositories SET format = format - 1, fetched_at = now()")
    with surroundings(tmp_path) as sent, node(url, "all") as team:
        assert_whole(team)
    assert set(sent) == {QUESTION.text}


def assert_whole(team):
    found = team.ask(QUESTION)
    assert (found.results[0].symbol, found.vector_coverage, found.fresh) == ("thumbnail", 1, True)
    assert team.ask(OUTLINE).results[0].summary == SUMMARY
    assert [each.path for each in team.files(QUESTION.where)] == sorted(FILES)


def records(url):
    """What parsing made, without ids and stamps."""
    whole = "to_jsonb(files.*) || to_jsonb(contents.*) || to_jsonb(chunks.*)"
    tables = "files JOIN contents ON contents.file = files.id JOIN chunks ON chunks.file = files.id"
    return sql(url, f"SELECT ({whole}) - '{{id,file,first_chunk,stamp}}'::text[] FROM {tables} ORDER BY 1")


def layout(url):
    columns = "table_name, column_name, udt_name, is_nullable, column_default FROM information_schema.columns"
    indexes = "indexdef FROM pg_indexes WHERE schemaname = 'freshdex' AND NOT starts_with(indexname, 'vectors_near')"
    in_order = f"SELECT {columns} WHERE table_schema = 'freshdex' ORDER BY 1, ordinal_position"
    return sql(url, in_order), sorted(sql(url, f"SELECT {indexes}"))


@contextmanager
def surroundings(scratch):
    """Answers for ORIGIN and MODELS in this process, as a stored address can hold no port that was free one day.

    Gives the texts that the models are sent.
    """
    sent = []

    def answer(endpoint, path, body, seconds):
        if "messages" in body:
            sent.append(body["messages"][-1]["content"])
            return {"choices": [{"message": {"content": SUMMARY}}]}
        sent.extend(body["input"])
        return {"data": [{"embedding": vector(text).tolist()} for text in body["input"]]}

    root = write(scratch / "origin", FILES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Endpoint, "_post", answer)
        patch.setattr("freshdex.engine.team.node.POLL_SECONDS", 0.05)
        patch.setenv("FRESHDEX_HOME", str(scratch / "node"))
        settings = {f"url.{root.as_uri()}.insteadOf": ORIGIN, "user.name": "test", "user.email": "test@example.invalid"}
        patch.setenv("GIT_CONFIG_COUNT", str(len(settings)))
        for at, (key, value) in enumerate(settings.items()):
            patch.setenv(f"GIT_CONFIG_KEY_{at}", key)
            patch.setenv(f"GIT_CONFIG_VALUE_{at}", value)
        git(root, "init", "-q", "-b", "main")
        commit(root)
        yield sent


def node(url, role):
    flags = {"store.url": url, "service.role": role, "index.workers": 1, "embedding.provider": "openai"}
    flags |= {"embedding.base_url": MODELS, "summaries.base_url": MODELS, "summaries.model": "chat"}
    return closing(Engine(config.load(flags), serve=True))


def make_archive(scratch):
    root, home = write(scratch / "projects/sample", FILES), write(scratch / "home", {"config.toml": SETTINGS})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FRESHDEX_HOME", str(home))
        repos.add(str(root.parent), discover=True)
        repos.discover()
        files._write_pin("owner/model", *PIN)
        with Index(root) as index:
            assert index.index().vector_coverage == 1
        index_folder = folder(root)
    write(home, {"repos.json": (home / "repos.json").read_text("utf-8").replace(str(scratch), "")})
    cache = Cache(home)
    cache.save_summary("chat", b"digest", SUMMARY)
    cache.database.close()
    with tarfile.open(ARCHIVE, "x:gz") as archive:
        for name in ("config.toml", "repos.json", "vectors.sqlite", "models"):
            archive.add(home / name, name)
        for name in ("records.sqlite", "keywords"):
            archive.add(index_folder / name, f"index/{name}")


def make_dump(scratch):
    with own_server() as running, surroundings(scratch):
        with node(running.url, "all") as team:
            team.catalog.add(ORIGIN, None, branch="main", discover=False, owner=False)
            until(lambda: team.ask(OUTLINE).results[0].summary and team.ask(QUESTION).vector_coverage == 1)
            assert_whole(team)
        options = ("--inserts", "--no-owner", "--no-privileges", "--no-comments", "--no-toast-compression")
        command = [running.programs / "pg_dump", *options, running.url]
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    # Comments, psql's own commands and the session's settings would tie it to one version of PostgreSQL.
    DUMP.write_text(re.sub(r"(?m)^(--.*|\\.*|SET .*)?\n", "", text))


if __name__ == "__main__":
    FORMATS.mkdir(exist_ok=True)
    for sample, make in ((ARCHIVE, make_archive), (DUMP, make_dump)):
        if not sample.exists():
            with tempfile.TemporaryDirectory() as scratch:
                make(Path(scratch).resolve())
