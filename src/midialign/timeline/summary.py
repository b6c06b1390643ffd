"""What a result says about the music, as plain data. Bars are the original's, and times are seconds."""

from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from midialign.timeline.alignment import Alignment
from midialign.timeline.repeats import written_repeats

DOUBTFUL = 0.5  # a bar is doubtful if its notes are more likely off than right
_GAP_SECONDS = 2.0  # a shorter stretch without MIDI is not worth a mention


@dataclass(frozen=True)
class Bars:
    """Part of the MIDI, and how often it is played. A beat is given where it starts or ends inside a bar."""

    first_bar: int
    first_beat: int | None
    last_bar: int
    last_beat: int | None
    times_played: int


@dataclass(frozen=True)
class Stretch:
    """Part of the recording, and the bars that it plays."""

    audio_start: float
    audio_end: float
    first_bar: int
    last_bar: int
    confidence: float


@dataclass(frozen=True)
class KeyChange:
    """From here on, the recording has another transposition."""

    audio_start: float
    bar: int
    transposition: int


def summary(result: Alignment) -> dict[str, Any]:
    """The object that `align --json` prints."""
    score, tempo = result.score, typical_tempo(result)
    parts = [score.parts[index] for index in result.absent_parts]
    uneven = not_played_once(result)
    return {
        "verdict": result.verdict,
        "confidence": float(result.confidence),
        "audio_coverage": float(result.audio_coverage),
        "midi_coverage": float(result.midi_coverage),
        "transposition": int(result.transposition),
        "tuning_cents": float(result.tuning_cents),
        "drift_cents": round(result.tuning_curve[-1] - result.tuning_curve[0]) if result.tuning_curve else 0,
        "key_changes": [asdict(change) for change in key_changes(result)],
        "alternatives": [asdict(place) for place in other_places(result)],
        "key": score.key_name(result.transposition),
        "tempo_bpm": tempo and round(tempo[0], 2),
        "tempo_ratio": tempo and round(tempo[1], 4),
        "method": result.method,
        "paper_score": None if result.paper_score is None else float(result.paper_score),
        "audio_duration": float(result.audio_duration),
        "video_offset": result.video_offset,
        "played_freely": score.played_freely,
        "repeated": [asdict(bars) for bars in uneven if bars.times_played],
        "written_repeats": [asdict(each) for each in written_repeats(result.placement)],
        "left_out": [asdict(bars) for bars in uneven if not bars.times_played],
        "without_midi": [{"audio_start": start, "audio_end": end} for start, end in gaps(result)],
        "doubtful": [asdict(stretch) for stretch in doubtful(result)],
        "absent_parts": [{"track": p.track + 1, "channel": p.channel + 1, "name": p.name} for p in parts],
        "damage": list(result.damage),
        "segments": [
            {
                "midi_start": float(segment.midi_times[0]),
                "midi_end": float(segment.midi_times[-1]),
                "audio_start": float(segment.audio_times[0]),
                "audio_end": float(segment.audio_times[-1]),
                "transposition": segment.transposition,
                "midi_times": segment.midi_times.tolist(),
                "audio_times": segment.audio_times.tolist(),
            }
            for segment in result.segments
        ],
    }


def key_changes(result: Alignment) -> list[KeyChange]:
    notes = result.notes
    semitones = np.array([each.transposition for each in result.segments])[notes["passage"]]
    return [
        KeyChange(round(float(notes["start"][row]), 3), int(notes["bar"][row]), int(semitones[row]))
        for row in np.flatnonzero(np.diff(semitones)) + 1
    ]


def other_places(result: Alignment) -> list[Stretch]:
    return [_stretch(bars) for bars in map(_bars_with_notes, result.alternatives) if len(bars)]


def not_played_once(result: Alignment) -> list[Bars]:
    """The runs of notes that are repeated or left out."""
    firsts, of_note = result.score.printed_order
    counts = np.bincount(of_note[result.notes["note"]], minlength=len(firsts))
    bars, beats = result.score.beats.locate(result.score.notes["start"][firsts])
    joins = np.r_[False, np.diff(bars) == 0, False]  # whether each note shares its bar with the one before
    return [
        Bars(
            int(bars[first]),
            int(beats[first]) if joins[first] else None,
            int(bars[stop - 1]),
            int(beats[stop - 1]) if joins[stop] else None,
            int(counts[first]),
        )
        for first, stop in _runs(np.diff(counts) != 0)
        if counts[first] != 1
    ]


def form(result: Alignment) -> list[Stretch]:
    """The passages in the order played."""
    bars = _bars_with_notes(result)
    jumps = np.cumsum(
        [not result.placement.resumes(index) for index in range(len(result.segments))], dtype=int
    )
    breaks = np.diff(jumps[bars["passage"]]) != 0
    if result.score.sheet:  # a written repeat goes back with no jump, and one that is not taken jumps on
        places, indices = result.score.beats.bar_places, result.score.beats.bar_indices(bars["midi_start"])
        steps = np.diff(places[indices])
        breaks = np.where(breaks, steps != 1, steps != np.diff(indices))
    breaks |= (np.diff(bars["passage"]) != 0) & (bars["start"][1:] - bars["end"][:-1] >= _GAP_SECONDS)
    return [_stretch(bars[first:stop]) for first, stop in _runs(breaks) if len(bars)]


def doubtful(result: Alignment) -> list[Stretch]:
    """The runs of doubtful bars."""
    bars = _bars_with_notes(result)
    low = bars["confidence"] < DOUBTFUL
    runs = _runs(np.diff(low) | (np.diff(bars["passage"]) != 0))
    return [_stretch(bars[first:stop]) for first, stop in runs if len(bars) and low[first]]


def gaps(result: Alignment) -> list[tuple[float, float]]:
    """The starts and ends of the stretches of the recording in which the MIDI does not play."""
    spans = [
        (each.audio_times[0], result.placement.times(index, max(each.stop, result.score.duration)))
        for index, each in enumerate(result.segments)
    ]
    edges = np.r_[0, np.ravel(spans), result.audio_duration].reshape(-1, 2).round(3)
    return [(start, end) for start, end in edges.tolist() if end - start >= _GAP_SECONDS]


def tempo_curve(result: Alignment) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The beats that are played whole, and their quarter notes a minute as played and as written."""
    beats, grid = result.beats, result.score.beats
    stops = np.array([passage.stop for passage in result.segments])
    beats = beats[(beats["midi_end"] <= stops[beats["passage"]] + 1e-6) & (beats["end"] > beats["start"])]
    quarters = np.diff(grid.quarters)[np.searchsorted(grid.times, beats["midi_start"])]
    played, written = beats["end"] - beats["start"], beats["midi_end"] - beats["midi_start"]
    return beats, 60 * quarters / played, 60 * quarters / written


def typical_tempo(result: Alignment) -> tuple[float, float] | None:
    """The median tempo, and its median ratio to the MIDI's."""
    _, played, written = tempo_curve(result)
    return (float(np.median(played)), float(np.median(played / written))) if len(played) else None


def _bars_with_notes(result: Alignment) -> np.ndarray:
    return result.bars[~np.isnan(result.bars["confidence"])]


def _runs(breaks: np.ndarray) -> list[tuple[int, int]]:
    """(first, stop) of each run, given whether each item is cut off from the next."""
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return list(pairwise(edges))


def _stretch(bars: np.ndarray) -> Stretch:
    start, end, confidence = np.round(
        [bars["start"][0], bars["end"][-1], bars["confidence"].mean()], 3
    ).tolist()
    return Stretch(start, end, int(bars["bar"][0]), int(bars["bar"][-1]), confidence)


def beat_tempi(result: Alignment) -> dict[float, float]:
    """The tempo as played, by the start of each beat that no jump cuts short."""
    whole, played, _ = tempo_curve(result)
    return dict(zip(whole["start"].tolist(), played.tolist(), strict=True))
