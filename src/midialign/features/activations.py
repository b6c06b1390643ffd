"""All that the default aligner needs of a recording."""

from dataclasses import dataclass

import numpy as np

from midialign.audio.decode import Recording
from midialign.features.grid import FRAME_SECONDS, RATE, TICKS
from midialign.features.network import transcribe
from midialign.features.spectra import spectra_of, tuning_of

__all__ = ["RATE", "Activations", "analyse"]


@dataclass(frozen=True, eq=False)
class Activations:
    """What seems to be played when, as log odds on the axes of features/grid.py. Time is the last axis."""

    tones: np.ndarray  # (PITCHES, frames): the pitch sounds
    onsets: np.ndarray  # (ONSET_COLUMNS, frames * TICKS): the pitch or drum starts
    tuning_cents: float
    duration: float
    sounding: np.ndarray  # see Recording.sounding_times

    def between(self, first: int, stop: int) -> "Activations":
        """Only these frames, with time counted from the first."""
        start = first * FRAME_SECONDS
        duration, sounding = min(stop * FRAME_SECONDS, self.duration) - start, self.sounding - start
        tones, onsets = self.tones[:, first:stop], self.onsets[:, first * TICKS : stop * TICKS]
        return Activations(
            tones, onsets, self.tuning_cents, duration, sounding[(sounding >= 0) & (sounding < duration)]
        )


def analyse(recording: Recording) -> Activations:
    """Transcribe a recording, which must be at RATE."""
    tuning = tuning_of(recording.samples)
    tones, onsets = transcribe(spectra_of(recording.samples, tuning))
    return Activations(tones, onsets, 100 * tuning, recording.duration, recording.sounding_times())
