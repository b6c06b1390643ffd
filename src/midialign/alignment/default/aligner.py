"""The default aligner's steps, in order."""

from dataclasses import replace
from functools import partial

import numpy as np

from midialign.alignment.constraints import FREE, Constraints
from midialign.alignment.default.assembly import assembled
from midialign.alignment.default.boundaries import with_best_boundaries
from midialign.alignment.default.coarse import CoarsePass, CoarsePath
from midialign.alignment.default.confidence import confidence_of, verdict_of
from midialign.alignment.default.confidence_features import features_of
from midialign.alignment.default.fine import FinePass, Refined
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.locate import locate
from midialign.alignment.default.onsets import has_onsets
from midialign.alignment.default.parts import absent_parts, reweighted
from midialign.alignment.default.settings import Settings
from midialign.alignment.results import build_result
from midialign.audio.decode import Audio
from midialign.compiled import one_thread
from midialign.features.activations import Activations, analyse
from midialign.features.grid import FRAME_SECONDS
from midialign.midi.score import Score
from midialign.result import Result
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import joined

_DEFAULTS = Settings()
_LATER_REACHES = (0.55, 0.25)  # seconds that an onset may move in the second and third round of the fine pass


@one_thread()
def align(
    audio: Audio | Activations,
    score: Score,
    settings: Settings = _DEFAULTS,
    constraints: Constraints = FREE,
) -> Result:
    """Align a score with a recording, or with its analysis."""
    activations = analyse(audio)
    constraints.check_reachable(score, activations.duration)
    first, stop = locate(activations, score, settings, constraints)
    piece = activations.between(first, stop)
    likelihoods = Likelihoods.of(piece, settings)
    path, refined = follow(likelihoods, score, settings, constraints)

    confidence = confidence_of(features_of(refined, likelihoods, path))
    if (spurious := confidence.spurious_segments()) and not constraints.anchors:
        refined = [each for index, each in enumerate(refined) if index not in spurious]
        confidence = confidence_of(features_of(refined, likelihoods, path))
    judged = [
        each.with_confidences(chances) for each, chances in zip(refined, confidence.onsets, strict=True)
    ]
    segments = assembled(judged, score, piece.duration, constraints)
    constraints.check_met(score, segments)

    result = build_result(
        score,
        activations.origin,
        activations.sounding,
        [replace(each, second_times=each.second_times + first * FRAME_SECONDS) for each in segments],
        settings,
        constraints,
        confidence=confidence.overall,
        verdict_for=partial(verdict_of, confidence, segments),
        audio_duration=activations.duration,
        method="default",
        tuning_cents=activations.tuning_cents,
    )
    if result.verdict != "match":
        return result
    return replace(result, absent_parts=absent_parts(likelihoods, score, judged, settings))


def follow(
    likelihoods: Likelihoods, score: Score, settings: Settings, constraints: Constraints
) -> tuple[CoarsePath, list[Refined]]:
    """Find the transposition, the segments played, and the time of each of their onsets."""
    templates, start = constraints.templates(score), constraints.starting_path(score)
    coarse = CoarsePass(likelihoods, settings, constraints, start)

    # Decode each likely transposition and tempo at a low resolution, and learn which parts are heard.
    rough = max(coarse.rough_paths(templates), key=lambda path: path.score)
    templates = reweighted(likelihoods, templates, rough.segments, settings)

    # Decode those parts at a resolution that shows their rhythm.
    path = coarse.decode(templates, rough.hypothesis, settings.coarse_frames, rough)
    segments = [_along(start[0], path)] if start else joined(path.segments)
    segments = [each for each in segments if has_onsets(each, templates)]

    # Move each onset onto its attack, the tempo curve through the onsets, and the boundaries onto notes.
    fine = FinePass(likelihoods, settings, constraints)
    refined = [fine.refine(templates, segment, settings.reach_seconds, None) for segment in segments]
    segments = [fine.without_sudden_changes(each) for each in refined]
    for reach in _LATER_REACHES:
        if not start:
            segments = with_best_boundaries(segments, templates, fine, score.beats.bar_times)
        refined = [
            fine.refine(templates, segment, reach, before)
            for segment, before in zip(segments, refined, strict=True)
            if has_onsets(segment, templates)
        ]
        segments = [each.segment for each in refined]
    return path, refined


def _along(starting_path: Segment, path: CoarsePath) -> Segment:
    """All of a starting path, moved as far as the coarse path's longest segment lies from it."""
    longest = max(path.segments, key=lambda each: each.stop - each.start, default=starting_path)
    knots = np.arange(starting_path.start, starting_path.stop, path.step)
    shifts = np.interp(
        knots, longest.first_times, longest.second_times - starting_path.to_second(longest.first_times)
    )
    return Segment.through(knots, starting_path.to_second(knots) + shifts, path.hypothesis.transposition)
