"""Progress bars, drawn from an index's status."""

from collections.abc import Callable
from threading import Event

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeRemainingColumn

from freshdex.core.errors import FreshdexError
from freshdex.core.results import Status
from freshdex.render.view import safe

_POLL_SECONDS = 0.2
_STEPS = 100_000


def follow(poll: Callable[[], list[Status]], done: Event, *, vectors: bool) -> None:
    """Draws on stderr until `done`, and leaves nothing behind."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(compact=True),
    )
    tasks: dict[tuple[str, str], TaskID] = {}
    with Progress(
        *columns,
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as bars:
        while not done.is_set():
            try:
                statuses = poll()
            except FreshdexError:
                return  # the command itself meets the same fault, and reports it

            stages = {(status.root, stage[0]): stage for status in statuses if (stage := _stage(status, vectors))}
            for key in tasks.keys() - stages.keys():
                bars.remove_task(tasks.pop(key))
            for key, (title, share) in stages.items():
                if key not in tasks:
                    tasks[key] = bars.add_task(title, total=_STEPS, completed=int(share * _STEPS))
                bars.update(tasks[key], completed=int(share * _STEPS))
            bars.refresh()
            done.wait(_POLL_SECONDS)


def _stage(status: Status, vectors: bool) -> tuple[str, float] | None:
    if status.status in ("initializing", "indexing"):
        return f"Indexing {safe(status.repo)}", status.indexing_progress
    if vectors and status.download_progress is not None:
        return "Downloading the model", status.download_progress
    if vectors and status.embedding:
        return f"Embedding {safe(status.repo)}", status.vector_coverage
    return None
