"""Where a piece lies in a recording that holds much else, such as a concert or an album.

Over minutes of other music, chance alone lets the coarse pass place scraps of the score. Cutting
them away first keeps them out of the result, and out of what is learned about key and parts.
"""

import numpy as np

from midialign.alignment.default.coarse import CoarsePass, Outline
from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.settings import Settings
from midialign.alignment.default.steering import Steering
from midialign.features.activations import Activations
from midialign.features.grid import FRAME_SECONDS
from midialign.midi.score import Score

_SPARE_SHARE, _SPARE_SECONDS = 0.4, 45.0  # a recording with less to spare is taken whole
_CHANCE_FIT, _SCRAP_PRICE = 0.9, 14.0  # what scraps reach, in deviations, and in seconds of one deviation
_LEAST_SHARE = 0.5  # of the score, that must be played there
_MARGIN_SECONDS = 8.0


def locate(activations: Activations, score: Score, settings: Settings, steering: Steering) -> tuple[int, int]:
    """The first frame to align, and the one after the last."""
    whole = (0, activations.tones.shape[1])
    spare = activations.duration - (1 + _SPARE_SHARE) * score.duration
    if spare < _SPARE_SECONDS or steering.anchors or steering.max_shift is not None:
        return whole
    coarse = CoarsePass(Evidence.of(activations, settings), settings, steering)
    _, start, stop, played = max(map(_best_run, coarse.rough_outlines(steering.voices(score))))
    if played < _LEAST_SHARE * score.duration or activations.duration - (stop - start) < _SPARE_SECONDS:
        return whole
    return int(max(start - _MARGIN_SECONDS, 0) / FRAME_SECONDS), int((stop + _MARGIN_SECONDS) / FRAME_SECONDS)


def _best_run(outline: Outline) -> tuple[float, float, float, float]:
    """The neighbouring passages that most beat chance: their worth, start, end, and seconds of MIDI."""
    best = run = (0.0, 0.0, 0.0, 0.0)
    for passage in outline.passages:
        fits = outline.fits[np.rint(passage.audio_times / outline.step).astype(int)]
        worth = float((fits - _CHANCE_FIT).sum()) * outline.step - _SCRAP_PRICE
        start, stop = passage.audio_times[[0, -1]].tolist()
        earlier, start, _, played = run if run[0] > 0 else (0.0, start, stop, 0.0)
        run = (earlier + worth, start, stop, played + passage.stop - passage.start)
        best = max(best, run)
    return best
