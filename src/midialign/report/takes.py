"""The page on which to switch between recordings of one piece at the same place.

All share one axis of places: the first recording's seconds, or a score's printed bars. Each has passages that
join its own seconds to places.
"""

from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from midialign._storage.files import PathLike
from midialign.audio.decode import Audio, as_recording
from midialign.audio.encode import bare_mp3
from midialign.report import pair_words
from midialign.report.curves import COLOURS, curve
from midialign.report.pages import html_text, in_base64, json_numbers, write_page
from midialign.timeline.alignment import Alignment
from midialign.timeline.expression import printed_places
from midialign.timeline.pairing import Pairing

_RATE, _BIT_RATE, _LEVEL = 24000, 56_000, 0.1
_MP3_DELAY = 1105 / _RATE  # of LAME and a decoder together
_TEMPO_SECONDS = 2.0  # over which two recordings' tempi are compared


def write_pair_page(pair: Pairing, path: PathLike) -> None:
    names, whole = [Path(each.name).name for each in pair.origins], np.array([0, pair.durations[0]])
    passages = [[(whole, whole)], [(each.first_times, each.second_times) for each in pair.segments]]
    maps, tempi = [], []
    for each in pair.segments:
        steps = np.linspace(each.start, each.stop, int((each.stop - each.start) / _TEMPO_SECONDS) + 2)
        maps.append((steps, each.to_second(steps)))
        tempi.append(((steps[1:] + steps[:-1]) / 2, 100 * np.diff(steps) / np.diff(maps[-1][1])))
    charts = {
        "The second's tempo, as a percentage of the first's": [
            _joined([(whole, 100 + 0 * whole)]),
            _joined(tempi),
        ],
        "Seconds into each recording": [_joined([(whole, whole)]), _joined(maps)],
    }
    lines = [(label, text) for label, text in pair_words.findings(pair) if label != "Damage"]
    takes = [
        _take(f"{side}: {name}", "", each)
        for side, name, each in zip(("First", "Second"), names, passages, strict=True)
    ]
    _write(
        path,
        " and ".join(names),
        lines,
        takes,
        charts,
        None,
        [each.audio or each.name for each in pair.origins],
    )


def write_comparison_page(
    results: Mapping[str, Alignment], beats: dict[str, np.ndarray], path: PathLike
) -> None:
    """`beats` has EXPRESSION rows for those of the `results` that are shown."""
    score, takes = next(iter(results.values())).score, []
    for name, rows in beats.items():
        result = results[name]
        note = f"about {np.nanmedian(np.r_[rows['tempo'], [0] * int(np.isnan(rows['tempo']).all())]):.0f} BPM"
        takes.append(
            _take(name, f"{note}; {result.verdict}, confidence {result.confidence:.2f}", _passages(result))
        )
    titles = {"tempo": "Tempo, in quarter notes a minute", "loudness": "Loudness, in decibels"}
    charts = {title: [curve(rows, name, score) for rows in beats.values()] for name, title in titles.items()}
    lines = [("No match", name) for name in results if name not in beats]
    _write(
        path,
        Path(score.name).name,
        lines,
        takes,
        charts,
        score.printed_labels,
        [results[name].audio for name in beats],
    )


def _passages(result: Alignment) -> list[tuple[np.ndarray, np.ndarray]]:
    """Places and seconds, at the beats and wherever a stretch of printed bars begins or ends."""
    bars, grid, passages = result.bars, result.score.beats, []
    breaks = (np.diff(result.placement.bar_places) != 1) | (np.diff(bars["passage"]) != 0)
    for run in np.split(bars, np.flatnonzero(breaks) + 1):
        segment = result.segments[run["passage"][0]]
        start, stop = run["midi_start"][0], min(run["midi_end"][-1], segment.stop) - 1e-5
        times = np.r_[start, grid.times[(grid.times > start) & (grid.times < stop)], stop]
        passages.append((printed_places(result, times), segment.to_second(times)))
    return passages


def _take(name: str, note: str, passages: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, Any]:
    spans = [{"places": json_numbers(places), "times": json_numbers(times)} for places, times in passages]
    return {"name": name, "note": note, "passages": spans}


def _joined(curves: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    places, values = np.hstack(
        [np.zeros((2, 0)), *(np.c_[each, [np.nan] * 2] for each in map(np.array, curves))]
    )
    return places, values


def _write(
    path: PathLike,
    title: str,
    lines: list[tuple[str, str]],
    takes: list[dict[str, Any]],
    charts: dict[str, list[tuple[np.ndarray, np.ndarray]]],
    bars: list[int] | None,
    recordings: list[Audio],
) -> None:
    data = {
        "takes": [take | {"colour": COLOURS[at % len(COLOURS)]} for at, take in enumerate(takes)],
        "charts": [
            {"title": name, "curves": [list(map(json_numbers, each)) for each in curves]}
            for name, curves in charts.items()
        ],
        "bars": bars,
        "delay": _MP3_DELAY,
    }
    findings = "".join(f"<div><dt>{label}</dt><dd>{html_text(text)}</dd></div>" for label, text in lines)
    fields = {"title": html_text(title), "findings": findings}
    write_page(
        path,
        "takes.html",
        fields,
        data,
        ("report.css", "takes.css"),
        ("basics.js", "takes.js"),
        _sounds(recordings),
    )


def _sounds(recordings: list[Audio]) -> Iterator[str]:
    def element(audio: Audio) -> str:
        samples = as_recording(audio, _RATE).samples
        gain = min(_LEVEL / (samples.std() + 1e-9), 0.95 / (np.abs(samples).max() + 1e-9))
        sound = in_base64(bare_mp3(samples * gain, _RATE, _BIT_RATE))
        return f'<script type="text/plain" class="sound">{sound}</script>\n'

    with ThreadPoolExecutor(2) as threads:
        yield from threads.map(element, recordings)
