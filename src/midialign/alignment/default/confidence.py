"""How far to trust an alignment. training/calibrate.py fits the weights.

Three logistic models ask, for each onset: is this the piece; if so, is this passage being played here; and
if so, is the onset within 50 ms? The product of the three is the onset's confidence.
"""

from dataclasses import dataclass

import numpy as np

from midialign.alignment.default.confidence_features import Features
from midialign.features.model import manifest
from midialign.timeline.alignment import Verdict
from midialign.timeline.time_map import TimeMap

_MATCH_SHARE, _NO_MATCH_SHARE = 0.5, 0.15  # of the recording or of the score, that the other explains
_MATCH_CONFIDENCE = 0.7  # another song on the same three chords often reaches 0.5
_BELIEVED_CONFIDENCE, _SPURIOUS_CONFIDENCE = 0.5, 0.15  # of a piece, and of a segment that is dropped from it
_MOST_PLAYINGS = 3  # of the same bars, that count toward explaining the recording


@dataclass(frozen=True, eq=False)
class Confidence:
    onsets: list[np.ndarray]  # for each segment, the probability that each onset is within 50 ms
    overall: float  # the same, averaged over the notes
    same_music: float  # the share of the notes whose passage is really being played

    def spurious_segments(self) -> list[int]:
        """In the right piece, the segments that were placed on other sounds by chance."""
        doubted = [index for index, each in enumerate(self.onsets) if each.mean() < _SPURIOUS_CONFIDENCE]
        return doubted if self.overall >= _BELIEVED_CONFIDENCE else []


def confidence_of(features: Features | None) -> Confidence:
    if features is None:
        return Confidence([], 0.0, 0.0)
    music = _logistic("piece", features.music) * _logistic("passage", features.music)
    onsets = music * _logistic("timing", features.timing)
    shares = features.shares
    return Confidence(np.split(onsets, features.ends[:-1]), float(shares @ onsets), float(shares @ music))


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
    if explained >= _MATCH_SHARE and confidence.overall >= _MATCH_CONFIDENCE:
        return "match"
    return "unsure" if explained >= _NO_MATCH_SHARE else "no-match"
