"""One pair of a batch, as a worker does it."""

import errno
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from midialign.batch.folder import SUFFIXES, file_of
from midialign.batch.pairs import Pair
from midialign.errors import MidialignError
from midialign.journal import Record

if TYPE_CHECKING:
    from midialign.alignment.result import Result


@dataclass(frozen=True)
class Options:
    """All that decides a pair's outputs, besides its own files."""

    aligner: dict[str, Any]  # keywords of `align`
    extras: tuple[str, ...]  # kinds of file, besides the result and the MIDI
    force: bool
    keep_key: bool
    clicks: bool


def align_pair(folder: Path, options: Options, pair: Pair) -> Record:
    """Write a pair's files and return its figures. A full disk concerns all pairs, and comes as `full`."""
    # Imported here, so that the process that hands out the pairs starts without the aligner.
    from midialign.anchors import read_anchors
    from midialign.api import align
    from midialign.midi.score import read_midi
    from midialign.report.outputs import writers

    score = read_midi(pair.midi)
    anchors = read_anchors(pair.anchors, score) if pair.anchors else []
    result = align(pair.audio, score, anchors=anchors or None, **options.aligner)
    allowed = writers(
        result,
        force=options.force,
        keep_key=options.keep_key,
        clicks=options.clicks,
        anchors=anchors,
        soundfont=options.aligner.get("soundfont"),
    )
    allowed["result"] = allowed.pop("save")
    kinds = [kind for kind in SUFFIXES if kind in allowed and kind in ("result", "output", *options.extras)]
    figures = _figures(result)
    for kind in SUFFIXES.keys() - kinds:  # an earlier alignment's
        file_of(folder, pair.name, kind).unlink(missing_ok=True)
    try:
        for kind in kinds:
            allowed[kind](file_of(folder, pair.name, kind))
    except MidialignError as error:
        if getattr(error.__cause__, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            raise
        return {"full": str(error)}
    return figures | {"files": kinds}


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
