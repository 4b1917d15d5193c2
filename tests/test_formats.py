"""What a release stored opens in every later one. formats/ holds a small sample of each format.

INDEX_FORMAT.tar.gz is a user's state folder, with a local model's vectors.
postgres-SCHEMA-INDEX_FORMAT.sql is a team's database, with a provider's.

`python tests/test_formats.py` makes those that the present formats lack. A released one is never remade.
"""

# ruff: noqa: F811

import re
import subprocess
import tarfile
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from indexes import assert_clean, folder
from postgres import database, own_server, server, sql, url  # noqa: F401
from providers import vector
from support import commit, git, until, write

from freshdex import Index
from freshdex.api.operations import Outline, Search
from freshdex.api.query import Query
from freshdex.core.places import Where
from freshdex.core.records import INDEX_FORMAT
from freshdex.engine.team.team import Team
from freshdex.models import files
from freshdex.models.endpoint import Endpoint
from freshdex.models.local import LocalEmbedder
from freshdex.store.postgres.database import Database
from freshdex.store.postgres.schema import MIGRATIONS
from freshdex.store.sqlite.cache import Cache
from freshdex.workspace import config, repos
from freshdex.workspace.repos import Repo

FORMATS = Path(__file__).with_name("formats")
ARCHIVE = FORMATS / f"{INDEX_FORMAT}.tar.gz"
DUMP = FORMATS / f"postgres-{len(MIGRATIONS)}-{INDEX_FORMAT}.sql"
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


def test_the_present_formats_have_samples():
    assert ARCHIVE.exists() and DUMP.exists()


@pytest.mark.parametrize("archive", sorted(FORMATS.glob("*.tar.gz")), ids=lambda path: path.name)
def test_a_released_state_folder_opens_whole(archive, home, repo, monkeypatch):
    monkeypatch.setenv("FRESHDEX_EMBEDDING__PROVIDER", "local")
    monkeypatch.setattr(LocalEmbedder, "embed", lambda *_: pytest.fail("a stored vector was lost"))
    with tarfile.open(archive) as stored:
        stored.extractall(home, filter="data")
    folder(repo).parent.mkdir()
    (home / "index").rename(folder(repo))
    with Index(write(repo, FILES)) as index:
        assert index.index().vector_coverage == 1
        assert index.search("scale down photos").results[0].symbol == "thumbnail"
        # If this fails, parsing has changed, and INDEX_FORMAT must rise so that stored indexes are rebuilt.
        assert_clean(index, repo)
    rebuilt = (folder(repo) / "records.sqlite.damaged").exists()
    assert rebuilt == (archive != ARCHIVE)
    assert Cache(home).summaries("chat", [b"digest"]) == {b"digest": SUMMARY}
    assert repos.registered() == [Repo("projects", "/projects", discover=True), Repo("sample", "/projects/sample")]
    assert files._read_pin("owner/model") == PIN
    assert config.load().index.exclude == ("vendor/",)


@pytest.mark.parametrize("dump", sorted(FORMATS.glob("*.sql")), ids=lambda path: path.name)
def test_a_released_database_opens_whole(dump, url, server, tmp_path):
    sql(url, dump.read_text())
    current = dump.stem.endswith(f"-{INDEX_FORMAT}")
    with surroundings(tmp_path) as sent:
        with node(url, "search") as team:
            assert team.repos() == [Repo("sample", f"{ORIGIN}#main", ORIGIN, "main")]
            if current:  # older records wait for a worker
                assert_whole(team)
        stored = records(url)
        with node(url, "all") as team:
            team.index(Where(), force=True)
            assert_whole(team)
    assert set(sent) == {QUESTION.text}, "a stored vector or summary was lost"
    assert not current or stored == records(url), "parsing has changed, so INDEX_FORMAT must rise"
    with database(server) as new, closing(Database(new)) as opened, opened.reading():
        assert layout(url) == layout(new), "a released step of the schema has changed: add another instead"


def test_a_worker_rebuilds_an_older_index_at_once(url, tmp_path):
    sql(url, DUMP.read_text())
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
    return closing(Team(config.load(flags)))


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
    write(home, {"repos.json": (home / "repos.json").read_text().replace(str(scratch), "")})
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
            team.add(ORIGIN, None, "main", owner=False)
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
