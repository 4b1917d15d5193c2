"""A repository's status: what its store says, which is the same in any catalog, and what a folder adds to that."""

from dataclasses import replace
from datetime import UTC, datetime
from weakref import WeakKeyDictionary

from freshdex.core.errors import FreshdexError
from freshdex.core.results import Status
from freshdex.indexing import unparsed
from freshdex.indexing.backfill import space_of
from freshdex.indexing.repository import Repository
from freshdex.indexing.scheduler import EmbeddingScheduler
from freshdex.models import Embedder
from freshdex.models.gate import Gate
from freshdex.store import Damaged, Store, Totals, VectorSpace

NOTHING_STORED = Totals(0, 0, 0, 0.0, None)
_counted: WeakKeyDictionary[Store, tuple[Totals, list[str]]] = WeakKeyDictionary()


def of_store(
    name: str, root: str, totals: Totals, store: Store | None, gate: Gate, embedder: Embedder | None
) -> Status:
    """The catalog sets the state. Give no `store` if its vectors cannot be counted."""
    coverage, notes = 0.0, []
    if store and embedder and (totals.chunks or totals.indexed_at):
        space = space_of(embedder, gate)
        coverage, notes = store.coverage(space), withheld_notes(space)
        if refused := store.refused(space):
            notes.append(f"The model refused {refused:,} of the chunks. Keywords still find them.")

    if store and totals.progress == 1:
        notes += _unparsed_notes(store, totals)

    indexed_at = datetime.fromtimestamp(totals.indexed_at, UTC) if totals.indexed_at else None
    return Status(
        repo=name,
        root=root,
        status="ready",
        total_files=totals.files,
        skipped_files=totals.skipped,
        indexed_chunks=totals.chunks,
        indexing_progress=totals.progress,
        vector_coverage=coverage,
        last_indexed=indexed_at.isoformat(timespec="seconds") if indexed_at else None,
        model=embedder.name if embedder else None,
        tokens_sent=embedder.tokens_sent if embedder else 0,
        notes=(*notes, *(embedder.notes if embedder else ())),
        download_progress=embedder.download_progress if embedder else None,
    )


def _unparsed_notes(store: Store, totals: Totals) -> list[str]:
    """Counting reads every record, and a status may be asked for each second."""
    known = _counted.get(store)
    if known is None or known[0] != totals:
        known = _counted[store] = totals, unparsed.notes(store.parse_counts())
    return known[1]


def of_folder(repository: Repository, name: str, scheduler: EmbeddingScheduler, *, watching: bool) -> Status:
    root, gate, embedder = str(repository.root), repository.gate, scheduler.models.embedder_for(repository.gate)
    embedding, model_error = scheduler.is_embedding(repository), scheduler.error(repository)
    indexing, run, error = repository.indexing, repository.run, repository.error
    stored = of_store(name, root, NOTHING_STORED, None, gate, embedder)
    try:
        stored = of_store(name, root, repository.store.totals(), repository.store, gate, embedder)
    except Damaged:
        repository.recover()
        indexing = True
    except FreshdexError as failure:
        error = failure

    notes = [*repository.notes, *stored.notes]
    unsent = embedder and embedder.remote and stored.indexed_chunks and stored.vector_coverage < 1
    if unsent and not (embedding or model_error or repository.postponed.paths()):
        notes.append("`freshdex index` sends the rest to the model. `--dry-run` says how much that is.")
    if repository.watcher and repository.watcher.note:
        notes.append(repository.watcher.note)
    if changing := repository.postponed.paths():
        notes.append(f"{min(changing)!r} is changing, and is indexed and embedded when it rests. Queries see it.")

    progress = stored.indexing_progress
    if run and run.todo:
        state, progress = "indexing", min(run.done / len(run.todo), 0.99)
    elif indexing:
        state, progress = "indexing" if stored.total_files else "initializing", unfinished(progress)
    elif error:
        state = "error"
    elif progress < 1:
        state = "initializing"
        notes.append("Not indexed yet. A search, or `freshdex index`, builds the index.")
    else:
        state = "watching" if watching else "ready"

    shown_error = str(error) if error and not indexing else model_error
    return replace(
        stored, status=state, indexing_progress=progress, error=shown_error, embedding=embedding, notes=tuple(notes)
    )


def unfinished(progress: float) -> float:
    """The progress to show for work that has begun. A stored 1 is that of the run before."""
    return progress if progress < 1 else 0.0


def withheld_notes(space: VectorSpace | None) -> list[str]:
    if not (space and space.withheld):
        return []
    folders = ", ".join(map(repr, space.withheld[:3])) + (" and more" if len(space.withheld) > 3 else "")
    return [
        f"Remote models are refused in {folders}. Keywords find that code, and so does meaning with it as the root."
    ]
