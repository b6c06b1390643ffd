"""How far to trust an alignment. training/calibrate.py fits the weights.

Three logistic models ask, for each onset: is this the piece; if so, is this its place, to a fifth of a
second; and if so, is the onset within 50 ms? The product of the three is the onset's confidence. The verdict
rests on the first two, since soft music is seldom within 50 ms even when it is plainly the piece.
"""

from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.confidence_features import Features
from midialign.features.model import manifest
from midialign.timeline.alignment import Verdict
from midialign.timeline.time_map import TimeMap

_MATCH_SHARE, _NO_MATCH_SHARE = 0.5, 0.15  # of the recording or of the score, that the other explains
# The least probability of the piece, and share of notes in their place.
_MATCH_PIECE, _MATCH_PLACED = 0.8, 0.6
_MATCH_CONFIDENCE = 0.4
_DOUBTED = 0.3  # an onset that is less likely than this in its place is taken to be in a wrong one
_LONGEST_DOUBTED_SECONDS = 15.0  # in a match
_BELIEVED_PIECE = 0.5  # in which doubted repeats are dropped
# With this clarity and this many onsets, the right piece is seldom less likely than this.
_CLEAR, _MANY_ONSETS, _CLEAR_PIECE = 0.65, 80, 0.65
_MOST_PLAYINGS = 3  # of the same bars, that count toward explaining the recording


@dataclass(frozen=True, eq=False)
class Confidence:
    onsets: list[np.ndarray]  # for each segment, the probability that each onset is within 50 ms
    placed: list[np.ndarray]  # the same, that each is in its place if this is the piece
    overall: float  # the first, averaged over the notes
    piece: float  # the probability that this is the piece
    same_music: float  # the share of the notes whose passage is really being played there
    doubted_seconds: float  # of the longest stretch that seems to be in a wrong place
    is_refuted: bool = False  # the recording is too clear and too long for its doubt to be bad luck

    @property
    def is_believed(self) -> bool:
        return self.piece >= _BELIEVED_PIECE


def confidence_of(features: Features | None) -> Confidence:
    if features is None:
        return Confidence([], [], 0.0, 0.0, 0.0, 0.0)
    piece, placed = _logistic("piece", features.music), _logistic("passage", features.music)
    onsets = piece * placed * _logistic("timing", features.timing)
    shares = features.shares
    cuts = features.ends[:-1]
    runs = np.split(np.arange(len(placed)), np.union1d(cuts, np.flatnonzero(np.diff(placed < _DOUBTED)) + 1))
    doubted = max((np.ptp(features.times[run]) for run in runs if placed[run[0]] < _DOUBTED), default=0.0)
    overall, is_piece, same_music = (float(shares @ each) for each in (onsets, piece, piece * placed))
    is_clear = features.music["clarity"][0] > _CLEAR and len(shares) > _MANY_ONSETS
    return Confidence(
        np.split(onsets, cuts),
        np.split(placed, cuts),
        overall,
        is_piece,
        same_music,
        float(doubted),
        is_clear and is_piece < _CLEAR_PIECE,
    )


def _logistic(model: str, features: dict[str, np.ndarray]) -> np.ndarray:
    weights = manifest()["calibration"][model]
    logits = sum(weight * features[name] for name, weight in weights.items() if name != "bias")
    return 0.5 + 0.5 * np.tanh((logits + weights["bias"]) / 2)


def verdict_of(
    confidence: Confidence, segments: TimeMap, audio_coverage: float, midi_coverage: float
) -> Verdict:
    """A match explains most of the recording, or most of the score. A looped riff explains neither."""
    spans = np.array(sorted((segment.start, segment.stop) for segment in segments))
    reached = np.maximum.accumulate(np.r_[spans[0, 0], spans[:-1, 1]])
    distinct = np.maximum(spans[:, 1] - np.maximum(spans[:, 0], reached), 0).sum()
    variety = min(1.0, _MOST_PLAYINGS * distinct / np.ptp(spans, axis=1).sum())
    explained = confidence.same_music * max(audio_coverage * variety, midi_coverage)
    is_sure = confidence.piece >= _MATCH_PIECE and confidence.same_music >= _MATCH_PLACED
    is_sure &= confidence.overall >= _MATCH_CONFIDENCE
    if is_sure and explained >= _MATCH_SHARE and confidence.doubted_seconds < _LONGEST_DOUBTED_SECONDS:
        return "match"
    return "unsure" if explained >= _NO_MATCH_SHARE and not confidence.is_refuted else "no-match"
