"""How well the recording bears out each note and each part of the score."""

import numpy as np

from midialign.alignment.default.likelihoods import Likelihoods
from midialign.alignment.default.onsets import played_notes
from midialign.alignment.default.settings import Settings
from midialign.features.activations import Activations
from midialign.features.grid import FRAME_SECONDS, ONSET_FRAME_SECONDS, PITCHES, bins_of
from midialign.features.presence import MISSING_PRIOR, doubts_of, played_chances
from midialign.features.templates import Templates
from midialign.midi.score import Score
from midialign.timeline.placement import Placement
from midialign.timeline.segment import Segment
from midialign.timeline.time_map import TimeMap, main_transposition

COARSE_SLACK, FINE_SLACK = 8, 2  # onset frames by which a note may be off, after each pass
_PRIOR_NOTES = 6  # a part with few notes is taken to be like the others
_PRIOR_PRESENCE = 2.0  # in log-likelihood; a few notes are not enough to call a part absent
_DOUBLING_SECONDS = 0.1
_LEAST_GAIN = 0.03
_WIDEST_TRANSPOSITION = 24
_OCTAVE_MARGIN, _PRIOR_OCTAVE_NOTES = 0.1, 10  # of the mean log-likelihood ratio, to leave the written octave
_OCTAVE_MAJORITY = 0.6
_TONE_PROBES = (0.3, 0.6)  # shares of a note's length at which it must sound
_PRESENCE_FRAMES = np.arange(-6, 7)  # around a note's start, in onset frames
_PRESENCE_LOGIT, _PRESENCE_SLOPE = -2.5, 1.5  # turn an onset's logit into a log-likelihood ratio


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


def in_heard_octaves(
    likelihoods: Likelihoods, templates: Templates, segments: TimeMap
) -> tuple[int, Templates]:
    """The whole octaves, in semitones, that the recording lies above a coarse path's transposition.

    The templates come back with each part that is played in another octave than the rest moved there.
    """
    main = main_transposition(segments)
    shifts = np.array([each for each in range(-24, 25, 12) if abs(main + each) <= _WIDEST_TRANSPOSITION])
    pitched = templates.pitched()
    sums, counts = zip(
        *(
            _part_sums(
                likelihoods, pitched.transposed(each), segments, COARSE_SLACK, templates.parts.max() + 1
            )
            for each in shifts
        ),
        strict=True,
    )
    fits = np.array(sums) / (counts[0] + _PRIOR_OCTAVE_NOTES)  # (shifts, parts)
    best = (fits - _OCTAVE_MARGIN * (shifts != 0)[:, None]).argmax(axis=0)
    # A part votes by how clearly it is heard, and dense parts no more than sparse ones.
    votes = np.bincount(best, np.maximum(fits.max(axis=0), 0) * np.sqrt(counts[0]), len(shifts))
    whole = votes.argmax() if votes.max() > _OCTAVE_MAJORITY * votes.sum() else np.flatnonzero(shifts == 0)[0]
    own = shifts[(fits - _OCTAVE_MARGIN * (shifts != shifts[whole])[:, None]).argmax(axis=0)]
    return int(shifts[whole]), templates.transposed((own - shifts[whole])[templates.parts])


def absent_parts(
    likelihoods: Likelihoods, score: Score, segments: TimeMap, settings: Settings
) -> tuple[int, ...]:
    """The indices of the parts that the recording seems to lack."""
    templates = Templates.of(score.notes)
    count = templates.parts.max() + 1
    sums, counts = _part_sums(likelihoods, templates.only(~_doubled(templates)), segments, FINE_SLACK, count)
    return tuple(np.flatnonzero((sums + _PRIOR_PRESENCE) < settings.absent_threshold * counts).tolist())


def presence_of(activations: Activations, placement: Placement, semitones: int) -> np.ndarray:
    """For each placed note, 1 or less if it is not heard. Pitches lie `semitones` above their bins."""
    placed = placement.notes
    notes = placement.score.notes[placed["note"]]
    bins = bins_of(
        placed["pitch"] + np.rint(notes["bend"]).astype(int) - semitones, np.zeros(len(notes), bool)
    )[:, None]
    near = np.rint(placed["start"] / ONSET_FRAME_SECONDS).astype(int)[:, None] + _PRESENCE_FRAMES
    onsets = activations.onsets[bins, near.clip(0, activations.onsets.shape[1] - 1)].max(axis=1)
    log_ratios, pitched = _PRESENCE_SLOPE * (onsets - _PRESENCE_LOGIT)[notes["pitched"]], notes["pitched"]
    presence = np.ones(len(notes))
    presence[pitched] = played_chances(log_ratios, doubts_of(log_ratios, notes["part"][pitched]))
    return np.minimum(presence / (1 - MISSING_PRIOR), 1).round(2)


def _doubled(templates: Templates) -> np.ndarray:
    """Whether another part has each note's pitch class just then, so that hearing it says nothing."""
    first, stop = (
        np.rint(each / _DOUBLING_SECONDS).astype(int) for each in (templates.starts, templates.ends)
    )
    rows = np.where(templates.drum, templates.bins - PITCHES + 12, templates.bins % 12)
    middle, doubled = (first + stop) // 2, np.zeros(len(rows), bool)
    for row in np.unique(rows):
        notes = np.flatnonzero(rows == row)
        # Times in separate ranges for each part give the count of a part's own notes in the same two
        # searches.
        counts = [
            np.searchsorted(np.sort(first[notes] + shift), middle[notes] + shift, "right")
            - np.searchsorted(np.sort(stop[notes] + shift), middle[notes] + shift)
            for shift in (0, templates.parts[notes] * (stop.max() + 1))
        ]
        doubled[notes] = counts[0] > counts[1]
    return doubled


def _part_fits(likelihoods: Likelihoods, templates: Templates, segments: TimeMap, slack: int) -> np.ndarray:
    """The mean log-likelihood ratio of each part's notes. It is positive for a part that is heard."""
    sums, counts = _part_sums(likelihoods, templates, segments, slack, templates.parts.max() + 1)
    return (sums + _PRIOR_NOTES * sums.sum() / max(counts.sum(), 1)) / (counts + _PRIOR_NOTES)


def _part_sums(
    likelihoods: Likelihoods, templates: Templates, segments: TimeMap, slack: int, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each of `count` parts, the summed log-likelihood ratio of its played notes, and their number."""
    sums, counts = np.zeros(count), np.zeros(count)
    for segment in segments:
        played = played_notes(templates, segment)
        sums += np.bincount(played.parts, note_fits(likelihoods, played, segment, slack).mean(axis=0), count)
        counts += np.bincount(played.parts, minlength=count)
    return sums, counts
