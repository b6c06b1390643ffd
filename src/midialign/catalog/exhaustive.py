"""The paper's search: synthesize every song, warp it onto the recording, and rank by the paper's score."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from midialign.alignment.paper import RATE, Spectra, warp
from midialign.alignment.paper.frames import TooLongError, check_length
from midialign.api import align
from midialign.audio.decode import Audio, as_recording
from midialign.audio.synth import synthesize
from midialign.catalog.hits import Hit, check_unread
from midialign.errors import MidialignError
from midialign.features.activations import Activations, sound_of
from midialign.features.cqt import cqt
from midialign.notation.reading import read_midi

_NO_BEATS = np.zeros(0)


def best_hits(audio: "Audio | Activations", songs: Sequence[Path], top: int) -> list[Hit]:
    """The `top` songs for a recording."""
    audio = sound_of(audio)
    return ranked_hits(audio, songs, paper_scores([spectrum_of(audio)], songs)[:, 0], top)


def spectrum_of(audio: Audio) -> np.ndarray:
    recording = as_recording(audio, RATE)
    check_length(recording.name, recording.duration)
    return cqt(recording.samples)


def paper_scores(spectra: Sequence[np.ndarray], songs: Sequence[Path]) -> np.ndarray:
    """(songs, recordings), NaN for a song that cannot be read. Each synthesis serves several recordings."""
    scores = np.full((len(songs), len(spectra)), np.inf)
    for row, path in zip(scores, songs, strict=True):
        try:
            score = read_midi(path)
            check_length(score.name, score.duration)
        except TooLongError as error:
            logging.getLogger("midialign").warning(f"{error}. It was left out of the search.")
            continue
        except MidialignError:
            row[:] = np.nan
            continue
        midi = cqt(synthesize(score, RATE))
        row[:] = [warp(Spectra(midi, audio, _NO_BEATS, _NO_BEATS)).score() for audio in spectra]
    return scores


def ranked_hits(audio: Audio, songs: Sequence[Path], scores: np.ndarray, top: int) -> list[Hit]:
    # The paper's score is too lenient to vouch for a hit while a better one may be missing.
    unread = np.flatnonzero(np.isnan(scores)).tolist()
    check_unread([f"{songs[row]} cannot be read" for row in unread], found=False)
    best = [row for row in np.argsort(scores, kind="stable")[:top] if np.isfinite(scores[row])]
    results = {row: align(audio, songs[row], method="paper") for row in best}
    return [
        Hit(songs[row], each.confidence, each.verdict, scores[row], each) for row, each in results.items()
    ]
