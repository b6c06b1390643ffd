"""`midialign rate`, the listening study, and `midialign lab ratings`, its outcome."""

import json
import sys
from contextlib import suppress
from dataclasses import asdict

import click

from midialign.cli import Interrupted


@click.command("rate", short_help="Rate a batch's alignments by ear, in a browser.")
@click.argument("folder", metavar="DIR", type=click.Path())
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="[default: any free one]")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@click.option("--worst-first", is_flag=True, help="Order the pairs by confidence, and not at random.")
def command(folder: str, port: int, no_browser: bool, worst_first: bool) -> None:
    """Play each pair of the batch in DIR, without its score, and take a rating from 1 to 5.

    Each rating goes into DIR/ratings.csv at once. Stop with Ctrl-C; the next run goes on from there.
    """
    import threading
    import webbrowser

    from midialign.rating.server import RatingServer

    def count() -> str:
        return f"{len(server.items) - len(server.unrated):,} of {len(server.items):,} rated."

    with RatingServer(folder, port=port, worst_first=worst_first) as server, suppress(Interrupted):
        click.echo(f"{count()} Ctrl-C stops. The page is at:", err=True)
        click.echo(server.url)
        if not no_browser and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
    with server.saving:  # let a rating that is being saved arrive
        click.echo(count(), err=True)


@click.command("ratings", short_help="Test a batch's confidence against ratings by ear.")
@click.argument("folder", metavar="DIR", type=click.Path())
@click.option("--ratings", type=click.Path(), metavar="FILE.csv", help="[default: DIR/ratings.csv]")
@click.option(
    "--good", type=click.IntRange(2, 5), default=3, show_default=True, help="The lowest rating of a success."
)
@click.option("--plot", type=click.Path(), metavar="OUT.png", help="Save the histograms as a picture.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def ratings_command(folder: str, ratings: str | None, good: int, plot: str | None, as_json: bool) -> None:
    """Give the ROC area of confidence against the ratings in DIR, and suggest a threshold."""
    from midialign.rating.study import EDGES, study_ratings, write_histogram

    study = study_ratings(folder, ratings=ratings, good=good)
    if plot:
        write_histogram(study, plot)
    if as_json:
        click.echo(json.dumps(asdict(study)))
        return
    click.echo(f"ROC area   {study.roc_area:.3f}, for ratings from {good} up against those below")
    click.echo(
        f"Threshold  {study.threshold:g} accepts {study.successes_accepted:,}"
        f" of {study.successes:,} successes and {study.failures_accepted:,} of {study.failures:,} failures"
    )
    click.echo("\nConfidence from" + "".join(f"{edge:6.1f}" for edge in EDGES[:-1]))
    for value, counts in reversed(study.histogram.items()):
        click.echo(f"{f'Rated {value}':15}" + "".join(f"{count or '.':>6}" for count in counts))
