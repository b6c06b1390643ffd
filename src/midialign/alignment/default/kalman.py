"""The tempo model: a Kalman smoother through the observed onsets.

The state is the recording time x and the pace v, as functions of the score's time. Over an interval h,

    x += h * v + noise of variance timing_var * h,    v += noise of variance tempo_var * h

and an onset is observed at x plus noise of its own variance and `jitter_var`. The three variances are found
by maximum likelihood, so a song played to a click gets a straight line and rubato is followed. Both kinds of
noise are Student t, by reweighting, which forgives stray onsets and sudden changes.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from midialign.compiled import kernel

# Candidate variances, each in a second of MIDI time: of the tempo, of the time, and of one onset.
_LEVELS = np.stack([np.geomspace(*span, 18) for span in [(1e-9, 1e-1), (1e-9, 3e-2), (1e-7, 3e-3)]])
_FIRST_LEVELS = (11, 7, 7)
_DEGREES = 4.0  # of freedom
_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class TempoCurve:
    times: np.ndarray  # of the curve, at each onset
    variances: np.ndarray  # of those times
    smooth_times: np.ndarray  # of a curve that allows no sudden change
    step_deviations: np.ndarray  # the deviation of each onset's time from what the one before predicts
    jitter_var: float  # the variance of single onsets, beyond their stated error
    drift: float  # the deviation of the drift in one second
    levels: tuple[int, ...]  # the columns of _LEVELS that were chosen


def fit_tempo_curve(
    midi_times: np.ndarray, observed: np.ndarray, variances: np.ndarray, earlier: TempoCurve | None = None
) -> TempoCurve:
    """Fit recording times to `midi_times`, given a measurement of each and its variance."""
    intervals = np.diff(midi_times, prepend=midi_times[0])
    levels = earlier.levels if earlier else _FIRST_LEVELS
    weights = process_scales = ones = np.ones(len(intervals))
    for _ in range(_ROUNDS):
        levels = _likeliest(levels, intervals, observed, variances, weights, process_scales)
        tempo_var, timing_var, jitter_var = _LEVELS[np.arange(3), levels]
        observation_var = variances + jitter_var
        times, posterior_var, break_scores = kalman_smooth(
            intervals, observed, observation_var / weights, tempo_var, timing_var, process_scales
        )
        weights = np.minimum(
            (_DEGREES + 1) / (_DEGREES + ((observed - times) ** 2 + posterior_var) / observation_var), 1
        )
        process_scales = np.maximum(process_scales * (_DEGREES + break_scores) / (_DEGREES + 1), 1)
    smooth = observed
    for _ in range(_ROUNDS + 2):
        smooth = kalman_smooth(
            intervals,
            observed,
            observation_var + (observed - smooth) ** 2 / _DEGREES,
            tempo_var,
            timing_var,
            ones,
        )[0]
    step_deviations = np.sqrt(
        process_scales * (timing_var * intervals + tempo_var * intervals**3 / 3) + jitter_var
    )
    return TempoCurve(
        times,
        posterior_var,
        smooth,
        step_deviations,
        float(jitter_var),
        float(np.sqrt(timing_var + tempo_var / 3)),
        levels,
    )


def _likeliest(
    levels: tuple[int, ...],
    intervals: np.ndarray,
    observed: np.ndarray,
    variances: np.ndarray,
    weights: np.ndarray,
    process_scales: np.ndarray,
) -> tuple[int, ...]:
    """Step from `levels`, one at a time, while the likelihood rises."""
    steps, before = np.empty((len(intervals), 5)), None

    @cache
    def likelihood(at: tuple[int, ...]) -> float:
        observation_var = (variances + _LEVELS[2, at[2]]) / weights
        return _kalman_filter(
            intervals, observed, observation_var, _LEVELS[0, at[0]], _LEVELS[1, at[1]], process_scales, steps
        )

    while levels != before:
        before = levels
        for axis in range(3):
            near = [n for n in (levels[axis] - 1, levels[axis] + 1) if 0 <= n < _LEVELS.shape[1]]
            levels = max([levels, *((*levels[:axis], n, *levels[axis + 1 :]) for n in near)], key=likelihood)
    return levels


@kernel
def _kalman_filter(
    intervals: np.ndarray,
    observed: np.ndarray,
    observation_var: np.ndarray,
    tempo_var: float,
    timing_var: float,
    process_scales: np.ndarray,
    steps: np.ndarray,
) -> float:
    """A Kalman filter on time and tempo. Returns the log likelihood, and leaves its workings in `steps`."""
    time, pace, time_var, cross, pace_var = observed[0], 1.0, 1.0, 0.0, 1.0
    deviance, product = 0.0, 1.0
    for index in range(len(intervals)):
        interval, tempo_step = intervals[index], tempo_var * process_scales[index] * intervals[index]
        time += interval * pace
        time_var += interval * (
            2 * cross + interval * pace_var + tempo_step * interval / 3 + timing_var * process_scales[index]
        )
        cross += interval * (pace_var + tempo_step / 2)
        pace_var += tempo_step
        error, precision = observed[index] - time, 1 / (time_var + observation_var[index])
        step = steps[index]
        step[0], step[1], step[2], step[3], step[4] = time, time_var, cross, error, precision
        deviance += error * error * precision
        product *= precision
        if index % 16 == 15:  # one logarithm for many onsets
            deviance, product = deviance - np.log(product), 1.0
        time, pace = time + time_var * precision * error, pace + cross * precision * error
        pace_var -= cross * cross * precision
        time_var = time_var * observation_var[index] * precision
        cross = cross * observation_var[index] * precision
    return -0.5 * (deviance - np.log(product))


@kernel
def kalman_smooth(
    intervals: np.ndarray,
    observed: np.ndarray,
    observation_var: np.ndarray,
    tempo_var: float,
    timing_var: float,
    process_scales: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each time's mean and variance, and the squared z-score of a break before it.

    This is de Jong's smoother; r, N and L are named as is usual for it.
    """
    count = len(intervals)
    steps = np.empty((count, 5))
    times = np.empty(count)
    posterior_var = np.empty(count)
    break_scores = np.empty(count)
    _kalman_filter(intervals, observed, observation_var, tempo_var, timing_var, process_scales, steps)
    r0, r1, n00, n01, n11 = 0.0, 0.0, 0.0, 0.0, 0.0
    for index in range(count - 1, -1, -1):
        step = steps[index]
        time, time_var, cross, error, precision = step[0], step[1], step[2], step[3], step[4]
        l00, l10 = 1 - time_var * precision, -cross * precision
        r0 = error * precision + l00 * r0 + l10 * r1
        n00 = precision + l00 * l00 * n00 + 2 * l00 * l10 * n01 + l10 * l10 * n11
        n01 = l00 * n01 + l10 * n11
        times[index] = time + time_var * r0 + cross * r1
        posterior_var[index] = max(
            time_var - time_var**2 * n00 - 2 * time_var * cross * n01 - cross**2 * n11, 0.0
        )
        break_scores[index] = max(r0 * r0 / n00, r1 * r1 / (n11 + 1e-12))
        interval = intervals[index]
        r1, n01, n11 = r1 + interval * r0, n01 + interval * n00, n11 + interval * (2 * n01 + interval * n00)
    return times, posterior_var, break_scores
