"""`midialign lab corrupt` and `midialign lab dataset`."""

from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import click

from midialign._storage.files import refuse_inputs
from midialign._storage.formats import check_name
from midialign.cli.progress import progress_bar, scheduler_option, workers_option
from midialign.errors import MidialignError
from midialign.lab.presets import PRESETS, Corruption

PATH = click.Path(path_type=Path)
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, metavar="N", help="The same seed gives the same result."
)


def _corruption_options(function: Callable[..., None]) -> Callable[..., None]:
    """A preset, and an option for each of its fields."""
    font_help = "Play the performance with this SoundFont."
    function = click.option("--soundfont", metavar="FONT.sf2", help=font_help)(function)
    for each in reversed(fields(Corruption)):
        if each.metadata:
            flag = "--" + each.name.replace("_", "-")
            function = click.option(flag, type=float, metavar="X", help=each.metadata["help"])(function)
    preset_help = (
        "The paper's easy or hard; live, with rubato, repeats and noise; liberties, which adds changes of"
        " key, drift, swing and other music; or none. Options adjust it."
    )
    preset = click.option(
        "--preset", type=click.Choice(list(PRESETS)), default="easy", show_default=True, help=preset_help
    )
    return preset(seed_option(function))


def _corruption(preset: str, amounts: dict[str, Any]) -> Corruption:
    return replace(PRESETS[preset], **{name: value for name, value in amounts.items() if value is not None})


@click.command("corrupt", short_help="Play a MIDI file wrongly, in known ways.")
@click.argument("midi", type=PATH)
@click.option(
    "-o", "--output", type=PATH, required=True, metavar="OUT.mid", help="The record goes in OUT.truth.json."
)
@click.option("--audio", type=PATH, metavar="OUT.wav", help="Also write the performance as sound.")
@click.option("--plots", type=PATH, metavar="DIR", help="Draw the spectra before and after, and the warp.")
@_corruption_options
def corrupt_command(
    midi: Path, output: Path, audio: Path | None, plots: Path | None, preset: str, seed: int, **amounts: Any
) -> None:
    """Play a MIDI file wrongly in known ways, and keep the true time map."""
    from midialign.lab.corruptions import corrupt
    from midialign.lab.runs import make_folder
    from midialign.notation.reading import read_midi

    record = output.parent / f"{output.stem}.truth.json"
    score, corruption = read_midi(midi), _corruption(preset, amounts)
    corrupted = corrupt(score, corruption, seed=seed)
    outputs = [path for path in (output, record, audio) if path]
    check_name(output, (".mid", ".midi"))
    for path in outputs:
        refuse_inputs(path, [midi, corruption.soundfont])
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise MidialignError(f"{output} cannot be two of the outputs at once")
    if plots:
        make_folder(plots)
    if audio:
        from midialign.audio.encode import write_audio

        recording = corrupted.render()
        write_audio(audio, recording.samples, recording.rate)
    corrupted.save(output, record)
    if plots:
        from midialign.lab import pictures

        figures = {"spectra": pictures.plot_spectra(score, corrupted), "warp": pictures.plot_warp(corrupted)}
        outputs += pictures.save_figures(plots, figures)
    click.echo("\n".join([*corrupted.describe(), *(f"Wrote {path}" for path in outputs)]))


@click.command("dataset")
@click.argument("midi_dir", type=PATH)
@click.option(
    "-o", "--output", type=PATH, required=True, metavar="DATASET", help="A new folder, or one to resume."
)
@click.option(
    "--count", type=click.IntRange(min=1), metavar="N", help="Pairs to make.  [default: one a file]"
)
@workers_option
@scheduler_option
@_corruption_options
def dataset_command(
    midi_dir: Path,
    output: Path,
    count: int | None,
    workers: int | None,
    scheduler: str | None,
    preset: str,
    seed: int,
    **amounts: Any,
) -> None:
    """Corrupt the MIDI files under a folder into a data set. Run it again to resume or extend one."""
    from midialign.lab.dataset import build_dataset

    corruption = _corruption(preset, amounts)
    dataset = build_dataset(
        midi_dir,
        output,
        corruption,
        count=count,
        seed=seed,
        workers=workers,
        scheduler=scheduler,
        progress=progress_bar,
    )
    for reason in dataset.skipped:
        click.echo(f"Passed over: {reason}", err=True)
    if count and len(dataset.pairs) < count:
        click.echo(f"{midi_dir} has too few usable files for {count:,} pairs.", err=True)
    click.echo(
        f"{output} holds {len(dataset.pairs):,} pair(s); {len(dataset.skipped):,} file(s) passed over."
    )
