"""How well the pitches heard agree with those written, and the repeats that this shows to be invented."""

from dataclasses import replace

import numpy as np

from midialign.alignment.default.fine import Refined
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.parts import FINE_SLACK, note_fits
from midialign.features.grid import FRAME_SECONDS
from midialign.features.smoothing import moving_mean
from midialign.features.templates import Templates
from midialign.timeline.segment import Segment

# A chord is listened to from and until this long after it.
_ATTACK_SECONDS, _LONGEST_CHORD_SECONDS = 0.05, 1.0
_LOCAL_ONSETS = 12  # to each side
_SLACK = 0.25  # by which the lead over shuffled pitches may fall short of the best playing of the same bars
_MOSTLY = 0.7  # of a segment's onsets; if these are played elsewhere too, it is a repeat
# How long a repeat must fit as well as the other playing, with a gap on none, one or both of its sides.
_PROOF_SECONDS, _GAP_SECONDS = (0.4, 2.5, 6.0), 2.5
_LEAST_SHORTFALL = 0.5  # of lead times seconds, for which anything is cut


def chroma_agreement(refined: Refined, likelihoods: Likelihoods) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From each onset to the next, three measures of the chroma heard against the chroma written.

    They are the cosine, which unlike a likelihood ratio falls for sound that the score lacks; the cosine less
    each side's mean; and whether the score has as many pitch classes as are heard, from 0 to 1.
    """
    onsets = refined.onsets
    count, pitched = len(refined.times), ~onsets.notes.drum
    notes, first = onsets.notes.only(pitched), onsets.of_note[pitched]
    stop = np.maximum(np.searchsorted(onsets.midi_times, notes.ends - _ATTACK_SECONDS), first + 1)
    steps = [
        np.bincount(rows * 12 + notes.bins % 12, notes.weights, 12 * (count + 1)) for rows in (first, stop)
    ]
    written = np.sqrt(np.cumsum((steps[0] - steps[1]).reshape(-1, 12), axis=0)[:-1].clip(0))
    starts = refined.times + _ATTACK_SECONDS
    spans = np.c_[starts, np.minimum(np.r_[refined.times[1:], np.inf], starts + _LONGEST_CHORD_SECONDS)]
    frames = np.rint(spans @ np.array([[0.8, 0.5, 0.2], [0.2, 0.5, 0.8]]) / FRAME_SECONDS).astype(int)
    heard = likelihoods.chroma.take(frames, axis=1, mode="clip").mean(axis=2).T

    def cosine(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return (one * other).sum(axis=1) / (
            np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1) + 0.05
        )

    classes = [each.sum(axis=1) ** 2 / (np.square(each).sum(axis=1) + 0.01) for each in (written, heard**2)]
    return (
        cosine(written, heard),
        cosine(written - written.mean(axis=0), heard - heard.mean(axis=0)),
        np.minimum(classes[0] / (classes[1] + 0.01), 1),
    )


def note_agreement(refined: Refined, likelihoods: Likelihoods) -> np.ndarray:
    """Five sums over each onset's notes: their weight, and weighted, the log-likelihood ratios of their
    onsets and their tones, and the leads of those two over shuffled pitches, from -1 to 1.
    """
    notes, segment = refined.onsets.notes, refined.segment
    weights = np.where(notes.drum, 0.02, 0.1 + notes.weights)
    own, null = (note_fits(likelihoods, each, segment, FINE_SLACK) for each in (notes, _shuffled(notes)))
    return np.array(
        [
            np.bincount(refined.onsets.of_note, weights * each)
            for each in (1, *own, *np.tanh(2 * (own - null)))
        ]
    )


def _shuffled(notes: Templates) -> Templates:
    """The same rhythm, with each part's pitches shuffled. A song that is merely alike fits these as well."""
    order = np.lexsort((np.random.default_rng(0).random(len(notes.parts)), notes.parts))
    pitches = notes.pitches.copy()
    pitches[np.argsort(notes.parts, kind="stable")] = notes.pitches[order]
    return replace(notes, pitches=np.where((pitches - notes.pitches) % 12, pitches, pitches + 2))


def without_invented_repeats(refined: list[Refined], likelihoods: Likelihoods) -> list[Segment | None]:
    """Each segment, less any end that fits its bars far worse than another segment does, or None.

    Other music by the same band has the drums and the scale, which is enough for the coarse pass.
    """
    spans = np.array([[each.segment.start, each.segment.stop] for each in refined]).reshape(-1, 2)
    if (spans[1:, 0] > spans[:-1, 1] - 1).all():
        return [each.segment for each in refined]
    sums = (note_agreement(each, likelihoods) for each in refined)
    fits = [each[3:].mean(axis=0) / moving_mean(each[0], _LOCAL_ONSETS) for each in sums]
    local = [moving_mean(each, _LOCAL_ONSETS) for each in fits]
    gaps = np.diff(np.r_[0, np.ravel([each.times[[0, -1]] for each in refined]), likelihoods.duration])[::2]
    kept: list[Segment | None] = []
    for index, (own, fit) in enumerate(zip(refined, fits, strict=True)):
        written, best = own.onsets.midi_times, np.zeros(len(fit))
        for other, means in zip(refined, local, strict=True):
            if other is not own:
                best = np.maximum(best, np.interp(written, other.onsets.midi_times, means, 0, 0))
        gains = np.where(best > 0, fit - best + _SLACK, np.abs(fit))
        totals = np.r_[0, np.cumsum(gains * np.gradient(own.times).clip(max=_LONGEST_CHORD_SECONDS))]
        stop = int((totals - np.minimum.accumulate(totals)).argmax())
        first = int(totals[: stop + 1].argmin())
        proof = _SLACK * _PROOF_SECONDS[np.count_nonzero(gaps[index : index + 2] > _GAP_SECONDS)]
        if np.mean(best > 0) > _MOSTLY and totals[stop] - totals[first] < proof:
            kept.append(None)
            continue
        # Where two segments meet, a small move of the boundary is for boundaries.py to decide.
        cuts = np.array([own.times[first] - own.times[0], own.times[-1] - own.times[stop - 1]])
        is_cut = np.array([-totals[first], totals[stop] - totals[-1]]) > _LEAST_SHORTFALL
        is_cut &= (cuts > _GAP_SECONDS) | (gaps[index : index + 2] > _GAP_SECONDS)
        start = written[first] - 1e-3 if is_cut[0] else own.segment.start
        end = written[stop] - 1e-3 if is_cut[1] else own.segment.stop
        kept.append(own.segment.between(start, end))
    return kept
