"""The coarse pass: which passages of the score are played, in what order, and roughly when."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from midialign.alignment.constraints import Constraints
from midialign.alignment.default.coarse_costs import score_limits, transition_costs
from midialign.alignment.default.coarse_path import CoarsePath
from midialign.alignment.default.emissions import recording_frames, score_frames, standardized
from midialign.alignment.default.hypotheses import (
    ROUGH_FRAMES,
    Hypothesis,
    likely_hypotheses,
    likely_key_changes,
)
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.viterbi import NOWHERE, Path, best_path
from midialign.features.grid import FRAME_SECONDS
from midialign.features.smoothing import moving_mean, rising, smoothed
from midialign.features.templates import Templates
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap, main_transposition

_BLOCK_ROWS = 128  # of emissions at a time, which stay in the processor's cache
_MOST_CELLS = 25e6  # past this, a coarser pass goes first, and the path keeps to a band around its path
_BAND_SECONDS = 45.0  # the half width of that band
_CLEAR_SCORE, _CLEAR_SECONDS = 1.0, 12.0  # around one segment with this mean score, a narrow band will do
_AVOIDED_SECONDS = 1.5  # of the score, around a place that is already known
_SMOOTHING_SECONDS = 0.4  # evens out the path's whole steps
_SHORTEST_ROWS = 4  # of a segment
_REST_SECONDS, _REST_WEIGHT = 0.5, 0.3  # this far from any note the score fits all thin music, so counts less


class CoarsePass:
    """Decodes a recording against a score. It keeps what several hypotheses can share."""

    def __init__(
        self,
        likelihoods: Likelihoods,
        settings: Settings,
        constraints: Constraints,
        start: tuple[Segment, float] | None = None,
    ) -> None:
        """`start` is a path that is nearly right, and the half width of the band around it."""
        self.likelihoods, self.settings, self.constraints = likelihoods, settings, constraints
        self.start = start
        self._frames: dict[int, np.ndarray] = {}

    def rough_paths(self, templates: Templates) -> list[CoarsePath]:
        """One for each likely transposition and tempo."""
        allowed = self.constraints.transpositions(self.likelihoods.tuning_cents)
        speed = self.start and 1 / self.start[0].pace
        likely = likely_hypotheses(
            self.likelihoods,
            self._pooled(ROUGH_FRAMES),
            templates,
            self.settings,
            allowed,
            speed,
            self.constraints.any_tempo,
        )
        return [self.decode(templates, hypothesis, ROUGH_FRAMES) for hypothesis in likely]

    def with_key_changes(self, templates: Templates, rough: CoarsePath) -> CoarsePath:
        """The rough path again, with other transpositions where they fit better."""
        if self.start or self.constraints.transposition is not None:
            return rough
        heard, hypothesis = self._pooled(ROUGH_FRAMES), rough.hypothesis
        others = likely_key_changes(heard, rough.is_doubted(), templates, hypothesis, self.settings)
        if not others:
            return rough
        path = self.decode(templates, replace(hypothesis, key_changes=others), ROUGH_FRAMES)
        main = main_transposition(path.segments)
        used = tuple(sorted({each.transposition for each in path.segments} - {main}))
        return (
            replace(path, hypothesis=replace(hypothesis, transposition=main, key_changes=used))
            if path.segments
            else rough
        )

    def decode(
        self,
        templates: Templates,
        hypothesis: Hypothesis,
        frames: int,
        rough: CoarsePath | None = None,
        avoided: TimeMap = (),
    ) -> CoarsePath:
        """The best path, in steps of `frames` of the network's frames. A clear `rough` one saves work.

        The path keeps away from the segments that are `avoided`.
        """
        settings, step = self.settings, frames * FRAME_SECONDS
        rolls = [
            score_frames(templates.transposed(semitones), step * hypothesis.speed, settings)
            for semitones in hypothesis.transpositions
        ]
        rests = moving_mean(rolls[0].sum(axis=0), round(_REST_SECONDS / step)) < 1e-4
        heard, written = standardized(self._pooled(frames), rolls, step, settings)
        times, columns = np.arange(len(heard)) * step, written.shape[2]
        given = templates, rough, self.likelihoods, settings, self.constraints
        null_scores, ceilings = score_limits(times, *given)
        centres, width = self._band(templates, hypothesis, frames, times, None if avoided else rough)
        lows, highs = (np.array([centres - width, centres + width]) / step / hypothesis.speed).clip(
            0, columns - 1
        )

        def blocks() -> Iterator[tuple[int, np.ndarray]]:
            for first in range(0, len(times), _BLOCK_ROWS):
                block = slice(first, first + _BLOCK_ROWS)
                low, high = int(lows[block].min()), int(highs[block].max()) + 1
                scores = heard[block] @ written[..., low:high]
                scores -= null_scores[block]
                np.clip(scores, -settings.worst_fit, ceilings[block], out=scores)
                scores[..., np.flatnonzero(rests[low:high])] *= _REST_WEIGHT
                if self.start:  # elsewhere the band only saves work, and a block's corners may be used
                    here = np.arange(low, high)
                    scores[:, (here < lows[block, None]) | (here > highs[block, None])] = -settings.worst_fit
                for segment in avoided:
                    distances = np.arange(low, high) * step * hypothesis.speed - segment.to_first(
                        times[block, None]
                    )
                    scores[:, np.abs(distances) < _AVOIDED_SECONDS] = -settings.worst_fit
                yield low, scores

        path = best_path(blocks(), transition_costs((len(times), columns), step, hypothesis, *given))
        scores = np.einsum("rk,rk->r", heard, written[path.layers, :, path.columns]) * (
            path.columns != NOWHERE
        )
        mean = path.score / len(scores) + hypothesis.log_prior
        return CoarsePath(
            hypothesis, _segments(path, step, hypothesis), mean, templates.ends.max(), step, scores
        )

    def _pooled(self, frames: int) -> np.ndarray:
        if frames not in self._frames:
            self._frames[frames] = recording_frames(self.likelihoods, frames, self.settings)
        return self._frames[frames]

    def _band(
        self,
        templates: Templates,
        hypothesis: Hypothesis,
        frames: int,
        times: np.ndarray,
        rough: CoarsePath | None,
    ) -> tuple[np.ndarray, float]:
        """For each of these recording `times`, a time in the score, and how far from it the path may go."""
        step = frames * FRAME_SECONDS
        if self.start:
            return self.start[0].to_first(times), self.start[1] + step
        if rough and len(rough.segments) == 1 and rough.score > _CLEAR_SCORE:
            return rough.segments[0].to_first(times), _CLEAR_SECONDS
        length = templates.ends.max()
        cells = len(times) * length / hypothesis.speed / step
        if cells > _MOST_CELLS and length > 4 * _BAND_SECONDS:
            coarser = self.decode(templates, hypothesis, frames * int(np.sqrt(cells / _MOST_CELLS) + 1))
            if coarser.segments:
                knots = np.hstack([[each.second_times, each.first_times] for each in coarser.segments])
                return np.interp(times, *knots), _BAND_SECONDS
            return times * hypothesis.speed, _BAND_SECONDS
        return times, np.inf


def _segments(path: Path, step: float, hypothesis: Hypothesis) -> list[Segment]:
    segments = []
    for rows in np.split(np.arange(len(path.columns)), np.flatnonzero(path.entered)):
        rows = rows[path.columns[rows] != NOWHERE]
        if len(rows) >= _SHORTEST_ROWS:
            columns = smoothed(path.columns[rows] - rows, _SMOOTHING_SECONDS / step) + rows
            midi_times = rising(columns, 0.01) * step * hypothesis.speed
            segment = Segment.through(
                midi_times, rows * step, hypothesis.transpositions[path.layers[rows[0]]]
            )
            segments.append(segment.between(segment.start - step, segment.stop + step))
    return segments
