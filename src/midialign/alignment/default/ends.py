"""The first and last onsets of a piece, which are in free rhythm: a pickup, a ritardando, a late chord.

Each may lie on any of its likeliest attacks, seconds away. A Viterbi pass chooses among those, at a cost for
each interval that is not as long as the tempo before makes it, and for each attack that is passed over.
"""

import numpy as np

from midialign.alignment.default.fine import FinePass
from midialign.features.grid import FRAME_SECONDS, ONSET_FRAME_SECONDS
from midialign.features.templates import Templates
from midialign.timeline.segment import Segment

_FREE_ONSETS, _MOST_LEFT_OUT = 8, 12  # inside the segment, and between it and the end of the piece
_REACH_SECONDS, _CANDIDATES = 8.0, 24
_SLOWER, _FASTER = 0.45, 0.2  # scales of a Student t, on the log of an interval against the expected one
_TAIL = 1.5  # its exponent
_PASSED_COST = 0.35  # in log-likelihood, for an attack between two onsets
_MOVE_COST, _STEADY_MOVE_COST = 1.5, 4.0  # for leaving the fine pass's time
_EPSILON = 1e-4


def with_free_end(
    segment: Segment, outward: int, templates: Templates, fine: FinePass, steady: bool
) -> Segment:
    """With its last onsets placed anew, or for `outward` -1 its first, if the piece ends there."""
    order, bound = slice(None, None, outward), segment.stop if outward > 0 else segment.start
    starts = np.unique(templates.between(segment.start, segment.stop).starts.round(2))[order]
    beyond = np.unique(templates.starts[outward * (templates.starts - bound) > 0].round(2))
    if len(beyond) > _MOST_LEFT_OUT or len(starts) < 3:
        return segment
    inner = starts[max(len(starts) - _FREE_ONSETS - 1, 1)] - outward * 0.005
    notes = templates.between(*sorted([inner, outward * np.inf])).transposed(segment.transposition)
    settled = segment.between(*sorted([segment.start if outward > 0 else segment.stop, inner]))
    onsets = fine.onsets(notes, segment, _REACH_SECONDS)

    attacks = onsets.attacks
    peaks = np.where(
        (attacks >= np.roll(attacks, 1, 1)) & (attacks > np.roll(attacks, -1, 1)), attacks, -np.inf
    )
    columns = np.c_[np.full(len(attacks), attacks.shape[1] // 2), np.argsort(-peaks, axis=1)[:, :_CANDIDATES]]
    times = (onsets.frames[:, None] + onsets.offsets[columns]) * ONSET_FRAME_SECONDS
    fits = np.take_along_axis(attacks, columns, axis=1).astype(float) + fine.settings.edge_benefit
    fits[:, 1:] -= _STEADY_MOVE_COST if steady else _MOVE_COST
    fits[(times < -ONSET_FRAME_SECONDS) | (times > fine.likelihoods.duration)] = -np.inf
    passed = np.cumsum(fine.likelihoods.attacks).take((times / FRAME_SECONDS).astype(int) - 2, mode="clip")
    expected = np.abs(np.diff(settled.to_second(onsets.midi_times[order])))
    inside = int(segment.holds(onsets.midi_times).sum())
    chosen = _best_attacks(outward * times[order], fits[order], outward * passed[order], expected, inside)
    if not chosen.any() and len(chosen) == inside:
        return segment

    rows = np.arange(len(times))[order][: len(chosen)]
    placed = np.where(chosen == 0, onsets.audio_times[rows], times[rows, chosen])
    first, second = (
        np.r_[old[order][:-1], new][order]
        for old, new in ((settled.first_times, onsets.midi_times[rows]), (settled.second_times, placed))
    )
    outermost = notes.starts[onsets.of_note == rows[-1]][order][-1] + outward * _EPSILON
    span = sorted([outermost, settled.first_times[order][0]])
    return Segment.through(first, second, segment.transposition).between(*span)


def _best_attacks(
    times: np.ndarray, fits: np.ndarray, passed: np.ndarray, expected: np.ndarray, fewest: int
) -> np.ndarray:
    """A column for each of at least the `fewest` first rows. The first row stays in column 0.

    `passed` counts the attacks before each time.
    """
    totals, sources = [np.where(np.arange(times.shape[1]) == 0, 0.0, -np.inf)], []
    for row, interval in enumerate(expected, 1):
        played = times[row] - times[row - 1, :, None]
        stretch = np.log((np.maximum(played, 0) + 0.03) / (interval + 0.03))
        costs = _TAIL * np.log1p((stretch / np.where(stretch > 0, _SLOWER, _FASTER)) ** 2)
        costs += (
            _PASSED_COST
            * np.maximum(passed[row] - passed[row - 1, :, None] - 1, 0)
            * (1 - np.exp(-stretch.clip(0)))
        )
        ways = np.where(played > 0, totals[-1][:, None] - costs, -np.inf)
        sources.append(ways.argmax(axis=0))
        totals.append(ways.max(axis=0) + fits[row])
    best = np.max(totals, axis=1)
    last = max(fewest - 1, 0) + int(best[max(fewest - 1, 0) :].argmax())
    if not np.isfinite(best[last]):
        return np.zeros(fewest, int)
    chosen = [int(totals[last].argmax())]
    for source in reversed(sources[:last]):
        chosen.append(int(source[chosen[-1]]))
    return np.array(chosen[::-1])
