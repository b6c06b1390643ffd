"""`midialign index`: a catalog of a folder of MIDI files."""

import click

from midialign.cli.progress import progress_bar, workers_option
from midialign.errors import printable


@click.command("index", short_help="Make or update a catalog of MIDI files, for match.")
@click.argument("midi_dir", type=click.Path())
@click.option(
    "-o", "--output", required=True, type=click.Path(), metavar="CATALOG", help="The catalog's folder."
)
@workers_option
def command(midi_dir: str, output: str, workers: int | None) -> None:
    """Make a catalog of the MIDI files in and under MIDI_DIR.

    Run it again to take in added, changed and removed files, or to finish a run that was stopped.
    """
    from midialign.catalog.build import build_catalog

    with progress_bar("Indexing") as progress:
        update = build_catalog(midi_dir, output, workers=workers, progress=progress)
    for why in update.unreadable.values():
        click.echo(f"Left out: {printable(why)}")
    click.echo(
        f"{printable(output)} has {update.songs:,} song(s): {update.added:,} added,"
        f" {update.changed:,} changed, {update.removed:,} removed;"
        f" {len(update.unreadable):,} file(s) left out"
    )
