"""Any file of notes to a Score."""

import io
import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from midialign._storage.files import PathLike
from midialign._storage.folders import is_midi, is_notation
from midialign.errors import MidialignError
from midialign.midi.reader import parse
from midialign.midi.score import Score
from midialign.notation.other_programs import refuse_other_programs

if TYPE_CHECKING:
    from pretty_midi import PrettyMIDI

ScoreLike: TypeAlias = "PathLike | Score | PrettyMIDI"


def read_midi(path: PathLike) -> Score:
    """Read a MIDI file, or MusicXML, MEI or kern as one. Raises MidialignError if it holds no music."""
    if is_midi(Path(path)):
        return Score.read(path)
    refuse_other_programs(path)
    if not (is_notation(Path(path)) or Path(path).suffix.lower() == ".xml"):
        return Score.read(path)
    from midialign.notation.playing import played
    from midialign.notation.process import ask_verovio
    from midialign.notation.sources import source_of

    kind, text = source_of(path)
    file, sheet = played(ask_verovio("read", text, str(path), kind=kind), str(path))
    return Score.of(file, str(path), Path(path).absolute(), sheet)


def as_score(midi: ScoreLike) -> Score:
    """A Score from a path, a PrettyMIDI object or a Score."""
    if isinstance(midi, Score):
        return midi
    if isinstance(midi, str | os.PathLike):
        return read_midi(midi)
    if not hasattr(midi, "instruments"):
        raise MidialignError(
            f"the MIDI must be a path, a Score or a PrettyMIDI object, not {type(midi).__name__}"
        )
    data, name = io.BytesIO(), "the PrettyMIDI object"
    midi.write(data)
    return Score.of(parse(data.getvalue(), name), name)
