"""Which candidate plays which written note: for each key, the best pairs that keep their order.

A pair gains  log( f(t - expected) * LR / (false_rate + extra_rate * LR) * (1 - m) / m ),  against leaving the
note unplayed and the candidate a false alarm or an extra note. f is Student's t, LR the candidate's
likelihood ratio, and m the prior of a note with no candidate. Each round learns from the last where the
player is against the time map, how evenly each part keeps to that, and how many notes are extra.
"""

from dataclasses import dataclass

import numpy as np

from midialign.compiled import kernel
from midialign.features.presence import MISSING_PRIOR
from midialign.performance.candidates import KEY_SPACING, Candidates

_ROUNDS = 3
_REACH_SECONDS = 2.0
_DEGREES = 2.0  # of freedom
_FIRST_SCALE, _LEAST_SCALE = 0.04, 0.015  # seconds
_GAP_SHARE = 0.03  # of the time to the further neighbouring onset, by which the scale grows in slow music
_FALSE_RATE, _LEAST_EXTRA_RATE = 10.0, 0.02  # a second, on one key
_BUSY_KEYS = 12  # over which the extra notes near a written one are spread
_NEIGHBOURS, _NEIGHBOUR_SECONDS, _MAP_WEIGHT = 8, 0.12, 0.3


@dataclass(frozen=True, eq=False)
class Matching:
    """A value for each written note."""

    partners: np.ndarray  # its candidate, or -1
    log_ratios: np.ndarray  # of the evidence for it, from its partner or else from its best free candidate
    scales: np.ndarray  # seconds by which such a note differs from its neighbours


def match(keys: np.ndarray, starts: np.ndarray, parts: np.ndarray, found: Candidates) -> Matching:
    """For written notes that the map puts at these rising `starts`. No two have the same key and start."""
    order = np.lexsort((starts, keys))
    places = (starts + KEY_SPACING * keys)[order]
    lows, highs = np.searchsorted(found.places, [places - _REACH_SECONDS, places + _REACH_SECONDS])
    bounds = np.r_[0, np.cumsum(highs - lows)]
    notes = np.repeat(order, highs - lows)
    others = np.arange(bounds[-1]) + np.repeat(lows - bounds[:-1], highs - lows)

    slowness = _GAP_SHARE * _gaps(starts)
    expected, scales, extra_rate = starts, _FIRST_SCALE + slowness, _LEAST_EXTRA_RATE
    ratios = np.exp(found.logits[others])
    for _ in range(_ROUNDS):
        widths = np.hypot(scales[notes], found.errors[others])
        misses = (found.starts[others] - expected[notes]) / widths
        densities = 0.35 / widths * (1 + misses**2 / _DEGREES) ** (-(_DEGREES + 1) / 2)
        evidence = np.log(densities * ratios / (_FALSE_RATE + extra_rate * ratios))
        chosen = _best_pairs(
            evidence - np.log(MISSING_PRIOR / (1 - MISSING_PRIOR)), bounds, others, len(found.keys)
        )
        partners = np.full(len(keys), -1)
        partners[notes[chosen]] = others[chosen]

        trust, offsets = np.zeros((2, len(keys)))
        trust[notes[chosen]] = 1 / (1 + 1 / ratios[chosen])
        offsets[notes[chosen]] = found.starts[others[chosen]] - starts[notes[chosen]]
        shifts, spreads = _of_neighbours(starts, offsets, trust)
        expected, scales = starts + shifts, _part_scales(offsets - shifts, trust, parts) + slowness + spreads
        extras = np.count_nonzero(found.logits > 0) - np.count_nonzero(trust > 0.5)
        extra_rate = _LEAST_EXTRA_RATE + extras / (_BUSY_KEYS * (np.ptp(starts) + 1))

    log_ratios, counts = np.full(len(keys), -np.inf), ~np.isin(others, partners)
    counts[chosen] = True
    np.maximum.at(log_ratios, notes[counts], evidence[counts])
    return Matching(partners, log_ratios.clip(-12), scales)


def _gaps(starts: np.ndarray) -> np.ndarray:
    """Seconds from each note's chord to the further of the two beside it, up to two."""
    before, after = np.searchsorted(starts, [starts - 0.03, starts + 0.03])
    padded = np.r_[-np.inf, starts, np.inf]
    return np.minimum(np.maximum(starts - padded[before], padded[after + 1] - starts), 2)


def _of_neighbours(
    starts: np.ndarray, offsets: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted median of the offsets of the other notes near each, and their mean distance from it."""
    near = np.arange(len(starts))[:, None] + np.arange(-_NEIGHBOURS, _NEIGHBOURS + 1)
    inside, near = (near >= 0) & (near < len(starts)), near.clip(0, len(starts) - 1)
    values = offsets[near]
    weights = inside * trust[near] / (1 + np.abs(starts[near] - starts[:, None]) / _NEIGHBOUR_SECONDS) ** 2
    values[:, _NEIGHBOURS], weights[:, _NEIGHBOURS] = 0, _MAP_WEIGHT
    order, rows = values.argsort(axis=1), np.arange(len(starts))[:, None]
    shares = np.cumsum(weights[rows, order], axis=1) / weights.sum(axis=1, keepdims=True)
    medians = values[rows, order][rows[:, 0], (shares < 0.5).sum(axis=1)]
    return medians, (weights * np.abs(values - medians[:, None])).sum(axis=1) / weights.sum(axis=1)


def _part_scales(misses: np.ndarray, trust: np.ndarray, parts: np.ndarray) -> np.ndarray:
    scales = np.zeros(len(parts))
    for part in np.unique(parts):
        own = np.abs(misses[(parts == part) & (trust > 0.5)])
        scales[parts == part] = np.median(np.r_[own, _LEAST_SCALE])
    return scales


@kernel
def _best_pairs(gains: np.ndarray, bounds: np.ndarray, others: np.ndarray, count: int) -> np.ndarray:
    """The pairs with the greatest sum in which both sides rise. Note n has pairs `bounds[n]` to `bounds[n +
    1]`.

    `best[c]` is the last pair of the best chain so far that uses only candidates before c.
    """
    totals, before = np.zeros(len(gains) + 1), np.full(len(gains) + 1, -1)
    best, reached = np.full(count + 1, -1), 0
    for note in range(len(bounds) - 1):
        for pair in range(bounds[note], bounds[note + 1]):
            while reached <= others[pair]:
                best[reached + 1] = best[reached]
                reached += 1
            before[pair] = best[others[pair]]
            totals[pair] = totals[before[pair]] + gains[pair]
        leader = -1
        for pair in range(bounds[note], bounds[note + 1]):
            leader = pair if totals[pair] > totals[leader] else leader
            if totals[leader] > totals[best[others[pair] + 1]]:
                best[others[pair] + 1] = leader
    chosen, pair, size = np.empty(len(bounds), np.int64), best[reached], 0
    while pair >= 0:
        chosen[size], pair, size = pair, before[pair], size + 1
    return chosen[:size]
