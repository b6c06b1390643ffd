"""From what the user has to a result: read both sides, check the options, and call an aligner."""

import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

from threadpoolctl import ThreadpoolController

from midialign.alignment import default
from midialign.alignment.default.steering import Steering, steering_of
from midialign.alignment.result import Result
from midialign.audio.decode import Recording, as_recording
from midialign.errors import MidialignError
from midialign.features import activations
from midialign.files import PathLike
from midialign.midi.score import as_score

_LONG_SECONDS = 1200  # a recording that takes long enough to deserve word of progress


def align(
    audio: Any,
    midi: Any,
    *,
    method: str = "default",
    settings: Any = None,
    anchors: Iterable[tuple[float, float]] | None = None,
    max_shift: float | None = None,
    transposition: int | None = None,
    jumps: bool = True,
    tracks: Iterable[int | str] | None = None,
    soundfont: PathLike | None = None,
) -> Result:
    """Put a MIDI file in time with a recording.

    Args:
        audio: A path, or samples with their rate: `(samples, 44100)`.
        midi: A path, a PrettyMIDI object, or what `read_midi` returned.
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
    check_method(method)
    score = as_score(midi)
    steering = steering_of(score, anchors, max_shift, transposition, jumps, tracks)
    with _one_thread():
        if method == "default":
            chosen = _settings(settings, default.Settings)
            recording = as_recording(audio, activations.RATE)
            _tell("Listening to", recording)
            heard = activations.analyse(recording)
            _tell("Aligning", recording)
            result = default.align(heard, score, chosen, steering)
        else:
            from midialign.alignment import paper

            if replace(steering, jumps=True) != Steering():
                raise MidialignError(
                    "the paper's method takes no anchors, maximum shift, transposition or tracks"
                )
            recording = as_recording(audio, paper.RATE)
            chosen = _settings(settings, paper.PaperSettings)
            result = paper.align(recording, score, chosen, soundfont=soundfont)
    options = {
        "settings": asdict(chosen),
        "changed_settings": [
            name for name, value in asdict(chosen).items() if value != getattr(type(chosen), name)
        ],
        "anchors": [list(anchor) for anchor in steering.anchors],
        "max_shift": steering.max_shift and float(steering.max_shift),
        "transposition": steering.transposition,
        "jumps": bool(jumps),
        "tracks": steering.parts and sorted({score.parts[index].track + 1 for index in steering.parts}),
        "soundfont": soundfont and Path(soundfont).name,
    }
    return with_source(replace(result, options=options), audio, recording)


def with_source(result: Result, audio: Any, recording: Recording) -> Result:
    """The result with what reading its two files showed. `recording` is `audio`, decoded."""
    damage = [f"{recording.name}: {fault}" for fault in recording.damage]
    damage += [f"{result.score.name}: {fault}" for fault in result.score.damage]
    source = Path(audio).absolute() if isinstance(audio, str | os.PathLike) else audio
    return replace(result, damage=tuple(damage), recording=source, video_offset=recording.video_offset)


def check_method(method: str) -> None:
    if method not in ("default", "paper"):
        raise MidialignError(f"the method must be 'default' or 'paper', not {method!r}")


def _tell(step: str, recording: Recording) -> None:
    if recording.duration > _LONG_SECONDS:
        logging.getLogger("midialign").info("%s %s", step, recording.name)


def _settings(given: Any, kind: type) -> Any:
    if isinstance(given, str | os.PathLike):
        from midialign.alignment.settings_file import read_settings

        return read_settings(given, kind)
    if given is not None and not isinstance(given, kind):
        raise MidialignError(
            f"this method's settings must be a {kind.__name__}, not a {type(given).__name__}"
        )
    return given or kind()


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def _one_thread() -> Iterator[None]:
    """Our matrix products are small, so BLAS threads would burn CPU time and save none."""
    with _thread_pools().limit(limits=1, user_api="blas"):
        yield
