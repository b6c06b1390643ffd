"""Folders of recordings and MIDI files: what is in them, whether it has changed, and who may write there."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from midialign._storage.files import SCRATCH_PREFIX, PathLike
from midialign.errors import MidialignError

BATCH_JOURNAL = "batch.jsonl"  # marks the two folders beside it as outputs
BATCH_PAIRS, BATCH_EARLIER = "pairs", "earlier"
MIDI_SUFFIXES = {".mid", ".midi", ".kar", ".rmi", ".smf"}
_NOTATION_SUFFIXES = {".musicxml", ".mxl", ".mei", ".krn", ".kern"}
_AUDIO_SUFFIXES = {
    *(".wav", ".wave", ".w64", ".aif", ".aiff", ".aifc", ".au", ".caf", ".flac", ".ape", ".wv"),
    *(".mp2", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".ac3", ".wma", ".mka"),
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi"),
}
_LOCK_SUFFIX = ".midialign-lock"
# What systems and tools keep in a folder. Other names may start with a dot, as "...And Justice for All" does.
_HOUSEKEEPING = re.compile(
    rf"(?i)(\._|{re.escape(SCRATCH_PREFIX)}|\.trash).*|.*{_LOCK_SUFFIX}|\$recycle\.bin|@eadir"
    r"|\.(git|hg|svn|venv|cache|local|snapshots?|zfs|stversions|ipynb_checkpoints|ds_store|appledouble"
    r"|fseventsd|spotlight-v100|temporaryitems|documentrevisions-v100|dropbox\.cache)"
)
_HEADER_BYTES = 256  # enough to reach past an RMID or MacBinary prefix
_XML_HEAD_BYTES = 8192


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in _AUDIO_SUFFIXES


def is_midi(path: Path) -> bool:
    """By its extension or, where that says nothing, by its header."""
    if path.suffix.lower() in MIDI_SUFFIXES:
        return True
    return not is_audio(path) and b"MThd\0\0\0\6" in _head(path, _HEADER_BYTES)


def is_notation(path: Path) -> bool:
    """MusicXML, MEI or kern. A file that ends in .xml may be anything, so its first elements decide."""
    if path.suffix.lower() == ".xml":
        return bool(
            re.search(rb"score-(part|time)wise|<mei\b", _head(path, _XML_HEAD_BYTES).replace(b"\0", b""))
        )
    return path.suffix.lower() in _NOTATION_SUFFIXES


def is_score(path: Path) -> bool:
    return is_notation(path) or is_midi(path)


def _head(path: Path, size: int) -> bytes:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(size)
    return b""


def walk(folder: PathLike) -> Iterator[Path]:
    """The files of a tree in order, but not a system's own, nor the outputs of a batch."""
    if not Path(folder).is_dir():
        raise MidialignError(
            f"{folder} is not a folder" if Path(folder).exists() else f"{folder} does not exist"
        )

    def warn(error: OSError) -> None:
        logging.getLogger("midialign").warning(f"{error.filename} was skipped: {error.strerror}")

    seen: set[str] = set()  # links are followed, and may form a loop
    for parent, folders, names in os.walk(folder, onerror=warn, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _HOUSEKEEPING.fullmatch(name))
        if BATCH_JOURNAL in names:
            folders[:] = [name for name in folders if name not in (BATCH_PAIRS, BATCH_EARLIER)]
        base = Path(parent)
        yield from (base / name for name in sorted(names) if not _HOUSEKEEPING.fullmatch(name))


def absolute(path: PathLike) -> str:
    """One spelling for a file, from whatever folder it was named. It keeps its own name even if a link."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)  # noqa: PTH118 (a million Paths are slow)


def stamp(path: PathLike) -> str:
    """Text that changes when the file does."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return "missing"
    return f"{status.st_size}:{status.st_mtime_ns}"


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Make a folder, keep other runs out of it, and clear away the scratch files of a run that was killed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise MidialignError(f"{folder} cannot be used as a folder: {cause}") from error
    with locked(folder):
        remove_scratch(folder)
        yield


def remove_scratch(folder: Path) -> None:
    for scratch in folder.glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Refuse a second run on a file or folder. A kill frees the lock."""
    from filelock import FileLock, Timeout

    lock = path / _LOCK_SUFFIX if path.is_dir() else path.with_name(f".{path.name[:100]}{_LOCK_SUFFIX}")
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise MidialignError(f"{path} is in use by another run of midialign") from None
    except OSError as error:
        raise MidialignError(f"{path} cannot be written: {error.strerror}") from error
    with held:
        yield
