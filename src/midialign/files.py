"""Opening inputs and writing outputs, with errors that name the file."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from midialign.errors import MidialignError

PathLike = str | os.PathLike[str]


@contextmanager
def open_input(path: PathLike) -> Iterator[BufferedReader]:
    """Open a file that the user named, for reading bytes."""
    if Path(path).is_dir():
        raise MidialignError(f"{path} is a folder, not a file")
    try:
        with Path(path).open("rb") as file:
            if not file.peek(1):
                raise MidialignError(f"{path} is empty")
            yield file
    except FileNotFoundError:
        raise MidialignError(f"{path} does not exist") from None
    except OSError as error:
        raise MidialignError(f"{path} cannot be read: {error.strerror}") from error


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which becomes `path` only if the block succeeds."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.is_file():
        raise MidialignError(f"{path} cannot be written: it is not a regular file")
    scratch = target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise MidialignError(f"{path} cannot be written: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def refuse_inputs(output: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Raise if writing `output` would replace one of `inputs`, under whatever name."""
    for each in filter(None, inputs):
        with suppress(OSError):
            if Path(output).samefile(each):
                raise MidialignError(f"{output} is an input, and is never replaced; choose another name")


def write_bytes(path: PathLike, data: bytes) -> None:
    """Write a whole file atomically."""
    with atomic(path) as scratch:
        scratch.write_bytes(data)
