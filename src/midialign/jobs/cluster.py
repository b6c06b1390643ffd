"""Tasks on Dask distributed. Dask replaces a lost machine, and on each machine a WorkerPool does the rest."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from typing import Any

from midialign.errors import MidialignError, import_extra
from midialign.jobs.processes import Answer, Task, WorkerPool

distributed = import_extra("distributed", "cluster", "--scheduler")

WINDOW = 8192  # tasks at the scheduler at once: enough for thousands of cores, and light on its memory
_CONNECT_SECONDS = 10
_WORKERS = WorkerPool()  # used on Dask's workers, whose processes it ends with


def _attempt(*task: Any) -> Answer:
    return _WORKERS.attempt(Task(*task))


class Cluster:
    """A connection to a scheduler."""

    def __init__(self, client: Any, address: str) -> None:
        self._executor, self._address = client.get_executor(pure=False), address

    def submit(self, task: Task) -> "Future[Answer]":
        try:
            return self._executor.submit(_attempt, *task)
        except Exception as error:  # Dask has no one class for a closed connection
            raise self._lost() from error

    def collect(self, future: "Future[Answer]") -> Answer:
        try:
            return future.result()
        except distributed.KilledWorker:
            return None, "each Dask worker that took it died"
        except (CancelledError, OSError) as error:
            raise self._lost() from error
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            raise MidialignError(
                f"the cluster at {self._address} cannot run the work; its scheduler and workers need the same"
                f" midialign, Dask and Python as this computer: {cause}"
            ) from error

    def _lost(self) -> MidialignError:
        return MidialignError(f"the connection to the Dask scheduler at {self._address} was lost")


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Closing the connection makes the scheduler drop the tasks that have not started."""
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise MidialignError(f"no Dask scheduler answers at {address}") from error
    except (ValueError, TypeError) as error:
        raise MidialignError(
            f"{address!r} is not a scheduler's address, such as tcp://127.0.0.1:8786"
        ) from error
    try:
        if not client.nthreads():
            logging.getLogger("midialign").info(f"Waiting for workers to join the scheduler at {address}.")
        yield Cluster(client, address)
    finally:
        log = logging.getLogger("distributed.client")
        log.disabled, was_disabled = True, log.disabled  # closing on a lost scheduler logs a traceback
        client.close()
        log.disabled = was_disabled
