"""A worker's share: fetch, reconcile and embed whatever is due and nobody else holds.

What is due is read from the database, and ends only with the transaction that finishes it. So when a worker dies,
its locks go with its connections, and its work is simply still due.

A job fetches one repository and then builds it. Only the build holds the write lock, and with it a connection, so
any number of fetches can wait for their servers.
"""

import math
import threading
import time
from functools import partial
from hashlib import blake2b

from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.records import INDEX_FORMAT
from freshdex.engine.team.node import Node, log
from freshdex.indexing import backfill
from freshdex.indexing.pool import ParsePool
from freshdex.indexing.reconcile import Run, reconcile
from freshdex.models.gate import Gate
from freshdex.store.postgres import fetches, registry
from freshdex.store.postgres.database import Lock
from freshdex.store.postgres.records import State
from freshdex.store.postgres.store import PostgresStore, node_of
from freshdex.workspace import listing, remote
from freshdex.workspace.policy import Policy

BUILDERS = 2  # each holds a connection
JOBS = 4  # that are advancing: few, so that the other workers get their share
STALLED_SECONDS = 1.0  # a fetch that has been silent for this long makes way for others
RETRY_SECONDS = 60.0
_LOOK_SECONDS = 0.5  # between looks at the jobs under way


class Job:
    """One repository's fetch and build. `state` and `last_write` were read before the fetch began."""

    def __init__(self, node: Node, state: State) -> None:
        self.state = state
        self.last_write = fetches.last_write(node.database, state.id)
        self.cancelled = False
        self.fetch = remote.Fetch(state.url, state.branch or None, node.clone(state), self.stopped)
        self._stop = node.stop

    def stopped(self) -> bool:
        return self.cancelled or self._stop.is_set()


class Worker:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._name = node_of(system.state_dir())
        self._pool = ParsePool(node.settings.index.workers)
        self._claims = fetches.FetchClaims(node.database)
        self._jobs: dict[str, Job] = {}
        self._job_ended = threading.Event()
        self._builders = threading.Semaphore(BUILDERS)
        self._settled: dict[str, tuple[object, float]] = {}  # what each repository was filled for, and until when
        node.repeat("jobs", self._start_jobs)
        node.repeat("fill", self._fill_each)

    def close(self) -> None:
        self._pool.close()

    def _due(self, state: State) -> bool:
        period = min(self._node.settings.service.fetch_seconds, RETRY_SECONDS if state.error else math.inf)
        ours = state.id > 0 and state.format <= INDEX_FORMAT
        return ours and (state.asked > state.served or state.age >= period or state.format < INDEX_FORMAT)

    def _start_jobs(self) -> bool:
        self._job_ended.clear()
        jobs = self._jobs.copy()
        known = registry.registered(self._node.database)
        urls = {state.key: state.url for state in known}
        for key, job in jobs.items():
            if urls.get(key) != job.state.url:  # removed, or added again with another credential
                job.cancelled = True

        stalled = sum(job.fetch.silent_seconds >= STALLED_SECONDS for job in jobs.values())
        advancing = len(jobs) - stalled
        # A stalled fetch gives up its place and adds one, so the room doubles until it is past all that stall.
        room = JOBS + stalled - advancing
        due = [state for state in known if state.key not in jobs and self._due(state)]
        for state in sorted(due, key=lambda state: (state.asked == state.served, bool(state.error), -state.age)):
            if room > 0 and not self._node.stop.is_set() and self._start_job(state):
                room -= 1

        if not (advancing or due):
            self._pool.trim(0)
        if not self._jobs:
            return self._job_ended.is_set()
        self._job_ended.wait(_LOOK_SECONDS)
        return True

    def _start_job(self, listed: State) -> bool:
        node, started = self._node, False
        if not self._claims.take(listed.id):
            return False
        try:
            with node.store(listed.key).writing(0) as held:
                if not (held and self._due(state := registry.current(node.database, listed.key))):
                    return False
                job = Job(node, state)
            self._jobs[listed.key] = job
            node.start("job", partial(self._run, job))
            started = True
        finally:
            if not started:
                self._end_job(listed)
        return True

    def _end_job(self, state: State) -> None:
        self._claims.release(state.id)
        self._jobs.pop(state.key, None)

    def _run(self, job: Job) -> None:
        node, state = self._node, job.state
        try:
            self._fetch_and_build(job)
        except Exception as failure:  # noqa: BLE001 - it could not be recorded, so the repository stays due
            if not job.stopped():
                self._warn(state, failure)
                node.stop.wait(_LOOK_SECONDS)
        finally:
            self._end_job(state)
            self._job_ended.set()

    def _fetch_and_build(self, job: Job) -> None:
        """Builds only if nothing was written since the fetch began, so no revision is ever applied after one that
        was fetched later."""
        node, state = self._node, job.state
        fetched: str | Exception
        try:
            fetched = job.fetch.run()
        except Exception as failure:  # noqa: BLE001 - recorded below, under the lock
            fetched = failure

        with self._builders:
            if job.stopped():
                return
            store = node.store(state.key)
            with store.writing(0) as held:
                if not held or fetches.last_write(node.database, state.id) != job.last_write:
                    return
                try:
                    if isinstance(fetched, Exception):
                        raise fetched
                    self._build(store, state, fetched)
                except Exception as failure:  # noqa: BLE001 - or the same repository would be first in line for ever
                    if not job.stopped():
                        store.note(error=self._warn(state, failure), served=state.asked)

    def _warn(self, state: State, failure: Exception) -> str:
        """Logs a failure, and returns it in words fit for any caller."""
        error = self._node.scrub(str(failure) or repr(failure), [state.url])
        log.warning("%s: %s", state.name, error, exc_info=not isinstance(failure, FreshdexError))
        return error

    def _build(self, store: PostgresStore, state: State, commit: str) -> None:
        node = self._node
        root, settings, summarizer = node.clone(state), node.settings.index, node.models.summarizer
        allow_remote = not listing.any_refusal(root, settings)
        summary_model = summarizer.name if summarizer and allow_remote else ""
        recipe = ascii((settings.include, settings.exclude, settings.max_file_bytes, summary_model))
        recipe = blake2b(recipe.encode(), digest_size=8).hexdigest()
        built = state.commit, state.recipe, state.allow_remote, state.applying, state.served
        if (commit, recipe, allow_remote, "", state.asked) == built:
            store.note(error="", served=state.asked)
            return
        # A refusal begins before its text is stored, and ends only once that text has been replaced.
        store.note(applying=commit, clone=self._name, allow_remote=allow_remote and state.allow_remote)
        policy, force = Policy(root, settings), state.forced > state.served
        run = Run(root, store, self._pool, settings, policy, summary_model, node.stop, force)
        reconcile(run, {""})
        if not node.stop.is_set():
            warnings = [warning for own in policy.found.values() for warning in own.warnings][:5]
            notes = [node.scrub(note) for note in (*run.problems.notes(), *warnings)]
            outcome = {"commit": commit, "recipe": recipe, "allow_remote": allow_remote, "notes": notes}
            store.note(**outcome, applying="", error="", served=state.asked)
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
        gate = Gate.of_commit(state.allow_remote)

        def stopped() -> bool:
            return node.stop.is_set() or node.models is not models

        if embedder and backfill.embed_some(store, gate, embedder, embedder.concurrency, stopped):
            return True
        if not (summarizer and state.allow_remote and state.commit) or state.applying:
            return False
        with node.database.locked(Lock.SUMMARIES, state.id) as held:
            if held is None:
                return None
            paths, more = backfill.summarize_some(store, gate, summarizer, stopped)
        if paths and not more and state.asked == state.served and not state.error:
            registry.ask(node.database, state, reread=paths)  # the records take their summaries in a reconcile
        return more
