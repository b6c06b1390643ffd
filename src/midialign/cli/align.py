"""`midialign align`: one recording and one MIDI file."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from midialign.cli import NO_MATCH
from midialign.cli.options import aligner_options, force_option, keep_key_option, output_option
from midialign.errors import MidialignError, NotMidiError
from midialign.files import open_input, refuse_inputs
from midialign.folders import is_audio

if TYPE_CHECKING:
    from midialign.midi.score import Score

_OUTPUTS = {  # option: (metavar, help), in the order written
    "save": ("OUT.json", "Save the whole result, for `midialign retime` and for Python."),
    "notes": ("OUT.csv", "Save every note with its old and new times."),
    "beats": ("OUT.txt", "Save the beats as labels: .txt for Audacity, .csv for Sonic Visualiser."),
    "bars": ("OUT.txt", "Save the bars as labels, likewise."),
    "wav": ("OUT.wav", "Save the decoded recording, which starts at the same time zero in every program."),
    "listen": ("OUT.wav", "Save a stereo check: the retimed MIDI left, the recording right."),
    "report": ("OUT.html", "Save a page on which to hear, see and mend the alignment."),
}


def _output_options(function: Any) -> Any:
    for name, (metavar, text) in reversed(_OUTPUTS.items()):
        function = click.option(f"--{name}", type=click.Path(), metavar=metavar, help=text)(function)
    return function


@click.command("align", short_help="Put a MIDI file in time with a recording.")
@click.argument("audio", type=click.Path())
@click.argument("midi", type=click.Path())
@output_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not plain lines.")
@force_option
@keep_key_option
@_output_options
@click.option("--clicks", is_flag=True, help="With --listen: clicks on the beats in place of the MIDI.")
@click.option(
    "--anchors",
    type=click.Path(),
    metavar="FILE.csv",
    help="Places that must meet: audio_s, and midi_s or bar.",
)
@aligner_options
def command(
    audio: str,
    midi: str,
    output: str | None,
    as_json: bool,
    force: bool,
    keep_key: bool,
    clicks: bool,
    anchors: str | None,
    **options: Any,
) -> None:
    """Put MIDI in time with the recording AUDIO, and say how far to trust that.

    For take.mp3 it writes take.aligned.mid. Exit status: 0 done, 2 bad input, 3 no-match.
    """
    from midialign.anchors import read_anchors
    from midialign.api import align
    from midialign.report.outputs import writers
    from midialign.report.words import as_text, findings

    paths = {name: path for name in _OUTPUTS if (path := options.pop(name)) is not None}
    if clicks and "listen" not in paths:
        raise MidialignError("--clicks changes what --listen writes, so give --listen OUT.wav too")
    score = _read_score(midi)
    paths = {"output": _default_output(audio) if output is None else output, **paths}
    soundfont = options["soundfont"]
    _check_outputs(paths, [audio, midi, anchors, options["settings"], soundfont], soundfont)
    pins = read_anchors(anchors, score) if anchors else []

    result = align(audio, score, anchors=pins or None, **options)

    allowed = writers(
        result, force=force, keep_key=keep_key, clicks=clicks, anchors=pins, soundfont=soundfont
    )
    if "output" not in allowed:
        why = "; --force writes it anyway" if result.segments else ", and no note could be placed"
        click.echo(f"No MIDI file was written, since the two do not match{why}.", err=True)
    elif output is None:
        _default_output(audio)  # it may have appeared in the meantime
    if result.verdict != "match" and options["max_shift"]:
        click.echo("If the MIDI is further out than --max-shift allows, raise it or leave it out.", err=True)
    paths = {name: path for name, path in paths.items() if name in allowed}
    for name, path in paths.items():
        allowed[name](path)

    if as_json:
        click.echo(
            json.dumps({"audio": audio, "midi": midi, "output": paths.get("output"), **result.summary()})
        )
    else:
        lines = findings(result, keep_key=keep_key, written="output" in paths)
        click.echo(as_text([*lines, *(("Wrote", path) for path in paths.values())]))
    if result.verdict == "no-match":
        raise SystemExit(NO_MATCH)


def _read_score(midi: str) -> "Score":
    from midialign.midi.score import read_midi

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
    from midialign.audio.decode import open_frames

    try:
        with open_frames(path, []) as frames:
            return next(frames, None) is not None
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


def refuse_audio_name(path: str) -> None:
    """A slip such as `-o take2.mp3` must not cost a recording."""
    if is_audio(Path(path)):
        raise MidialignError(
            f"{path} is named like a recording, but it would hold no sound; for that, use --listen"
        )


def _check_outputs(paths: dict[str, str], inputs: list[str | None], soundfont: str | None) -> None:
    """Refuse before the work what would otherwise fail after it."""
    from midialign.audio.encode import audio_format

    taken: dict[str, str] = {}
    for name, path in paths.items():
        refuse_inputs(path, inputs)
        target = Path(os.path.realpath(path))
        if (other := taken.setdefault(os.path.normcase(target), name)) != name:
            raise MidialignError(f"--{other} and --{name} both name {path}")
        if os.access(target, os.F_OK) and target.is_dir():
            raise MidialignError(f"{path} is a folder; --{name} needs the name of a file")
        exists = os.access(target.parent, os.F_OK) and target.parent.is_dir()
        if not (exists and os.access(target.parent, os.W_OK)):
            cause = "is read-only" if exists else "does not exist"
            raise MidialignError(f"{path} cannot be written: its folder {cause}")
        if name in ("wav", "listen"):
            audio_format(path)
        else:
            refuse_audio_name(path)
    if soundfont:
        from midialign.audio.soundfont import read_soundfont

        read_soundfont(soundfont)
