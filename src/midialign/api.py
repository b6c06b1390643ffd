"""From what the user has to a result: read the score, check the options, and call a method."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from midialign._storage.files import PathLike, refuse_inputs
from midialign._storage.folders import is_score
from midialign._storage.formats import SOUND_SUFFIXES, check_name
from midialign.alignment.constraints import constraints_of
from midialign.alignment.methods import AnySettings, method_named
from midialign.audio.decode import Audio, Recording
from midialign.errors import MidialignError
from midialign.features.activations import Activations
from midialign.notation.other_programs import refuse_other_programs
from midialign.notation.reading import ScoreLike, as_score
from midialign.result import Result

if TYPE_CHECKING:
    from midialign.alignment.recordings.pair import Pair
    from midialign.export.warp import Warp

_TEMPI = (10, 600)


def align(
    audio: "Audio | Activations",
    midi: ScoreLike,
    *,
    method: str = "default",
    settings: "AnySettings | PathLike | None" = None,
    anchors: Iterable[tuple[float, float]] | None = None,
    max_shift: float | None = None,
    transposition: int | None = None,
    jumps: bool = True,
    tracks: Iterable[int | str] | None = None,
    soundfont: PathLike | None = None,
) -> Result:
    """Put a MIDI file or a score in time with a recording.

    Args:
        audio: A path; samples with their rate, as `(samples, 44100)`; or what `analyse` returned. A MIDI
            file's path or a Score is a performance.
        midi: The path of a MIDI file, MusicXML, MEI or kern; a PrettyMIDI; or what `read_midi` returned.
        method: "default", or "paper" for Raffel and Ellis's aligner.
        settings: That method's settings object, or the path of a settings file or a study.
        anchors: Pairs of MIDI seconds and recording seconds that the time map must pass through.
        max_shift: Only refine: no note moves by more than this many seconds.
        transposition: Semitones from the MIDI up to the recording, if known.
        jumps: False forbids repeats and cuts.
        tracks: Listen only for these tracks, by name or by number from 1. All are retimed.
        soundfont: The font that the paper's method synthesizes with.

    Raises:
        MidialignError: An input cannot be read, or an option makes no sense. A wrong pair is not an
            error: its verdict is "no-match".
    """
    chosen, score = method_named(method), as_score(midi)
    constraints = constraints_of(score, anchors, max_shift, transposition, jumps, tracks, soundfont)
    if constraints.steer and not chosen.takes_constraints:
        raise MidialignError(f"the method {method} takes no anchors, maximum shift, transposition or tracks")
    return chosen.package.align(audio, score, chosen.settings(settings), constraints)


def sync(first: Audio, second: Audio) -> "Pair":
    """Put two recordings of the same music in time with each other.

    Each is a path, or samples with their rate.
    """
    from midialign.alignment.recordings import aligner

    return aligner.sync(first, second)


def warp(
    audio: Audio,
    target: "Audio | ScoreLike",
    path: PathLike,
    *,
    bpm: float | None = None,
    force: bool = False,
) -> "Warp":
    """Save `audio` stretched onto the time of `target`, at its own pitch, rate and channels.

    Args:
        target: A score, or another recording.
        bpm: With a score, a steady tempo in quarter notes a minute in place of the score's own.
        force: Write it even if the verdict is "no-match".
    """
    from midialign.export.warp import Warp, onto_score, write_warped

    check_name(path, SOUND_SUFFIXES)
    refuse_inputs(path, [each for each in (audio, target) if isinstance(each, str | os.PathLike)])
    if bpm is not None and not _TEMPI[0] <= bpm <= _TEMPI[1]:
        raise MidialignError(f"the tempo must be from {_TEMPI[0]} to {_TEMPI[1]} BPM, not {bpm!r}")
    found: Result | Pair
    if _is_sound(target):
        if bpm:
            raise MidialignError("a steady tempo needs the beats of a score, and the target is a recording")
        found = sync(target, audio)
    else:
        found = align(audio, target)
    if not found.segments or (found.verdict == "no-match" and not force):
        return Warp(found.verdict, found.confidence, False, [], [])
    segments, length = (
        onto_score(found, bpm) if isinstance(found, Result) else (found.segments, found.durations[0])
    )
    return Warp(found.verdict, found.confidence, True, *write_warped(audio, segments, length, path))


def _is_sound(target: object) -> bool:
    if isinstance(target, str | os.PathLike):
        refuse_other_programs(target)
        return not is_score(Path(target))
    return isinstance(target, tuple | Recording)
