"""What the report's scripts draw, as JSON. Tables are stored by column, and times are recording seconds."""

from dataclasses import asdict
from typing import Any

import numpy as np

from midialign.export.sound import click_times
from midialign.report import words
from midialign.report.pages import json_numbers
from midialign.report.sheet import sheet_data
from midialign.report.spectrogram import HIGHEST_PITCH
from midialign.timeline import summary
from midialign.timeline.alignment import Alignment
from midialign.timeline.lyrics import sung
from midialign.timeline.performed import PERFORMED, are_slips

_LOWEST_PITCH, _FEWEST_PITCHES = 21, 40


def page_data(result: Alignment, performance: np.ndarray | None) -> dict[str, Any]:
    slips = np.zeros(0, PERFORMED) if performance is None else performance[are_slips(performance)]
    lyrics, (clicks, downbeats) = sung(result.placement), click_times(result)
    anchors = result.options.get("anchors", [])
    score, notes, pitches = result.score, result.notes, shown_pitches(result)
    beats, played, written = summary.tempo_curve(result)
    bars, places = score.beats.locate([midi_time for midi_time, _ in anchors])
    return {
        "duration": result.audio_duration,
        "midiDuration": score.duration,
        "pitches": [pitches.start, pitches.stop],
        "parts": [
            {
                "name": words.part_name(part, score.parts),
                "drum": part.drum,
                "absent": index in result.absent_parts,
            }
            for index, part in enumerate(score.parts)
        ],
        "notes": _columns(notes, "start", "end", "pitch", "velocity")
        | {"part": score.notes["part"][notes["note"]].tolist()},
        "beats": _columns(result.beats, "start", "end", "bar", "beat"),
        "bars": _columns(result.bars, "start", "end", "bar", "beat", "confidence"),
        "barTimes": json_numbers(score.beats.bar_times),
        "barLabels": score.beats.bar_labels[:-1].tolist(),
        "clicks": {"start": json_numbers(clicks), "down": downbeats.astype(int).tolist()},
        "slips": _columns(slips, "start", "end", "pitch") | {"status": slips["status"].tolist()},
        "sheet": sheet_data(result, slips),
        "tempo": _columns(beats, "start", "end", "passage")
        | {"played": json_numbers(played), "written": json_numbers(written)},
        "segments": [
            {"audio": json_numbers(each.audio_times), "midi": json_numbers(each.midi_times)}
            for each in result.segments
        ],
        "form": [asdict(each) for each in summary.form(result)],
        "doubtful": [asdict(each) for each in summary.doubtful(result)],
        "doubtfulBelow": summary.DOUBTFUL,
        "lyrics": {"start": json_numbers(lyrics.starts), "text": [text.strip() for text in lyrics.texts]},
        "pins": [
            {"bar": int(bar), "beat": float(beat), "time": float(time)}
            for bar, beat, (_, time) in zip(bars, places, anchors, strict=True)
        ],
    }


def shown_pitches(result: Alignment) -> range:
    """The piano roll's range: all but stray notes, with room for an overtone or two."""
    pitches = result.notes["pitch"][result.score.notes["pitched"][result.notes["note"]]]
    low, high = (
        np.quantile(pitches, [0.001, 0.999]).round().astype(int).tolist() if len(pitches) else (36, 90)
    )
    low = min(max(low - 3, _LOWEST_PITCH), HIGHEST_PITCH + 1 - _FEWEST_PITCHES)
    return range(low, min(max(high + 8, low + _FEWEST_PITCHES), HIGHEST_PITCH + 1))


def _columns(table: np.ndarray, *names: str) -> dict[str, list[Any]]:
    return {name: json_numbers(table[name]) for name in names}
