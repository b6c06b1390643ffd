"""Decoding a recording in a second process while this one imports numba, which takes about as long."""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from midialign._storage.folders import is_audio
from midialign.audio.decode import decode
from midialign.features.grid import RATE


@contextmanager
def decoded_ahead(path: str) -> Iterator[Callable[[], Any]]:
    """Yields a function that gives the Recording, or else the path, whose reading then names any fault."""
    is_worth_it = sys.platform == "linux" and "numba" not in sys.modules and len(os.sched_getaffinity(0)) > 1
    if not (is_worth_it and is_audio(Path(path)) and os.path.isfile(path)):  # noqa: PTH113 (it never raises)
        yield lambda: path
        return
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            os.close(reading)
            with os.fdopen(writing, "wb") as out:
                pickle.dump(decode(path, RATE), out, protocol=5)
        finally:
            os._exit(0)
    os.close(writing)

    def recording() -> Any:
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(pipe)
        return path

    try:
        with os.fdopen(reading, "rb") as pipe:
            yield recording
    finally:
        with suppress(ProcessLookupError, ChildProcessError):  # if SIGCHLD is ignored
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
