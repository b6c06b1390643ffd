"""What the commands that run many jobs share: a progress bar, and the options that say where to run."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

import click

_LINE_SECONDS = 10  # between lines of progress in a log

workers_option = click.option(
    "--workers", type=click.IntRange(min=1), metavar="N", help="Local processes.  [default: one a core]"
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster at this address, not in local processes."
)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of (done, total) that shows both and the time left on stderr.

    A terminal gets a bar, which is gone afterwards. A log gets a line now and then.
    """
    if not sys.stderr.isatty():
        yield _Lines(label)
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    with progress.Progress(
        label,
        *columns,
        "left",
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # results must reach a pipe, but not overwrite the bar
        refresh_per_second=4,
        speed_estimate_period=300,
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


class _Lines:
    def __init__(self, label: str) -> None:
        self._label = label
        self._started = self._due = time.monotonic()

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if done <= 1:  # the first item waits for the workers to start
            self._started, self._due = now, now + 1
        elif now >= self._due:
            left = timedelta(seconds=round((now - self._started) / (done - 1) * (total - done)))
            click.echo(f"{self._label}: {done:,} of {total:,}, {left} left", err=True)
            self._due = now + _LINE_SECONDS
