"""A worker's share: fetch, reconcile and embed whatever is due and nobody else holds.

What is due is read from the database, and ends only with the transaction that finishes it. So when a worker dies,
its locks go with its connections, and its work is simply still due.
"""

import math
import time
from hashlib import blake2b

from freshdex import config, globs
from freshdex.indexing import backfill
from freshdex.indexing.pool import ParsePool
from freshdex.indexing.reconcile import Run, reconcile
from freshdex.model import INDEX_FORMAT, FreshdexError
from freshdex.store.postgres import registry
from freshdex.store.postgres.database import Lock
from freshdex.store.postgres.records import State
from freshdex.store.postgres.store import PostgresStore, node_of
from freshdex.team.node import Node, log
from freshdex.workspace import remote

BUILDERS = 2  # so that one slow git server holds up nothing else
RETRY_SECONDS = 60.0


class Worker:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._name = node_of(config.state_dir())
        self._pool = ParsePool(node.settings.index.workers)
        self._settled: dict[str, tuple[object, float]] = {}  # what each repository was filled for, and until when
        for _ in range(BUILDERS):
            node.repeat("build", self._build_next)
        node.repeat("fill", self._fill_each)

    def close(self) -> None:
        self._pool.close()

    def _due(self, state: State) -> bool:
        period = min(self._node.settings.service.fetch_seconds, RETRY_SECONDS if state.error else math.inf)
        ours = state.id > 0 and state.format <= INDEX_FORMAT
        return ours and (state.asked > state.served or state.age >= period or state.format < INDEX_FORMAT)

    def _build_next(self) -> bool:
        node = self._node
        due = list(filter(self._due, registry.registered(node.database)))
        for listed in sorted(due, key=lambda each: (each.asked == each.served, -each.age)):
            store = node.store(listed.key)
            with store.writing(0) as held:
                if held and self._due(state := registry.current(node.database, listed.key)):
                    self._attempt(store, state)
                    return True
        if not due:  # else another builder may be between two jobs
            self._pool.trim(0)
        return False

    def _attempt(self, store: PostgresStore, state: State) -> None:
        """If the database has gone, this fails in the same way, and the repository stays due."""
        try:
            self._build(store, state)
        except Exception as failure:  # noqa: BLE001 - or the same repository would be first in line for ever
            if not self._node.stop.is_set():
                error = self._node.scrub(str(failure) or repr(failure), [state.url])
                log.warning("%s: %s", state.name, error, exc_info=not isinstance(failure, FreshdexError))
                store.note(error=error, served=state.asked)

    def _build(self, store: PostgresStore, state: State) -> None:
        """The fetch comes after the lock is taken and before anything is written through it, so no revision is ever
        applied after one that was fetched later."""
        node = self._node
        root, settings, summarizer = node.clone(state), node.settings.index, node.models.summarizer
        commit = remote.fetch(state.url, state.branch or None, root)
        own = config.load_repo(root)
        summary_model = summarizer.name if summarizer and own.allow_remote else ""
        recipe = ascii((settings.include, settings.exclude, settings.max_file_bytes, summary_model))
        recipe = blake2b(recipe.encode(), digest_size=8).hexdigest()
        if (commit, recipe, "", state.asked) == (state.commit, state.recipe, state.applying, state.served):
            store.note(error="", served=state.asked)
            return
        store.note(applying=commit, clone=self._name, allow_remote=own.allow_remote)
        users, its = globs.selector(settings.include, settings.exclude), globs.selector(own.include, own.exclude)
        force = state.forced > state.served
        run = Run(root, store, self._pool, settings, lambda at: users(at) and its(at), summary_model, node.stop, force)
        reconcile(run, {""})
        if not node.stop.is_set():
            notes = [node.scrub(note) for note in (*run.problems.notes(), *own.warnings)]
            store.note(commit=commit, applying="", recipe=recipe, notes=notes, error="", served=state.asked)
            log.info("%s is at %s.", state.name, commit[:12])

    def _fill_each(self) -> bool:
        """A wave for each repository in turn."""
        node, more = self._node, False
        for listed in registry.registered(node.database):
            goal = listed.generation, listed.commit, listed.asked, node.models
            reached, until = self._settled.get(listed.key, (None, 0.0))
            if node.stop.is_set() or listed.format != INDEX_FORMAT or (goal == reached and time.monotonic() < until):
                continue
            state, error = registry.current(node.database, listed.key), ""
            try:
                unfinished = self._fill(state)
            except FreshdexError as failure:
                if failure.code != "provider":
                    raise
                unfinished, error = False, node.scrub(str(failure))
                log.warning("%s: %s", state.name, error)
            registry.report_models(node.database, state, error)
            more |= bool(unfinished)
            if unfinished is False:
                self._settled[state.key] = goal, time.monotonic() + RETRY_SECONDS if error else math.inf
        return more

    def _fill(self, state: State) -> bool | None:
        """Whether more may be owed. None if that is in another worker's hands."""
        node, models = self._node, self._node.models
        store, embedder, summarizer = node.store(state.key), node.embedder(state), models.summarizer

        def stopped() -> bool:
            return node.stop.is_set() or node.models is not models

        if embedder and backfill.embed_some(store, embedder, embedder.concurrency, stopped):
            return True
        if not (summarizer and state.allow_remote and state.commit) or state.applying:
            return False
        with node.database.locked(Lock.SUMMARIES, state.id) as held:
            if held is None:
                return None
            paths, more = backfill.summarize_some(store, summarizer, stopped)
        if paths and not more and state.asked == state.served and not state.error:
            registry.ask(node.database, state, reread=paths)  # the records take their summaries in a reconcile
        return more
