"""The tempo curves of several performances, as a picture."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from midialign._storage.files import PathLike, atomic
from midialign.errors import printable
from midialign.midi.score import Score
from midialign.report.curves import COLOURS, curve


def write_tempo_picture(score: Score, beats: dict[str, np.ndarray], path: PathLike) -> None:
    """`beats` has EXPRESSION rows by name."""
    figure, labels = Figure(figsize=(11, 4.6), layout="constrained"), score.printed_labels
    axes, curves = figure.subplots(), [curve(rows, "tempo", score) for rows in beats.values()]
    lines = [
        axes.plot(*each, color=COLOURS[at % len(COLOURS)], linewidth=1.4)[0] for at, each in enumerate(curves)
    ]
    legend = figure.legend(
        lines, list(map(printable, beats)), loc="outside upper left", ncols=3, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    axes.xaxis.set_major_locator(MaxNLocator(14, integer=True))
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda at, _: str(labels[int(at)]) if 0 <= at < len(labels) else "")
    )
    axes.set(xlabel="Bar", ylabel="Quarter notes a minute")
    if len(tempi := np.concatenate([values[~np.isnan(values)] for _, values in curves])):
        axes.set_ylim(0.9 * tempi.min(), 1.1 * np.quantile(tempi, 0.99))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", alpha=0.3)
    with atomic(path) as scratch:
        figure.savefig(scratch, format="png", dpi=130)
