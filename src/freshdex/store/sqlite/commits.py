"""One checkout's commits, by their words. It is derived from git, and follows whatever HEAD reaches."""

import json
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from freshdex.core.records import Commit
from freshdex.core.terms import path_terms, terms
from freshdex.store.sqlite.database import Database, select
from freshdex.store.sqlite.store import folder_of

FORMAT = 1
_MAX_INDEXED_CHARACTERS = 20_000  # of a message

# A commit at the edge of a shallow clone is read again once it has its parents.
_SCHEMA = """
CREATE TABLE commits (number INTEGER PRIMARY KEY, id TEXT UNIQUE, is_cut, date, author, message, files);
CREATE VIRTUAL TABLE words USING fts5 (subject, body, names, paths, tokenize = 'ascii')
"""
_SCORE = "-bm25(words, 3.0, 1.0, 1.0, 0.5)"


class CommitIndex:
    def __init__(self, state: Path, root: Path) -> None:
        self.database = Database(folder_of(state, root) / "commits.sqlite", _SCHEMA, FORMAT)

    def keep_only(self, ids: Sequence[str], cut: Collection[str]) -> list[str]:
        """Drops all other commits, and gives those of these that are still to be added."""
        wanted = {(commit, commit in cut) for commit in ids}
        with self.database.transaction() as db:
            rows = db.execute("SELECT id, is_cut, number FROM commits")
            stored = {(commit, bool(is_cut)): number for commit, is_cut, number in rows}

        if gone := [(number,) for key, number in stored.items() if key not in wanted]:
            with self.database.transaction(write=True) as db:
                db.executemany("DELETE FROM commits WHERE number = ?", gone)
                db.executemany("DELETE FROM words WHERE rowid = ?", gone)
        return [commit for commit in ids if (commit, commit in cut) not in stored]

    def add(self, commits: Iterable[Commit], cut: Collection[str]) -> None:
        with self.database.transaction(write=True) as db:
            for commit in commits:
                row = commit.id, commit.id in cut, commit.date, commit.author, commit.message, json.dumps(commit.files)
                added = db.execute("INSERT OR IGNORE INTO commits VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
                if added.rowcount:
                    sql = "INSERT INTO words (rowid, subject, body, names, paths) VALUES (?, ?, ?, ?, ?)"
                    db.execute(sql, (added.lastrowid, *_words(commit)))

    def scores(self, term: str) -> dict[int, float]:
        """BM25, by the number of each commit that has the term."""
        quoted = '"' + term.replace('"', '""') + '"'
        with self.database.transaction() as db:
            return dict(db.execute(f"SELECT rowid, {_SCORE} FROM words WHERE words MATCH ?", (quoted,)))

    def commits(self, numbers: Sequence[int]) -> dict[int, Commit]:
        sql = "SELECT number, id, date, author, message, files FROM commits WHERE number IN ({})"
        with self.database.transaction() as db:
            return {
                number: Commit(commit, date, author, message, json.loads(files))
                for number, commit, date, author, message, files in select(db, sql, numbers)
            }


def _words(commit: Commit) -> tuple[str, str, str, str]:
    subject, _, body = commit.message[:_MAX_INDEXED_CHARACTERS].partition("\n")
    names = dict.fromkeys(" ".join(commit.files.values()).split())
    paths = dict.fromkeys(" ".join(map(path_terms, commit.files)).split())
    return terms(subject), terms(body), terms(" ".join(names)), " ".join(paths)
