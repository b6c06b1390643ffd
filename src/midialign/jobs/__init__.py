"""The one way to run many things: in local processes, or on a Dask cluster.

Either way each item runs in a process of our own, so that a crash or a hang costs only that item.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from queue import SimpleQueue
from typing import Any

import cloudpickle

from midialign.errors import MidialignError
from midialign.jobs.processes import Answer, Task, WorkerPool

Progress = Callable[[int, int], None]  # told how many are done, and of how many


@dataclass(frozen=True)
class Outcome:
    """What became of one item."""

    index: int  # its place among the items
    value: Any = None
    error: str | None = None  # one line, if the function raised, or crashed or hung twice


@dataclass(frozen=True)
class Pool:
    """Workers that stay warm from one `run` to the next. `pool` opens one."""

    _submit: Callable[[Task], "Future[Answer]"]
    _collect: Callable[["Future[Answer]"], Answer]
    _window: int  # items handed over and not yet yielded

    def run(
        self,
        function: Callable[[Any], Any],
        items: Iterable[Any],
        *,
        timeout: float | None = None,
        progress: Progress | None = None,
    ) -> Iterator[Outcome]:
        """As the module's `run`."""
        items = list(items)
        code, waiting, folder = cloudpickle.dumps(function), enumerate(items), os.path.abspath(".")  # noqa: PTH100
        finished: SimpleQueue[Future[Answer]] = SimpleQueue()
        running: dict[Future[Answer], int] = {}
        report = progress or (lambda done, total: None)
        report(0, len(items))
        for done in range(1, len(items) + 1):
            for index, item in islice(waiting, self._window - len(running)):
                future = self._submit(Task(code, cloudpickle.dumps(item), folder, timeout))
                running[future] = index
                future.add_done_callback(finished.put)
            future = finished.get()
            value, error = self._collect(future)
            report(done, len(items))
            yield Outcome(running.pop(future), cloudpickle.loads(value) if value else None, error)


def run(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> Iterator[Outcome]:
    """Call `function` on each item, and yield the outcomes as they finish.

    `workers` is the number of local processes, one a core by default; `scheduler` is the address of a Dask
    scheduler to use instead. An item whose process dies, or takes over `timeout` seconds, is tried once more.
    The caller's script is never imported again, so it needs no `if __name__ == "__main__"`.
    """
    with pool(workers=workers, scheduler=scheduler) as opened:
        yield from opened.run(function, items, timeout=timeout, progress=progress)


def in_order(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """The outcomes of one run in the order of their items, each as soon as those before it have come."""
    early, turn = {}, 0
    for outcome in outcomes:
        early[outcome.index] = outcome
        while turn in early:
            yield early.pop(turn)
            turn += 1


@contextmanager
def pool(*, workers: int | None = None, scheduler: str | None = None) -> Iterator[Pool]:
    """Open workers for several runs. Leaving the block stops whatever is still running."""
    if workers is not None and workers < 1:
        raise MidialignError(f"the number of workers must be at least 1, not {workers}")
    if scheduler is not None:
        from midialign.jobs.cluster import WINDOW, connect

        with connect(scheduler) as cluster:
            yield Pool(cluster.submit, cluster.collect, WINDOW)
        return
    count = workers or _cores()
    processes, threads = WorkerPool(), ThreadPoolExecutor(count)
    try:
        yield Pool(lambda task: threads.submit(processes.attempt, task), Future.result, 4 * count)
    finally:
        processes.shut_down()
        threads.shutdown(cancel_futures=True)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
