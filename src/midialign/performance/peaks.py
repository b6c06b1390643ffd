"""Where the first network hears a pitch start."""

import numpy as np

from midialign.features.grid import LOWEST_PITCH, PITCHES

_LEAST_LOGIT = -3.5


def peaks_of(onsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pitches and onset frames of the local maxima of Activations.onsets, however faint."""
    logits = onsets[:PITCHES]
    bins, frames = np.nonzero(logits[:, 2:-2] > _LEAST_LOGIT)
    is_peak = logits[bins[:, None], frames[:, None] + np.arange(5)].argmax(axis=1) == 2
    return bins[is_peak] + LOWEST_PITCH, frames[is_peak] + 2
