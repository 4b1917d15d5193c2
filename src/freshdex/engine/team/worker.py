"""A worker's share: fetch, reconcile and embed whatever is due and nobody else holds.

What is due is read from the database, and ends only with the transaction that finishes it. So when a worker dies,
its locks go with its connections, and its work is simply still due.

A job fetches one repository and then builds it. Only the build holds the write lock, and with it a connection, so
any number of fetches can wait for their servers.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from hashlib import blake2b

from freshdex import languages
from freshdex.core import system
from freshdex.core.errors import FreshdexError
from freshdex.core.records import INDEX_FORMAT
from freshdex.engine.team.node import Node, log
from freshdex.indexing.reconcile import Run, reconcile
from freshdex.models.gate import Gate
from freshdex.parsing.pool import ParsePool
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
        self.fetch = remote.Fetch(state.url, state.branch or None, node.clone_folder(state), self.stopped)
        self._stop = node.stop

    def stopped(self) -> bool:
        return self.cancelled or self._stop.is_set()


class TeamRepository:
    """A registered repository, as the scheduler of vectors sees it. `state` is up to a second old."""

    def __init__(self, node: Node, state: State) -> None:
        self._node, self.state = node, state
        self.store, self.stop = node.store(state.key), node.stop

    def __str__(self) -> str:
        return self.state.name

    @property
    def gate(self) -> Gate:
        return Gate.of_commit(self.state.allow_remote)  # the store checks again as it hands out chunks

    @property
    def text_version(self) -> object:
        state = self.state
        return (state.generation, state.commit, state.asked, state.applying) if state.format == INDEX_FORMAT else None

    @contextmanager
    def summary_lock(self) -> Iterator[bool]:
        with self._node.database.locked(Lock.SUMMARIES, self.state.id, _LOOK_SECONDS) as session:
            yield session is not None

    def may_summarize(self) -> bool:
        """This reads in the snapshot's transaction, so no commit that refuses can come between the two."""
        state = self._current()
        return bool(state.allow_remote and state.commit and not state.applying)

    def summaries_written(self, paths: list[str], more: bool) -> None:
        """The records take their summaries in a reconcile."""
        state = self._current()
        if paths and not more and state.asked == state.served and not state.error:
            registry.request_fetch(self._node.database, state, reread=paths)

    def report_models(self, error: str) -> None:
        registry.report_models(self._node.database, self._current(), self._node.scrub(error))

    def recover(self) -> None:
        self.store.recover()

    def _current(self) -> State:
        return registry.current(self._node.database, self.state.key)


class Worker:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._name = node_of(system.state_dir())
        self._pool = ParsePool(node.settings.index.workers)
        self._claims = fetches.FetchClaims(node.database)
        self._jobs: dict[str, Job] = {}
        self._job_ended = threading.Event()
        self._builders = threading.Semaphore(BUILDERS)
        self._repositories: dict[str, TeamRepository] = {}
        node.repeat("jobs", self._start_jobs)
        node.repeat("repositories", self._update_repositories)
        node.scheduler.start(lambda: list(self._repositories.values()), dedicated=True)

    def close(self) -> None:
        self._pool.close()

    def _due(self, state: State) -> bool:
        period = min(self._node.settings.service.fetch_seconds, RETRY_SECONDS if state.error else math.inf)
        can_build = state.id > 0 and state.format <= INDEX_FORMAT
        return can_build and (state.asked > state.served or state.age >= period or state.format < INDEX_FORMAT)

    def _start_jobs(self) -> bool:
        self._job_ended.clear()
        jobs = self._jobs.copy()
        known = registry.registered(self._node.database)
        urls = {state.key: state.url for state in known}
        for key, job in jobs.items():
            if urls.get(key) != job.state.url:  # removed, or added again with another credential
                job.cancelled = True

        stalled = sum(job.fetch.stalled_seconds >= STALLED_SECONDS for job in jobs.values())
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
            with node.store(listed.key).writing(0) as acquired:
                if not (acquired and self._due(state := registry.current(node.database, listed.key))):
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
            with store.writing(0) as acquired:
                if not acquired or fetches.last_write(node.database, state.id) != job.last_write:
                    return
                try:
                    if isinstance(fetched, Exception):
                        raise fetched
                    self._build(store, state, fetched)
                except Exception as failure:  # noqa: BLE001 - or the same repository would be first in line for ever
                    if not job.stopped():
                        store.update_state(error=self._warn(state, failure), served=state.asked)

    def _warn(self, state: State, failure: Exception) -> str:
        """Logs a failure, and returns it in words fit for any caller."""
        error = self._node.scrub(str(failure) or repr(failure), [state.url])
        log.warning("%s: %s", state.name, error, exc_info=not isinstance(failure, FreshdexError))
        return error

    def _build(self, store: PostgresStore, state: State, commit: str) -> None:
        node = self._node
        root, settings, summarizer = node.clone_folder(state), node.settings.index, node.scheduler.models.summarizer
        allow_remote = not listing.any_refusal(root, settings)
        summary_model = summarizer.name if summarizer and allow_remote else ""
        extractors = [languages.extractor_version(name) for name in languages.LANGUAGES]
        selection = settings.include, settings.exclude, settings.max_file_bytes
        parsing = extractors, settings.languages, settings.parse_seconds
        recipe = blake2b(ascii((selection, parsing, summary_model)).encode(), digest_size=8).hexdigest()
        last_build = state.commit, state.recipe, state.allow_remote, state.applying, state.served
        if (commit, recipe, allow_remote, "", state.asked) == last_build:
            store.update_state(error="", served=state.asked)
            return
        # A refusal begins before its text is stored, and ends only once that text has been replaced.
        store.update_state(applying=commit, clone=self._name, allow_remote=allow_remote and state.allow_remote)
        policy, force = Policy(root, settings), state.forced > state.served
        run = Run(root, store, self._pool, settings, policy, summary_model, node.stop, force)
        reconcile(run, {""})
        if not node.stop.is_set():
            warnings = [
                warning for repo_settings in policy.settings_by_folder.values() for warning in repo_settings.warnings
            ][:5]
            notes = [node.scrub(note) for note in (*run.problems.notes(), *warnings)]
            outcome = {"commit": commit, "recipe": recipe, "allow_remote": allow_remote, "notes": notes}
            store.update_state(**outcome, applying="", error="", served=state.asked)
            log.info("%s is at %s.", state.name, commit[:12])

    def _update_repositories(self) -> None:
        """Tells the scheduler what the database now holds."""
        known = {}
        for state in registry.registered(self._node.database):
            known[state.key] = repository = self._repositories.get(state.key) or TeamRepository(self._node, state)
            repository.state = state
            self._node.scheduler.allow(repository, remote=True)
        self._repositories = known
        self._node.scheduler.wake()
