"""How well the recording bears out each part of the score."""

import numpy as np

from midialign.alignment.default.evidence import Evidence
from midialign.alignment.default.passage import Passage
from midialign.alignment.default.settings import Settings
from midialign.features.grid import FRAME_SECONDS, PITCHES, TICK_SECONDS
from midialign.features.roll import Voices

_PRIOR_NOTES = 6  # a part with few notes is taken to be like the others
_LEAST_GAIN = 0.03


def note_fits(evidence: Evidence, voices: Voices, passage: Passage, slack_ticks: int) -> np.ndarray:
    """(2, notes): log evidence that each starts, within `slack_ticks`, and sounds where `passage` puts it."""
    columns, starts, ends = (
        voices.columns[:, None],
        passage.to_audio(voices.starts),
        passage.to_audio(voices.ends),
    )
    ticks = np.rint(starts / TICK_SECONDS).astype(int)[:, None] + np.arange(-slack_ticks, slack_ticks + 1)
    onsets = np.log(evidence.onsets[columns, ticks.clip(0, evidence.onsets.shape[1] - 1)].mean(axis=1))
    frames = np.rint((starts[:, None] + np.outer(ends - starts, [0.3, 0.6])) / FRAME_SECONDS).astype(int)
    tones = evidence.tones[columns.clip(max=PITCHES - 1), frames.clip(0, evidence.tones.shape[1] - 1)]
    return np.stack([onsets, np.where(voices.drum, onsets, np.log(tones.mean(axis=1)))])


def part_fits(
    evidence: Evidence, voices: Voices, passages: list[Passage], part_count: int, slack_ticks: int
) -> np.ndarray:
    """The mean log evidence for each part's notes. It is positive for a part that is heard."""
    sums, counts = np.zeros(part_count), np.zeros(part_count)
    for passage in passages:
        played = voices.between(passage.start, passage.stop)
        sums += np.bincount(
            played.parts, note_fits(evidence, played, passage, slack_ticks).mean(axis=0), part_count
        )
        counts += np.bincount(played.parts, minlength=part_count)
    return (sums + _PRIOR_NOTES * sums.sum() / max(counts.sum(), 1)) / (counts + _PRIOR_NOTES)


def reweighted(voices: Voices, fits: np.ndarray, settings: Settings) -> Voices:
    """The voices, with the parts that are not heard faded out."""
    gains = 1 / (1 + np.exp((settings.part_threshold - fits) / settings.part_softness))
    return voices.weighted(np.clip(gains / gains[voices.parts].max(), _LEAST_GAIN, 1))
