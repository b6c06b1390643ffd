"""From what the user has to a result: read the score, check the options, and call a method."""

from collections.abc import Iterable

from midialign._storage.files import PathLike
from midialign.alignment.constraints import constraints_of
from midialign.alignment.methods import AnySettings, method_named
from midialign.audio.decode import Audio
from midialign.errors import MidialignError
from midialign.features.activations import Activations
from midialign.notation.reading import ScoreLike, as_score
from midialign.result import Result


def align(
    audio: Audio | Activations,
    midi: ScoreLike,
    *,
    method: str = "default",
    settings: "AnySettings | PathLike | None" = None,
    anchors: Iterable[tuple[float, float]] | None = None,
    max_shift: float | None = None,
    transposition: int | None = None,
    jumps: bool = True,
    tracks: Iterable[int | str] | None = None,
    soundfont: PathLike | None = None,
) -> Result:
    """Put a MIDI file in time with a recording.

    Args:
        audio: A path; samples with their rate, as `(samples, 44100)`; or what `analyse` returned.
        midi: A path, a PrettyMIDI object, or what `read_midi` returned.
        method: "default", or "paper" for Raffel and Ellis's aligner.
        settings: That method's settings object, or the path of a settings file or a study.
        anchors: Pairs of MIDI seconds and recording seconds that the time map must pass through.
        max_shift: Only refine: no note moves by more than this many seconds.
        transposition: Semitones from the MIDI up to the recording, if known.
        jumps: False forbids repeats and cuts.
        tracks: Listen only for these tracks, by name or by number from 1. All are retimed.
        soundfont: The font that the paper's method synthesizes with.

    Raises:
        MidialignError: An input cannot be read, or an option makes no sense. A wrong pair is not an
            error: its verdict is "no-match".
    """
    chosen, score = method_named(method), as_score(midi)
    constraints = constraints_of(score, anchors, max_shift, transposition, jumps, tracks, soundfont)
    if constraints.steer and not chosen.takes_constraints:
        raise MidialignError(f"the method {method} takes no anchors, maximum shift, transposition or tracks")
    return chosen.package.align(audio, score, chosen.settings(settings), constraints)
