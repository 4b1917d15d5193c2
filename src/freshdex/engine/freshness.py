"""How a query passes one folder's freshness barrier: it waits only for the changed files that it can match."""

from freshdex.api.query import Query
from freshdex.indexing.barrier import within
from freshdex.indexing.postponed import LARGE_BYTES
from freshdex.indexing.repository import Repository
from freshdex.queries import prefilter
from freshdex.queries.source import Source
from freshdex.workspace import reading
from freshdex.workspace.roots import Target


def await_files(
    target: Target, repository: Repository, ticket: int, deadline: float, query: Query | None
) -> tuple[str | None, set[str]]:
    """Gives why the index may still be behind, and the postponed files that `query` had no need to wait for."""
    scoped = query is None or prefilter.reads_only_its_paths(query)
    in_scope = within(target.prefixes if scoped else ())
    postponed = repository.postponed.paths()
    stale = repository.await_ticket(ticket, deadline, matters=lambda path: in_scope(path) and path not in postponed)

    postponed = set(filter(in_scope, postponed | repository.postponed.paths()))
    # The other files are judged by the stored text of the one that the query starts from.
    can_judge = postponed and target.origin not in postponed
    needed = _matching(target, repository, query, postponed) if query and can_judge else postponed
    if needed:
        stale = repository.await_ticket(repository.catch_up(needed), deadline)
    return stale, postponed - needed


def _matching(target: Target, repository: Repository, query: Query, paths: set[str]) -> set[str]:
    """Those of these files that the query may match, as they are stored or as they are on the disk."""
    reader = reading.Reader(target.root, repository.settings.max_file_bytes)
    with repository.store.snapshot() as snapshot:
        source = Source(
            target.name, str(target.root), snapshot, query, repository.gate, target.prefixes, origin=target.origin
        )
        records = snapshot.records_at(list(paths))

        def may_match(path: str) -> bool:
            record = records.get(path)
            if record and prefilter.reads_only_its_paths(query) and not source.wanted(record):
                return False
            # Reading a small file twice would cost about as much as indexing it.
            content = reader.read(path) if record and record.size >= LARGE_BYTES // 2 else None
            if not (record and content) or bool(record.skipped) != bool(content.skipped):
                return True
            return not record.skipped and prefilter.may_match(source, record, content.data)

        return set(filter(may_match, paths))
