"""The passes from likelihood ratios to the time of each onset, in order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from midialign.alignment.constraints import Constraints
from midialign.alignment.default.agreement import without_invented_repeats
from midialign.alignment.default.boundaries import with_best_boundaries
from midialign.alignment.default.coarse import CoarsePass
from midialign.alignment.default.coarse_path import CoarsePath
from midialign.alignment.default.endings import with_second_endings
from midialign.alignment.default.ends import with_free_end
from midialign.alignment.default.fine import FinePass, Refined
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.onsets import has_onsets
from midialign.alignment.default.parts import in_heard_octaves, reweighted
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.swing import Swing, swing_of
from midialign.features.templates import Templates
from midialign.midi.score import Score
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import first_coverage, joined

_LATER_REACHES = (0.55, 0.25)  # seconds that an onset may move in the second and third round of the fine pass
_APART_SECONDS, _CHANCE_SECONDS = 2.0, 4.0  # of the recording, around a segment and in it
_CLIP_SHARE = 0.5  # of the score's notes; a recording with fewer may fit other places too
_MOST_PLACES, _RIVAL_SHARE = 4, 0.8  # of the best path's score, which another place must reach


@dataclass(frozen=True, eq=False)
class Place:
    """One way to lay the score on the recording. `refined` is in the time of the score as swung."""

    path: CoarsePath
    refined: list[Refined]
    swing: Swing | None


def places(
    likelihoods: Likelihoods, score: Score, settings: Settings, constraints: Constraints
) -> Iterator[Place]:
    """The best place, and for a clip the others that fit about as well."""
    templates, start = constraints.templates(score), constraints.starting_path(score)
    coarse = CoarsePass(likelihoods, settings, constraints, start)
    fine = FinePass(likelihoods, settings, constraints)

    # Decode each likely transposition and tempo at a low resolution. Learn which parts are heard, and how
    # high.
    rough = max(coarse.rough_paths(templates), key=lambda path: path.score)
    rough = coarse.with_key_changes(templates, rough)
    octaves, templates = in_heard_octaves(likelihoods, templates, rough.segments)
    if constraints.transposition is None:
        rough = rough.transposed(octaves)
    else:
        templates = templates.transposed(octaves)
    templates = reweighted(likelihoods, templates, rough.segments, settings)

    # Decode those parts at a resolution that shows their rhythm.
    best = coarse.decode(templates, rough.hypothesis, settings.coarse_frames, rough)
    segments = [_along(start[0], best)] if start else joined(best.segments)
    yield Place(best, *_refined(segments, templates, score, fine, fixed_ends=bool(start)))

    if start or constraints.anchors or not constraints.alternatives:
        return
    if not 0 < first_coverage(segments, templates.starts) < _CLIP_SHARE:
        return
    known = list(best.segments)
    for _ in range(_MOST_PLACES - 1):
        path = coarse.decode(templates, rough.hypothesis, settings.coarse_frames, rough, known)
        if path.score < _RIVAL_SHARE * best.score or not path.segments:
            return
        known += path.segments
        yield Place(path, *_refined(joined(path.segments), templates, score, fine, fixed_ends=False))


def _refined(
    segments: list[Segment], templates: Templates, score: Score, fine: FinePass, *, fixed_ends: bool
) -> tuple[list[Refined], Swing | None]:
    """Move each onset onto its attack, the tempo curve through the onsets, and the boundaries onto notes."""
    reach = fine.settings.reach_seconds
    refined = [fine.refine(templates, each, reach, None) for each in segments if has_onsets(each, templates)]
    if swing := None if fine.constraints.is_transcribed else swing_of(refined, score.beats):
        templates = swing.templates(templates)
        segments = [swing.applied(each.segment) for each in refined]
        refined = [
            fine.refine(templates, each, reach, None) for each in segments if has_onsets(each, templates)
        ]
    refined = [fine.without_slips(each) for each in refined]
    for reach in _LATER_REACHES:
        if not fine.constraints.anchors:
            kept = without_invented_repeats(refined, fine.likelihoods)
            refined = [replace(each, segment=part) for each, part in zip(refined, kept, strict=True) if part]
            refined = _without_chance_fits(refined)
        segments = [each.segment for each in refined]
        if not fixed_ends:
            segments = with_best_boundaries(segments, templates, fine, score.beats.bar_times)
        if segments and not fixed_ends and reach == _LATER_REACHES[-1]:
            for index, outward in ((0, -1), (-1, 1)):
                steady = fine.is_steady(refined[index].curve)
                segments[index] = with_free_end(segments[index], outward, templates, fine, steady)
        if not (fixed_ends or fine.constraints.anchors) and reach == _LATER_REACHES[-1]:
            parts = with_second_endings(segments, templates, fine, score.beats.bar_times)
            segments, refined = [each for _, each in parts], [refined[at] for at, _ in parts]
        refined = [
            fine.refine(templates, segment, reach, before)
            for segment, before in zip(segments, refined, strict=True)
            if has_onsets(segment, templates)
        ]
    return refined, swing


def _without_chance_fits(refined: list[Refined]) -> list[Refined]:
    """A bar or so that fits in the midst of other music does so by chance."""
    ends = np.array([each.segment.second_times[[0, -1]] for each in refined]).reshape(-1, 2)
    is_apart = np.r_[False, ends[1:, 0] - ends[:-1, 1] > _APART_SECONDS, False]
    return [
        each
        for at, each in enumerate(refined)
        if not (is_apart[at] and is_apart[at + 1] and np.ptp(ends[at]) < _CHANCE_SECONDS)
    ]


def _along(starting_path: Segment, path: CoarsePath) -> Segment:
    """All of a starting path, moved as far as the coarse path's longest segment lies from it."""
    longest = max(path.segments, key=lambda each: each.stop - each.start, default=starting_path)
    knots = np.arange(starting_path.start, starting_path.stop, path.step)
    shifts = np.interp(
        knots, longest.first_times, longest.second_times - starting_path.to_second(longest.first_times)
    )
    return Segment.through(knots, starting_path.to_second(knots) + shifts, path.hypothesis.transposition)
