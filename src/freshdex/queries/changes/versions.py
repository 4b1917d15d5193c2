"""Both versions of each changed file, parsed. What indexing would skip is never read."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from freshdex import languages
from freshdex.core.records import Revision
from freshdex.queries.workers import Workers
from freshdex.workspace import reading, secrets
from freshdex.workspace.commits import ON_DISK, ChangedFile, Repository
from freshdex.workspace.policy import Policy

MAX_FILES = 1000  # of source, that one query compares
MAX_BYTES = 32 << 20
OVER_THE_LIMIT = "past the limit of one query"
_BATCH = 100


class Versions(NamedTuple):
    file: ChangedFile
    old: Revision | None = None
    new: Revision | None = None
    not_compared: str = ""  # why, if it is source


class _Job(NamedTuple):
    path: str
    old: bytes | None
    new: bytes | None
    language: str


def read(
    repository: Repository,
    files: Sequence[ChangedFile],
    workers: Workers,
    matters: Callable[[str, bytes], bool] = lambda path, old: True,
) -> list[Versions]:
    """Without the files that turn out to be the same, and those whose old text `matters` turns down."""
    policy = Policy(repository.root, workers.settings)
    reader = reading.Reader(repository.root, workers.settings.max_file_bytes)
    found = {file.path: Versions(file, not_compared=_why_not_read(file, policy, reader)) for file in files}
    readable = [file for file in files if not found[file.path].not_compared and _may_be_source(file.path, policy)]

    jobs, size = list[_Job](), 0
    for start in range(0, len(readable), _BATCH):
        batch = readable[start : start + _BATCH]
        is_within = len(jobs) < MAX_FILES and size < MAX_BYTES
        ids = [blob for file in batch for blob in (file.old, file.new) if is_within and blob not in ("", ON_DISK)]
        blobs = repository.blobs(ids, workers.settings.max_file_bytes)
        for file in batch:
            job = _job(file, blobs, reader, _set_language(file.path, policy)) if is_within else OVER_THE_LIMIT
            if isinstance(job, str):
                found[file.path] = Versions(file, not_compared=job)
            elif (file.new == ON_DISK and job.old == job.new) or not matters(file.path, job.old or b""):
                del found[file.path]
            else:
                jobs.append(job)
                size += len(job.old or b"") + len(job.new or b"")

    for job, pair in zip(jobs, workers.map("revisions.read_pair", map(tuple, jobs)), strict=True):
        found[job.path] = _parsed(found[job.path].file, pair)
    return list(found.values())


def _set_language(path: str, policy: Policy) -> str:
    rule = policy.language_rule(path)
    return (languages.named(rule.language) or "") if rule else ""


def _may_be_source(path: str, policy: Policy) -> bool:
    """A script with no extension is known by its first line."""
    language = _set_language(path, policy) or languages.language_of(path)
    return languages.has_grammar(language) or languages.is_notebook(path) or "." not in path.rpartition("/")[2]


def _why_not_read(file: ChangedFile, policy: Policy, reader: reading.Reader) -> str:
    if file.has_conflict:
        return "it has conflicts"
    if not file.is_regular:
        return "it is a link or a submodule"
    if reader.is_secret(file.path):
        return f"it {reading.SECRET}"
    return "" if policy.wanted(file.path) else "the settings exclude it"


def _job(file: ChangedFile, blobs: dict[str, bytes], reader: reading.Reader, language: str) -> _Job | str:
    """A string says why there is none."""
    old, new = blobs.get(file.old), blobs.get(file.new)
    if file.new == ON_DISK and (content := reader.read(file.path)):
        if content.skipped:
            return f"skipped: {content.skipped.partition(':')[0]}"
        new = content.data
    elif file.new not in ("", ON_DISK) and new is None:
        return "it is too large, or this clone lacks it"

    if file.old and old is None:
        return "its old version is too large, or this clone lacks it"
    if any(secrets.holds_private_key(data) for data in (old, new) if data):
        return f"it {reading.SECRET}"
    return _Job(file.path, old, new, language)


def _parsed(file: ChangedFile, pair: list[Revision | None] | None) -> Versions:
    if pair is None:
        return Versions(file, not_compared="it is too slow or hard to parse")
    if any(version.record.parse_status == "minified" for version in pair if version):
        return Versions(file, not_compared="it is minified")
    return Versions(file, pair[0], pair[1])
