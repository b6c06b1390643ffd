"""The `midialign` command. Each subcommand parses, calls the library and prints."""

import atexit
import gc
import os
import signal
import sys

_INTERRUPTED = 130


class Interrupted(BaseException):
    """Ctrl-C. click would answer a KeyboardInterrupt in its own words, and with another status."""


def main() -> None:
    """Set up the process and run a command. Nothing slow is imported before Ctrl-C is taken care of."""
    presses = []

    def interrupt(*_: object) -> None:
        presses.append(True)
        raise Interrupted

    signal.signal(signal.SIGINT, interrupt)
    try:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our products are too small to gain from threads
        # Loading numba makes many lasting objects. Searching them for garbage takes a quarter of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        from midialign.cli.group import commands

        commands()
    except (Interrupted, Exception):
        if not presses:  # a library that is interrupted while it loads raises an error of its own
            raise
        print("Stopped.", file=sys.stderr)
        sys.exit(_INTERRUPTED)
