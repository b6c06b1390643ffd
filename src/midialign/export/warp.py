"""A recording stretched onto the time of a score or of another recording.

The output has the target's form. A passage that the recording repeats is taken from its first playing, one
that only the recording has is left out, and one that only the target has is silent.
"""

from dataclasses import dataclass, replace

import numpy as np

from midialign._storage.files import PathLike
from midialign.audio.decode import Audio, as_recording, decode_channels
from midialign.audio.encode import write_audio
from midialign.audio.stretch import add_stretched
from midialign.errors import MidialignError
from midialign.limits import MAX_SECONDS
from midialign.timeline.alignment import Alignment, Verdict
from midialign.timeline.pairing import Pairing
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap, gaps_between

_RING_SECONDS = 4.0  # of the recording after the score's last note, which are kept as they are
_SHORTEST_SECONDS, _MENTIONED_SECONDS = 0.05, 1.0
_LISTEN_RATE = 44100


@dataclass(frozen=True)
class Warp:
    """What `warp` did. Stretches are starts and ends in seconds."""

    verdict: Verdict
    confidence: float
    written: bool
    silent: list[tuple[float, float]]  # of the output: what the recording lacks
    unused: list[tuple[float, float]]  # of the recording: its repeats, and what the target lacks


def onto_score(result: Alignment, bpm: float | None) -> tuple[list[Segment], float]:
    """Segments from the output's times to the recording's, and the output's length."""
    grid, segments = result.score.beats, [*result.segments, *_other_copies(result)]
    length = result.score.duration
    if bpm:
        steady = Segment.through(grid.times, grid.quarters * 60 / bpm)
        segments = [
            each.resampled(np.union1d(each.first_times, grid.times[each.holds(grid.times)]))
            for each in segments
        ]
        segments = [replace(each, first_times=steady.to_second(each.first_times)) for each in segments]
        length = float(steady.to_second(length))
    last = max(segments, key=lambda each: (each.stop, -each.second_times[0]))
    following = [
        each.second_times[0]
        for each in result.segments
        if each.second_times[0] >= last.second_times[-1] - 1e-6
    ]
    ring = np.array(
        [0, min(_RING_SECONDS, min(following, default=result.audio_duration) - last.second_times[-1])]
    )
    if ring[1] > _SHORTEST_SECONDS and last.stop > length - _MENTIONED_SECONDS:
        first, second = (np.r_[times, times[-1] + ring[1]] for times in (last.first_times, last.second_times))
        segments[segments.index(last)] = Segment.through(first, second)
    return segments, max(length, *(each.stop for each in segments))


def _other_copies(result: Alignment) -> list[Segment]:
    """A written repeat that is not taken gets the sound of the playing that there is."""
    grid, played = result.score.beats, result.placement.bar_places
    whole = set(grid.bar_indices(result.bars["midi_start"]).tolist())
    copies = []
    for index, place in enumerate(grid.bar_places.tolist()):
        if index not in whole and place in played:
            bars = result.bars[played == place]
            bar = bars[np.argmax((bars["midi_end"] - bars["midi_start"]).round(3))]
            segment = result.segments[bar["passage"]]
            start, stop = max(bar["midi_start"], segment.start), min(bar["midi_end"], segment.stop)
            if stop - start < _SHORTEST_SECONDS:
                continue
            part = segment.between(start, stop)
            shift = grid.bar_times[index + 1] - grid.bar_times[grid.bar_indices(bar["midi_start"]) + 1]
            copies.append(replace(part, first_times=part.first_times + shift))
    return copies


def write_warped(
    audio: Audio, segments: TimeMap, length: float, path: PathLike
) -> tuple[list[tuple[float, float]], list[tuple[float, float]]]:
    """Save it at its own rate and channels. Returns the silent and the unused stretches, as in Warp."""
    if length > MAX_SECONDS:
        raise MidialignError(
            f"{path} would last {length / 3600:.1f} hours; the limit is {MAX_SECONDS // 3600}"
        )
    source, rate = decode_channels(audio)
    pieces = _first_playings(segments)
    out = _warped(source, rate, pieces, length)
    out /= max(out.max(), -out.min(), 1)
    write_audio(path, out, rate)
    return _gaps([each.first_times for each in pieces], length), _gaps(
        [each.second_times for each in pieces], source.shape[1] / rate
    )


def write_side_by_side(pair: Pairing, path: PathLike) -> None:
    first, second = (as_recording(each.audio or each.name, _LISTEN_RATE).samples for each in pair.origins)
    pieces = _first_playings([each.inverted() for each in pair.segments])
    both = np.vstack([_warped(first[None], _LISTEN_RATE, pieces, len(second) / _LISTEN_RATE), second])
    both *= 1 / (both.std(axis=1, keepdims=True) + 1e-9)
    write_audio(path, both * (0.9 / max(np.abs(both).max(), 1e-9)), _LISTEN_RATE)


def _warped(source: np.ndarray, rate: int, pieces: TimeMap, length: float) -> np.ndarray:
    out = np.zeros((len(source), round(length * rate)), np.float32)
    for each in pieces:
        add_stretched(out, source, rate, each.first_times, each.second_times)
    return out


def _first_playings(segments: TimeMap) -> list[Segment]:
    """Disjoint in the first times, and in their order. Of segments that overlap, the earlier one is kept."""
    pieces: list[Segment] = []
    for segment in segments:
        free = _gaps([each.first_times for each in pieces], np.inf, _SHORTEST_SECONDS)
        spans = ((max(start, segment.start), min(stop, segment.stop)) for start, stop in free)
        pieces += [segment.between(start, stop) for start, stop in spans if stop - start > _SHORTEST_SECONDS]
    return sorted(pieces, key=lambda each: each.start)


def _gaps(
    times: list[np.ndarray], length: float, least: float = _MENTIONED_SECONDS
) -> list[tuple[float, float]]:
    return gaps_between([(each[0], each[-1]) for each in times], length, least)
