"""How well the recording bears out each note and each part of the score."""

import numpy as np

from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.onsets import played_notes
from midialign.alignment.default.settings import Settings
from midialign.features.grid import FRAME_SECONDS, ONSET_FRAME_SECONDS, PITCHES
from midialign.features.templates import Templates
from midialign.midi.score import Score
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap

COARSE_SLACK, FINE_SLACK = 8, 2  # onset frames by which a note may be off, after each pass
_PRIOR_NOTES = 6  # a part with few notes is taken to be like the others
_LEAST_GAIN = 0.03
_TONE_PROBES = (0.3, 0.6)  # shares of a note's length at which it must sound


def note_fits(likelihoods: Likelihoods, notes: Templates, segment: Segment, slack: int) -> np.ndarray:
    """(2, notes): the log-likelihood ratios that each starts, and that it sounds, where `segment` puts it."""
    bins, starts, ends = notes.bins[:, None], segment.to_second(notes.starts), segment.to_second(notes.ends)
    near = np.rint(starts / ONSET_FRAME_SECONDS).astype(int)[:, None] + np.arange(-slack, slack + 1)
    onsets = np.log(likelihoods.onsets[bins, near.clip(0, likelihoods.onsets.shape[1] - 1)].mean(axis=1))
    frames = np.rint((starts[:, None] + np.outer(ends - starts, _TONE_PROBES)) / FRAME_SECONDS).astype(int)
    tones = likelihoods.tones[bins.clip(max=PITCHES - 1), frames.clip(0, likelihoods.tones.shape[1] - 1)]
    return np.stack([onsets, np.where(notes.drum, onsets, np.log(tones.mean(axis=1)))])


def reweighted(
    likelihoods: Likelihoods, templates: Templates, segments: TimeMap, settings: Settings
) -> Templates:
    """The templates, with the parts that are not heard along a coarse path faded out."""
    fits = _part_fits(likelihoods, templates, segments, COARSE_SLACK)
    gains = 1 / (1 + np.exp((settings.part_threshold - fits) / settings.part_softness))
    return templates.weighted(np.clip(gains / gains[templates.parts].max(), _LEAST_GAIN, 1))


def absent_parts(
    likelihoods: Likelihoods, score: Score, segments: TimeMap, settings: Settings
) -> tuple[int, ...]:
    """The indices of the parts that the recording seems to lack."""
    fits = _part_fits(likelihoods, Templates.of(score.notes), segments, FINE_SLACK)
    return tuple(np.flatnonzero(fits < settings.absent_threshold).tolist())


def _part_fits(likelihoods: Likelihoods, templates: Templates, segments: TimeMap, slack: int) -> np.ndarray:
    """The mean log-likelihood ratio of each part's notes. It is positive for a part that is heard."""
    count = templates.parts.max() + 1
    sums, counts = np.zeros(count), np.zeros(count)
    for segment in segments:
        played = played_notes(templates, segment)
        sums += np.bincount(played.parts, note_fits(likelihoods, played, segment, slack).mean(axis=0), count)
        counts += np.bincount(played.parts, minlength=count)
    return (sums + _PRIOR_NOTES * sums.sum() / max(counts.sum(), 1)) / (counts + _PRIOR_NOTES)
