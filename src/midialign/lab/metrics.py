"""How far an estimate is from the truth, and statistics over pairs. Nothing here knows an aligner.

Errors are seconds, clipped at CLIP_SECONDS. A time map is a list of (MIDI times, recording times), both
rising and linear between.
"""

from collections.abc import Sequence

import numpy as np

from midialign.features.cqt import FRAME_SECONDS
from midialign.lab.truth import Truth

CLIP_SECONDS = 0.5  # also the cost of a failure
TOLERANCES_MS = (25, 50, 100)
_OVERHANG_SECONDS = 0.05  # a passage places the onsets this far beyond its ends
_FASTEST = 4  # a passage that plays the MIDI faster than this meets onsets only by chance
_INVENTED_SECONDS = 2.0  # an onset that is placed this far from every true one is invented
_RESAMPLES = 2000

TimeMap = Sequence[tuple[np.ndarray, np.ndarray]]


def onset_errors(time_map: TimeMap, truth: Truth) -> np.ndarray:
    """The error at each true onset. One that no passage places costs the most."""
    written, played = truth.onsets.T
    errors = np.full(len(written), CLIP_SECONDS)
    for midi_times, audio_times in time_map:
        if np.ptp(midi_times) <= _FASTEST * np.ptp(audio_times):
            beyond = np.abs(written - np.clip(written, midi_times[0], midi_times[-1]))
            misses = np.abs(np.interp(written, midi_times, audio_times) - played)
            errors = np.where(beyond <= _OVERHANG_SECONDS, np.minimum(errors, misses), errors)
    return errors


def invented_onsets(time_map: TimeMap, truth: Truth) -> int:
    """How many onsets the map places where the recording plays nothing of the score."""
    written, played = truth.onsets[:, 0], np.sort(truth.onsets[:, 1])
    placed = np.concatenate(
        [
            [],
            *(
                np.interp(written[(written >= midi[0]) & (written < midi[-1])], midi, audio)
                for midi, audio in time_map
            ),
        ]
    )
    first, stop = np.searchsorted(played, [placed - _INVENTED_SECONDS, placed + _INVENTED_SECONDS])
    return int(np.count_nonzero(first == stop))


def path_of(time_map: TimeMap) -> tuple[np.ndarray, np.ndarray]:
    """A time map as a path, with a point at each of the paper's frames."""
    grids = [np.arange(midi_times[0], midi_times[-1], FRAME_SECONDS) for midi_times, _ in time_map]
    placed = [np.interp(grid, *passage) for grid, passage in zip(grids, time_map, strict=True)]
    return np.concatenate([[], *grids]), np.concatenate([[], *placed])


def path_errors(midi_times: np.ndarray, audio_times: np.ndarray, truth: Truth) -> np.ndarray:
    """The paper's error at each point of a path, or NaN where the truth says nothing."""
    errors = np.full(len(midi_times), np.nan)
    for curve in truth.curves:
        true_times = np.interp(midi_times, curve[0], curve[1], left=np.nan, right=np.nan)
        errors = np.fmin(errors, np.abs(audio_times - true_times))
    return np.minimum(errors, CLIP_SECONDS)


def path_error(midi_times: np.ndarray, audio_times: np.ndarray, truth: Truth) -> float:
    """The paper's metric: the mean of `path_errors`."""
    errors = path_errors(midi_times, audio_times, truth)
    return CLIP_SECONDS if np.isnan(errors).all() else float(np.nanmean(errors))


def bootstrap_interval(values: np.ndarray) -> tuple[float, float]:
    """A 95% interval for the mean, by resampling. The same values always give the same interval."""
    rng = np.random.default_rng(0)
    means = [values[rng.integers(len(values), size=len(values))].mean() for _ in range(_RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def rank_correlation(one: np.ndarray, other: np.ndarray) -> float | None:
    """Kendall's correlation over the pairs that are tied in neither, or None if there is no such pair."""
    from scipy.stats import kendalltau

    def untied(values: np.ndarray) -> int:
        counts = np.unique(values, axis=0, return_counts=True)[1]
        return int(len(values) ** 2 - (counts**2).sum()) // 2

    in_one, in_other = untied(one), untied(other)
    in_both = in_one + in_other - untied(np.column_stack([one, other]))
    if not in_both:
        return None
    # Tau-b has the same numerator, concordant less discordant pairs, over another count.
    return float(
        np.clip(kendalltau(one, other).statistic * np.sqrt(float(in_one) * in_other) / in_both, -1, 1)
    )


def paired_p_value(one: np.ndarray, other: np.ndarray) -> float:
    """The two-sided paired t-test. With under two pairs, or none that differ, it finds no difference."""
    from scipy.stats import ttest_rel

    differences = one - other
    if len(differences) < 2 or not differences.any():
        return 1.0
    return float(ttest_rel(one, other).pvalue) if np.ptp(differences) > 1e-12 else 0.0
