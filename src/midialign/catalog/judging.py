"""Whether an aligned song is the recording's, or only the likest of many that are not.

Among thousands of songs, some share a clip's chords and groove, and align with it well. The right song
stands out from those, and also has the recording's notes between the chord changes.
"""

import math

import numpy as np

from midialign.alignment.default.curves import moving_mean
from midialign.alignment.result import Result, Verdict
from midialign.catalog.sketch import Sketch
from midialign.catalog.windows import chances
from midialign.features.activations import Activations
from midialign.features.grid import FRAME_SECONDS, PITCHES

VERDICTS: tuple[Verdict, ...] = ("match", "unsure", "no-match")
RIVAL_RANK, _LEAST_RANK = 25, 6  # deep enough that the rival is not another version of the right song
_LEAST_LEAD = 1.3  # where it is one all the same, plenty of detail is enough
_FRAMES, _CHORD_STEPS = 2, 6  # what lasts this many steps is harmony, not detail
_LOWEST_COLUMN = 24  # bass lines are too much alike
_DETAIL_WEIGHT = 2.0
_SURE_FROM, _UNSURE_FROM = 2.6, 1.75  # scores
_MATCH_CONFIDENCE = 0.75  # what a match needs if its score is not sure
_EVEN_AT, _ODDS_WIDTH = 1.9, 0.135  # the score of even odds, and the rise that multiplies them by e


class Judge:
    """For one recording, given the screen's fit of each of its proposals."""

    def __init__(self, activations: Activations, fits: list[float], song_count: int) -> None:
        rank = min(max(song_count // 2, _LEAST_RANK), RIVAL_RANK, len(fits) - 1)
        self._rival = max(sorted(fits, reverse=True)[rank], 1e-3)
        self._heard = _detail(chances(activations.tones[_LOWEST_COLUMN:], _FRAMES))

    def score(self, fit: float, sketch: Sketch, result: Result) -> float:
        """About 1.5 for the likest wrong song, and 3 to 4 for a rendering of the file itself."""
        played = _detail(_sounding(sketch, result, self._heard.shape[1])[_LOWEST_COLUMN:])
        size = np.linalg.norm(played) * np.linalg.norm(self._heard)
        detail = float(np.vdot(played, self._heard) / (size + 1e-6))
        return max(fit / self._rival, _LEAST_LEAD) + _DETAIL_WEIGHT * detail


def judged(result: Result, score: float) -> tuple[float, Verdict]:
    """The aligner's confidence and verdict, lowered as far as the score leaves doubt about the song."""
    confidence = result.confidence * (0.5 + 0.5 * math.tanh((score - _EVEN_AT) / _ODDS_WIDTH / 2))
    rank = (score < _SURE_FROM and confidence < _MATCH_CONFIDENCE) + (score < _UNSURE_FROM)
    return confidence, VERDICTS[max(rank, VERDICTS.index(result.verdict))]


def _sounding(sketch: Sketch, result: Result, steps: int) -> np.ndarray:
    """(PITCHES, steps): 1 where the aligned song plays."""
    columns = sketch.columns.astype(int) + result.transposition
    pitched = (sketch.columns < PITCHES) & (columns >= 0) & (columns < PITCHES)
    spans = FRAME_SECONDS * np.stack([sketch.starts, sketch.starts + sketch.lengths])
    changes = np.zeros((PITCHES, steps + 1), np.float32)
    for segment in result.segments:
        notes = pitched & segment.plays(spans[0] + FRAME_SECONDS / 2)
        starts, ends = np.rint(segment.to_audio(spans[:, notes]) / (_FRAMES * FRAME_SECONDS)).astype(int)
        np.add.at(changes, (columns[notes], starts.clip(0, steps)), 1)
        np.add.at(changes, (columns[notes], np.maximum(ends, starts + 1).clip(0, steps)), -1)
    return np.minimum(changes.cumsum(axis=1)[:, :steps], 1)


def _detail(roll: np.ndarray) -> np.ndarray:
    """(12, steps): what neither the chord of the moment nor the rhythm accounts for."""
    classes = roll.reshape(-1, 12, roll.shape[1]).sum(axis=0)
    chords = moving_mean(classes, _CHORD_STEPS // 2) + 1e-4
    return classes - chords * (classes.sum(axis=0) / chords.sum(axis=0))
