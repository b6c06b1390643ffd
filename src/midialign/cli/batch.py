"""`midialign batch`: many pairs."""

from typing import Any

import click

from midialign.cli.options import GroupedCommand, aligner_options, choice_options, force_option
from midialign.cli.progress import progress_bar, scheduler_option, workers_option
from midialign.errors import MidialignError, printable
from midialign.export.outputs import OUTPUTS

_EXTRAS = [name for name in OUTPUTS if name not in ("save", "output")]


def _extra_switches(function: Any) -> Any:
    for name in reversed(_EXTRAS):
        text = f"For each pair, save {OUTPUTS[name].what}."
        function = click.option(f"--{name}", is_flag=True, help=text)(function)
    return function


@click.command("batch", cls=GroupedCommand, short_help="Align many pairs, on this computer or a cluster.")
@click.argument("pairs", type=click.Path())
@click.option(
    "-o", "--output", required=True, type=click.Path(), metavar="DIR", help="The folder for the results."
)
@workers_option
@scheduler_option
@click.option(
    "--timeout",
    type=float,
    default=1800,
    metavar="SECONDS",
    show_default=True,
    help="A pair that takes longer counts as hung.",
)
@force_option
@_extra_switches
@click.option(
    "--extra",
    multiple=True,
    metavar="NAME.ENDING",
    help="One of those in another format, such as performance.mid or lyrics.ass.",
)
@choice_options
@aligner_options
def command(pairs: str, output: str, **options: Any) -> None:
    """Align PAIRS: a CSV of audio, midi and perhaps anchors; a folder paired by name; or the output of match.

    A bad pair becomes a row of DIR/results.csv with its error. Run the same command again to finish a batch
    that was stopped, or to take in changes. Exit status: 0 done, 2 bad input or every pair failed.
    """
    from midialign.batch.folder import EARLIER
    from midialign.batch.run import align_batch

    extras = [name for name in _EXTRAS if options.pop(name)] + list(options.pop("extra"))
    with progress_bar("Aligning") as progress:
        batch = align_batch(pairs, output, extras=extras, progress=progress, **options)
    counts, total = batch.counts, batch.counts.total()
    verdicts = ", ".join(f"{counts[name]:,} {name}" for name in ("match", "unsure", "no-match", "error"))
    click.echo(f"{total:,} pair(s): {verdicts}" + f"; {batch.kept:,} done earlier" * bool(batch.kept))
    click.echo(printable(f"Wrote {batch.results} and {batch.summary}"))
    if batch.set_aside:
        where = batch.results.parent / EARLIER
        click.echo(
            printable(f"{batch.set_aside:,} edited or outdated file(s) were moved to {where}"), err=True
        )
    if counts["error"] == total:
        raise MidialignError(printable(f"no pair could be aligned; the first: {batch.first_error}"))
    if batch.first_error:
        click.echo(printable(f"The first error: {batch.first_error}"), err=True)
