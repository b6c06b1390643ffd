"""`midialign retime`: a saved alignment, applied to another MIDI file of the same score."""

from pathlib import Path

import click

from midialign.cli import NO_MATCH
from midialign.cli.align import refuse_audio_name, unused
from midialign.cli.options import force_option, keep_key_option, output_option
from midialign.files import refuse_inputs


@click.command("retime", short_help="Apply a saved alignment to another MIDI file.")
@click.argument("saved", metavar="RESULT", type=click.Path())
@click.argument("midi", type=click.Path())
@output_option
@force_option
@keep_key_option
def command(saved: str, midi: str, output: str | None, force: bool, keep_key: bool) -> None:
    """Retime MIDI, such as one part of a score, by the RESULT that `align --save` wrote.

    For part.mid it writes part.aligned.mid.
    """
    from midialign.report.stored import load_result
    from midialign.report.words import as_text, findings

    original = load_result(saved)
    result = original.for_midi(midi)
    output = unused(Path(midi).with_suffix(".aligned.mid")) if output is None else output
    refuse_inputs(output, [saved, original.score.name])
    refuse_audio_name(output)
    if result.verdict == "no-match" and not force:
        click.echo(
            f"No MIDI file was written, since {saved} is a no-match; --force writes it anyway.", err=True
        )
        raise SystemExit(NO_MATCH)
    result.write_midi(output, keep_key=keep_key)
    click.echo(as_text([*findings(result, keep_key=keep_key, written=True), ("Wrote", output)]))
