"""From refined segments to those of a result: joined across pauses, and extended to the bar lines."""

from dataclasses import replace

import numpy as np

from midialign.alignment.constraints import Constraints
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.midi.score import Score
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap, joined

_CLOSED_SECONDS = 0.5  # a shorter gap at a jump is played through
_BRIEF_SECONDS, _PAUSE_ATTACKS = 3.0, 0.4  # a longer gap is a pause only with fewer onsets a second than this
_EPSILON = 1e-5


def assembled(
    segments: TimeMap, score: Score, likelihoods: Likelihoods, constraints: Constraints
) -> list[Segment]:
    """Segments that rise strictly, are disjoint, and lie within the recording."""

    def is_pause(start: float, stop: float) -> bool:
        attacks = likelihoods.attacks_between(start + _CLOSED_SECONDS, stop - _CLOSED_SECONDS)
        return stop - start < _BRIEF_SECONDS or attacks < _PAUSE_ATTACKS * (stop - start)

    segments, out = joined(segments, is_pause), list[Segment]()
    for index, segment in enumerate(segments):
        earliest = out[-1].second_times[-1] if out else 0.0
        is_last = index == len(segments) - 1
        latest = (
            likelihoods.duration
            if is_last
            else _first_knot(segments[index + 1], score, segment.second_times[-1])[1]
        )
        start, stop = _first_knot(segment, score, earliest), _last_knot(segment, score, latest, not is_last)
        segment = segment.between(start[0], stop[0])
        segment = constraints.imposed(
            replace(segment, second_times=np.r_[start[1], segment.second_times[1:-1], stop[1]])
        )
        ramp = 1e-7 * np.arange(len(segment.second_times))
        audio_times = np.maximum.accumulate(np.maximum(segment.second_times - ramp, earliest)) + ramp
        out.append(replace(segment, second_times=audio_times))
    return out


def _first_knot(segment: Segment, score: Score, earliest: float) -> tuple[float, float]:
    """At the bar line before the first note, if no other note and no other segment is in the way."""
    starts, bar_times = score.notes["start"], score.beats.bar_times
    first = np.searchsorted(starts, segment.start)
    bar = bar_times[np.searchsorted(bar_times, starts[first], "right") - 1] if first else 0.0
    wanted = bar if not first or starts[first - 1] < bar else starts[first]
    midi_time = min(max(wanted, float(segment.to_first(earliest))), starts[first])
    return midi_time, max(float(segment.to_second(midi_time)), earliest)


def _last_knot(segment: Segment, score: Score, latest: float, at_jump: bool) -> tuple[float, float]:
    """Just before the first note left out, or where the music or the recording ends."""
    starts, bar_times = score.notes["start"], score.beats.bar_times
    beyond = np.searchsorted(starts, segment.stop)
    if beyond < len(starts):
        wanted = min(starts[beyond], bar_times[np.searchsorted(bar_times, starts[beyond - 1], "right")])
    else:
        wanted = bar_times[-1] if at_jump else score.duration
    audio_time = float(segment.to_second(wanted))
    if at_jump and abs(audio_time - latest) < min(_CLOSED_SECONDS, latest - segment.second_times[-1]):
        return wanted, latest
    midi_time = max(min(wanted, float(segment.to_first(latest))), starts[beyond - 1] + _EPSILON)
    return midi_time, min(float(segment.to_second(midi_time)), latest)
