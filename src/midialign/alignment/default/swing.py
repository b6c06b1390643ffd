"""Swing: the off-beats of a score are played later or earlier than written, by the same share of each beat.

It is found after one round of the fine pass, and applied to the score, so that the tempo is smooth again.
"""

from dataclasses import dataclass, replace

import numpy as np

from midialign.alignment.default.fine import Refined
from midialign.features.grid import ONSET_FRAME_SECONDS
from midialign.features.smoothing import moving_mean
from midialign.features.templates import Templates
from midialign.midi.timing import Beats
from midialign.timeline.segment import Segment

# Quarter notes in a pair of notes, and the share of it at which the second is written.
_PAIRS = ((1.0, 1 / 2), (0.5, 1 / 2), (1.0, 2 / 3), (1.0, 3 / 4))
_PLAYED_SHARES = np.arange(0.5, 0.78, 1 / 48)
_WRITTEN_TOLERANCE = 0.035  # of a pair
_FEWEST_PAIRS, _MOST_PAIRS = 12, 300
_SHIFT_SECONDS = 0.13  # by which the first round may have moved a whole pair to fit its off-beat
_LEAST_SWING_SECONDS = 0.03
_LEAST_GAIN, _LEAST_TOTAL_GAIN = 0.35, 15.0  # in log-likelihood, for a pair and for all
_LEAST_LEAD = 0.5  # over the written share, against the lead over the worst
_SECTION_PAIRS = 8  # to each side; where these are played as written, so is the pair
_EPSILON = 1e-9


@dataclass(frozen=True, eq=False)
class Swing:
    """A map from the score's time as written to its time as swung. Beats stay where they are."""

    written: np.ndarray
    swung: np.ndarray

    def templates(self, templates: Templates) -> Templates:
        return replace(templates, starts=self._forward(templates.starts), ends=self._forward(templates.ends))

    def applied(self, segment: Segment) -> Segment:
        """A segment that knows no swing, for the swung score: only its beats are kept."""
        beats = self.written[(self.written == self.swung) & segment.holds(self.written)]
        knots = np.unique(np.r_[segment.start, beats, segment.stop])
        return replace(segment.resampled(knots), first_times=self._forward(knots))

    def undone(self, segment: Segment) -> Segment:
        """A segment of the swung score, for the written one."""
        knots = self.swung[segment.holds(self.swung)]
        after = np.searchsorted(segment.first_times, knots).clip(1)
        room = np.minimum(segment.first_times[after] - knots, knots - segment.first_times[after - 1])
        segment = segment.resampled(np.union1d(segment.first_times, knots[room > _LEAST_SWING_SECONDS]))
        shifts = np.interp(segment.first_times, self.swung, self.written - self.swung)
        return replace(segment, first_times=segment.first_times + shifts - _EPSILON)

    def _forward(self, times: np.ndarray) -> np.ndarray:
        return times + np.interp(times, self.written, self.swung - self.written)


def swing_of(refined: list[Refined], beats: Beats) -> Swing | None:
    """The swing that explains the attacks best, if one does so clearly better than none."""
    found = [_best_swing(refined, beats, *pair) for pair in _PAIRS] if refined else []
    gain, swing = max(found, key=lambda each: each[0], default=(0.0, None))
    return swing if gain > _LEAST_TOTAL_GAIN else None


def _best_swing(
    refined: list[Refined], beats: Beats, quarters: float, share: float
) -> tuple[float, Swing | None]:
    edges = np.interp(np.arange(0, beats.quarters[-1] + _EPSILON, quarters), beats.quarters, beats.times)
    shares = np.r_[share, _PLAYED_SHARES]
    pairs, fits, lengths = map(
        np.concatenate, zip(*(_pair_fits(each, edges, shares) for each in refined), strict=True)
    )
    if len(pairs) < _FEWEST_PAIRS:
        return 0.0, None
    order = np.argsort(pairs, kind="stable")
    pairs, fits = pairs[order], fits[order]
    is_straight = np.abs(shares - share) * np.median(lengths) < _LEAST_SWING_SECONDS
    gains = (fits - fits[:, [np.where(is_straight, fits.sum(axis=0), -np.inf).argmax()]]).T
    swings = moving_mean(gains, _SECTION_PAIRS) > _LEAST_GAIN
    totals = np.where(is_straight, 0, ((gains - _LEAST_GAIN) * swings).sum(axis=1))
    best = totals.argmax()
    # As written, the off-beats must fit little better than at the worst place.
    if gains[best].mean() < _LEAST_LEAD * np.ptp(gains.mean(axis=1)):
        return 0.0, None
    is_swung = np.interp(np.arange(len(edges) - 1), pairs, moving_mean(gains[best], _SECTION_PAIRS)) > 0
    written, swung = (
        np.r_[np.c_[edges[:-1], edges[:-1] + np.diff(edges) * each].ravel(), edges[-1]]
        for each in (share, np.where(is_swung, shares[best], share))
    )
    return float(totals[best]), Swing(written, swung)


def _pair_fits(
    refined: Refined, edges: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs that have an onset at `shares[0]`, how they fit with it at each share, and their seconds."""
    onsets = refined.onsets
    places = np.interp(onsets.midi_times, edges, np.arange(len(edges)))
    beat_rows = np.flatnonzero(np.abs(places - np.rint(places)) < _WRITTEN_TOLERANCE)
    row_of_edge = np.full(len(edges) + 1, -1)
    row_of_edge[np.rint(places[beat_rows]).astype(int)] = beat_rows
    rows = np.flatnonzero(np.abs(places % 1 - shares[0]) < _WRITTEN_TOLERANCE)
    rows = rows[
        (row_of_edge[places[rows].astype(int)] >= 0) & (row_of_edge[places[rows].astype(int) + 1] >= 0)
    ]
    # Another onset in the pair would explain an attack that swing might be taken for.
    others = np.abs(places % 1 - 0.5) < 0.5 - 2 * _WRITTEN_TOLERANCE
    others &= np.abs(places % 1 - shares[0]) > 2 * _WRITTEN_TOLERANCE
    rows = rows[~np.isin(places[rows].astype(int), places[others].astype(int))]
    rows = rows[:: len(rows) // _MOST_PAIRS + 1]
    pairs = places[rows].astype(int)
    before, after = row_of_edge[pairs], row_of_edge[pairs + 1]
    lengths = refined.times[after] - refined.times[before]
    shifts = np.arange(-_SHIFT_SECONDS, _SHIFT_SECONDS, ONSET_FRAME_SECONDS)
    outer = np.add(
        *(onsets.attacks_at(each[:, None], refined.times[each, None] + shifts) for each in (before, after))
    )
    times = (refined.times[before, None] + lengths[:, None] * shares)[..., None] + shifts
    inner = onsets.attacks_at(rows[:, None, None], times)
    return pairs, np.log(np.exp(outer[:, None] + inner, dtype=float).sum(axis=2)), lengths
