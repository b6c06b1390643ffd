"""How far to trust an alignment. training/calibrate.py fits the weights."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from midialign.alignment.default.clues import Clues
from midialign.alignment.result import Verdict
from midialign.alignment.segment import Segment

_MATCH_SHARE, _NO_MATCH_SHARE = 0.5, 0.15  # of the recording or of the MIDI, that the other explains
_MATCH_CONFIDENCE = 0.7  # another song on the same three chords often reaches 0.5
_BELIEVED_CONFIDENCE, _SCRAP_CONFIDENCE = 0.5, 0.15
_MOST_PLAYINGS = 3  # of the same bars, that count toward explaining the recording


@dataclass(frozen=True, eq=False)
class Trust:
    onsets: list[np.ndarray]  # for each passage, the chance that each onset is within 50 ms
    confidence: float  # the same, averaged over the notes
    same_music: float  # the share of the notes whose passage is really being played

    def scraps(self) -> list[int]:
        """In the right piece, the passages that were placed on other sounds by chance."""
        doubted = [index for index, chances in enumerate(self.onsets) if chances.mean() < _SCRAP_CONFIDENCE]
        return doubted if self.confidence >= _BELIEVED_CONFIDENCE else []


@cache
def _weights() -> dict[str, list[float]]:
    return json.loads((files("midialign.alignment.default") / "confidence.json").read_text("utf-8"))


def chance(clues: np.ndarray, weights: np.ndarray | list[float]) -> np.ndarray:
    """A logistic model. The last weight is the bias."""
    return 0.5 + 0.5 * np.tanh((clues @ np.asarray(weights[:-1]) + weights[-1]) / 2)


def trust_of(clues: Clues) -> Trust:
    """Is it the right piece; if so, is this passage being played here; if so, is the onset close?"""
    music = chance(clues.music, _weights()["piece"]) * chance(clues.music, _weights()["passage"])
    onsets = music * chance(clues.timing, _weights()["timing"])
    return Trust(np.split(onsets, clues.ends[:-1]), float(clues.shares @ onsets), float(clues.shares @ music))


def verdict_of(
    trust: Trust, segments: tuple[Segment, ...], audio_coverage: float, midi_coverage: float
) -> Verdict:
    """A match explains most of the recording, or most of the MIDI. A looped riff explains neither."""
    spans = np.array(sorted((segment.midi_times[0], segment.midi_times[-1]) for segment in segments))
    reached = np.maximum.accumulate(np.r_[spans[0, 0], spans[:-1, 1]])
    distinct = np.maximum(spans[:, 1] - np.maximum(spans[:, 0], reached), 0).sum()
    variety = min(1.0, _MOST_PLAYINGS * distinct / np.ptp(spans, axis=1).sum())
    explained = trust.same_music * max(audio_coverage * variety, midi_coverage)
    if explained >= _MATCH_SHARE and trust.confidence >= _MATCH_CONFIDENCE:
        return "match"
    return "unsure" if explained >= _NO_MATCH_SHARE else "no-match"
