"""`midialign match`: which MIDI file in a catalog does each recording play?"""

from collections import Counter
from pathlib import Path
from typing import Any

import click

from midialign._storage.formats import check_name
from midialign.alignment.methods import METHODS
from midialign.cli.group import BAD_INPUT, NO_MATCH
from midialign.cli.progress import progress_bar, scheduler_option, workers_option
from midialign.errors import printable


@click.command("match", short_help="Find the MIDI file for a recording in a catalog.")
@click.argument("catalog", type=click.Path())
@click.argument("audio", nargs=-1, required=True, type=click.Path())
@click.option(
    "--top", type=click.IntRange(1), default=3, metavar="N", show_default=True, help="Hits to show."
)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each recording.")
@click.option(
    "-o",
    "--output",
    type=click.Path(),
    metavar="OUT.jsonl",
    help="Add the JSON lines to this file, for batch. Recordings that it has are not searched again.",
)
@click.option(
    "--method",
    type=click.Choice(list(METHODS)),
    default="default",
    help="paper aligns with every song and ranks by the paper's score: slow, and only in the written key.",
)
@workers_option
@scheduler_option
def command(catalog: str, audio: tuple[str, ...], as_json: bool, output: str | None, **options: Any) -> None:
    """Find the MIDI file for each AUDIO: a song or a clip, a folder of them, or a list (.txt or .csv).

    Exit status: 0 something matched, 2 bad input or no recording could be read, 3 nothing matched.
    """
    from midialign._storage.journal import match_journal
    from midialign.catalog.many import match_many

    if output is not None:
        check_name(output, (".jsonl", ".json"))
    verdicts, line_of = Counter[str](), match_journal(Path()).line
    with progress_bar("Matching") as progress:
        for found in match_many(catalog, audio, output=output, progress=progress, **options):
            best = found["matches"][0]["verdict"] if found["matches"] else "no-match"
            verdicts["error" if found["error"] else best] += 1
            if found["error"]:
                click.echo(f"Error: {printable(found['error'])}", err=True)
            if as_json:
                print(line_of(found).decode(), end="", flush=True)
            elif output is None and not found["error"]:
                print(*map(printable, _lines(found)), sep="\n", flush=True)
    if output is not None:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
        click.echo(f"{printable(output)}: {counts}", err=as_json)
    if not (verdicts["match"] or verdicts["unsure"]):
        raise SystemExit(NO_MATCH if verdicts["no-match"] else BAD_INPUT)


def _lines(found: dict[str, Any]) -> list[str]:
    lines = [found["audio"]]
    for hit in found["matches"]:
        place = ""
        if hit["position"] is not None and hit["verdict"] != "no-match":
            minutes, seconds = divmod(round(hit["position"]), 60)
            place = f"  from {minutes}:{seconds:02} (bar {hit['bar']}), {hit['transposition']:+d} semitones"
        lines.append(f"  {hit['verdict']:8}  {hit['confidence']:.2f}  {hit['midi']}{place}")
    return lines if found["matches"] else [*lines, "  no-match  nothing in the catalog is like it"]
