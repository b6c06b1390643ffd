"""A batch from its pairs to its results, doing only what an earlier run has not."""

import hashlib
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from midialign import jobs
from midialign.batch.folder import PAIRS, RESULTS, SUFFIXES, SUMMARY, batch_journal, file_of
from midialign.batch.pairs import Pair, read_pairs
from midialign.batch.summary import write_summary
from midialign.batch.work import Options, align_pair
from midialign.errors import MidialignError
from midialign.files import PathLike, refuse_inputs
from midialign.folders import absolute, claimed, stamp
from midialign.journal import Journal, Record
from midialign.tables import write_table

EXTRAS = [kind for kind in SUFFIXES if kind not in ("result", "output")]
_ALIGNER_KEYWORDS = {
    "method": "default",
    "jumps": True,
    **dict.fromkeys(["settings", "max_shift", "transposition", "tracks", "soundfont"]),
}
_COLUMNS = (
    *("audio", "midi", "verdict", "confidence", "audio_coverage", "midi_coverage", "output", "error"),
    *("transposition", "tuning_cents", "segments", "paper_score", "damage", "anchors", "pair", "result"),
)


@dataclass(frozen=True)
class Batch:
    """What `align_batch` did."""

    results: Path  # the table, a row a pair
    summary: Path  # the page
    counts: Counter[str]  # of each verdict, and of "error"
    kept: int  # pairs that an earlier run had finished
    first_error: str | None


def align_batch(
    pairs: PathLike | Iterable[Any],
    folder: PathLike,
    *,
    extras: Iterable[str] = (),
    force: bool = False,
    keep_key: bool = False,
    clicks: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = 1800,
    progress: jobs.Progress | None = None,
    **aligner: Any,
) -> Batch:
    """Align many pairs into `folder`. A pair that fails becomes a row with its error, and the rest go on.

    Args:
        pairs: A table with `audio`, `midi` and perhaps `anchors`; a folder; the output of `match`; or
            tuples of such paths.
        extras: More files for each pair: "notes", "beats", "bars", "wav", "listen" or "report".
        force: Write the MIDI file even if the verdict is "no-match".
        timeout: The seconds after which a pair counts as hung.
        aligner: Keywords of `midialign.align`, but not `anchors`.
    """
    options = Options(_checked(aligner), tuple(sorted(set(extras))), force, keep_key, clicks)
    if unknown := set(options.extras).difference(EXTRAS):
        raise MidialignError(f"{unknown.pop()!r} is not an extra output; they are {', '.join(EXTRAS)}")
    if clicks and "listen" not in options.extras:
        raise MidialignError("--clicks changes what --listen writes, so give --listen too")
    if timeout is not None and not 0 < timeout <= math.inf:
        raise MidialignError(f"the timeout must be a positive number of seconds, not {timeout!r}")
    listed, out = read_pairs(pairs), Path(os.path.realpath(folder))
    journal, names = batch_journal(out), [pair.name for pair in listed]
    for name in (RESULTS, SUMMARY, PAIRS):
        refuse_inputs(out / name, [pairs if isinstance(pairs, str | os.PathLike) else None])
        if (out / name).exists() and not journal.path.exists():
            raise MidialignError(
                f"{Path(folder, name)} is not a batch's, and would be replaced; name another folder"
            )

    with claimed(out), journal.writing(), claimed(out / PAIRS):
        distinct = dict(zip(names, listed, strict=True))
        waiting = _unfinished(out, journal, distinct, options)
        todo = [pair for name in waiting if not (pair := distinct[name]).fault]
        work = partial(align_pair, out, options)
        with jobs.pool(workers=workers, scheduler=scheduler) as pool:
            for outcome in pool.run(work, todo, timeout=timeout, progress=progress):
                name, found = todo[outcome.index].name, outcome.value or {"error": outcome.error}
                if "full" in found:
                    raise MidialignError(f"{found['full']}. Make room, and run the same command to go on")
                journal.add({"pair": name, "stamp": waiting[name], **found})
        for scratch in (out / PAIRS).glob(".partial-*"):  # of workers that died
            scratch.unlink(missing_ok=True)

        rows, columns = partial(_rows, out, journal, names, listed), [*_COLUMNS, *options.extras]
        write_table(out / RESULTS, columns, ([row.get(column) for column in columns] for row in rows()))
        counts = write_summary(out / SUMMARY, rows())
        journal.tidy([])
    first_error = next(row["error"] for row in rows() if row.get("error")) if counts["error"] else None
    return Batch(
        Path(folder, RESULTS), Path(folder, SUMMARY), counts, len(distinct) - len(waiting), first_error
    )


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    """The aligner's keywords, with its files read now, so that a fault in one stops the batch at once."""
    if unknown := given.keys() - _ALIGNER_KEYWORDS.keys():
        raise TypeError(f"align_batch() got an unexpected keyword argument {unknown.pop()!r}")
    aligner = _ALIGNER_KEYWORDS | given
    if isinstance(aligner["settings"], str | os.PathLike):
        from midialign.alignment.default import Settings
        from midialign.alignment.paper import PaperSettings
        from midialign.alignment.settings_file import read_settings

        kind: Any = PaperSettings if aligner["method"] == "paper" else Settings
        aligner["settings"] = read_settings(aligner["settings"], kind)
    if isinstance(font := aligner["soundfont"], str | os.PathLike):
        from midialign.audio.soundfont import read_soundfont

        read_soundfont(font)
        aligner["soundfont"] = absolute(font)
    return aligner


def _unfinished(out: Path, journal: Journal, pairs: dict[str, Pair], options: Options) -> dict[str, str]:
    """The stamp of each pair that is new, changed, failed or short of a file."""
    font = options.aligner["soundfont"]
    shared, waiting = f"{version('midialign')} {options} {font and stamp(font)}", {}
    for name, pair in pairs.items():
        inputs = [stamp(path) for path in (pair.audio, pair.midi, pair.anchors)]
        now, record = hashlib.sha256(f"{shared} {inputs}".encode()).hexdigest()[:16], journal.get(name) or {}
        files = [file_of(out, name, kind) for kind in record.get("files", ())]
        if record.get("stamp") == now and files and all(map(_has_bytes, files)):
            continue
        waiting[name] = now
        if files:  # if this run is killed, the next must not take its files for the earlier ones
            journal.add({"pair": name})
    return waiting


def _has_bytes(path: Path) -> bool:
    return stamp(path).partition(":")[0] not in ("missing", "0")


def _rows(out: Path, journal: Journal, names: list[str], pairs: list[Pair]) -> Iterator[Record]:
    for name, pair in zip(names, pairs, strict=True):
        record = {"error": pair.fault} if pair.fault else journal.get(name) or {}
        files = {kind: file_of(out, name, kind) for kind in record.get("files", ())}
        yield record | files | {"pair": name, "audio": pair.audio, "midi": pair.midi, "anchors": pair.anchors}
