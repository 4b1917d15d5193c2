"""What a registered repository's row says, as a status and as notes for an answer."""

from datetime import UTC, datetime

from freshdex.core.records import INDEX_FORMAT, FileRecord
from freshdex.core.results import FileInfo, Status
from freshdex.engine.team.places import root_of
from freshdex.indexing.backfill import space_of
from freshdex.models import Embedder
from freshdex.models.gate import Gate
from freshdex.store import Store
from freshdex.store.postgres.records import State

LOCAL_EDITS = "This answer is from the team's index of pushed commits. Local edits are not in it."


def pending(state: State) -> bool:
    """Whether a worker has, or is about to have, text to index."""
    return state.asked > state.served or state.format < INDEX_FORMAT or bool(state.applying and not state.error)


def behind(state: State) -> str | None:
    """Why an answer may not be that of the branch as it was last asked for."""
    if state.error:
        return f"{state.name}: its last update failed, so this answer may be out of date. {state.error}"
    if state.applying and state.applying != state.commit:
        since = f"a mix of it and {state.commit[:12]}" if state.commit else "incomplete"
        return f"{state.name}: commit {state.applying[:12]} is being indexed, so this answer may be {since}."
    if pending(state):
        outcome = "out of date" if state.commit else "incomplete"
        return (
            f"{state.name}: it is waiting for a worker to finish, so this answer may be {outcome}. Ask again shortly."
        )
    return None


def status(state: State, store: Store, embedder: Embedder | None) -> Status:
    notes, coverage = [*state.notes, *(embedder.notes if embedder else ())], 0.0
    if embedder and state.format == INDEX_FORMAT and (state.chunks or state.commit):
        space = space_of(embedder, Gate.of_commit(state.allow_remote))
        coverage = store.coverage(space)
        if refused := store.refused(space):
            notes.append(f"The model refused {refused:,} of the chunks. Keywords still find them.")
    busy = pending(state)
    if busy and not state.applying:
        notes.append("Waiting for a worker to fetch it.")
    at = state.indexed_at
    return Status(
        repo=state.name,
        root=root_of(state),
        status=("indexing" if state.files else "initializing") if busy else "error" if state.error else "ready",
        total_files=state.files,
        skipped_files=state.skipped,
        indexed_chunks=state.chunks,
        indexing_progress=state.progress % 1 if busy else state.progress,
        vector_coverage=coverage,
        last_indexed=datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds") if at else None,
        error=(not busy and state.error) or state.model_error or None,
        model=embedder.name if embedder else None,
        embedding=bool(embedder and state.chunks and coverage < 1 and not state.model_error),
        tokens_sent=embedder.tokens_sent if embedder else 0,
        notes=tuple(notes),
        commit=state.commit or None,
    )


def file(record: FileRecord) -> FileInfo:
    state = "skipped" if record.skipped else "indexed"
    about = (record.skipped or None, record.language or None, record.kind or None)
    return FileInfo(record.path, state, *about, record.size, record.chunks)
