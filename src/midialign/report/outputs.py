"""The kinds of file that `align` and `batch` write for a result."""

from collections.abc import Callable, Sequence
from functools import partial

from midialign.alignment.result import Result
from midialign.files import PathLike

_NEED_A_MATCH = ("output", "notes", "beats", "bars")  # other programs would take these for the truth


def writers(
    result: Result,
    *,
    force: bool,
    keep_key: bool,
    clicks: bool,
    anchors: Sequence[tuple[float, float]],
    soundfont: PathLike | None,
) -> dict[str, Callable[[PathLike], None]]:
    """A function for each kind of file that this result may have. "output" is the retimed MIDI."""
    kinds: dict[str, Callable[[PathLike], None]] = {
        "output": partial(result.write_midi, keep_key=keep_key),
        "save": result.save,
        "notes": result.write_notes,
        "beats": result.write_beats,
        "bars": result.write_bars,
        "wav": result.write_recording,
        "listen": partial(result.write_listen, clicks=clicks, soundfont=soundfont),
        "report": partial(result.write_report, anchors=anchors, soundfont=soundfont),
    }
    accepted = result.verdict != "no-match" or (force and result.segments)
    return {kind: write for kind, write in kinds.items() if accepted or kind not in _NEED_A_MATCH}
