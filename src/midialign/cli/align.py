"""`midialign align`: one recording and one MIDI file."""

import json
import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from midialign._storage.files import open_input
from midialign._storage.folders import is_notation
from midialign._storage.formats import check_name, check_paths
from midialign.alignment.methods import METHODS
from midialign.cli.group import NO_MATCH
from midialign.cli.options import GroupedCommand, aligner_options, choice_options, force_option, output_option
from midialign.errors import MidialignError, NotMidiError
from midialign.export.outputs import CHOICES, OUTPUTS, check_choices

if TYPE_CHECKING:
    from midialign.midi.score import Score


def _output_options(function: Any) -> Any:
    for name, each in reversed(OUTPUTS.items()):
        if name != "output":
            metavar, text = f"OUT{each.suffixes[0]}", f"Save {each.what}."
            function = click.option(f"--{name}", type=click.Path(), metavar=metavar, help=text)(function)
    return function


@click.command("align", cls=GroupedCommand, short_help="Put a MIDI file or a score in time with a recording.")
@click.argument("audio", type=click.Path())
@click.argument("midi", metavar="SCORE", type=click.Path())
@output_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not plain lines.")
@force_option
@_output_options
@choice_options
@click.option(
    "--anchors",
    type=click.Path(),
    metavar="FILE.csv",
    help="Places that must meet: audio_s, and midi_s or bar.",
)
@aligner_options
def command(audio: str, midi: str, **options: Any) -> None:
    """Put SCORE in time with the recording AUDIO, and say how far to trust that.

    SCORE is a MIDI file, MusicXML, MEI or Humdrum kern. AUDIO may be a MIDI performance.

    For take.mp3 it writes take.aligned.mid. Exit status: 0 done, 2 bad input, 3 no-match.
    """
    from midialign.cli.ahead import decoded_ahead

    with decoded_ahead(audio) if options["method"] == "default" else nullcontext(lambda: audio) as recording:
        _run(audio, recording, midi, **options)


def _run(
    audio: str,
    recording: Callable[[], Any],
    midi: str,
    as_json: bool,
    force: bool,
    anchors: str | None,
    **options: Any,
) -> None:
    from midialign.alignment.anchors import read_anchors
    from midialign.api import align
    from midialign.report.words import as_text, findings, slips
    from midialign.timeline.performed import counts_of

    paths = {name: path for name in OUTPUTS if (path := options.pop(name)) is not None}
    choices = {name: options.pop(name) for name in CHOICES}
    check_choices(choices, paths)
    if is_notation(Path(audio)):
        raise MidialignError(
            f"{audio} is a score, and the recording goes first. The order is: midialign align AUDIO SCORE"
        )
    score, is_named, soundfont = _read_score(midi), "output" in paths, options["soundfont"]
    if not is_named:
        paths["output"] = _default_output(audio)
    check_paths(paths, [audio, midi, anchors, options["settings"], soundfont])
    for name, path in paths.items():
        check_name(path, OUTPUTS[name].suffixes)
    if "lyrics" in paths and not score.lyrics.texts:
        raise MidialignError(f"{midi} has no lyrics")
    if soundfont:
        from midialign.audio.soundfont import read_soundfont

        read_soundfont(soundfont)

    METHODS[options["method"]].package  # noqa: B018 (imports it while the recording is still being decoded)
    heard = recording()
    result = align(heard, score, anchors=read_anchors(anchors, score, heard) if anchors else None, **options)

    paths = {name: path for name, path in paths.items() if result.may_write(name, force=force)}
    if "output" not in paths:
        why = "; --force writes it anyway" if result.segments else ", and no note could be placed"
        click.echo(f"No MIDI file was written, since the two do not match{why}.", err=True)
    elif not is_named:
        _default_output(audio)  # it may have appeared in the meantime
    if result.verdict != "match" and options["max_shift"]:
        click.echo("If the MIDI is further out than --max-shift allows, raise it or leave it out.", err=True)
    for name, path in paths.items():
        if (lead := result.write(name, path, **choices, soundfont=soundfont)) and name == "click":
            click.echo(f"To hold its count-in, {path} starts {lead:.3f} s before the recording.", err=True)

    is_judged = "performance" in paths or ("report" in paths and result.verdict != "no-match")
    if as_json:
        counts = {"performance": counts_of(result.performance)} if is_judged else {}
        click.echo(
            json.dumps(
                {"audio": audio, "midi": midi, "output": paths.get("output"), **result.summary(), **counts}
            )
        )
    else:
        lines = findings(result, keep_key=choices["keep_key"], written="output" in paths)
        lines += slips(result.performance) if is_judged else []
        click.echo(as_text([*lines, *(("Wrote", path) for path in paths.values())]))
    if result.verdict == "no-match":
        raise SystemExit(NO_MATCH)


def _read_score(midi: str) -> "Score":
    from midialign.notation.reading import read_midi

    try:
        return read_midi(midi)
    except NotMidiError:
        if _decodes(midi):
            raise MidialignError(
                f"{midi} is audio, but it was given as the MIDI file. "
                "The order is: midialign align AUDIO MIDI"
            ) from None
        raise


def _decodes(path: str) -> bool:
    from midialign.audio.containers import read_frames
    from midialign.audio.packets import ReadLog

    try:
        return next(read_frames(path, ReadLog()), None) is not None
    except MidialignError:
        return False


def _default_output(audio: str) -> str:
    with open_input(audio):  # a missing recording is a better thing to report than its missing folder
        return unused(Path(audio).with_suffix(".aligned.mid"))


def unused(default: Path) -> str:
    """A default output, which must be new: a file of that name may hold someone's edits."""
    if os.path.lexists(default):
        raise MidialignError(f"{default} exists already. To replace it, name it with -o")
    return str(default)
