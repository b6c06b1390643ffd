"""What is known, after aligning, about whether each onset is right. confidence.py weighs it.

The fit of an alignment is held against two null models: the same path shifted in time, and the same rhythm
with each part's pitches shuffled. Constants added before a logarithm keep it finite.
"""

from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.agreement import chroma_agreement, note_agreement
from midialign.alignment.default.coarse_path import CoarsePath
from midialign.alignment.default.fine import Refined
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.features.grid import ONSET_FRAME_SECONDS
from midialign.features.smoothing import moving_mean

NEAR_SECONDS = 0.05  # an onset this close to the truth counts as right
_CONTEXTS = {"near": 6, "wide": 40}  # onsets to each side, over which features are averaged
_LEAST_CLARITY = 0.4  # a dense mix excuses a poor fit, but noise must not excuse it further
_BEST = 0.9  # the quantile that stands for the stretch that fits best
_FEWEST_ONSETS = 5  # calibration has hardly seen fewer, so its penalty for brevity stops growing here
_PRIOR_ONSETS = 12  # with few onsets, even a good fit may be chance

Named = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Features:
    """A value for each onset, segment after segment."""

    music: Named  # that this stretch of the recording plays this stretch of the score
    timing: Named  # that, if so, the onset is within NEAR_SECONDS
    times: np.ndarray  # in the recording
    shares: np.ndarray  # of the notes that are heard
    ends: np.ndarray  # the index after each segment's last onset


def features_of(refined: list[Refined], likelihoods: Likelihoods, path: CoarsePath) -> Features | None:
    if not refined:
        return None
    music, timing = (
        {name: np.concatenate([each[name] for each in groups]) for name in groups[0]}
        for groups in zip(*(_of_segment(each, likelihoods, path) for each in refined), strict=True)
    )
    weights = np.concatenate(
        [np.bincount(each.onsets.of_note, each.onsets.notes.weights) for each in refined]
    )
    drums = sum(each.onsets.notes.weights @ each.onsets.notes.drum for each in refined) / weights.sum()
    shares = weights / weights.sum()
    piece = {name.replace("wide", "piece"): each @ shares for name, each in music.items() if "wide" in name}
    for name in ("chroma_correlation", "tone_lead", "coarse_fit"):
        piece[f"best_{name}"] = np.quantile(music[f"wide_{name}"], _BEST)
    piece["clarity"], piece["log_speed"] = (
        max(likelihoods.clarity, _LEAST_CLARITY),
        abs(np.log(path.hypothesis.speed)),
    )
    piece["brevity"] = max(len(shares), _FEWEST_ONSETS) ** -0.5
    piece["placed_share"] = np.count_nonzero(path.frame_scores) / len(path.frame_scores)
    piece["log_places"] = piece["brevity"] * np.log(
        max(path.score_seconds / sum(np.ptp(each.onsets.midi_times) for each in refined), 1)
    )
    piece["transposed"] = piece["brevity"] * (path.hypothesis.transposition % 12 != 0)
    piece["log_segments"], piece["drum_share"] = np.log(len(refined)), drums**4
    ends = np.cumsum([len(each.times) for each in refined])
    return Features(
        music | {name: np.full(len(shares), each) for name, each in piece.items()},
        timing,
        np.concatenate([each.times for each in refined]),
        shares,
        ends,
    )


def _of_segment(refined: Refined, likelihoods: Likelihoods, path: CoarsePath) -> tuple[Named, Named]:
    onsets, times = refined.onsets, refined.times
    distances = np.abs((onsets.frames[:, None] + onsets.offsets) * ONSET_FRAME_SECONDS - times[:, None])

    # The attacks' log-likelihood around where each onset ended up, shaped (offsets, onsets).
    shifted = np.clip(distances.argmin(axis=1)[:, None] + onsets.offsets, 0, len(onsets.offsets) - 1)
    attacks = np.take_along_axis(onsets.attacks, shifted, axis=1).T / (onsets.sizes + 0.2)
    is_shifted = np.abs(onsets.offsets) * ONSET_FRAME_SECONDS > NEAR_SECONDS

    def shift_margin(reach: int) -> np.ndarray:
        means = moving_mean(attacks, reach)
        return means[~is_shifted].max(axis=0) - means[is_shifted].max(axis=0)

    sums = note_agreement(refined, likelihoods)
    coarse = np.interp(
        times, np.arange(len(path.frame_scores)) * path.step, moving_mean(path.frame_scores, 2)
    )
    uncertainty = np.log(1.003 - (refined.posteriors * (distances <= NEAR_SECONDS)).sum(axis=1))
    pace = np.ptp(times) / np.ptp(onsets.midi_times)
    log_paces = np.log(np.diff(times) + 0.05) - np.log(np.diff(onsets.midi_times) * pace + 0.05)
    tempo_change = np.abs(np.diff(np.pad(log_paces, 1, "edge")))
    similarity, correlation, fullness = chroma_agreement(refined, likelihoods)
    rows = np.stack(
        [
            similarity,
            correlation,
            fullness,
            *sums,
            coarse,
            uncertainty,
            tempo_change,
            np.abs(np.r_[log_paces, log_paces[-1]]),
        ]
    )

    music: Named = {}
    shrinkage = len(times) / (len(times) + _PRIOR_ONSETS)
    for context, reach in _CONTEXTS.items():
        similar, correlated, full, *means = moving_mean(rows, reach)
        weight, onset, tone, onset_lead, tone_lead, frame, doubt, change, deviation = means
        local = {
            "chroma_misfit": np.log(1.02 - similar),
            "chroma_misfit_of_full_score": np.log(1.02 - similar) * full,
            "chroma_correlation": np.arctanh(0.95 * shrinkage * correlated),
            "fullness": full,
            "onset_fit": shrinkage * np.arcsinh(onset / weight),
            "tone_fit": shrinkage * np.arcsinh(tone / weight),
            "coarse_fit": shrinkage * np.arcsinh(frame),
            "shift_margin": shrinkage * np.arcsinh(3 * shift_margin(reach)),
            "onset_lead": np.arctanh(0.9 * shrinkage * onset_lead / weight),
            "tone_lead": np.arctanh(0.9 * shrinkage * tone_lead / weight),
            "log_uncertainty": doubt,
            "log_tempo_change": np.log(change + 0.02),
            "log_tempo_deviation": np.log(deviation + 0.03),
        }
        music |= {f"{context}_{name}": values for name, values in local.items()}

    inward, gaps = np.minimum(times - times[0], times[-1] - times), np.diff(times)
    return music, music | {
        "log_uncertainty": uncertainty,
        "log_tempo_change": np.log(tempo_change + 0.03),
        "shift_margin": np.arcsinh(shift_margin(0)),
        "chord_margin": np.arcsinh(shift_margin(2)),
        "attack": np.arcsinh(attacks[len(attacks) // 2]),
        "log_curve_deviation": np.log(np.sqrt(refined.curve.variances) + 0.002),
        "log_step_deviation": np.log(refined.curve.step_deviations + 0.002),
        "log_gap": np.log(np.maximum(np.r_[gaps, 2.0], np.r_[2.0, gaps]) + 0.05),
        "at_edge": np.exp(-inward),
        "near_edge": np.exp(-inward / 8),
    }
