"""Several performances of one score, side by side."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from midialign._storage.files import PathLike, open_input, refuse_inputs
from midialign._storage.folders import claimed
from midialign._storage.tables import write_table
from midialign.api import align
from midialign.audio.decode import as_recording
from midialign.errors import MidialignError
from midialign.features.grid import RATE
from midialign.notation.reading import ScoreLike, as_score
from midialign.report.takes import write_comparison_page
from midialign.report.tempo_picture import write_tempo_picture
from midialign.result import Result
from midialign.timeline.expression import expression_of

_FILES = ("performances.csv", "tempo.png", "index.html")
_COLUMNS = ("bar", "beat", "playing", "time", "tempo", "loudness", "confidence")


@dataclass(frozen=True)
class Comparison:
    """What `compare` found, by each recording's name."""

    results: dict[str, Result]
    beats: dict[str, np.ndarray]  # EXPRESSION rows, for each that is not a no-match
    files: tuple[Path, ...]  # the table, the picture and the page; none if nothing matched


def compare(midi: ScoreLike, recordings: Iterable[PathLike], folder: PathLike) -> Comparison:
    """Align a score with each recording, and save their tempi and loudness by bar and beat in `folder`."""
    score, paths = as_score(midi), list(dict.fromkeys(Path(each).absolute() for each in recordings))
    files = tuple(Path(folder, name) for name in _FILES)
    if not paths:
        raise MidialignError("there is no recording to compare")
    for path in paths:
        with open_input(path):  # before the long part
            pass
    for file in files:
        refuse_inputs(file, [score.path, *paths])
    with claimed(Path(folder)):
        results, beats = {}, {}
        for name, path in zip(_names(paths), paths, strict=True):
            recording = as_recording(path, RATE)
            results[name] = align(recording, score)
            if results[name].verdict != "no-match" and len(rows := expression_of(results[name], recording)):
                beats[name] = rows
        if beats:
            write_table(files[0], ("performance", *_COLUMNS), _cells(beats))
            write_tempo_picture(score, beats, files[1])
            write_comparison_page(results, beats, files[2])
    return Comparison(results, beats, files if beats else ())


def _names(paths: list[Path]) -> list[str]:
    """Their file names, with as many folders as tell them apart."""
    if len({each.name for each in paths}) == len(paths):
        return [each.name for each in paths]
    shared = next(
        at
        for at, parts in enumerate(zip(*(each.parts for each in paths), strict=False))
        if len(set(parts)) > 1
    )
    return ["/".join(each.parts[shared:]) for each in paths]


def _cells(beats: dict[str, np.ndarray]) -> Iterator[list[Any]]:
    for name, rows in beats.items():
        for row in rows[list(_COLUMNS)].tolist():
            yield [name, *(None if each != each else round(each, 3) for each in row)]
