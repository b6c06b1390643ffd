"""The notes that may have been played, and how likely: heard in a recording, or read from MIDI."""

from dataclasses import dataclass

import numpy as np

from midialign.features.grid import ONSET_FRAME_SECONDS
from midialign.performance.networks import outputs
from midialign.performance.patches import Planes

UNPITCHED = 128  # is added to the key of a drum
KEY_SPACING = 1e5  # seconds; puts each key on a time line of its own
_CERTAIN = 12.0  # the logit of a note in a MIDI performance
_PROBES = np.array([-4, 0, 4])  # onset frames from where the map puts a written note
_LEAST_LOGIT = -6.0
_SAME_SECONDS = 0.04  # no key is struck twice within this


@dataclass(frozen=True, eq=False)
class Candidates:
    """By key, and then by start."""

    keys: np.ndarray
    starts: np.ndarray
    logits: np.ndarray  # the log-likelihood ratio that there is such a note
    errors: np.ndarray  # the mean error of `starts`, in seconds
    loudness: np.ndarray  # the log of the velocity, against a level of its own for each part

    @property
    def places(self) -> np.ndarray:
        return self.starts + KEY_SPACING * self.keys

    def only(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(values[rows] for values in vars(self).values()))


def keys_of(notes: np.ndarray, pitches: np.ndarray) -> np.ndarray:
    """For rows of Score.notes that are played at these pitches: what sounds, or UNPITCHED and the key."""
    return np.where(
        notes["pitched"], (pitches + np.rint(notes["bend"])).clip(0, 127), UNPITCHED + pitches
    ).astype(int)


def from_notes(notes: np.ndarray) -> tuple[Candidates, np.ndarray]:
    """The notes of a MIDI performance, and the same rows in the candidates' order."""
    keys = keys_of(notes, notes["pitch"])
    order = np.lexsort((notes["start"], keys))
    notes, count = notes[order], len(notes)
    return Candidates(
        keys[order], notes["start"], np.full(count, _CERTAIN), np.zeros(count), np.zeros(count)
    ), notes


def from_sound(
    planes: Planes, peaks: tuple[np.ndarray, np.ndarray], written_keys: np.ndarray, written_starts: np.ndarray
) -> Candidates:
    """Look at the first network's `peaks` and around each written note, then again where an onset seems to
    be.
    """
    frames = np.rint(written_starts / ONSET_FRAME_SECONDS).astype(int)[:, None] + _PROBES
    found = _measured(
        planes, np.r_[peaks[0], np.repeat(written_keys, len(_PROBES))], np.r_[peaks[1], frames.ravel()]
    )
    found = _measured(planes, found.keys, np.rint(found.starts / ONSET_FRAME_SECONDS).astype(int))
    return found.only(found.starts > -_SAME_SECONDS)


def _measured(planes: Planes, keys: np.ndarray, frames: np.ndarray) -> Candidates:
    """Of the findings that are one onset, the likeliest."""
    frames, keys = np.divmod(np.unique(frames.clip(0) * UNPITCHED + keys), UNPITCHED)
    logits, offsets, log_errors, loudness = outputs("onset", planes.onset_inputs, keys, frames)
    starts, errors = (frames + offsets) * ONSET_FRAME_SECONDS, np.exp(log_errors) * ONSET_FRAME_SECONDS
    order = np.lexsort((starts, keys))
    found = Candidates(keys, starts, logits, errors, loudness).only(order[logits[order] > _LEAST_LOGIT])
    while len(pairs := np.flatnonzero(np.diff(found.places) < _SAME_SECONDS)):
        weaker = pairs + (found.logits[pairs + 1] < found.logits[pairs])
        found = found.only(np.setdiff1d(np.arange(len(found.keys)), weaker))
    return found
