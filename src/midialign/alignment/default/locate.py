"""Where a piece lies in a recording that holds much else, such as a concert or an album.

Over minutes of other music, chance alone lets the coarse pass place spurious segments. Cutting
them away first keeps them out of the result, and out of what is learned about key and parts.
"""

from midialign.alignment.constraints import Constraints
from midialign.alignment.default.coarse import CoarsePass
from midialign.alignment.default.coarse_path import CoarsePath
from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.settings import Settings
from midialign.features.activations import Activations
from midialign.features.grid import FRAME_SECONDS
from midialign.midi.score import Score

_SPARE_SHARE, _SPARE_SECONDS = 0.4, 45.0  # a recording with less to spare is taken whole
_CHANCE_SCORE = 0.9  # the mean frame score that spurious segments reach
_SEGMENT_COST = 14.0  # cancels that many seconds of music that scores 1 above chance
_LEAST_SHARE = 0.5  # of the score, that must be played there
_MARGIN_SECONDS = 8.0


def locate(
    activations: Activations, score: Score, settings: Settings, constraints: Constraints
) -> tuple[int, int]:
    """The first frame to align, and the one after the last."""
    whole = (0, activations.tones.shape[1])
    spare = activations.duration - (1 + _SPARE_SHARE) * score.duration
    if spare < _SPARE_SECONDS or constraints.anchors or constraints.starting_path(score):
        return whole
    coarse = CoarsePass(Likelihoods.of(activations, settings), settings, constraints)
    _, start, stop, played = max(map(_best_run, coarse.rough_paths(constraints.templates(score))))
    if played < _LEAST_SHARE * score.duration or activations.duration - (stop - start) < _SPARE_SECONDS:
        return whole
    return int(max(start - _MARGIN_SECONDS, 0) / FRAME_SECONDS), int((stop + _MARGIN_SECONDS) / FRAME_SECONDS)


def _best_run(path: CoarsePath) -> tuple[float, float, float, float]:
    """The neighbouring segments that most beat chance: their score, start, end, and seconds of the score."""
    best = run = (0.0, 0.0, 0.0, 0.0)
    for segment in path.segments:
        start, stop = segment.second_times[[0, -1]].clip(0).tolist()
        scores = path.frame_scores[round(start / path.step) : round(stop / path.step)]
        worth = float((scores - _CHANCE_SCORE).sum()) * path.step - _SEGMENT_COST
        earlier, start, _, played = run if run[0] > 0 else (0.0, start, stop, 0.0)
        run = (earlier + worth, start, stop, played + segment.stop - segment.start)
        best = max(best, run)
    return best
