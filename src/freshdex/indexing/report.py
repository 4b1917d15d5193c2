"""What a repository says about itself: its state, and what became of each file."""

from collections.abc import Sequence
from datetime import UTC, datetime

from freshdex.core.errors import FreshdexError
from freshdex.core.results import FileInfo, Status
from freshdex.indexing.backfill import space_of
from freshdex.indexing.repository import Repository
from freshdex.models import Embedder
from freshdex.store import Damaged, Totals, VectorSpace


def ever_indexed(repository: Repository) -> bool:
    try:
        totals = repository.store.totals()
    except Damaged:
        return True
    return bool(totals.indexed_at or totals.files)


def status(
    repository: Repository,
    name: str,
    embedder: Embedder | None,
    *,
    watching: bool,
    embedding: bool,
    vector_error: str | None,
) -> Status:
    indexing, run, error = repository.indexing, repository.run, repository.error
    notes = [*repository.problems.notes(), *repository.gate.warnings]
    totals, coverage = Totals(0, 0, 0, 0.0, None), 0.0
    try:
        totals = repository.store.totals()
        if embedder and (totals.chunks or totals.indexed_at):
            space = space_of(embedder, repository.gate)
            coverage = repository.store.coverage(space)
            notes += withheld_notes(space)
            if refused := repository.store.refused(space):
                notes.append(f"The model refused {refused:,} of the chunks. Keywords still find them.")
            if coverage < 1 and embedder.remote and not (embedding or vector_error):
                notes.append("`freshdex index` sends the rest to the model. `--dry-run` says how much that is.")
    except Damaged:
        repository.recover()
        indexing = True
    except FreshdexError as failure:
        error = failure
    notes += embedder.notes if embedder else ()
    if repository.watcher and repository.watcher.note:
        notes.append(repository.watcher.note)
    if changing := repository.postponed.paths():
        notes.append(f"{min(changing)!r} is changing, and is indexed when it rests or a query can match it.")

    progress = totals.progress
    if run and run.todo:
        state, progress = "indexing", min(run.done / len(run.todo), 0.99)
    elif indexing:
        state, progress = "indexing" if totals.files else "initializing", progress % 1
    elif error:
        state = "error"
    elif progress < 1:
        state = "initializing"
        notes.append("Not indexed yet. A search, or `freshdex index`, builds the index.")
    else:
        state = "watching" if watching else "ready"
    return Status(
        repo=name,
        root=str(repository.root),
        status=state,
        total_files=totals.files,
        skipped_files=totals.skipped,
        indexed_chunks=totals.chunks,
        indexing_progress=progress,
        vector_coverage=coverage,
        last_indexed=datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
        if (at := totals.indexed_at)
        else None,
        error=str(error) if error and not indexing else vector_error,
        model=embedder.name if embedder else None,
        embedding=embedding,
        tokens_sent=embedder.tokens_sent if embedder else 0,
        notes=tuple(notes),
        download_progress=embedder.download_progress if embedder else None,
    )


def withheld_notes(space: VectorSpace | None) -> list[str]:
    if not (space and space.withheld):
        return []
    folders = ", ".join(map(repr, space.withheld[:3])) + (" and more" if len(space.withheld) > 3 else "")
    return [
        f"Remote models are refused in {folders}. Keywords find that code, and so does meaning with it as the root."
    ]


def files(repository: Repository, prefixes: Sequence[str], only_skipped: bool) -> list[FileInfo]:
    run = repository.run
    with repository.store.snapshot() as snapshot:
        records = snapshot.files(prefixes)
    found = {
        each.path: FileInfo(each.path, "skipped", each.skipped, size=each.size)
        if each.skipped
        else FileInfo(each.path, "indexed", None, each.language, each.kind, each.size, each.chunks)
        for each in records
    }
    folders = tuple(f"{prefix}/" for prefix in prefixes) or ""
    for at, path in enumerate(run.todo if run else ()):
        if run and f"{path}/".startswith(folders) and (path not in found or at >= run.done):
            found[path] = FileInfo(path, "pending")
    return [found[path] for path in sorted(found) if not only_skipped or found[path].state == "skipped"]
