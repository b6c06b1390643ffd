"""Whether an aligned song is the recording's, or only the likest of many that are not.

Among thousands of songs, some share a clip's chords and groove, and align with it well. The right song
stands out from those, and also has the recording's notes between the chord changes.
"""

import math

import numpy as np

from midialign.catalog.reduction import Reduction
from midialign.catalog.windows import pooled_probabilities
from midialign.features.activations import Activations
from midialign.features.grid import FRAME_SECONDS, PITCHES
from midialign.features.smoothing import moving_mean
from midialign.result import Result
from midialign.timeline.alignment import Verdict

VERDICTS: tuple[Verdict, ...] = ("match", "unsure", "no-match")
RIVAL_RANK, _LEAST_RANK = 25, 6  # deep enough that the rival is not another version of the right song
_LEAST_LEAD = 1.3  # where it is one all the same, plenty of detail is enough
_FRAMES, _CHORD_STEPS = 2, 6  # what lasts this many steps is harmony, not detail
_LOWEST_BIN = 24  # bass lines are too much alike
_DETAIL_WEIGHT = 2.0
# The log odds that a hit is the song, by logistic regression on clips of records and renderings: for the log
# of its lead, its detail, the logit of its confidence, the log of how short the clip is, and the bias.
_ODDS = np.array([11.3, 9.7, 1.57, 1.4, -9.85])
_WHOLE_SECONDS = 30.0
_EVEN_AT, _ODDS_WIDTH = 2.15, 0.135  # the same from the score alone, for soft music, whose confidence is low
_MATCH_ODDS, _UNSURE_ODDS = 3.3, -1.0


class Verifier:
    """For one recording, given the screen's fit of each of its proposals."""

    def __init__(self, activations: Activations, fits: list[float], song_count: int) -> None:
        rank = min(max(song_count // 2, _LEAST_RANK), RIVAL_RANK, len(fits) - 1)
        self._rival = max(sorted(fits, reverse=True)[rank], 1e-3)
        self._heard = _detail(pooled_probabilities(activations.tones[_LOWEST_BIN:], _FRAMES))
        self._brevity = math.log(np.clip(_WHOLE_SECONDS / activations.duration, 1, 3))

    def judged(self, fit: float, reduction: Reduction, result: Result) -> tuple[float, Verdict, float]:
        """The aligner's confidence and verdict, lowered as far as there is doubt about the song; and the
        score.

        That is about 1.5 for the likest wrong song, and 3 to 4 for a rendering of the file itself.
        """
        played = _detail(_sounding(reduction, result, self._heard.shape[1])[_LOWEST_BIN:])
        size = np.linalg.norm(played) * np.linalg.norm(self._heard)
        lead, detail = max(fit / self._rival, 0.5), float(np.vdot(played, self._heard) / (size + 1e-6))
        score = max(lead, _LEAST_LEAD) + _DETAIL_WEIGHT * detail
        logit = math.log((result.confidence + 1e-3) / (1.001 - result.confidence))
        odds = max(
            _ODDS @ [math.log(lead), detail, logit, self._brevity, 1], (score - _EVEN_AT) / _ODDS_WIDTH
        )
        rank = max(int(odds < _MATCH_ODDS) + int(odds < _UNSURE_ODDS), VERDICTS.index(result.verdict))
        return result.confidence * (0.5 + 0.5 * math.tanh(odds / 2)), VERDICTS[rank], score


def _sounding(reduction: Reduction, result: Result, steps: int) -> np.ndarray:
    """(PITCHES, steps): 1 where the aligned song plays."""
    bins = reduction.bins.astype(int) + result.transposition
    pitched = (reduction.bins < PITCHES) & (bins >= 0) & (bins < PITCHES)
    spans = FRAME_SECONDS * np.stack([reduction.starts, reduction.starts + reduction.lengths])
    changes = np.zeros((PITCHES, steps + 1), np.float32)
    for segment in result.segments:
        notes = pitched & segment.holds(spans[0] + FRAME_SECONDS / 2)
        starts, ends = np.rint(
            segment.to_second(np.minimum(spans[:, notes], segment.stop)) / (_FRAMES * FRAME_SECONDS)
        ).astype(int)
        np.add.at(changes, (bins[notes], starts.clip(0, steps)), 1)
        np.add.at(changes, (bins[notes], np.maximum(ends, starts + 1).clip(0, steps)), -1)
    return np.minimum(changes.cumsum(axis=1)[:, :steps], 1)


def _detail(roll: np.ndarray) -> np.ndarray:
    """(12, steps): what neither the chord of the moment nor the rhythm accounts for."""
    chroma = roll.reshape(-1, 12, roll.shape[1]).sum(axis=0)
    chords = moving_mean(chroma, _CHORD_STEPS // 2) + 1e-4
    return chroma - chords * (chroma.sum(axis=0) / chords.sum(axis=0))
