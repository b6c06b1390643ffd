"""From the network's estimates of loudness to velocities.

The network hears one note at a time. The whole piece adds what a key's notes have in common, which is the
instrument's or the room's doing, and the level of the passage. The weights were fitted to real pianists.
"""

import numpy as np

from midialign.features.smoothing import moving_mean
from midialign.performance.candidates import Candidates
from midialign.performance.patches import Planes

USUAL_VELOCITY = 64  # a recording's level says nothing of how hard the player struck on the whole
_OWN, _OF_KEY, _OF_PASSAGE, _OF_POWER = 0.85, -1.15, 0.4, 0.043
# The same power takes more force at the ends.
_BY_OCTAVE, _BY_OCTAVE_SQUARED, _MIDDLE_PITCH = (0.064, 0.019, 66)
# Other instruments need not get brighter with force. In General MIDI, power goes with velocity to the fourth.
_OTHERS_OF_PIANO, _OTHERS_OF_POWER = 0.15, 0.1
_NEAR_NOTES, _PASSAGE_NOTES, _NEAR_KEYS, _PRIOR_NOTES = 10, 25, 15, 5


def velocities_of(
    planes: Planes, notes: Candidates, parts: np.ndarray, part_levels: np.ndarray, are_pianos: np.ndarray
) -> np.ndarray:
    """For notes in the order played.

    `part_levels` has the log of each part's usual velocity against the mean.
    """
    levels, powers = np.zeros(len(parts)), planes.log_powers(notes.keys, notes.starts)
    for part in np.unique(parts):
        own = notes.only(rows := parts == part)
        counts = np.bincount(own.keys, minlength=128)
        sums = np.bincount(own.keys, own.loudness - moving_mean(own.loudness, _NEAR_NOTES), 128)
        around, near = (np.convolve(each, np.hanning(_NEAR_KEYS), "same") for each in (sums, counts))
        of_key = ((sums - counts * around / (near + _PRIOR_NOTES)) / (counts + _PRIOR_NOTES))[own.keys]
        octaves = (own.keys - _MIDDLE_PITCH) / 12
        level = (
            _OWN * own.loudness + _OF_KEY * of_key + _OF_PASSAGE * moving_mean(own.loudness, _PASSAGE_NOTES)
        )
        level += _OF_POWER * powers[rows] + _BY_OCTAVE * octaves + _BY_OCTAVE_SQUARED * octaves**2
        if not are_pianos[part]:
            by_octave = np.dot(powers[rows], centred := octaves - octaves.mean()) / (
                np.dot(centred, centred) + 1
            )
            level = _OTHERS_OF_PIANO * level + _OTHERS_OF_POWER * (powers[rows] - by_octave * centred)
        levels[rows] = level - level.mean() + part_levels[part]
    return np.rint(USUAL_VELOCITY * np.exp(levels)).clip(1, 127)
