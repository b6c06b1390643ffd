"""What is known, after aligning, about whether each onset is right. confidence.py weighs it."""

from dataclasses import dataclass, replace

import numpy as np

from midialign.alignment.default.coarse import Outline
from midialign.alignment.default.curves import moving_mean
from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.fine import Refined
from midialign.alignment.default.parts import note_fits
from midialign.features.grid import TICK_SECONDS
from midialign.features.roll import Voices

NEAR_SECONDS = 0.05  # an onset this close to the truth counts as right
_SLACK_TICKS = 2
_FEWEST_ONSETS = 20  # calibration has hardly seen fewer, so its penalty for brevity stops growing here
_PRIOR_ONSETS = 12  # with few onsets, even a good fit may be chance


@dataclass(frozen=True, eq=False)
class Clues:
    """A row for each onset, passage after passage."""

    music: np.ndarray  # that this stretch of the recording plays this stretch of the score
    timing: np.ndarray  # that, if so, the onset is within NEAR_SECONDS
    shares: np.ndarray  # of the notes that are heard
    ends: np.ndarray  # the row after each passage


def clues_of(refined: list[Refined], evidence: Evidence, outline: Outline) -> Clues:
    music, timing = zip(*(_of_passage(each, evidence, outline) for each in refined), strict=True)
    local = np.hstack(music)
    weights = np.concatenate(
        [np.bincount(each.onsets.of_note, each.onsets.voices.weights) for each in refined]
    )
    drums = sum(each.onsets.voices.weights @ each.onsets.voices.drum for each in refined) / weights.sum()
    shares, wide = weights / weights.sum(), local[len(local) // 2 :]
    placed = np.count_nonzero(outline.fits) / len(outline.fits)
    overall = np.r_[
        wide @ shares, max(len(shares), _FEWEST_ONSETS) ** -0.5, placed, np.log(len(refined)), drums**4
    ]
    ends = np.cumsum([len(each.onsets.ticks) for each in refined])
    return Clues(np.c_[local.T, np.tile(overall, (len(shares), 1))], np.hstack(timing).T, shares, ends)


def _of_passage(refined: Refined, evidence: Evidence, outline: Outline) -> tuple[np.ndarray, np.ndarray]:
    onsets, passage, fit = refined.onsets, refined.passage, refined.fit
    voices, times, count = onsets.voices, passage.audio_times, len(onsets.ticks)
    distances = np.abs((onsets.ticks[:, None] + onsets.offsets) * TICK_SECONDS - times[:, None])
    close, here = distances <= NEAR_SECONDS, distances.argmin(axis=1)

    # The attacks' evidence around where each onset ended up, to compare the path with shifted copies of it.
    shifted = np.clip(here[:, None] + onsets.offsets, 0, len(onsets.offsets) - 1)
    attacks = np.take_along_axis(onsets.attacks, shifted, axis=1).T / (onsets.sizes + 0.2)
    rivals = np.abs(onsets.offsets) * TICK_SECONDS > NEAR_SECONDS

    def margin(reach: int) -> np.ndarray:
        means = moving_mean(attacks, reach)
        return means[~rivals].max(axis=0) - means[rivals].max(axis=0)

    pitched = np.where(voices.drum, 0.02, 0.1 + voices.weights)
    own, decoys = (note_fits(evidence, each, passage, _SLACK_TICKS) for each in (voices, _decoys(voices)))
    sums = [
        np.bincount(onsets.of_note, pitched * values) for values in (1, *own, *np.tanh(2 * (own - decoys)))
    ]
    coarse = np.interp(times, np.arange(len(outline.fits)) * outline.step, moving_mean(outline.fits, 2))
    unsure = np.log(1.003 - (refined.beliefs * close).sum(axis=1))
    paces = np.log(np.diff(times) + 0.05) - np.log(np.diff(passage.midi_times) * passage.pace + 0.05)
    lurch = np.abs(np.diff(np.pad(paces, 1, "edge")))
    each = np.stack([*sums, coarse, unsure, lurch, np.abs(np.r_[paces, paces[-1]])])

    def around(reach: int) -> np.ndarray:
        weight, starts, sounds, start_leads, sound_leads, fits, doubts, lurches, bends = moving_mean(
            each, reach
        )
        trust = count / (count + _PRIOR_ONSETS)
        strengths = [starts / weight, sounds / weight, fits, 3 * margin(reach)]
        leads = np.arctanh(0.9 * trust * np.stack([start_leads, sound_leads]) / weight)
        return np.stack(
            [*(trust * np.arcsinh(strengths)), *leads, doubts, np.log(lurches + 0.02), np.log(bends + 0.03)]
        )

    nearby, wide = around(6), around(40)
    inward = np.minimum(times - times[0], times[-1] - times)
    gaps = np.diff(times)
    timing = [
        unsure,
        np.log(lurch + 0.03),
        np.arcsinh(margin(0)),
        np.arcsinh(margin(2)),
        np.arcsinh(attacks[len(attacks) // 2]),
        np.log(np.sqrt(fit.variances) + 0.002),
        np.log(fit.slips + 0.002),
        np.log(np.maximum(np.r_[gaps, 2.0], np.r_[2.0, gaps]) + 0.05),
        np.exp(-inward),
        np.exp(-inward / 8),
    ]
    return np.vstack([nearby, wide]), np.vstack([timing, nearby, wide])


def _decoys(voices: Voices) -> Voices:
    """The same rhythm, with each part's pitches shuffled. A song that is merely alike fits these as well."""
    shuffled = np.lexsort((np.random.default_rng(0).random(len(voices.parts)), voices.parts))
    pitches = voices.pitches.copy()
    pitches[np.argsort(voices.parts, kind="stable")] = voices.pitches[shuffled]
    return replace(voices, pitches=np.where((pitches - voices.pitches) % 12, pitches, pitches + 2))
