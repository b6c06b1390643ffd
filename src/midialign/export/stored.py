"""A whole result as JSON, and back."""

import base64
import os
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, get_args

import numpy as np

from midialign._storage.documents import expecting, read_document, write_document
from midialign._storage.files import PathLike
from midialign.limits import MAX_NOTATION_BYTES, MAX_SECONDS
from midialign.midi.reader import parse
from midialign.midi.score import Score
from midialign.midi.sheet import Sheet
from midialign.midi.writer import encode
from midialign.timeline.alignment import Alignment, Verdict
from midialign.timeline.segment import Segment

_KIND, _VERSION = "result", 2
_PLAIN_FIELDS: dict[str, Any] = {
    "verdict": str,
    "confidence": float,
    "audio_coverage": float,
    "midi_coverage": float,
    "audio_duration": float,
    "method": str,
    "tuning_cents": float,
}
_ABSENT_FROM_VERSION_1: dict[str, Any] = {
    "midialign": "0.1.0",
    "options": {},
    "video_offset": None,
    "tuning_curve": [],
    "alternatives": [],
    "presence": None,
    "sheet": None,
}
Kind = TypeVar("Kind", bound=Alignment)
_SEGMENT_FIELDS = ("midi_times", "audio_times", "confidences")


def write_alignment(result: Alignment, path: PathLike) -> None:
    """Save `result`. Its files are named relative to `path`, so that their folder can be moved."""
    folder, sheet = Path(path).absolute().parent, result.score.sheet
    fields = _findings(result) | {
        "midialign": result.version,
        "options": result.options,
        "damage": result.damage,
        "video_offset": result.video_offset,
        "alternatives": [_findings(each) for each in result.alternatives],
        "audio": result.audio_path and _relative(result.audio_path, folder),
        "midi": _relative(result.score.path or result.score.name, folder),
        "sheet": sheet
        and vars(sheet) | {"mei": base64.b64encode(zlib.compress(sheet.mei.encode())).decode()},
        "midi_base64": base64.b64encode(encode(result.score.file)).decode(),
    }
    write_document(path, _KIND, _VERSION, fields, indent=None)


def read_alignment(path: PathLike, cls: type[Kind]) -> Kind:
    """Read what `write_alignment` wrote, in any version of the format."""
    fields = _ABSENT_FROM_VERSION_1 | read_document(path, _KIND, _VERSION)
    folder = Path(path).absolute().parent
    with expecting(path):
        name = os.path.normpath(folder / fields["midi"])
        file = parse(base64.b64decode(fields["midi_base64"]), f"the MIDI in {path}")
        score = Score.of(file, name, Path(name), fields["sheet"] and _sheet(fields["sheet"]))
        result, *alternatives = (
            cls(
                score=score,
                version=str(fields["midialign"]),
                options=dict(fields["options"]),
                damage=tuple(map(str, fields["damage"])),
                video_offset=None if fields["video_offset"] is None else float(fields["video_offset"]),
                recording=fields["audio"] and os.path.normpath(folder / fields["audio"]),
                segments=tuple(
                    _segment({"transposition": own["transposition"]} | each) for each in own["segments"]
                ),
                tuning_curve=tuple(map(float, own["tuning_curve"])),
                presence=None if own["presence"] is None else np.array(own["presence"], float) / 100,
                paper_score=None if own["paper_score"] is None else float(own["paper_score"]),
                absent_parts=tuple(range(len(score.parts))[index] for index in own["absent_parts"]),
                **{name: kind(own[name]) for name, kind in _PLAIN_FIELDS.items()},
            )
            for own in [fields, *fields["alternatives"]]
        )
        for each in (result, *alternatives):
            _check(each)
    return replace(result, alternatives=tuple(alternatives))


def _findings(result: Alignment) -> dict[str, Any]:
    """The fields that an alternative has of its own."""
    return {name: kind(getattr(result, name)) for name, kind in _PLAIN_FIELDS.items()} | {
        "transposition": result.transposition,
        "tuning_curve": result.tuning_curve,
        "paper_score": None if result.paper_score is None else float(result.paper_score),
        "presence": None if result.presence is None else np.rint(100 * result.presence).astype(int).tolist(),
        "absent_parts": [int(index) for index in result.absent_parts],
        "segments": [
            {name: getattr(each, name).tolist() for name in _SEGMENT_FIELDS}
            | {"transposition": each.transposition}
            for each in result.segments
        ],
    }


def _sheet(fields: dict[str, Any]) -> Sheet:
    try:
        mei = zlib.decompressobj().decompress(base64.b64decode(fields["mei"]), 4 * MAX_NOTATION_BYTES)
    except zlib.error as error:
        raise ValueError(error) from error
    return replace(Sheet(**fields), mei=mei.decode())


def _segment(fields: dict[str, Any]) -> Segment:
    midi_times, audio_times, confidences = (np.array(fields[name], float) for name in _SEGMENT_FIELDS)
    return Segment(midi_times, audio_times, confidences, int(fields["transposition"]))


def _relative(path: PathLike, folder: Path) -> str:
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # on another drive
        return str(path)


def _check(result: Alignment) -> None:
    if result.verdict not in get_args(Verdict):
        raise ValueError(f"{result.verdict!r} is not a verdict")
    shares = [result.confidence, result.audio_coverage, result.midi_coverage]
    sizes = [result.tuning_cents / 1200, result.audio_duration / MAX_SECONDS]
    sizes += [cents / 12000 for cents in result.tuning_curve]
    sizes += [each.transposition / 127 for each in result.segments]
    if not np.all(np.abs(shares + sizes) <= 1 + 1e-6):
        raise ValueError("a number is out of range")
    reached = -np.inf
    for number, segment in enumerate(result.segments, 1):
        knots = np.array([segment.midi_times, segment.audio_times, segment.confidences])
        if knots.ndim != 2 or knots.shape[1] < 2 or not np.all(np.abs(knots) <= 2 * MAX_SECONDS):
            raise ValueError(f"segment {number} is not a list of times")
        if np.diff(knots[:2]).min() < 0 or knots[0, -1] == knots[0, 0] or knots[1, 0] < reached - 1e-6:
            raise ValueError(f"the times of segment {number} do not rise")
        reached = knots[1, -1]
    if result.presence is not None and result.presence.shape != result.placement.notes.shape:
        raise ValueError("presence does not have a value for each note")
