"""Which two versions a user's REV means, and the files that differ between them."""

from typing import NamedTuple

from freshdex.core.errors import FreshdexError
from freshdex.queries.blind_spots import first_few
from freshdex.workspace.commits import ChangedFile, Repository


class Difference(NamedTuple):
    files: list[ChangedFile]
    notes: list[str]


def difference(repository: Repository, revision: str) -> Difference:
    if not revision:
        return _uncommitted(repository)

    old, new, notes = _commits(repository, revision)
    if new != repository.head() or repository.uncommitted():
        notes.append(f"Callers, tests and lines are those of the code as it is now, which is not that of {new[:10]}.")
    return Difference(repository.changed_between(old, new), notes)


def _uncommitted(repository: Repository) -> Difference:
    files, notes = repository.uncommitted(), []
    if not repository.head():
        notes.append("This repository has no commit yet, so everything is new.")
    elif not files:
        notes.append("Nothing is uncommitted. Give HEAD for the last commit, or main...HEAD for a branch.")
    if operation := repository.operation_in_progress():
        notes.append(f"A {operation} is in progress, and what it brings in counts as changed.")
    if conflicts := first_few(file.path for file in files if file.has_conflict):
        notes.append(f"Not compared until their conflicts are resolved and staged: {conflicts}.")
    if (repository.root / ".gitmodules").exists():
        notes.append("Edits inside a submodule are not listed. Ask in its own folder.")
    return Difference(files, notes)


def _commits(repository: Repository, revision: str) -> tuple[str, str, list[str]]:
    """The old one, which is empty for a first commit, and the new one."""
    dots = "..." if "..." in revision else ".."
    if dots in revision:
        old, new = (repository.commit(side or "HEAD") for side in revision.split(dots, 1))
        if dots == "..." and not (old := repository.merge_base(old, new)):
            cure = "Deepen this shallow clone" if repository.cut_commits() else "Compare them with two dots"
            raise FreshdexError("not_found", f"The two sides of {revision[:100]!r} have no commit in common. {cure}.")
        return old, new, []

    commit = repository.commit(revision)
    if commit in repository.cut_commits():
        message = f"This shallow clone lacks the parent of {commit[:10]}, so what it changed is unknown."
        raise FreshdexError("not_found", f"{message} Run `git fetch --deepen 1`.")
    parents = repository.parents(commit)
    notes = [f"{commit[:10]} is a merge, and is compared with its first parent."] if parents[1:] else []
    return "".join(parents[:1]), commit, notes
