"""What every aligner returns.

The methods that write and show a result import what they need when called, to keep aligning quick.
"""

import io
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from midialign import VERSION
from midialign.alignment import placement
from midialign.alignment.coverage import midi_coverage
from midialign.alignment.segment import Segment
from midialign.alignment.transfer import transferred
from midialign.errors import MidialignError
from midialign.files import PathLike, refuse_inputs, write_bytes
from midialign.formats import check_name
from midialign.midi.events import MidiFile
from midialign.midi.retime import retime
from midialign.midi.retime.passages import Passage, passages_of
from midialign.midi.score import Score, as_score
from midialign.midi.writer import encode
from midialign.report.outputs import OUTPUTS

Verdict = Literal["match", "unsure", "no-match"]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A time map from a score to a recording, and how far to trust it."""

    score: Score
    segments: tuple[Segment, ...]  # in the order played, disjoint in the recording; none if nothing fits
    confidence: float  # 0 to 1; the default method's estimate of the share of notes within 50 ms
    verdict: Verdict
    audio_coverage: float  # the share of the recording's sounding time that the segments span
    midi_coverage: float  # the share of the MIDI's notes that are played at least once
    audio_duration: float
    method: str
    transposition: int = 0  # semitones from the MIDI up to the recording, -6 to +5
    tuning_cents: float = 0.0  # of the recording, against A = 440 Hz
    absent_parts: tuple[int, ...] = ()  # indices into score.parts that the recording seems to lack
    paper_score: float | None = None  # only from the paper's method; lower is better
    damage: tuple[str, ...] = ()  # what could not be read in either file, each naming its file
    recording: Any = None  # as `align` took it: a path, samples with their rate, or a Recording
    video_offset: float | None = None  # seconds by which the sound starts after the picture, if there is one
    version: str = VERSION  # of the midialign that aligned it
    options: dict[str, Any] = field(default_factory=dict)  # the settings and constraints of `align`, as JSON

    @cached_property
    def notes(self) -> np.ndarray:
        """The notes as played, in order: `start`, `end`, `pitch`, `bar`, `beat`, `confidence` and more."""
        return placement.place_notes(self.score, self.segments, self.passages, self.transposition)

    @cached_property
    def beats(self) -> np.ndarray:
        """The beats as played, with the same times, place and confidence as `notes`."""
        return placement.place_beats(self.score, self.segments, self.passages)

    @cached_property
    def bars(self) -> np.ndarray:
        """The bars as played. Each has the mean confidence of its notes, or NaN if it has none."""
        return placement.place_bars(self.score, self.passages, self.beats, self.notes)

    @cached_property
    def passages(self) -> list[Passage]:
        """The segments as the retimed file plays them."""
        return passages_of(self.score, self._time_map(), self.audio_duration)

    def to_audio(self, midi_times: ArrayLike, *, occurrence: int = 0) -> np.ndarray:
        """Recording seconds for MIDI seconds, or NaN for what is not played.

        `occurrence` chooses among repeats: 0 is the first time, 1 the second and -1 the last.
        """
        segments = self.segments if occurrence >= 0 else self.segments[::-1]
        maps = [(segment.midi_times, segment.audio_times) for segment in segments]
        return _look_up(midi_times, maps, occurrence if occurrence >= 0 else -occurrence - 1)

    def to_midi(self, audio_times: ArrayLike) -> np.ndarray:
        """MIDI seconds for recording seconds, or NaN where the recording plays nothing of the MIDI."""
        return _look_up(audio_times, [(audio, midi) for midi, audio in self._time_map()], 0)

    def for_midi(self, midi: Any, *, force: bool = False) -> "Result":
        """The same alignment for another file of the same score, such as one of its parts.

        A file whose notes are not the original's is refused, unless `force` says that its seconds are.
        """
        score = as_score(midi)
        segments, transposition = transferred(
            self.segments, self.transposition, self.score, score, force=force
        )
        kept = [fault for fault in self.damage if not fault.endswith(self.score.damage)]
        return replace(
            self,
            score=score,
            segments=segments,
            transposition=transposition,
            midi_coverage=midi_coverage(segments, score),
            absent_parts=(),
            damage=(*kept, *(f"{score.name}: {fault}" for fault in score.damage)),
        )

    def may_write(self, kind: str, *, force: bool = False) -> bool:
        """Whether the commands write this one of OUTPUTS. A no-match gives no times unless forced."""
        return self.verdict != "no-match" or not OUTPUTS[kind].needs_match or (force and bool(self.segments))

    def write(self, kind: str, path: PathLike, **options: Any) -> None:
        """Save one of OUTPUTS, with those `options` that concern it."""
        output = OUTPUTS[kind]
        getattr(self, output.method)(path, **{name: options[name] for name in output.keywords})

    def retimed(self, *, keep_key: bool = False) -> MidiFile:
        """The events of the retimed file."""
        semitones = 0 if keep_key else self.transposition
        return retime(
            self.score, self._time_map(), transposition=semitones, audio_duration=self.audio_duration
        )

    def write_midi(self, path: PathLike, *, keep_key: bool = False) -> None:
        """Save the MIDI in time with the recording and, unless `keep_key`, in its key."""
        write_bytes(self._output(path, "output"), encode(self.retimed(keep_key=keep_key)))

    def to_pretty_midi(self, *, keep_key: bool = False) -> Any:
        """The retimed file as a `pretty_midi.PrettyMIDI`."""
        import mido
        import pretty_midi

        try:
            file = mido.MidiFile(file=io.BytesIO(encode(self.retimed(keep_key=keep_key))), clip=True)
            return pretty_midi.PrettyMIDI(mido_object=file)
        except (ValueError, OSError, IndexError, KeyError) as error:
            raise MidialignError(f"pretty_midi refuses the retimed {self.score.name}: {error}") from error

    def summary(self) -> dict[str, Any]:
        """What was found, as the object that `align --json` prints."""
        from midialign.report.summary import summary

        return summary(self)

    def save(self, path: PathLike) -> None:
        """Save the whole result, with its MIDI file, as JSON for `midialign.load_result`."""
        from midialign.report.stored import save_result

        save_result(self, self._output(path, "save"))

    def write_notes(self, path: PathLike) -> None:
        """Save a CSV of every note, with its old and new times."""
        from midialign.report.exports import write_notes

        write_notes(self, self._output(path, "notes"))

    def write_beats(self, path: PathLike) -> None:
        """Save the beats as labels: for Sonic Visualiser if `path` ends in .csv, or else for Audacity."""
        from midialign.report.exports import write_beats

        write_beats(self, self._output(path, "beats"))

    def write_bars(self, path: PathLike) -> None:
        """Save the bars as labels, in the formats of `write_beats`."""
        from midialign.report.exports import write_bars

        write_bars(self, self._output(path, "bars"))

    def write_recording(self, path: PathLike) -> None:
        """Save the decoded recording. A WAV starts at this result's time zero in every program."""
        from midialign.report.exports import write_recording

        write_recording(self, self._output(path, "wav"))

    def write_listen(
        self, path: PathLike, *, clicks: bool = False, soundfont: PathLike | None = None
    ) -> None:
        """Save a stereo check: the retimed MIDI, or `clicks` on its beats, left and the recording right."""
        from midialign.report.listen import write_listen

        write_listen(self, self._output(path, "listen"), clicks=clicks, soundfont=soundfont)

    def write_report(
        self, path: PathLike, *, keep_key: bool = False, soundfont: PathLike | None = None
    ) -> None:
        """Save one HTML page on which to hear, see and mend the alignment."""
        from midialign.report.html import write_report

        write_report(self, self._output(path, "report"), keep_key=keep_key, soundfont=soundfont)

    def plot(self) -> Any:
        """A matplotlib figure of the time map, the tempo and the confidence."""
        from midialign.report.plot import plot

        return plot(self)

    def __str__(self) -> str:
        from midialign.report.words import as_text, findings

        return as_text(findings(self))

    def __repr__(self) -> str:
        return (
            f"<Result {self.verdict} for {self.score.name!r}: confidence {self.confidence:.2f},"
            f" {len(self.segments)} segment(s), transposition {self.transposition:+d}>"
        )

    def _repr_html_(self) -> str:
        from midialign.report.plot import notebook_html

        return notebook_html(self)

    def _time_map(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(segment.midi_times, segment.audio_times) for segment in self.segments]

    def _output(self, path: PathLike, kind: str) -> PathLike:
        is_file = isinstance(self.recording, str | os.PathLike)
        refuse_inputs(path, [self.score.path, self.recording if is_file else None])
        check_name(path, OUTPUTS[kind].suffixes)
        return path


def _look_up(times: ArrayLike, maps: list[tuple[np.ndarray, np.ndarray]], occurrence: int) -> np.ndarray:
    """Each time through the nth map that holds it. A map's last knot counts only where no map holds it."""
    times = np.asarray(times, float)
    found, seen = np.full(times.shape, np.nan), np.zeros(times.shape, int)
    for at_end in (False, True):
        for source, target in maps:
            inside = times == source[-1] if at_end else (times >= source[0]) & (times < source[-1])
            found = np.where(inside & (seen == occurrence), np.interp(times, source, target), found)
            seen = seen + inside
    return found[()]
