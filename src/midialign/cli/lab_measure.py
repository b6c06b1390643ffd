"""`midialign lab evaluate`, `lab tune` and `lab confidence`."""

import json
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from midialign._storage.files import refuse_inputs
from midialign._storage.formats import check_name
from midialign.alignment.methods import METHODS
from midialign.cli.lab_data import PATH, seed_option
from midialign.cli.progress import progress_bar, scheduler_option, workers_option
from midialign.errors import MidialignError

_FAILURES_SHOWN = 5
_CHANGES_SHOWN = 8  # settings in a table; more would not fit on a line

_datasets = click.argument("datasets", nargs=-1, required=True, type=PATH, metavar="DATASET...")
_method = click.option("--method", type=click.Choice(list(METHODS)), default="default", show_default=True)
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def _count(flag: str, default: int | None, least: int, meaning: str) -> Any:
    return click.option(
        flag, type=click.IntRange(min=least), default=default, show_default=True, metavar="N", help=meaning
    )


@click.command("evaluate", short_help="Measure an aligner's error.")
@_datasets
@_method
@click.option("--settings", type=PATH, metavar="FILE", help="A settings file, or a study.")
@click.option("--aligner", metavar="MODULE:FUNCTION", help="Your own aligner, in place of a method.")
@_json
@click.option("--csv", type=PATH, metavar="OUT.csv", help="Write a row for each pair.")
@click.option(
    "--plots", type=PATH, metavar="DIR", help="Draw score against error, and the median and worst pairs."
)
@workers_option
@scheduler_option
def evaluate_command(
    datasets: tuple[Path, ...],
    method: str,
    settings: Path | None,
    aligner: str | None,
    as_json: bool,
    csv: Path | None,
    plots: Path | None,
    **where: Any,
) -> None:
    """Measure an aligner's error on data sets, on folders of real cases, or in a finished batch.

    A real case is a folder with audio.*, score.*, truth.csv and perhaps notes.csv. In a batch, take.mp3 has
    take.truth.csv and perhaps take.truth-notes.csv beside it.
    """
    from midialign.lab.dataset import open_datasets
    from midialign.lab.evaluation import evaluate
    from midialign.lab.runs import make_folder

    if aligner and (settings or method != "default"):
        raise click.UsageError("--aligner takes the place of --method and --settings")
    opened = open_datasets(datasets)
    if csv:
        check_name(csv, (".csv", ".tsv"))
    if csv and csv.exists():
        inputs = (path for dataset in opened for pair in dataset.pairs for path in pair.folder.glob("*"))
        refuse_inputs(csv, [*inputs, settings])
    for folder in filter(None, (plots, csv and csv.parent)):  # before the long part
        make_folder(folder)
    evaluation = evaluate(
        opened, _load(aligner) if aligner else method, settings=settings, progress=progress_bar, **where
    )
    summary = evaluation.summary()
    click.echo(json.dumps(summary) if as_json else _evaluation_table(summary))
    for failure in summary["failures"][:_FAILURES_SHOWN]:
        click.echo(f"Failed on {failure['pair']}: {failure['error']}", err=True)
    if csv:
        evaluation.write_csv(csv)
    if plots:
        from midialign.lab import pictures

        pictures.save_figures(plots, pictures.plot_evaluation(evaluation))


@click.command("tune", short_help="Search for a method's best settings.")
@_datasets
@click.option(
    "-o", "--output", type=PATH, required=True, metavar="STUDY", help="A new folder, or one to resume."
)
@_method
@_count("--random", 200, 0, "Trials drawn evenly from the whole space.")
@_count("--guided", 100, 0, "Trials that a Gaussian process picks afterwards.")
@_count("--pairs", 60, 1, "The most pairs that a trial runs on.")
@click.option(
    "--holdout",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.2,
    show_default=True,
    metavar="SHARE",
    help="Songs kept from the search, for the final table.",
)
@click.option(
    "--metric",
    type=click.Choice(["path", "onset"]),
    help="The error to lower.  [default: path for the paper's method, else onset]",
)
@_count("--batch", 4, 1, "Guided trials picked at once, to run side by side.")
@seed_option
@_json
@workers_option
@scheduler_option
def tune_command(
    datasets: tuple[Path, ...], output: Path, method: str, as_json: bool, **options: Any
) -> None:
    """Search for a method's best settings, on data sets or folders of real cases.

    Run it again to resume a study, or with larger counts to add trials.
    """
    from midialign.lab.search import tune

    summary = tune(datasets, output, method, progress=progress_bar, **options).summary()
    click.echo(json.dumps(summary) if as_json else _study_table(summary))
    click.echo(f"Use the best with: --method {method} --settings {output}", err=True)


@click.command("confidence", short_help="Find the score that best tells of failure.")
@click.argument("study", type=PATH)
@_datasets
@_count("--top", 10, 1, "Systems of the study to compare, beside the golden standard.")
@_count("--pairs", None, 1, "The most pairs to use from each data set.")
@_json
@click.option("--plots", type=PATH, metavar="DIR", help="Draw the winner's score against its error.")
@workers_option
@scheduler_option
def confidence_command(
    study: Path, datasets: tuple[Path, ...], as_json: bool, plots: Path | None, **options: Any
) -> None:
    """Find which of the paper's eight scores best tells that an alignment failed.

    STUDY is a search of the paper's method. Accuracy is compared on the first DATASET, and scores on all.
    """
    from midialign.lab.confidence import study_confidence

    results = study_confidence(study, datasets, progress=progress_bar, **options)
    summary = results.summary()
    click.echo(json.dumps(summary) if as_json else _confidence_tables(summary))
    if plots:
        from midialign.lab import pictures

        pictures.save_figures(plots, {"confidence": pictures.plot_scores(results)})


def _load(name: str) -> Any:
    sys.path.append(str(Path.cwd()))
    try:
        function = pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's code, which may raise anything
        raise MidialignError(
            f"the aligner {name} cannot be loaded: {type(error).__name__}: {error}"
        ) from error
    if not callable(function):
        raise MidialignError(f"the aligner {name} is not a function; name one as MODULE:FUNCTION")
    return function


def _table(rows: Sequence[dict[str, Any]]) -> str:
    """Columns under their names: the first to the left, and the others to the right."""
    lines = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines
    )


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def _with_interval(figures: dict[str, Any], name: str, sign: str = "") -> str:
    low, high = figures[f"{name}_interval_ms"]
    return f"{figures[f'{name}_ms']:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


def _trial_name(row: dict[str, Any]) -> str:
    return f"{row['trial']} {row['origin']}"


def _evaluation_table(summary: dict[str, Any]) -> str:
    sets = summary["datasets"] + [summary | {"dataset": "all"}] * (len(summary["datasets"]) > 1)
    rows = [
        {
            "data set": each["dataset"],
            "pairs": each["pairs"],
            "failed": each["failed"],
            "onset error, ms": _with_interval(each, "mean_error"),
            "path error, ms": _with_interval(each, "path_error"),
            **{f"{ms} ms": f"{each[f'within_{ms}_ms']:.1%}" for ms in (25, 50, 100)},
            "correlation": each["rank_correlation"],
        }
        for each in sets
    ]
    from midialign.lab.note_metrics import FIGURES

    text = _table(rows) + "\nIntervals are 95%. Shares are of the onsets placed within that time."
    notes = [
        {"data set": each["dataset"]} | {name: each.get(name) for name in FIGURES}
        for each in sets
        if "onset_f" in each
    ]
    return f"{text}\n\n{_table(notes)}" if notes else text


def _study_table(summary: dict[str, Any]) -> str:
    best, rows = summary["best"], []
    defaults = next(row["settings"] for row in best if not row["trial"])
    fits = len(defaults) <= _CHANGES_SHOWN
    for row in best:
        cells = {"trial": _trial_name(row), "search": f"{row['search_error_ms']:.1f}"}
        if summary["unseen_pairs"]:
            cells["unseen path"] = f"{row['unseen_path_error_ms']:.1f}"
            cells["unseen onset"] = f"{row['unseen_mean_error_ms']:.1f}"
            cells["against defaults"] = _with_interval(row, "unseen_difference", "+")
        rows.append(cells | (row["settings"] if fits else {}))
    lines = [
        f"{summary['trials']} trials on {summary['search_pairs']} pairs, "
        f"{summary['stopped_early']} stopped early; {summary['unseen_pairs']} unseen pairs.\n"
        f"Errors are ms. The search lowered the {summary['metric']} error.",
        _table(rows),
    ]
    changes = [
        {"setting": name, "default": f"{defaults[name]:g}", "best": f"{value:g}"}
        for name, value in best[0]["settings"].items()
        if not fits and value != defaults[name]
    ]
    return "\n\n".join([*lines, _table(changes)] if changes else lines)


def _confidence_tables(summary: dict[str, Any]) -> str:
    from midialign.lab.confidence import SIGNIFICANCE, score_name

    systems = [row for row in summary["systems"] if not row["significantly_worse"]]
    worse = [_trial_name(row) for row in summary["systems"] if row["significantly_worse"]]
    rows = [
        {
            "trial": _trial_name(row),
            "path error, ms": f"{row['path_error_ms']:.1f}",
            "p": row["p_value"],
            "correlation": row["rank_correlations"][row["best_score"]],
            "score": row["best_score"] + 1,
            **row["settings"],
        }
        for row in systems
    ]
    scores = [
        {
            "score": f"{index + 1} {score_name(index)}",
            f"correlation in trial {systems[0]['trial']}": correlation,
        }
        for index, correlation in enumerate(systems[0]["rank_correlations"])
    ]
    counts = " and ".join(f"{count} pairs of {name}" for name, count in summary["pairs"].items())
    title = f"Systems not significantly worse than the most accurate (p > {SIGNIFICANCE}), on {counts}:"
    left_out = [f"Significantly worse: {', '.join(worse)}."] if worse else []
    return "\n\n".join([title, _table(rows), *left_out, _table(scores)])
