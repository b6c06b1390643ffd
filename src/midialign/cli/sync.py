"""`midialign sync`: one recording against another."""

import json

import click

from midialign._storage.formats import SOUND_SUFFIXES, check_name, check_paths
from midialign.cli.group import NO_MATCH
from midialign.errors import MidialignError


@click.command("sync", short_help="Put two recordings in time with each other.")
@click.argument("first", type=click.Path())
@click.argument("second", type=click.Path())
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not plain lines.")
@click.option(
    "--labels",
    type=click.Path(),
    metavar="IN",
    help="Labels of FIRST to move: Audacity .txt, Sonic Visualiser .csv, .srt or .lrc.",
)
@click.option(
    "-o", "--output", type=click.Path(), metavar="OUT", help="Write them here, in the times of SECOND."
)
@click.option("--force", is_flag=True, help="Move the labels even if the verdict is no-match.")
@click.option(
    "--report", type=click.Path(), metavar="OUT.html", help="Save a page on which to switch between the two."
)
@click.option(
    "--listen", type=click.Path(), metavar="OUT.wav", help="Save FIRST, stretched, left and SECOND right."
)
def command(
    first: str, second: str, as_json: bool, labels: str | None, force: bool, **named: str | None
) -> None:
    """Find where each moment of the recording FIRST is in the recording SECOND. No score is needed.

    Exit status: 0 done, 2 bad input, 3 no-match.
    """
    from midialign.api import sync
    from midialign.export.labels import check_suffix, read_labels
    from midialign.report.pair_words import findings
    from midialign.report.words import as_text, clock

    paths = {name: path for name, path in named.items() if path is not None}
    if (labels is None) == ("output" in paths):
        raise MidialignError("--labels IN and -o OUT go together")
    check_paths(paths, [first, second, labels])
    for name, suffixes in (("report", (".html", ".htm")), ("listen", SOUND_SUFFIXES)):
        if name in paths:
            check_name(paths[name], suffixes)
    if labels:
        check_suffix(paths["output"])
        read_labels(labels)

    pair, lost = sync(first, second), []
    if labels and (pair.verdict != "no-match" or (force and pair.segments)):
        lost = pair.move_labels(labels, paths["output"])
    elif paths.pop("output", None):
        click.echo("No labels were written, since the two do not match.", err=True)
    for name, write in (("report", pair.write_report), ("listen", pair.write_listen)):
        if name in paths:
            write(paths[name])

    if as_json:
        unmoved = [{"start": each.start, "end": each.end, "text": each.text} for each in lost]
        click.echo(
            json.dumps(
                {
                    "first": first,
                    "second": second,
                    "output": paths.get("output"),
                    "unmoved_labels": unmoved,
                    **pair.summary(),
                }
            )
        )
    else:
        lines = [*findings(pair), *(("Not moved", f"{clock(each.start)} {each.text}") for each in lost)]
        click.echo(as_text([*lines, *(("Wrote", path) for path in paths.values())]))
    if pair.verdict == "no-match":
        raise SystemExit(NO_MATCH)
