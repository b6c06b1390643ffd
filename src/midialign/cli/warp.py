"""`midialign warp`: a recording, stretched onto another timing."""

import click

from midialign._storage.formats import check_paths
from midialign.cli.group import NO_MATCH


@click.command("warp", short_help="Stretch a recording onto a score's timing, or another's.")
@click.argument("audio", type=click.Path())
@click.argument("target", type=click.Path())
@click.option("-o", "--output", required=True, type=click.Path(), metavar="OUT.wav", help="Write here.")
@click.option("--bpm", type=float, metavar="N", help="With a score: a steady N quarter notes a minute.")
@click.option("--force", is_flag=True, help="Write it even if the verdict is no-match.")
def command(audio: str, target: str, output: str, bpm: float | None, force: bool) -> None:
    """Stretch AUDIO, at its own pitch, onto the timing of TARGET: a score, or another recording.

    The output has TARGET's form. What AUDIO repeats is taken from its first playing, what only AUDIO has is
    left out, and what only TARGET has is silent. Exit status: 0 done, 2 bad input, 3 no-match.
    """
    from midialign.api import warp
    from midialign.report.words import as_text, span

    check_paths({"output": output}, [audio, target])
    done = warp(audio, target, output, bpm=bpm, force=force)
    lines = [("Verdict", done.verdict), ("Confidence", f"{done.confidence:.2f}")]
    for label, stretches, whose in (
        ("Silent", done.silent, "the output"),
        ("Not used", done.unused, "the recording"),
    ):
        lines += [(label, f"{', '.join(span(*each) for each in stretches)} of {whose}")] * bool(stretches)
    click.echo(as_text(lines + [("Wrote", output)] * done.written))
    if not done.written:
        click.echo("Nothing was written, since the two do not match.", err=True)
    if done.verdict == "no-match":
        raise SystemExit(NO_MATCH)
