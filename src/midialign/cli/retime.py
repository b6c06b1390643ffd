"""`midialign retime`: a saved alignment, applied to another MIDI file of the same score."""

from pathlib import Path

import click

from midialign._storage.formats import check_paths
from midialign.cli.align import unused
from midialign.cli.group import NO_MATCH
from midialign.cli.options import grid_option, keep_key_option, output_option


@click.command("retime", short_help="Apply a saved alignment to another MIDI file.")
@click.argument("saved", metavar="RESULT", type=click.Path())
@click.argument("midi", type=click.Path())
@output_option
@click.option(
    "--force", is_flag=True, help="Retime it even if its notes are not the original's, or by a no-match."
)
@keep_key_option
@grid_option
def command(
    saved: str, midi: str, output: str | None, force: bool, keep_key: bool, grid: bool | None
) -> None:
    """Retime MIDI, such as one part of a score, by the RESULT that `align --save` wrote.

    For part.mid it writes part.aligned.mid.
    """
    from midialign.report.words import as_text, findings
    from midialign.result import load_result

    original = load_result(saved)
    result = original.for_midi(midi, force=force)
    output = unused(Path(midi).with_suffix(".aligned.mid")) if output is None else output
    check_paths({"output": output}, [saved, original.score.path])
    if result.verdict == "no-match" and not force:
        click.echo(
            f"No MIDI file was written, since {saved} is a no-match; --force writes it anyway.", err=True
        )
        raise SystemExit(NO_MATCH)
    result.write_midi(output, keep_key=keep_key, grid=grid)
    click.echo(as_text([*findings(result, keep_key=keep_key, written=True), ("Wrote", output)]))
