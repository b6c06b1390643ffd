"""Worker processes, seen from the process that starts them.

No library does this job: loky has no timeout for an item, and one crash fails all that it holds; pebble's
spawned workers import the caller's script again.
"""

import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import NamedTuple

Answer = tuple[bytes | None, str | None]  # the pickled value, or the error

_ATTEMPTS = 2
_ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# Ctrl-C reaches every process of a terminal, and only the parent should answer it.
_PROGRAM = "import signal; signal.signal(2, signal.SIG_IGN); from midialign.jobs.worker import serve; serve()"


class Task(NamedTuple):
    """One call. Its parts stay pickled until they reach the worker, so nothing between imports them."""

    function: bytes
    item: bytes
    folder: str  # what relative paths start from
    timeout: float | None


class _WorkerLost(Exception):
    pass


class _Worker:
    def __init__(self) -> None:
        environment = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
        )
        self._function, self._late = b"", False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, task: Task) -> Answer:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        alarm = threading.Timer(
            min(task.timeout or threading.TIMEOUT_MAX, threading.TIMEOUT_MAX), self._expire
        )
        alarm.daemon = True
        alarm.start()
        try:
            new_function = None if task.function == self._function else task.function
            self._function = task.function
            pickle.dump((new_function, task.item, task.folder), requests)
            requests.flush()
            return pickle.load(answers)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            status = self.stop()
            if self._late:
                raise _WorkerLost(f"it took longer than the limit of {task.timeout:g} s") from None
            cause = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise _WorkerLost(f"its worker process died with {cause}") from None
        finally:
            alarm.cancel()

    def _expire(self) -> None:
        self._late = True
        self._process.kill()

    def stop(self) -> int:
        self._process.kill()
        for pipe in filter(None, (self._process.stdin, self._process.stdout)):
            with suppress(OSError):
                pipe.close()
        return self._process.wait()


class WorkerPool:
    """As many worker processes as there are threads calling `attempt`, each started when first needed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workers: dict[int, _Worker] = {}  # by thread
        self._is_shut_down = False

    def attempt(self, task: Task) -> Answer:
        """Run a task, and again in a new process if the first dies or hangs."""
        cause = ""
        for _ in range(_ATTEMPTS):
            with self._lock:
                if self._is_shut_down:
                    return None, "the run was stopped"
                worker = self._workers.get(threading.get_ident())
                if worker is None or not worker.alive:
                    worker = self._workers[threading.get_ident()] = _Worker()
            try:
                return worker.call(task)
            except _WorkerLost as lost:
                cause = str(lost)
        return None, f"{cause}, also when tried again"

    def shut_down(self) -> None:
        """End every process, busy or not."""
        with self._lock:
            self._is_shut_down = True
        for worker in self._workers.values():
            worker.stop()
