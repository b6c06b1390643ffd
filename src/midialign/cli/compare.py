"""`midialign compare`: several performances of one score."""

import click

from midialign.cli.group import NO_MATCH


@click.command("compare", short_help="Compare performances of a score, bar by bar.")
@click.argument("score", type=click.Path())
@click.argument("audio", nargs=-1, required=True, type=click.Path())
@click.option(
    "-o", "--output", required=True, type=click.Path(), metavar="DIR", help="The folder for the results."
)
def command(score: str, audio: tuple[str, ...], output: str) -> None:
    """Write a table, a picture and a page of the tempo and loudness of each AUDIO, by the bars of SCORE.

    Exit status: 0 done, 2 bad input, 3 if a recording is a no-match. It is left out, and the rest are
    written.
    """
    from midialign.batch.compare import compare
    from midialign.report.words import as_text

    found, lines = compare(score, audio, output), list[tuple[str, str]]()
    for name, result in found.results.items():
        cover = f", {result.midi_coverage:.0%} of the score" if name in found.beats else "; left out"
        lines.append((result.verdict, f"{name}: confidence {result.confidence:.2f}{cover}"))
        lines += [("Damage", fault) for fault in result.damage]
    click.echo(as_text([*lines, *(("Wrote", str(path)) for path in found.files)]))
    if len(found.beats) < len(found.results):
        raise SystemExit(NO_MATCH)
