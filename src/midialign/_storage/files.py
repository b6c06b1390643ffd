"""Opening inputs and writing outputs, with errors that name the file."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path

from midialign.errors import MidialignError

PathLike = str | os.PathLike[str]

SCRATCH_PREFIX = ".partial-"
_CONTROL_BYTES = bytes(range(32))  # padding and line ends, which would pass for binary data or UTF-16


@contextmanager
def open_input(path: PathLike) -> Iterator[BufferedReader]:
    """Open a file that the user named, for reading bytes."""
    try:
        if Path(path).is_dir():
            raise MidialignError(f"{path} is a folder, not a file")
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
    scratch = scratch_beside(target)
    try:
        if target.exists() and not target.is_file():
            raise MidialignError(f"{path} cannot be written: it is not a regular file")
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise MidialignError(f"{path} cannot be written: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def scratch_beside(path: Path) -> Path:
    """A new name in the same folder, with the same suffix."""
    return path.with_name(f"{SCRATCH_PREFIX}{secrets.token_hex(6)}{path.suffix}")


def refuse_inputs(output: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Raise if writing `output` would replace one of `inputs`, under whatever name."""
    for each in filter(None, inputs):
        with suppress(OSError):
            if Path(output).samefile(each):
                raise MidialignError(f"{output} is an input, and is never replaced; choose another name")


def encoding_of(text: bytes) -> str:
    """The likeliest encoding of bytes that do not state theirs."""
    import chardet

    found = chardet.detect(text.translate(None, _CONTROL_BYTES), encoding_era=chardet.EncodingEra.MODERN_WEB)
    return found["encoding"] or "cp1252"


def write_bytes(path: PathLike, data: bytes) -> None:
    """Write a whole file atomically."""
    with atomic(path) as scratch:
        scratch.write_bytes(data)
