"""The options that `align` and `batch` share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from midialign.alignment.methods import METHODS

Command = TypeVar("Command", bound=Callable[..., Any])


def _split(context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    return [name.strip() for value in values for name in value.split(",") if name.strip()] if values else None


_ALIGNER_OPTIONS = [
    click.option(
        "--method",
        type=click.Choice(list(METHODS)),
        default="default",
        help="The aligner: ours, or that of Raffel and Ellis's paper.",
    ),
    click.option(
        "--settings", type=click.Path(), metavar="FILE", help="A settings file, or a study from lab tune."
    ),
    click.option(
        "--soundfont",
        type=click.Path(),
        metavar="FILE.sf2",
        help="Synthesize with this font, not the built-in one.",
    ),
    click.option(
        "--max-shift", type=float, metavar="SECONDS", help="Only refine: move no note further than this."
    ),
    click.option(
        "--transposition",
        type=int,
        metavar="N",
        help="Semitones from the MIDI up to the recording, if you know.",
    ),
    click.option("--no-jumps", "jumps", flag_value=False, default=True, help="Allow no repeats and no cuts."),
    click.option(
        "--tracks",
        multiple=True,
        callback=_split,
        metavar="LIST",
        help="Listen only for these tracks: names or numbers from 1, with commas between. All are retimed.",
    ),
]


def aligner_options(command: Command) -> Command:
    """Add the options that reach `command` as keywords of `midialign.align`, under the same names."""
    for option in reversed(_ALIGNER_OPTIONS):
        command = option(command)
    return command


force_option = click.option(
    "--force", is_flag=True, help="Write the MIDI file even if the verdict is no-match."
)
clicks_option = click.option(
    "--clicks", is_flag=True, help="With --listen: clicks on the beats in place of the MIDI."
)
keep_key_option = click.option("--keep-key", is_flag=True, help="Do not transpose to the recording's key.")
output_option = click.option(
    "-o", "--output", type=click.Path(), metavar="OUT.mid", help="Write here, replacing a file that exists."
)
