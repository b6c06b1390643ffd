"""A batch from its pairs to its results, doing only what an earlier run has not."""

import hashlib
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from midialign import jobs
from midialign._storage.files import PathLike, refuse_inputs
from midialign._storage.folders import absolute, claimed, remove_scratch, stamp
from midialign._storage.journal import Journal, Record
from midialign._storage.tables import write_table
from midialign._storage.version import VERSION
from midialign.alignment.methods import method_named
from midialign.batch.folder import (
    KINDS,
    PAIRS,
    RESULTS,
    SUMMARY,
    WHOLE_BATCH,
    batch_journal,
    file_of,
    replace_own,
)
from midialign.batch.naming import keys_of, names_of
from midialign.batch.pairs import Pair, read_pairs
from midialign.batch.summary import write_summary
from midialign.batch.work import Options, Task, align_pair
from midialign.errors import MidialignError
from midialign.export.outputs import CHOICES, OUTPUTS, check_choices
from midialign.features.model import model_id

EXTRAS = [kind for kind in KINDS if kind not in ("result", "output")]
_ALIGNER_KEYWORDS: dict[str, Any] = {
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
    set_aside: int  # files that were edited or are outdated, and now lie in the folder "earlier"


def align_batch(
    pairs: PathLike | Iterable[Any],
    folder: PathLike,
    *,
    extras: Iterable[str] = (),
    force: bool = False,
    keep_key: bool = False,
    grid: bool | None = None,
    clicks: bool = False,
    count_in: int = 0,
    min_confidence: float = 0.0,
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
        extras: More files for each pair: "notes", "performance", "beats", "bars", "lyrics", "click", "wav",
            "listen" or "report". An ending chooses another format, as in "performance.mid".
        force: Write the MIDI file even if the verdict is "no-match".
        timeout: The seconds after which a pair counts as hung.
        aligner: Keywords of `midialign.align`, but not `anchors`.
    """
    choices = dict(zip(CHOICES, (keep_key, grid, clicks, count_in, min_confidence), strict=True))
    options, extras = Options(_checked(aligner), choices), sorted(set(extras))
    if unknown := set(extras).difference(EXTRAS):
        raise MidialignError(f"{unknown.pop()!r} is not an extra output; they are {', '.join(EXTRAS)}")
    check_choices(choices, [KINDS[kind] for kind in extras])
    if timeout is not None and not 0 < timeout <= math.inf:
        raise MidialignError(f"the timeout must be a positive number of seconds, not {timeout!r}")
    listed, out = read_pairs(pairs), Path(os.path.realpath(folder))
    journal = batch_journal(out)
    for name in (RESULTS, SUMMARY, PAIRS):
        refuse_inputs(out / name, [pairs if isinstance(pairs, str | os.PathLike) else None])
        if (out / name).exists() and not journal.path.exists():
            raise MidialignError(
                f"{Path(folder, name)} is not a batch's, and would be replaced; name another folder"
            )

    with claimed(out), journal.writing():
        (out / PAIRS).mkdir(exist_ok=True)
        names = names_of(listed, out, journal)
        distinct = dict(zip(names, listed, strict=True))
        stamps = _stamps(distinct, options)
        tasks = _tasks(out, journal, distinct, stamps, ["result", "output", *extras], force)
        moved, work = 0, partial(align_pair, out, options, force)
        with jobs.pool(workers=workers, scheduler=scheduler) as pool:
            for outcome in pool.run(work, tasks, timeout=timeout, progress=progress):
                task, found = tasks[outcome.index], outcome.value or {"error": outcome.error}
                if "full" in found:
                    raise MidialignError(f"{found['full']}. Make room, and run the same command to go on")
                moved += found.pop("set_aside", 0)
                stamped = (
                    {"stamp": stamps[task.name], "keys": keys_of(task.pair, out)} if outcome.value else {}
                )
                journal.add(_lasting(journal, task.name) | stamped | found)
        remove_scratch(out / PAIRS)  # of workers that died

        rows, counts = partial(_rows, out, journal, names, listed), Counter[str]()
        writers = {
            RESULTS: lambda path: _write_results(path, rows(), listed, extras),
            SUMMARY: lambda path: counts.update(write_summary(path, rows())),
        }
        digests = (journal.get(WHOLE_BATCH) or {}).get("digests", {})
        for name, write in writers.items():
            digests[name], was_moved = replace_own(out, out / name, write, digests.get(name))
            moved += was_moved
        journal.add({"pair": WHOLE_BATCH, "digests": digests})
        journal.tidy([])
    first_error = next(row["error"] for row in rows() if row.get("error")) if counts["error"] else None
    kept = sum(not pair.fault for pair in distinct.values()) - len(tasks)
    return Batch(Path(folder, RESULTS), Path(folder, SUMMARY), counts, kept, first_error, moved)


def _checked(given: dict[str, Any]) -> dict[str, Any]:
    """The aligner's keywords, with its files read now, so that a fault in one stops the batch at once."""
    if unknown := given.keys() - _ALIGNER_KEYWORDS.keys():
        raise TypeError(f"align_batch() got an unexpected keyword argument {unknown.pop()!r}")
    aligner = _ALIGNER_KEYWORDS | given
    method = method_named(aligner["method"])
    aligner["settings"] = aligner["settings"] and method.settings(aligner["settings"])
    if isinstance(font := aligner["soundfont"], str | os.PathLike):
        from midialign.audio.soundfont import read_soundfont

        read_soundfont(font)
        aligner["soundfont"] = absolute(font)
    return aligner


def _stamps(pairs: dict[str, Pair], options: Options) -> dict[str, str]:
    """For each pair, text that changes when its files would."""
    font = options.aligner["soundfont"]
    portable = replace(options, aligner=options.aligner | {"soundfont": font and stamp(font)})
    shared = f"{VERSION} {model_id()} {portable}"
    inputs = {
        name: [stamp(path) for path in (pair.audio, pair.midi, pair.anchors)] for name, pair in pairs.items()
    }
    return {
        name: hashlib.sha256(f"{shared} {each}".encode()).hexdigest()[:16] for name, each in inputs.items()
    }


def _tasks(
    out: Path, journal: Journal, pairs: dict[str, Pair], stamps: dict[str, str], kinds: list[str], force: bool
) -> list[Task]:
    """The pairs that are new, changed, failed or short of a file."""
    tasks = []
    for name, pair in pairs.items():
        record, kept, wanted = journal.get(name) or {}, [], kinds
        if record.get("stamp") == stamps[name]:
            kept = [kind for kind in record["files"] if _has_bytes(file_of(out, name, kind))]
            is_refused = record["verdict"] == "no-match" and not (force and record["segments"])
            wanted = [
                k for k in kinds if k not in kept and not (is_refused and OUTPUTS[KINDS[k]].needs_match)
            ]
            wanted = [kind for kind in wanted if KINDS[kind] != "lyrics" or record["has_lyrics"]]
            if not wanted and (keys := keys_of(pair, out)) != record["keys"]:  # it has moved
                journal.add(record | {"keys": keys})
        # If this run is killed, the next must not take its files for the earlier ones.
        elif "stamp" in record:
            journal.add(_lasting(journal, name))
        if wanted and not pair.fault:
            tasks.append(Task(pair, name, wanted, kept, record.get("digests", {}), record.get("click_lead")))
    return tasks


def _lasting(journal: Journal, name: str) -> Record:
    """What a pair's record keeps when it is redone: who it is, which files are ours, and what was rated."""
    record = journal.get(name) or {}
    rated = {record["alignment"]: record["confidence"]} if "alignment" in record else {}
    lasting: Record = {field: record[field] for field in ("keys", "digests") if field in record}
    return {"pair": name, **lasting, "earlier": record.get("earlier", {}) | rated}


def _write_results(path: Path, rows: Iterable[Record], pairs: list[Pair], extras: list[str]) -> None:
    """The table's own columns come last. One that is named like a column of ours gets "input_" in front."""
    columns = [*_COLUMNS, *extras, *(["click_lead"] if "click" in extras else [])]
    titles = [f"input_{title}" if title.casefold() in columns else title for title, _ in pairs[0].own_cells]
    cells = (
        [*map(row.get, columns), *(cell for _, cell in pair.own_cells)]
        for row, pair in zip(rows, pairs, strict=True)
    )
    write_table(path, [*columns, *titles], cells)


def _has_bytes(path: Path) -> bool:
    return stamp(path).partition(":")[0] not in ("missing", "0")


def _rows(out: Path, journal: Journal, names: list[str], pairs: list[Pair]) -> Iterator[Record]:
    for name, pair in zip(names, pairs, strict=True):
        record = {"error": pair.fault} if pair.fault else journal.get(name) or {}
        files = {kind: file_of(out, name, kind) for kind in record.get("files", ())}
        yield record | files | {"pair": name, "audio": pair.audio, "midi": pair.midi, "anchors": pair.anchors}
