"""The options that `align` and `batch` share."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from midialign.alignment.methods import METHODS
from midialign.export.outputs import CHOICES, OUTPUTS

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
keep_key_option = click.option("--keep-key", is_flag=True, help="Do not transpose to the recording's key.")
grid_option = click.option(
    "--grid/--no-grid",
    default=None,
    help="Keep each note at its written place, and put all timing into the tempo. The default for notation.",
)
_CHOICE_OPTIONS = [
    keep_key_option,
    grid_option,
    click.option("--clicks", is_flag=True, help="With --listen: clicks on the beats in place of the MIDI."),
    click.option(
        "--count-in", type=click.IntRange(0, 16), default=0, metavar="BARS", help="With --click: count in."
    ),
    click.option(
        "--min-confidence",
        type=click.FloatRange(0, 1),
        default=0.0,
        metavar="P",
        help="With --performance: leave out rows with less confidence.",
    ),
]


def choice_options(command: Command) -> Command:
    """Add the options of CHOICES in export/outputs.py."""
    for option in reversed(_CHOICE_OPTIONS):
        command = option(command)
    return command


output_option = click.option(
    "-o", "--output", type=click.Path(), metavar="OUT.mid", help="Write here, replacing a file that exists."
)


class GroupedCommand(click.Command):
    """Its help lists the options under headings, by their names."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups = {
            "The retimed file": ("output", "keep_key", "grid", "force"),
            "More outputs": (*OUTPUTS, *CHOICES, "extra", "as_json"),
            "Steering": ("anchors", "max_shift", "transposition", "jumps", "tracks"),
            "The method": ("method", "settings", "soundfont"),
        }
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in [*groups, "Other options"]}
        for option in self.get_params(ctx):
            if record := option.get_help_record(ctx):
                sections[
                    next((title for title, names in groups.items() if option.name in names), "Other options")
                ].append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)
