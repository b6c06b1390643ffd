"""The layout of a batch's folder, and how its files are replaced without losing anyone's work."""

import hashlib
from collections.abc import Callable
from itertools import count
from pathlib import Path

from midialign._storage.files import scratch_beside
from midialign._storage.folders import BATCH_EARLIER, BATCH_JOURNAL, BATCH_PAIRS
from midialign._storage.journal import Journal
from midialign.errors import MidialignError
from midialign.export.outputs import OUTPUTS

RESULTS, SUMMARY, PAIRS, EARLIER = "results.csv", "summary.html", BATCH_PAIRS, BATCH_EARLIER
# A pair's kinds of file, by their column in RESULTS, and the option of `align` that writes each.
KINDS = {"result" if option == "save" else option: option for option in OUTPUTS}
KINDS |= {
    f"{option}{suffix}": option
    for option in ("performance", "beats", "bars", "lyrics")
    for suffix in OUTPUTS[option].suffixes
    if not OUTPUTS[option].batch_suffix.endswith(suffix)
}
WHOLE_BATCH = ""  # in place of a pair's name, for the record of RESULTS and SUMMARY


def batch_journal(folder: Path) -> Journal:
    """A record of each pair. docs/formats.md lists the fields."""
    return Journal(folder / BATCH_JOURNAL, "batch", 2, key="pair")


def file_of(folder: Path, pair: str, kind: str) -> Path:
    return (
        folder / PAIRS / (f"{pair}.{kind}" if "." in kind else f"{pair}{OUTPUTS[KINDS[kind]].batch_suffix}")
    )


def replace_own(
    folder: Path, path: Path, write: Callable[[Path], object], own: str | None
) -> tuple[str, bool]:
    """Write a file. The one that is there is set aside, unless it has the digest `own` or is the same.

    Returns the new file's digest, and whether one was set aside.
    """
    scratch = scratch_beside(path)
    try:
        write(scratch)
        digest = _digest(scratch)
        if is_foreign := path.exists() and path.stat().st_size > 0 and _digest(path) not in (own, digest):
            set_aside(folder, path)
        scratch.replace(path)
    except MidialignError as error:
        raise MidialignError(str(error).replace(str(scratch), str(path))) from error.__cause__
    finally:
        scratch.unlink(missing_ok=True)
    return digest, is_foreign


def set_aside(folder: Path, path: Path) -> None:
    """Move a file into EARLIER, under a number that no file of its name has there."""
    (folder / EARLIER).mkdir(exist_ok=True)
    names = (folder / EARLIER / f"{path.stem}.{number}{path.suffix}" for number in count(1))
    path.rename(next(name for name in names if not name.exists()))


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
