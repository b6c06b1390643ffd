"""The program that a worker process runs: read a task, call it, write the answer."""

import os
import pickle
import threading
from contextlib import suppress
from functools import lru_cache
from queue import SimpleQueue
from typing import Any, BinaryIO

import cloudpickle

from midialign.errors import MidialignError
from midialign.jobs.processes import Answer

_load_function = lru_cache(maxsize=1)(pickle.loads)


def serve() -> None:
    """Answer tasks from standard input until the parent goes away."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer
    tasks: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, tasks), daemon=True).start()
    function = b""
    while True:
        new_function, item, folder = tasks.get()
        function = new_function or function
        with suppress(OSError):  # another machine may lack the folder, and absolute paths do not need it
            os.chdir(folder)
        with suppress(BrokenPipeError):
            pickle.dump(_answer(function, item), answers)
            answers.flush()


def _listen(requests: BinaryIO, tasks: SimpleQueue[Any]) -> None:
    """End the process with its parent, even in the middle of a task, so that it cannot race a later run."""
    try:
        while True:
            tasks.put(pickle.load(requests))
    finally:
        os._exit(0)


def _answer(function: bytes, item: bytes) -> Answer:
    try:
        return cloudpickle.dumps(_load_function(function)(pickle.loads(item))), None
    except MidialignError as error:
        return None, str(error)
    except MemoryError:
        return None, "there is not enough memory"
    except Exception as error:
        return None, " ".join(f"{type(error).__name__}: {error}".split())
