"""All that the default aligner needs of a recording."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from midialign.audio.decode import Audio, Origin, Recording, as_recording, origin_of, performed_score
from midialign.compiled import one_thread
from midialign.features.grid import (
    ANY_ONSET,
    FRAME_SECONDS,
    HOP,
    ONSET_BINS,
    ONSET_FRAME_SECONDS,
    OVERSAMPLING,
    PITCHES,
    RATE,
)
from midialign.features.network import shipped_weights, transcribe
from midialign.features.spectra import Spectra, spectra_of
from midialign.features.templates import Templates, roll_of
from midialign.features.tuning import tuning_of
from midialign.midi.score import Score

__all__ = ["RATE", "Activations", "analyse", "sound_of"]

_LONG_SECONDS = 1200  # a recording that takes long enough to deserve word of progress
# Logits for a MIDI performance, about as the network gives them for a clear piano.
_HEARD, _UNHEARD_TONE, _UNHEARD_ONSET, _ONSET_FALL = 1.5, -6.0, -8.0, 1.8
_RING_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Activations:
    """The network's output, as logits on the axes of features/grid.py. Time is the last axis."""

    tones: np.ndarray  # (PITCHES, frames): the pitch sounds
    onsets: np.ndarray  # (ONSET_BINS, frames * OVERSAMPLING): the pitch or drum starts
    tuning_cents: np.ndarray  # (frames,), against A = 440 Hz
    duration: float
    sounding: np.ndarray  # see Recording.sounding_times
    origin: Origin = field(default_factory=lambda: Origin("the recording"))

    def between(self, first: int, stop: int) -> "Activations":
        """Only these frames, with time counted from the first."""
        start = first * FRAME_SECONDS
        duration, sounding = min(stop * FRAME_SECONDS, self.duration) - start, self.sounding - start
        tones, onsets = self.tones[:, first:stop], self.onsets[:, first * OVERSAMPLING : stop * OVERSAMPLING]
        sounding = sounding[(sounding >= 0) & (sounding < duration)]
        return Activations(tones, onsets, self.tuning_cents[first:stop], duration, sounding, self.origin)


def sound_of(audio: "Audio | Activations") -> Audio:
    """The recording itself, also if it was given as its analysis."""
    return (audio.origin.audio or audio.origin.name) if isinstance(audio, Activations) else audio


@one_thread()
def analyse(audio: "Audio | Activations") -> Activations:
    """Run the network on a recording, once for any number of alignments."""
    if isinstance(audio, Activations):
        return audio
    if take := performed_score(audio):
        return _of_notes(take, audio)
    return spectra_and_activations(as_recording(audio, RATE))[1]


def spectra_and_activations(
    recording: Recording, cents_at: Callable[[np.ndarray], np.ndarray] | None = None
) -> tuple[Spectra, Activations]:
    """`cents_at` gives the tuning at times of the recording, if that is known already."""
    if recording.duration > _LONG_SECONDS:
        logging.getLogger("midialign").info("Analysing %s", recording.name)
    times = np.arange(len(recording.samples) // HOP + 1) * FRAME_SECONDS
    tuning = cents_at(times) / 100 if cents_at else tuning_of(recording.samples)
    spectra = spectra_of(recording.samples, tuning)
    tones, onsets = transcribe(spectra, shipped_weights())
    sounding = recording.sounding_times()
    return spectra, Activations(tones, onsets, 100 * tuning, recording.duration, sounding, recording.origin)


def _of_notes(take: Score, audio: Audio) -> Activations:
    """What the network would say of a MIDI performance if it made no mistake. Nothing is synthesized."""
    notes, duration = Templates.of(take.notes), take.duration + _RING_SECONDS
    frames = int(duration / FRAME_SECONDS) + 1
    tones = np.full((PITCHES, frames), _UNHEARD_TONE, np.float32)
    roll = roll_of(notes, FRAME_SECONDS)[:PITCHES, :frames]
    tones[:, : roll.shape[1]] += (_HEARD - _UNHEARD_TONE) * np.sqrt(roll)
    onsets = np.full((ONSET_BINS, frames * OVERSAMPLING), _UNHEARD_ONSET, np.float32)
    exact = notes.starts[:, None] / ONSET_FRAME_SECONDS
    near = (np.rint(exact).astype(int) + np.arange(-5, 6)).clip(0, onsets.shape[1] - 1)
    for bins in (notes.bins[:, None], np.array(ANY_ONSET)):
        np.maximum.at(
            onsets,
            (bins, near),
            (_HEARD - _ONSET_FALL * np.abs(near - exact)).astype(np.float32),
        )
    sounding = np.flatnonzero(roll.any(axis=0))[::2] * FRAME_SECONDS if roll.any() else notes.starts
    return Activations(tones, onsets, np.zeros(frames), duration, sounding, origin_of(take, audio))
