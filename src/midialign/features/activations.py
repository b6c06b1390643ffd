"""All that the default aligner needs of a recording."""

import logging
from dataclasses import dataclass, field

import numpy as np

from midialign.audio.decode import Audio, Origin, as_recording
from midialign.compiled import one_thread
from midialign.features.grid import FRAME_SECONDS, OVERSAMPLING, RATE
from midialign.features.network import shipped_weights, transcribe
from midialign.features.spectra import spectra_of
from midialign.features.tuning import tuning_of

__all__ = ["RATE", "Activations", "analyse", "sound_of"]

_LONG_SECONDS = 1200  # a recording that takes long enough to deserve word of progress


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


def sound_of(audio: Audio | Activations) -> Audio:
    """The recording itself, also if it was given as its analysis."""
    return (audio.origin.audio or audio.origin.name) if isinstance(audio, Activations) else audio


@one_thread()
def analyse(audio: Audio | Activations) -> Activations:
    """Run the network on a recording, once for any number of alignments."""
    if isinstance(audio, Activations):
        return audio
    recording = as_recording(audio, RATE)
    if recording.duration > _LONG_SECONDS:
        logging.getLogger("midialign").info("Analysing %s", recording.name)
    tuning = tuning_of(recording.samples)
    tones, onsets = transcribe(spectra_of(recording.samples, tuning), shipped_weights())
    sounding = recording.sounding_times()
    return Activations(tones, onsets, 100 * tuning, recording.duration, sounding, recording.origin)
