"""When each key comes up.

A key that comes up at t damps its note at t, unless the pedal is down. Then the note is damped later or
never, and the sound says only that the key came up no later. So, with LR the likelihood ratio of damping,

    P(t) ~ prior(t) * ((1 - pedal) * LR(t) + pedal * (mean of LR after t + a constant))

The prior is log-normal around the written length. The share of pedalled notes and the prior's centre, which
is the player's articulation, are learned from the notes nearby.
"""

import numpy as np

from midialign.features.grid import ONSET_FRAME_SECONDS, OVERSAMPLING
from midialign.features.smoothing import moving_mean
from midialign.performance.networks import outputs
from midialign.performance.patches import Planes

_BASE_LOGIT = -4.5  # at which the network's output says nothing either way
# How far past its written end a note is followed.
_LONGEST_SHARE, _LONGEST_EXTRA, _LONGEST_SECONDS = (1.5, 0.4, 8.0)
_SHORTEST_SECONDS = 0.025
_USUAL_SECONDS, _LENGTH_POWER, _USUAL_SHARE = 0.15, 0.8, 0.84  # long notes are held for less of their length
_SPREAD, _LEGATO_SHARE, _LEGATO_SECONDS = 0.55, 0.3, 0.03
_NEVER, _LATER_FRAMES = 0.3, 40
_NEIGHBOURS, _ROUNDS, _PRIOR_NOTES = 12, 3, 0.6
_TOLERANCE_SHARE, _TOLERANCE_SECONDS = 0.2, 0.05


def lengths_of(
    planes: Planes, pitches: np.ndarray, starts: np.ndarray, written: np.ndarray, room: np.ndarray
) -> np.ndarray:
    """Seconds for which keys are held, for notes in the order played.

    `room` is until each is struck again.
    """
    longest = np.minimum(np.minimum(_LONGEST_SHARE * written + _LONGEST_EXTRA, room), _LONGEST_SECONDS)
    steps = (longest / ONSET_FRAME_SECONDS / OVERSAMPLING).astype(int) + 1
    owners, firsts = np.repeat(np.arange(len(starts)), steps), np.cumsum(steps) - steps
    onsets = np.rint(starts / ONSET_FRAME_SECONDS).astype(int)[owners]
    frames = onsets + 1 + OVERSAMPLING * (np.arange(len(owners)) - firsts[owners])
    logits = outputs("release", planes.release_inputs, pitches[owners], frames, onsets).T.ravel()

    owners, firsts = np.repeat(owners, OVERSAMPLING), firsts * OVERSAMPLING
    lengths = (frames[:, None] + np.arange(OVERSAMPLING)).ravel() * ONSET_FRAME_SECONDS - starts[owners]
    allowed, lengths = (lengths > _SHORTEST_SECONDS) & (lengths < room[owners]), lengths.clip(1e-3)
    damped = np.exp(logits - _BASE_LOGIT)
    sums = np.cumsum(damped)
    later = (sums[firsts + steps * OVERSAMPLING - 1][owners] - sums) / _LATER_FRAMES + _NEVER

    usual = np.log(_USUAL_SHARE * _USUAL_SECONDS) + _LENGTH_POWER * np.log(
        written.clip(0.03) / _USUAL_SECONDS
    )
    misses = (lengths - written[owners]) / (_LEGATO_SECONDS + 0.05 * written[owners])
    legato = _LEGATO_SHARE * np.exp(-0.5 * misses**2) / (_LEGATO_SECONDS + 0.05 * written[owners])
    logs, shifts, pedal = np.log(lengths) - usual[owners], np.zeros(len(starts)), np.full(len(starts), 0.5)
    for _ in range(_ROUNDS):
        detached = np.exp(-0.5 * ((logs - shifts[owners]) / _SPREAD) ** 2) / (_SPREAD * lengths)
        prior = ((1 - _LEGATO_SHARE) * detached + legato) * allowed + 1e-9
        heard = prior * (1 - pedal[owners]) * damped
        posterior = heard + prior * pedal[owners] * later
        totals = np.add.reduceat(posterior, firsts)
        clear = np.add.reduceat(heard, firsts) / totals
        pedal = (1 - moving_mean(clear, _NEIGHBOURS)).clip(0.05, 0.95)
        pulls = moving_mean(np.add.reduceat(heard * logs, firsts) / totals, _NEIGHBOURS)
        shifts = pulls / (moving_mean(clear, _NEIGHBOURS) + _PRIOR_NOTES / _NEIGHBOURS)
    return lengths[_likeliest(posterior, lengths, owners, firsts)]


def _likeliest(
    posterior: np.ndarray, lengths: np.ndarray, owners: np.ndarray, firsts: np.ndarray
) -> np.ndarray:
    """For each note, the row with the most probability near it, where near grows with the length."""
    rows, sums = (
        np.arange(len(owners)),
        np.r_[0, np.cumsum(posterior / np.add.reduceat(posterior, firsts)[owners])],
    )
    reach = (np.maximum(_TOLERANCE_SHARE * lengths, _TOLERANCE_SECONDS) / ONSET_FRAME_SECONDS).astype(int)
    low, high = firsts[owners], np.r_[firsts[1:], len(rows)][owners]
    masses = sum(
        weight * (sums[np.minimum(rows + each + 1, high)] - sums[np.maximum(rows - each, low)])
        for weight, each in ((1.0, reach - 1), (0.3, 1))
    )
    best = np.flatnonzero(masses == np.maximum.reduceat(masses, firsts)[owners])
    return best[np.searchsorted(best, firsts)]
