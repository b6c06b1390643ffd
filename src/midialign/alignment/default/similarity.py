"""The score's side of the coarse comparison."""

import numpy as np

from midialign.alignment.default.settings import Settings
from midialign.features.grid import ANY_ONSET, PITCHES
from midialign.features.roll import Voices, roll_of

_DENSITY_STEPS = 9


def expected_roll(voices: Voices, step: float, settings: Settings) -> np.ndarray:
    """A roll whose product with pooled evidence says how well two moments fit."""
    roll = roll_of(voices, step)
    roll[PITCHES : 2 * PITCHES] *= settings.onset_weight
    roll[2 * PITCHES : PITCHES + ANY_ONSET] *= settings.drum_weight
    roll[PITCHES + ANY_ONSET] *= settings.pulse_weight
    # Notes that sound together are not independent witnesses, so thick passages are scaled down.
    density = roll.sum(axis=0)
    near = np.convolve(np.pad(density, _DENSITY_STEPS // 2), np.ones(_DENSITY_STEPS) / _DENSITY_STEPS, "valid")
    roll *= ((near + 0.2 * density.mean() + 1e-6) ** -settings.density_power).astype(np.float32)
    return roll
