"""What every aligner returns. The methods import what they need when called, to keep aligning quick."""

import io
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from midialign._storage.files import PathLike, refuse_inputs, write_bytes
from midialign._storage.formats import check_name
from midialign.errors import MidialignError
from midialign.export import stored, tables
from midialign.export.outputs import OUTPUTS
from midialign.export.retime import retime
from midialign.midi.events import MidiFile
from midialign.midi.writer import encode
from midialign.notation.reading import ScoreLike, as_score
from midialign.report import words
from midialign.timeline import time_map
from midialign.timeline.alignment import Alignment
from midialign.timeline.summary import summary
from midialign.timeline.transfer import transferred

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pretty_midi import PrettyMIDI


class Result(Alignment):
    """An alignment, with the ways to use, write and show it."""

    def to_audio(self, midi_times: ArrayLike, *, occurrence: int = 0) -> np.ndarray:
        """Recording seconds for MIDI seconds, or NaN for what is not played.

        `occurrence` chooses among repeats: 0 is the first time, 1 the second and -1 the last.
        """
        return time_map.to_second(self.segments, midi_times, occurrence)

    def to_midi(self, audio_times: ArrayLike) -> np.ndarray:
        """MIDI seconds for recording seconds, or NaN where the recording plays nothing of the MIDI."""
        return time_map.to_first(self.segments, audio_times)

    def for_midi(self, midi: ScoreLike, *, force: bool = False) -> "Result":
        """The same alignment for another file of the same score, such as one of its parts.

        A file whose notes are not the original's is refused, unless `force` says that its seconds are.
        """
        score = as_score(midi)
        segments = transferred(self.segments, self.score, score, force=force)
        kept = [fault for fault in self.damage if not fault.endswith(self.score.damage)]
        return replace(
            self,
            score=score,
            segments=segments,
            midi_coverage=replace(self.placement, score=score, segments=segments).coverage,
            absent_parts=(),
            presence=None,
            alternatives=(),
            damage=(*kept, *(f"{score.name}: {fault}" for fault in score.damage)),
        )

    @cached_property
    def performance(self) -> np.ndarray:
        """Each note as it was played: a row for each written note in each playing, and for each extra note.

        `status` is "played", "missing" or "extra". The first use listens to the recording again.
        """
        from midialign.performance.notes import performance_of

        return performance_of(self)

    def summary(self) -> dict[str, Any]:
        """What was found, as the object that `align --json` prints."""
        return summary(self)

    def may_write(self, kind: str, *, force: bool = False) -> bool:
        """Whether the commands write this one of OUTPUTS. A no-match gives no times unless forced."""
        if kind == "lyrics" and not self.score.lyrics.texts:
            return False
        return self.verdict != "no-match" or not OUTPUTS[kind].needs_match or (force and bool(self.segments))

    def write(self, kind: str, path: PathLike, **options: Any) -> Any:
        """Save one of OUTPUTS, with those `options` that concern it."""
        output = OUTPUTS[kind]
        return getattr(self, output.method)(path, **{name: options[name] for name in output.keywords})

    def retimed(self, *, keep_key: bool = False, grid: bool | None = None) -> MidiFile:
        """The events of the retimed file."""
        return retime(
            self.placement, keep_key=keep_key, grid=bool(self.score.sheet) if grid is None else grid
        )

    def write_midi(self, path: PathLike, *, keep_key: bool = False, grid: bool | None = None) -> None:
        """Save the MIDI in time with the recording and, unless `keep_key`, in its key.

        With `grid`, which is the default for notation, notes keep their written places and only the tempo
        moves.
        """
        write_bytes(self._checked(path, "output"), encode(self.retimed(keep_key=keep_key, grid=grid)))

    def to_pretty_midi(self, *, keep_key: bool = False, grid: bool | None = None) -> "PrettyMIDI":
        """The retimed file as a `pretty_midi.PrettyMIDI`."""
        import mido
        import pretty_midi

        try:
            file = mido.MidiFile(
                file=io.BytesIO(encode(self.retimed(keep_key=keep_key, grid=grid))), clip=True
            )
            return pretty_midi.PrettyMIDI(mido_object=file)
        except (ValueError, OSError, IndexError, KeyError) as error:
            raise MidialignError(f"pretty_midi refuses the retimed {self.score.name}: {error}") from error

    def save(self, path: PathLike) -> None:
        """Save the whole result, with its MIDI file, as JSON for `midialign.load_result`."""
        stored.write_alignment(self, self._checked(path, "save"))

    def write_notes(self, path: PathLike) -> None:
        """Save a CSV of every note, with its old and new times."""
        tables.write_notes(self, self._checked(path, "notes"))

    def write_performance(self, path: PathLike, *, min_confidence: float = 0.0) -> None:
        """Save `performance` as a table (.csv, .tsv), a MIDI file (.mid), a match file or JAMS."""
        from midialign.export.performance import write_performance

        write_performance(self, self.performance, self._checked(path, "performance"), min_confidence)

    def write_beats(self, path: PathLike) -> None:
        """Save the beats as labels: for Sonic Visualiser (.csv), as a table (.tsv), or else for Audacity."""
        tables.write_beats(self, self._checked(path, "beats"))

    def write_bars(self, path: PathLike) -> None:
        """Save the bars as labels, for Sonic Visualiser (.csv) or Audacity, or as Soundslice's sync points
        (.json).
        """
        tables.write_bars(self, self._checked(path, "bars"))

    def write_lyrics(self, path: PathLike) -> None:
        """Save the words with their times, as LRC, SRT, WebVTT or ASS."""
        from midialign.export.lyrics import write_lyrics

        write_lyrics(self, self._checked(path, "lyrics"))

    def write_click(self, path: PathLike, *, count_in: int = 0) -> float:
        """Save a click track.

        Returns the seconds by which `count_in` bars make it start before the recording.
        """
        from midialign.export.sound import write_click

        return write_click(self, self._checked(path, "click"), count_in)

    def write_recording(self, path: PathLike) -> None:
        """Save the decoded recording. A WAV starts at this result's time zero in every program."""
        from midialign.audio.encode import write_decoded

        write_decoded(self._checked(path, "wav"), self.audio)

    def write_listen(
        self, path: PathLike, *, clicks: bool = False, soundfont: PathLike | None = None
    ) -> None:
        """Save a stereo check: the retimed MIDI, or `clicks` on its beats, left and the recording right."""
        from midialign.export.sound import write_listen

        write_listen(self, self._checked(path, "listen"), clicks=clicks, soundfont=soundfont)

    def write_report(
        self,
        path: PathLike,
        *,
        keep_key: bool = False,
        grid: bool | None = None,
        soundfont: PathLike | None = None,
    ) -> None:
        """Save one HTML page on which to hear, see and mend the alignment."""
        from midialign.report.html import write_report

        def rows() -> np.ndarray | None:
            return None if self.verdict == "no-match" else self.performance

        write_report(
            self, rows, self._checked(path, "report"), keep_key=keep_key, grid=grid, soundfont=soundfont
        )

    def plot(self) -> "Figure":
        """A matplotlib figure of the time map, the tempo and the confidence."""
        from midialign.report.plot import plot

        return plot(self)

    def __str__(self) -> str:
        return words.as_text(words.findings(self))

    def __repr__(self) -> str:
        return (
            f"<Result {self.verdict} for {self.score.name!r}: confidence {self.confidence:.2f},"
            f" {len(self.segments)} segment(s), transposition {self.transposition:+d}>"
        )

    def _repr_html_(self) -> str:
        from midialign.report.plot import notebook_html

        return notebook_html(self)

    def _checked(self, path: PathLike, kind: str) -> PathLike:
        refuse_inputs(path, [self.score.path, self.audio_path])
        check_name(path, OUTPUTS[kind].suffixes)
        return path


def load_result(path: PathLike) -> Result:
    """Read what `Result.save` or `align --save` wrote."""
    return stored.read_alignment(path, Result)
