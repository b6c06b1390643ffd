"""From refined passages to the segments of a result: joined across pauses, ended cleanly, and steered."""

from dataclasses import replace

import numpy as np

from midialign.alignment.default.curves import rising
from midialign.alignment.default.passage import Passage
from midialign.alignment.default.steering import Steering, anchor_name
from midialign.alignment.segment import Segment
from midialign.errors import MidialignError
from midialign.midi.score import Score

_PAUSE_BACK, _PAUSE_ON = 0.6, 1.5  # MIDI seconds that a pause may seem to double, or to lose
_CLOSED_SECONDS = 0.5  # a shorter gap at a seam is played through
_HAIR = 1e-5

Knots = tuple[Passage, np.ndarray]  # a passage, and the confidence at each of its knots


def segments_of(
    pieces: list[Knots], score: Score, duration: float, steering: Steering
) -> tuple[Segment, ...]:
    """Segments that rise strictly, are disjoint, and lie within the recording's `duration`."""
    pieces = _across_pauses(pieces)
    segments: list[Segment] = []
    for index, (passage, confidences) in enumerate(pieces):
        earliest = segments[-1].audio_times[-1] if segments else 0.0
        following = pieces[index + 1][0] if index + 1 < len(pieces) else None
        free = passage.audio_times[-1] + _HAIR
        latest = duration if following is None else _opening(following, score, free)[1]
        start, stop = (
            _opening(passage, score, earliest),
            _closing(passage, score, latest, following is not None),
        )
        inner = passage.midi_times > start[0] + _HAIR  # the first knot may be the first onset itself
        midi_times, audio_times = np.c_[start, [passage.midi_times[inner], passage.audio_times[inner]], stop]
        chances = np.interp(midi_times, passage.midi_times, confidences)
        segment = _steered(Segment(midi_times, audio_times, chances), passage, steering)
        ramp = 1e-7 * np.arange(len(segment.audio_times))
        audio_times = np.maximum.accumulate(np.maximum(segment.audio_times - ramp, earliest)) + ramp
        segments.append(replace(segment, audio_times=audio_times))
    for anchor in steering.anchors:
        if not any(passage.passes(anchor) for passage, _ in pieces):
            raise MidialignError(
                f"{anchor_name(anchor, score)} cannot be met: too few notes of {score.name} fit around it"
            )
    return tuple(segments)


def _across_pauses(pieces: list[Knots]) -> list[Knots]:
    out: list[Knots] = []
    for after, confidences in pieces:
        if out and _resumes(out[-1][0], after):
            before, earlier = out.pop()
            new = after.midi_times > before.stop
            midi_times = np.r_[before.midi_times, after.midi_times[new]]
            audio_times = rising(np.r_[before.audio_times, after.audio_times[new]], _HAIR)
            after, confidences = (
                Passage(midi_times, audio_times, before.start, after.stop),
                np.r_[earlier, confidences[new]],
            )
        out.append((after, confidences))
    return out


def _resumes(before: Passage, after: Passage) -> bool:
    skipped, waited = before.gap_to(after)
    nothing_between = after.start <= before.stop + _PAUSE_ON
    return (
        after.stop > before.stop
        and skipped > -_PAUSE_BACK
        and nothing_between
        and waited > skipped * before.pace / 2
    )


def _opening(passage: Passage, score: Score, earliest: float) -> tuple[float, float]:
    """The first knot: at the bar line before the first note, if no other note and no sound is in the way."""
    starts, bar_times = score.notes["start"], score.beats.bar_times
    first = np.searchsorted(starts, passage.start)
    bar = bar_times[np.searchsorted(bar_times, starts[first], "right") - 1] if first else 0.0
    wanted = bar if not first or starts[first - 1] < bar else starts[first]
    midi_time = min(max(wanted, float(passage.to_midi(earliest))), starts[first], passage.midi_times[0])
    return midi_time, max(float(passage.to_audio(midi_time)), earliest)


def _closing(passage: Passage, score: Score, latest: float, at_seam: bool) -> tuple[float, float]:
    """The last knot: just before the first note left out, or where the music or the recording ends."""
    starts, bar_times = score.notes["start"], score.beats.bar_times
    beyond = np.searchsorted(starts, passage.stop)
    if beyond < len(starts):
        wanted = min(starts[beyond], bar_times[np.searchsorted(bar_times, starts[beyond - 1], "right")])
    else:
        wanted = bar_times[-1] if at_seam else score.duration
    audio_time = float(passage.to_audio(wanted))
    if at_seam and abs(audio_time - latest) < min(_CLOSED_SECONDS, latest - passage.audio_times[-1]):
        return wanted, latest
    midi_time = max(min(wanted, float(passage.to_midi(latest))), starts[beyond - 1] + _HAIR)
    return midi_time, min(float(passage.to_audio(midi_time)), latest)


def _steered(segment: Segment, passage: Passage, steering: Steering) -> Segment:
    """Exactly through the anchors, and exactly within the maximum shift."""
    midi_times, audio_times = segment.midi_times, segment.audio_times
    if steering.max_shift is not None:
        limit = steering.max_shift * (1 - 1e-4)
        audio_times = np.clip(audio_times, midi_times - limit, midi_times + limit)
    for midi_time, audio_time in filter(passage.passes, steering.anchors):
        earlier = (midi_times < midi_time - _HAIR) & (audio_times < audio_time - _HAIR)
        later = (midi_times > midi_time + _HAIR) & (audio_times > audio_time + _HAIR)
        midi_times = np.r_[midi_times[earlier], midi_time, midi_times[later]]
        audio_times = np.r_[audio_times[earlier], audio_time, audio_times[later]]
    return Segment(midi_times, audio_times, segment.confidence_at(midi_times))
