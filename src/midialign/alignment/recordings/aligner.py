"""From two recordings to a Pair. Each way round is aligned, and the two maps check and refine each other."""

from dataclasses import replace

import numpy as np

from midialign.alignment import default
from midialign.alignment.constraints import Constraints
from midialign.alignment.recordings.copies import exact_line, likeliest_shift, passages_on
from midialign.alignment.recordings.edits import copied_passages
from midialign.alignment.recordings.pair import Pair
from midialign.alignment.recordings.transcription import transcribed
from midialign.audio.decode import Audio, as_recording
from midialign.compiled import one_thread
from midialign.features.activations import RATE, Activations, analyse
from midialign.features.smoothing import moving_mean, rising
from midialign.result import Result
from midialign.timeline.alignment import Verdict
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap, first_coverage, gaps_between, to_first, to_second

_SAME_SECONDS = 0.12  # two maps that differ by less are both right, and are averaged
_SLIP_SECONDS = 2.0  # if they differ by less, one has slipped; by more, they may have taken other playings
_NEAR_SECONDS = 0.07  # if they differ by less, their mean is within about 50 ms
_SURER = 0.7  # the reverse map is used if its probability of error is under this share of the forward map's
_NEIGHBOURS = 8
_SHORTEST_SECONDS = 4.0  # of a passage that only the way back finds
_MATCH_AGREEMENT, _UNSURE_AGREEMENT = 0.6, 0.3
_COPY_COVERAGE = 0.8  # of what is aligned, or of one recording
_UNEDITED_SECONDS = 0.5  # of the second recording that a plain copy may leave over


@one_thread()
def sync(first: Audio, second: Audio) -> Pair:
    recordings = [as_recording(each, RATE) for each in (first, second)]
    samples, heard = [each.samples for each in recordings], [analyse(each) for each in recordings]
    line = exact_line(samples[0], samples[1], likeliest_shift(*heard))
    copies = passages_on(samples[0], samples[1], line) if line else []
    if len(copies) == 1 and np.ptp(copies[0].second_times) > heard[1].duration - _UNEDITED_SECONDS:
        return _pair(heard, copies, 1.0, "match", is_copy=True)

    forth, back = _aligned(heard[0], heard[1]), _aligned(heard[1], heard[0])
    returned = [each.inverted() for each in back.segments] if back else []
    if forth:
        copies = copied_passages(samples[0], samples[1], copies, forth.segments)
    if copies and _explain(copies, forth.segments if forth else [], heard):
        repeats = _only_in(returned, copies) if len(copies) > 1 else []
        more = [
            each
            for each in repeats
            if np.isfinite(to_first(copies, each.second_times)).mean() > _COPY_COVERAGE
        ]
        return _pair(heard, [*copies, *more], 1.0, "match", is_copy=True)
    if not (forth and back):
        return _pair(heard, [], 0.0, "no-match")

    segments, differences = zip(*(_averaged(each, returned) for each in forth.segments), strict=True)
    agreement = float(np.mean(np.concatenate(differences) < _SAME_SECONDS))
    verdict = _verdict(forth, back, agreement)
    confidence = float(np.concatenate([each.confidences for each in segments]).mean())
    more = _only_in(returned, segments) if back.verdict == "match" else []
    return _pair(heard, [*segments, *more], confidence, verdict)


def _aligned(written: Activations, heard: Activations) -> Result | None:
    score = transcribed(written)
    result = score and default.align(
        heard, score, default.Settings(), Constraints(is_transcribed=True, alternatives=False)
    )
    return result if result and result.segments else None


def _verdict(forth: Result, back: Result, agreement: float) -> Verdict:
    """Both ways must see the same music, and one of them be sure of it."""
    verdicts = {forth.verdict, back.verdict}
    if verdicts == {"match"} or (
        "match" in verdicts and "no-match" not in verdicts and agreement >= _MATCH_AGREEMENT
    ):
        return "match"
    return (
        "unsure"
        if "no-match" not in verdicts or (verdicts != {"no-match"} and agreement >= _UNSURE_AGREEMENT)
        else "no-match"
    )


def _averaged(segment: Segment, others: TimeMap) -> tuple[Segment, np.ndarray]:
    """Halfway to the other map, or onto it where this one has slipped; and how far apart they were."""
    misses = np.array([to_second([each], segment.first_times) - segment.second_times for each in others])
    misses, knots = np.nan_to_num(misses, nan=np.inf), np.arange(len(segment.first_times))
    nearest = np.abs(misses).argmin(axis=0)
    theirs = np.array([each.confidence_at(segment.first_times) for each in others])[nearest, knots]
    misses, (own_doubt, their_doubt) = (
        misses[nearest, knots],
        1.02 - moving_mean(np.array([segment.confidences, theirs]), 2),
    )
    shares = np.where(np.abs(misses) < _SAME_SECONDS, 0.5, their_doubt < _SURER * own_doubt)
    shifts = np.where(np.abs(misses) < _SLIP_SECONDS, misses, 0) * shares
    shifts[[0, -1]] = 0  # so that segments stay apart
    times = np.minimum(
        rising(segment.second_times + shifts, 1e-6),
        segment.second_times[-1] + 1e-6 * np.arange(1 - len(shifts), 1),
    )
    # Where the way back took another playing of the passage, it says nothing against this one.
    doubts = moving_mean(
        ((np.abs(misses) > _NEAR_SECONDS) & (np.abs(misses) < _SLIP_SECONDS)).astype(float), _NEIGHBOURS
    )
    return replace(segment, second_times=times, confidences=segment.confidences * (1 - doubts)), np.abs(
        misses
    )


def _only_in(candidates: TimeMap, known: TimeMap) -> list[Segment]:
    """The parts of `candidates` whose first times `known` lacks: what only the first recording repeats."""
    gaps = gaps_between([(each.start, each.stop) for each in known], np.inf, _SHORTEST_SECONDS)
    parts = (
        (each, max(start, each.start), min(stop, each.stop)) for each in candidates for start, stop in gaps
    )
    found = [each.between(start, stop) for each, start, stop in parts if stop - start > _SHORTEST_SECONDS]
    return [each for each in found if each.confidences.mean() > 0.5]


def _explain(copies: TimeMap, aligned: TimeMap, heard: list[Activations]) -> bool:
    """Whether copied passages are all that there is to say, and not a sample that two recordings share."""
    copied, common = (sum(np.ptp(each.second_times) for each in side) for side in (copies, aligned))
    return bool(0 < _COPY_COVERAGE * common < copied) or max(_coverages(copies, heard)) > _COPY_COVERAGE


def _coverages(segments: TimeMap, heard: list[Activations]) -> tuple[float, float]:
    sides = segments, [each.inverted() for each in segments]
    first, second = (
        first_coverage(side, each.sounding) if len(each.sounding) else 0.0
        for side, each in zip(sides, heard, strict=True)
    )
    return first, second


def _pair(
    heard: list[Activations], segments: TimeMap, confidence: float, verdict: Verdict, *, is_copy: bool = False
) -> Pair:
    first, second = heard
    cents = float(np.median(second.tuning_cents) - np.median(first.tuning_cents))
    return Pair(
        (first.origin, second.origin),
        (first.duration, second.duration),
        tuple(sorted(segments, key=lambda each: each.second_times[0])),
        confidence,
        verdict,
        _coverages(segments, heard),
        (cents + 50) % 100 - 50,
        is_copy,
    )
