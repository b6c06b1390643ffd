"""From sound to the frames that one of the paper's systems compares."""

import os
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from midialign._storage.files import PathLike
from midialign.alignment.paper.distances import unit_frames
from midialign.alignment.paper.settings import PaperSettings
from midialign.audio.decode import Recording
from midialign.audio.synth import synthesize
from midialign.errors import MidialignError, import_extra
from midialign.features.cqt import FRAME_SECONDS, RATE, cqt
from midialign.limits import MAX_PAPER_SECONDS
from midialign.midi.score import Score

FLOOR_DECIBELS = -80
_NORM_ORDERS = {"max": np.inf, "l1": 1, "l2": 2}
_TEMPI = (30, 300)  # beats a minute that the tracker can follow


class TooLongError(MidialignError):
    """A sound input that is too long for this method."""


@dataclass(frozen=True, eq=False)
class Spectra:
    """All that any of the paper's systems needs from a pair."""

    midi: np.ndarray  # constant-Q magnitudes, shaped (frames, 48)
    audio: np.ndarray
    midi_beats: np.ndarray  # seconds; both are empty unless beats were asked for
    audio_beats: np.ndarray

    @classmethod
    def of(
        cls, recording: Recording, score: Score, *, beats: bool, soundfont: PathLike | None = None
    ) -> "Spectra":
        """The spectra of a recording at RATE, and of the score's synthesis."""
        check_length(recording.name, recording.duration)
        check_length(score.name, score.duration)
        spectra = cqt(synthesize(score, RATE, soundfont=soundfont)), cqt(recording.samples)
        return cls(*spectra, *(beat_times(recording, score) if beats else (np.zeros(0), np.zeros(0))))


def check_length(name: str, seconds: float) -> None:
    if seconds > MAX_PAPER_SECONDS:
        raise TooLongError(
            f"{name} lasts {seconds / 60:.1f} minutes; the paper's method takes at most "
            f"{MAX_PAPER_SECONDS // 60}, since it compares every frame with every other"
        )


def beat_times(recording: Recording, score: Score) -> tuple[np.ndarray, np.ndarray]:
    """The beats of the score, and those tracked in the recording at about the score's tempo."""
    tempo = float(np.clip(60 / np.median(np.diff(score.beats.times)), *_TEMPI))
    samples = np.pad(recording.samples, (0, max(0, RATE - len(recording.samples))))
    return score.beats.times, np.asarray(_beat_tracker()(y=samples, bpm=tempo)[1], float)


@cache
def _beat_tracker() -> Callable[..., Any]:
    """Compiled under a lock. If two processes write librosa's numba cache at once, it crashes ever after."""
    from filelock import FileLock

    librosa = import_extra("librosa", "lab", "beat tracking")
    name = zlib.crc32(os.fsencode(Path("~").expanduser()))
    with FileLock(Path(tempfile.gettempdir(), f"midialign-librosa-{name:08x}.lock")):
        track = partial(librosa.beat.beat_track, sr=RATE, trim=False, units="time")
        track(y=np.random.default_rng(0).random(2 * RATE, np.float32), bpm=120.0)
    return track


def decibels(magnitudes: np.ndarray) -> np.ndarray:
    """The paper's logarithm: ten times that of the magnitude, below the peak. Silence lies on the floor."""
    shares = magnitudes / (magnitudes.max() or 1)
    return 10 * np.log10(np.maximum(shares, 10 ** (FLOOR_DECIBELS / 10)), dtype=np.float64)


def frames_of(
    magnitudes: np.ndarray, beats: np.ndarray, settings: PaperSettings
) -> tuple[np.ndarray, np.ndarray]:
    """One side's frames, shaped (frames, bins), and the time of each."""
    frames, times = magnitudes, np.arange(len(magnitudes)) * FRAME_SECONDS
    if settings.feature == "chroma":
        frames = frames.reshape(len(frames), -1, 12).sum(axis=1)
    if settings.beat_synchronous:
        times = np.r_[0, beats[beats <= times[-1]]]
        firsts, kept = np.unique(np.round(times / FRAME_SECONDS).astype(int), return_index=True)
        frames = np.add.reduceat(frames, firsts) / np.diff(firsts, append=len(frames))[:, None]
        times = times[kept]
    frames = decibels(frames)
    if settings.norm != "none":
        frames = unit_frames(frames, _NORM_ORDERS[settings.norm])
    if settings.z_score:
        spread = frames.std(axis=0)
        frames = (frames - frames.mean(axis=0)) / np.where(spread > 1e-9, spread, np.inf)
    return frames, times
