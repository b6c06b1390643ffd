"""A recording and a MIDI file whose true timing is known, from a data set or a folder of real cases."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from midialign._storage.files import atomic, open_input
from midialign._storage.tables import decoded_text
from midialign.alignment.paper.frames import Spectra, beat_times
from midialign.audio.decode import Recording, as_recording
from midialign.errors import MidialignError
from midialign.features.cqt import RATE
from midialign.lab.corruptions import read_record
from midialign.lab.note_metrics import read_true_notes
from midialign.lab.truth import Truth
from midialign.midi.score import Score
from midialign.notation.reading import read_midi

SCORE = "score.mid"
PERFORMANCE = "performance.mid"
RECORD = "truth.json"
SPECTRA = "spectra.npz"
TRUTH, TRUE_NOTES = "truth.csv", "truth-notes.csv"
CASE_NOTES = "notes.csv"


@dataclass(frozen=True)
class Pair(ABC):
    """One folder. Nothing is read until it is asked for."""

    folder: Path
    name: str

    @property
    def midi_path(self) -> Path:
        return self.folder / SCORE

    def score(self) -> Score:
        return read_midi(self.midi_path)

    def song(self) -> str:
        """The same for all pairs that have the same MIDI file."""
        return _digest(self.midi_path)

    @property
    def truth_path(self) -> Path:
        return self.folder / RECORD

    def fingerprint(self) -> str:
        """Tells this pair from another performance of its song."""
        return _digest(self.truth_path)

    def spectra(self, *, beats: bool = False) -> Spectra:
        """The paper's features."""
        return Spectra.of(self.recording(), self.score(), beats=beats)

    def true_notes(self) -> np.ndarray | None:
        """Each note as it was played, if that is known."""
        return None

    @abstractmethod
    def recording(self, rate: int = RATE) -> Recording: ...

    @abstractmethod
    def truth(self) -> Truth: ...


@dataclass(frozen=True)
class CorruptedPair(Pair):
    """A pair of a data set. Its sound is rendered on demand, and its spectra are stored."""

    def recording(self, rate: int = RATE) -> Recording:
        return read_record(self.folder / RECORD)[1].render(read_midi(self.folder / PERFORMANCE), rate)

    def truth(self) -> Truth:
        return read_record(self.folder / RECORD)[0]

    def spectra(self, *, beats: bool = False) -> Spectra:
        if not (self.folder / SPECTRA).exists():
            return super().spectra(beats=beats)
        spectra = load_arrays(self.folder / SPECTRA, Spectra)
        if not beats:
            return spectra
        midi_beats, audio_beats = beat_times(self.recording(), self.score())
        return replace(spectra, midi_beats=midi_beats, audio_beats=audio_beats)


@dataclass(frozen=True)
class RecordedPair(Pair):
    """A real case: a recording, its score, and tables of its true times and perhaps of its true notes."""

    audio_path: Path
    score_path: Path
    table: Path
    notes_table: Path
    result_path: Path | None = None  # what a batch made of it

    @property
    def midi_path(self) -> Path:
        return self.score_path

    @property
    def truth_path(self) -> Path:
        return self.table

    def recording(self, rate: int = RATE) -> Recording:
        return as_recording(self.audio_path, rate)

    def truth(self) -> Truth:
        return Truth.from_table(self.table, self.score())

    def true_notes(self) -> np.ndarray | None:
        # What `align --notes` writes may have the same name.
        is_truth = self.notes_table.is_file() and "audio_start" not in decoded_text(self.notes_table)[:100]
        return read_true_notes(self.notes_table) if is_truth else None


def _digest(path: Path) -> str:
    with open_input(path) as file:
        return hashlib.sha256(file.read()).hexdigest()[:16]


def save_arrays(path: Path, features: Any) -> None:
    """Store the arrays and numbers of a dataclass."""
    with atomic(path) as scratch:
        np.savez(scratch, **{name: each for name, each in vars(features).items() if not is_dataclass(each)})


def load_arrays(path: Path, cls: Any) -> Any:
    """What `save_arrays` stored."""
    try:
        with open_input(path) as file, np.load(file) as arrays:
            return cls(**{name: arrays[name][()] for name in arrays.files})
    except (BadZipFile, ValueError, TypeError) as error:
        raise MidialignError(f"{path} is damaged; delete it, and it will be computed again") from error
