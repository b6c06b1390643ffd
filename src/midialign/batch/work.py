"""One pair of a batch, as a worker does it."""

import errno
import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midialign._storage.journal import Record
from midialign.batch.folder import KINDS, file_of, replace_own, set_aside
from midialign.batch.pairs import Pair
from midialign.errors import MidialignError

if TYPE_CHECKING:
    from midialign.result import Result


@dataclass(frozen=True)
class Options:
    """All that decides what a pair's files hold, besides its inputs."""

    aligner: dict[str, Any]  # keywords of `align`
    choices: dict[str, Any]  # as CHOICES in export/outputs.py


@dataclass(frozen=True)
class Task:
    """What one pair lacks."""

    pair: Pair
    name: str
    kinds: list[str]  # of the files to write
    kept: list[str]  # of those that an earlier run made from the same inputs and options
    digests: dict[str, str]  # of each kind of file, as the batch last wrote it
    click_lead: float | None  # of the click track that an earlier run wrote


def align_pair(folder: Path, options: Options, force: bool, task: Task) -> Record:
    """Write a pair's files and return its figures. A full disk concerns all pairs, and comes as `full`."""
    # Imported here, so that the process that hands out the pairs starts without the aligner.
    from midialign.alignment.anchors import read_anchors
    from midialign.api import align
    from midialign.notation.reading import read_midi

    score = read_midi(task.pair.midi)
    anchors = read_anchors(task.pair.anchors, score, task.pair.audio) if task.pair.anchors else None
    result = align(task.pair.audio, score, anchors=anchors, **options.aligner)
    choices = options.choices | {"soundfont": options.aligner["soundfont"]}
    written = [kind for kind in task.kinds if result.may_write(KINDS[kind], force=force)]
    digests, moved = dict(task.digests), 0
    leads = {"click_lead": task.click_lead} if "click" in task.kept else {}

    def save(option: str, path: Path) -> None:
        lead = result.write(option, path, **choices)
        if option == "click":
            leads["click_lead"] = round(lead or 0.0, 4)

    try:
        for kind, option in KINDS.items():
            path = file_of(folder, task.name, kind)
            if kind in written:
                write = partial(save, option)
                digests[kind], was_moved = replace_own(folder, path, write, digests.get(kind))
                moved += was_moved
            elif kind not in task.kept and path.exists():  # it would pass for this alignment's
                set_aside(folder, path)
                moved += 1
    except MidialignError as error:
        if getattr(error.__cause__, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return {"full": str(error)}
    files = [kind for kind in KINDS if kind in written or kind in task.kept]
    return (
        _figures(result)
        | leads
        | {
            "files": files,
            "has_lyrics": bool(score.lyrics.texts),
            "digests": digests,
            "set_aside": moved,
        }
    )


def _figures(result: "Result") -> Record:
    digest = hashlib.sha256(f"{result.transposition}".encode())
    for segment in result.segments:
        digest.update(segment.midi_times.round(3).tobytes() + segment.audio_times.round(3).tobytes())
    return {
        "verdict": result.verdict,
        "confidence": round(float(result.confidence), 4),
        "audio_coverage": round(float(result.audio_coverage), 4),
        "midi_coverage": round(float(result.midi_coverage), 4),
        "transposition": int(result.transposition),
        "tuning_cents": round(float(result.tuning_cents), 1),
        "segments": len(result.segments),
        "paper_score": None if result.paper_score is None else round(float(result.paper_score), 4),
        "damage": "; ".join(result.damage),
        "alignment": f"map-{digest.hexdigest()[:10]}",  # what a rating is a rating of
    }
