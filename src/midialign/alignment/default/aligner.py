"""The default aligner: from a recording and a score to a result."""

from dataclasses import replace
from functools import partial

import numpy as np

from midialign.alignment.constraints import FREE, Constraints
from midialign.alignment.default.assembly import assembled
from midialign.alignment.default.confidence import confidence_of, verdict_of
from midialign.alignment.default.confidence_features import features_of
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.locate import locate
from midialign.alignment.default.parts import absent_parts, presence_of
from midialign.alignment.default.passes import Place, places
from midialign.alignment.default.settings import Settings
from midialign.alignment.results import build_result
from midialign.audio.decode import Audio
from midialign.compiled import one_thread
from midialign.features.activations import Activations, analyse
from midialign.features.grid import FRAME_SECONDS
from midialign.midi.score import Score
from midialign.result import Result
from midialign.timeline.time_map import TimeMap

_DEFAULTS = Settings()
_TUNING_FRAMES = 64  # between two points of a result's tuning curve
_SPURIOUS = 0.25  # a segment whose onsets are less likely than this to be in place is dropped
_ALTERNATIVE_SHARE = 0.8  # of the best place's confidence


@one_thread()
def align(
    audio: "Audio | Activations",
    score: Score,
    settings: Settings = _DEFAULTS,
    constraints: Constraints = FREE,
) -> Result:
    """Align a score with a recording, or with its analysis."""
    activations = analyse(audio)
    constraints.check_reachable(score, activations.duration)
    first, stop = locate(activations, score, settings, constraints)
    likelihoods = Likelihoods.of(activations.between(first, stop), settings)
    best, *others = (
        _result(place, activations, first * FRAME_SECONDS, likelihoods, score, settings, constraints)
        for place in places(likelihoods, score, settings, constraints)
    )
    others = [each for each in others if _is_rival(each, best)]
    return replace(best, alternatives=tuple(others))


def _is_rival(other: Result, best: Result) -> bool:
    """Another playing of the same printed bars is no other place."""
    is_copy = best.score.sheet and np.isin(other.placement.bar_places, best.placement.bar_places).mean() > 0.5
    return (
        other.verdict != "no-match"
        and other.confidence > _ALTERNATIVE_SHARE * best.confidence
        and not is_copy
    )


def _result(
    place: Place,
    activations: Activations,
    offset: float,
    likelihoods: Likelihoods,
    score: Score,
    settings: Settings,
    constraints: Constraints,
) -> Result:
    """`likelihoods` and `place` begin `offset` seconds into the recording."""
    refined = place.refined
    confidence = confidence_of(features_of(refined, likelihoods, place.path))
    spurious = [index for index, each in enumerate(confidence.placed) if each.mean() < _SPURIOUS]
    if spurious and confidence.is_believed and not constraints.anchors:
        refined = [each for index, each in enumerate(refined) if index not in spurious]
        confidence = confidence_of(features_of(refined, likelihoods, place.path))
    judged = [
        each.with_confidences(chances) for each, chances in zip(refined, confidence.onsets, strict=True)
    ]
    if place.swing:
        judged = [place.swing.undone(each) for each in judged]
    segments = assembled(judged, score, likelihoods, constraints)
    constraints.check_met(score, segments)

    semitones = _semitones_of_tuning(likelihoods.tuning_cents, segments, constraints)
    cents = activations.tuning_cents - 100 * semitones
    points = np.linspace(0, len(cents) - 1, len(cents) // _TUNING_FRAMES + 2).astype(int)
    result = build_result(
        score,
        activations.origin,
        activations.sounding,
        [
            replace(
                each, second_times=each.second_times + offset, transposition=each.transposition + semitones
            )
            for each in segments
        ],
        settings,
        constraints,
        confidence=confidence.overall,
        verdict_for=partial(verdict_of, confidence, segments),
        audio_duration=activations.duration,
        method="default",
        tuning_cents=float(np.median(cents)),
        tuning_curve=tuple(cents[points].round(1).tolist()) if np.ptp(cents) else (),
    )
    if result.verdict == "no-match" or constraints.is_transcribed:
        return result
    absent = absent_parts(likelihoods, score, judged, settings) if result.verdict == "match" else ()
    return replace(
        result, absent_parts=absent, presence=presence_of(activations, result.placement, semitones)
    )


def _semitones_of_tuning(tuning_cents: np.ndarray, segments: TimeMap, constraints: Constraints) -> int:
    """Those that belong to the transposition. Singers who drift are in the key that they began in."""
    if not segments:
        return 0
    if constraints.transposition is not None:
        return constraints.transposition - segments[0].transposition
    return round(tuning_cents.take(int(segments[0].second_times[0] / FRAME_SECONDS), mode="clip") / 100)
