"""One of the paper's systems, from spectra to a path, its scores and a result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from midialign.alignment.constraints import FREE, Constraints
from midialign.alignment.paper.distances import box_mean, distance_matrix, median
from midialign.alignment.paper.dtw import WarpingPath, cheapest_path
from midialign.alignment.paper.frames import Spectra, frames_of
from midialign.alignment.paper.settings import PaperSettings
from midialign.alignment.results import build_result
from midialign.audio.decode import Audio, as_recording
from midialign.compiled import one_thread
from midialign.features.activations import Activations, sound_of
from midialign.features.cqt import FRAME_SECONDS, RATE
from midialign.midi.score import Score
from midialign.result import Result
from midialign.timeline.alignment import Verdict
from midialign.timeline.segment import Segment

GOLDEN_STANDARD = PaperSettings()
MATCH_BELOW = 0.75  # the paper's threshold on its score
_NO_MATCH_FROM = 0.9
_CONFIDENCE_WIDTH = 0.08  # the rise in score that divides the odds by e
_LEAST_COVERAGE = 0.5  # of one side or the other; a small gully lets a path stop almost at once


@dataclass(frozen=True, eq=False)
class Warping:
    """A path from MIDI frames, the rows, to recording frames, with what its scores are made of."""

    path: WarpingPath
    row_times: np.ndarray
    column_times: np.ndarray
    distance: float  # the path's cost without its penalties
    box_mean: float  # of the distances in the path's bounding box

    def score(self, *, penalties: bool = True, per_step: bool = True, per_box: bool = True) -> float:
        """One of the paper's eight scores, by default the best. Lower is better."""
        cost = self.path.cost if penalties else self.distance
        cost /= len(self.path.rows) if per_step else 1
        if not per_box:
            return cost
        return cost / self.box_mean if self.box_mean > 0 else 1.0  # frames that are all alike show nothing

    @property
    def confidence(self) -> float:
        """The score on a scale from 0 to 1, on which the paper's threshold is one half."""
        return float(0.5 - np.tanh((self.score() - MATCH_BELOW) / (2 * _CONFIDENCE_WIDTH)) / 2)

    @property
    def path_times(self) -> tuple[np.ndarray, np.ndarray]:
        """The MIDI time and recording time of each cell."""
        return self.row_times[self.path.rows], self.column_times[self.path.columns]

    @property
    def segments(self) -> tuple[Segment, ...]:
        """The time map: each MIDI frame at the mean of its recording frames."""
        rows, groups = np.unique(self.path.rows, return_inverse=True)
        columns = np.bincount(groups, self.path.columns) / np.bincount(groups)
        # MIDI frames that share a recording frame are spread across it, so that time keeps rising.
        _, firsts, runs, counts = np.unique(
            columns, return_index=True, return_inverse=True, return_counts=True
        )
        columns += (np.arange(len(columns)) - firsts[runs] + 0.5) / counts[runs] - 0.5
        audio_times = np.interp(columns, np.arange(len(self.column_times)), self.column_times)
        rising = np.diff(np.maximum.accumulate(audio_times), prepend=-1) > 0
        midi_times, audio_times = self.row_times[rows[rising]], audio_times[rising]
        if len(midi_times) < 2:
            return ()
        midi_times[0] = max(midi_times[0] - FRAME_SECONDS, 0)  # the first frame hears notes just before it
        return (Segment(midi_times, audio_times, np.full(len(midi_times), self.confidence)),)


def warp(spectra: Spectra, settings: PaperSettings = GOLDEN_STANDARD) -> Warping:
    """Run one system on a pair's spectra."""
    return next(warp_each(spectra, [settings]))[1]


def warp_each(spectra: Spectra, systems: Sequence[PaperSettings]) -> Iterator[tuple[int, Warping]]:
    """Run many systems, yielding each with its index. Those that differ only in their DTW share a matrix."""
    families: dict[PaperSettings, list[int]] = {}
    for index, settings in enumerate(systems):
        families.setdefault(replace(settings, penalty=0.0, gully=0.0, band=False), []).append(index)
    for family, indices in families.items():
        midi, row_times = frames_of(spectra.midi, spectra.midi_beats, family)
        audio, column_times = frames_of(spectra.audio, spectra.audio_beats, family)
        distances = distance_matrix(midi, audio, family.metric)
        middle = median(distances)
        for index in indices:
            settings = systems[index]
            path = cheapest_path(distances, settings.gully, settings.penalty * middle, settings.band)
            along = float(distances[path.rows, path.columns].sum(dtype=np.float64))
            around = box_mean(distances, path.rows[0], path.rows[-1], path.columns[0], path.columns[-1])
            yield index, Warping(path, row_times, column_times, along, around)
        del distances  # before the next is made


@one_thread()
def align(
    audio: "Audio | Activations",
    score: Score,
    settings: PaperSettings = GOLDEN_STANDARD,
    constraints: Constraints = FREE,
) -> Result:
    """Synthesize the score, and warp its spectrum onto the recording's."""
    recording = as_recording(sound_of(audio), RATE)
    spectra = Spectra.of(recording, score, beats=settings.beat_synchronous, soundfont=constraints.soundfont)
    warping = warp(spectra, settings)
    return build_result(
        score,
        recording.origin,
        recording.sounding_times(),
        warping.segments,
        settings,
        constraints,
        confidence=warping.confidence,
        verdict_for=lambda *coverages: _verdict(warping.score(), max(coverages)),
        audio_duration=recording.duration,
        method="paper",
        paper_score=warping.score(),
    )


def _verdict(score: float, coverage: float) -> Verdict:
    if score >= _NO_MATCH_FROM:
        return "no-match"
    return "match" if score < MATCH_BELOW and coverage >= _LEAST_COVERAGE else "unsure"
