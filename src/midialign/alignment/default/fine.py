"""The fine pass: each onset onto its attack, as far as a steady tempo allows."""

from dataclasses import dataclass, replace

import numpy as np

from midialign.alignment.constraints import Constraints
from midialign.alignment.default.forward_backward import forward_backward
from midialign.alignment.default.kalman import TempoCurve, fit_tempo_curve
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.onsets import Onsets, onsets_of, played_notes
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.steady import steadied, trend_of
from midialign.features.grid import ONSET_FRAME_SECONDS
from midialign.features.smoothing import rising
from midialign.features.templates import Templates
from midialign.timeline.segment import Segment

# An attack is measured under a Gaussian window around the posterior's peak: its reach and deviation in onset
# frames.
_WINDOW_REACH, _WINDOW_DEVIATION = 5, 2.2
_VAGUE_FRAMES = 3.0  # a posterior that is wider than this says little about the time
_LEAST_SCALE = 0.4  # of a transition, in onset frames, since times are rounded to those
_LEAST_PRECISION = 0.03  # of a measurement, in onset frames to the power of -2
_RUBATO_MARGIN = 1.5  # widens the transitions of a piece that is not steady beyond what the last round showed
_FASTEST = 8.0  # seconds of the score in a second of the recording, between two onsets
_SHORTEST_STEADY_SECONDS, _STEADY_REACH_SECONDS = 12.0, 0.6
_SLIP_DEVIATION = 0.03  # seconds, of an onset from the steady curve that it was put back on
# In log-likelihood over the curve's time, and the least distance from it.
_CLEAR_LEAD, _CLEAR_SECONDS = 1.5, 0.03
_EPSILON = 1e-4


@dataclass(frozen=True, eq=False)
class Refined:
    """A segment whose inner knots are its onsets, and the workings that say how sure each is."""

    segment: Segment
    times: np.ndarray  # of the onsets, in the recording
    onsets: Onsets
    posteriors: np.ndarray  # over the onsets' offsets
    curve: TempoCurve
    slipped: np.ndarray  # whether each onset was put back on a steady curve, near which it must stay

    def with_confidences(self, confidences: np.ndarray) -> Segment:
        """The segment from its first note to its last, with a confidence for each onset."""
        starts = self.onsets.notes.starts
        segment = Segment(self.onsets.midi_times, self.times, confidences, self.segment.transposition)
        return segment.between(starts[0], starts[-1] + _EPSILON)


class FinePass:
    def __init__(self, likelihoods: Likelihoods, settings: Settings, constraints: Constraints) -> None:
        self.likelihoods, self.settings, self.constraints = likelihoods, settings, constraints
        self._logs = np.log(likelihoods.tones), np.log(likelihoods.onsets)

    def onsets(self, notes: Templates, segment: Segment, reach_seconds: float) -> Onsets:
        reach = max(round(reach_seconds / ONSET_FRAME_SECONDS), 1)
        return onsets_of(*self._logs, notes, segment, reach, self.settings)

    def is_steady(self, curve: TempoCurve) -> bool:
        return curve.drift <= self.settings.steady_looseness

    def without_slips(self, refined: Refined) -> Refined:
        """In a steady piece a sudden change is likely our own slip, so the next round must find it anew."""
        onsets, times = refined.onsets, refined.times
        if np.ptp(times) > _SHORTEST_STEADY_SECONDS and not self.constraints.anchors_in(refined.segment):
            trend = trend_of(refined.segment)
            steady = steadied(trend, self.onsets(onsets.notes, trend, _STEADY_REACH_SECONDS), times)
            if (slipped := ~np.isnan(steady)).any():
                observed, variances = self._observe(onsets, refined.posteriors)
                observed = np.where(slipped, steady, observed)
                variances = np.where(slipped, _SLIP_DEVIATION**2, variances)
                curve = fit_tempo_curve(onsets.midi_times, observed, variances, refined.curve)
                times = rising(np.where(slipped, steady, times), _EPSILON)
                refined = replace(refined, curve=curve, slipped=slipped)
        if self.is_steady(refined.curve):
            times = rising(refined.curve.smooth_times, _EPSILON)
        return replace(refined, segment=_through(refined.segment, onsets, times), times=times)

    def refine(
        self, templates: Templates, segment: Segment, reach_seconds: float, before: Refined | None
    ) -> Refined:
        """One round. `before` is the round before on this segment, which knows how steady its tempo is."""
        settings = self.settings
        onsets = self.onsets(played_notes(templates, segment), segment, reach_seconds)
        candidates = (onsets.frames[:, None] + onsets.offsets) * ONSET_FRAME_SECONDS
        rounding = onsets.audio_times / ONSET_FRAME_SECONDS - onsets.frames
        slipped = np.zeros(len(candidates), bool)
        if before:
            slipped = np.interp(onsets.midi_times, before.onsets.midi_times, before.slipped, 0, 0) > 0
        posteriors = forward_backward(
            settings.sharpness * (onsets.attacks + onsets.holds)
            - np.outer(slipped, 0.5 * (onsets.offsets * ONSET_FRAME_SECONDS / _SLIP_DEVIATION) ** 2)
            + self.constraints.log_prior(segment, onsets.midi_times, candidates),
            np.diff(onsets.frames, prepend=0),
            np.diff(rounding, prepend=0),
            _LEAST_SCALE + self._transition_scales(onsets, before) / ONSET_FRAME_SECONDS,
        )
        observed, variances = self._observe(onsets, posteriors)
        curve = fit_tempo_curve(onsets.midi_times, observed, variances, before.curve if before else None)
        followed = settings.follow_share * curve.jitter_var / (curve.jitter_var + variances)
        times = curve.times + followed * (observed - curve.times)
        # A clear attack that the curve misses is the player's doing: a fermata, or a note held back.
        rows = np.arange(len(times))
        leads = onsets.attacks_at(rows, observed) - onsets.attacks_at(rows, times)
        is_clear = (
            (leads > _CLEAR_LEAD) & (np.abs(observed - times) > _CLEAR_SECONDS) & (not self.is_steady(curve))
        )
        times = np.where(is_clear | (np.abs(times - onsets.audio_times) > reach_seconds), observed, times)
        times = rising(times, np.diff(onsets.midi_times) / _FASTEST)
        return Refined(_through(segment, onsets, times), times, onsets, posteriors, curve, slipped)

    def _transition_scales(self, onsets: Onsets, before: Refined | None) -> np.ndarray:
        """Seconds by which each onset's offset may well differ from the one before."""
        settings, gaps = self.settings, np.diff(onsets.audio_times, prepend=onsets.audio_times[0])
        loose = settings.looseness * np.sqrt(gaps * (1 + gaps))
        if before is None:
            return loose
        if self.is_steady(before.curve):
            return settings.settled_share * loose
        seen = np.interp(onsets.midi_times, before.onsets.midi_times, before.curve.step_deviations)
        return _RUBATO_MARGIN * np.minimum(loose, settings.settled_share * loose + seen)

    def _observe(self, onsets: Onsets, posteriors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each onset's time and its variance, from its own attack alone, near the posterior's peak."""
        size, offsets = posteriors.shape[1], onsets.offsets.astype(float)
        median = (np.cumsum(posteriors, axis=1) < 0.5).sum(axis=1)
        near = np.clip(median[:, None] + np.arange(-_WINDOW_REACH, _WINDOW_REACH + 1), 0, size - 1)
        local = np.take_along_axis(posteriors, near, axis=1)
        centre = (local * near).sum(axis=1) / local.sum(axis=1)
        logs = self.settings.sharpness * np.take_along_axis(onsets.attacks, near, axis=1)
        logs = logs - 0.5 * ((near - centre[:, None]) / _WINDOW_DEVIATION) ** 2
        shape = np.exp(logs - logs.max(axis=1, keepdims=True))
        shape /= shape.sum(axis=1, keepdims=True)
        mean = (shape * near).sum(axis=1)
        variance = (shape * (near - mean[:, None]) ** 2).sum(axis=1) + 0.05
        # Less the window's own.
        precision = np.maximum(1 / variance - 1 / _WINDOW_DEVIATION**2, _LEAST_PRECISION)
        precision /= 1 + (posteriors @ offsets**2 - (posteriors @ offsets) ** 2) / _VAGUE_FRAMES**2
        variances = (self.settings.onset_noise * ONSET_FRAME_SECONDS) ** 2 / precision
        return (onsets.frames + mean - size // 2) * ONSET_FRAME_SECONDS, variances


def _through(segment: Segment, onsets: Onsets, times: np.ndarray) -> Segment:
    """The same stretch of the score, with its onsets at these times."""
    return Segment.through(onsets.midi_times, times, segment.transposition).between(
        segment.start, segment.stop
    )
