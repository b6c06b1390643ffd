"""The pictures of the paper's notebook. Each `plot_` function returns a matplotlib Figure."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from midialign._storage.files import PathLike, atomic
from midialign.alignment.paper.frames import decibels
from midialign.alignment.paper.system import MATCH_BELOW
from midialign.audio.synth import synthesize
from midialign.features.cqt import FRAME_SECONDS, LOWEST_NOTE, RATE, cqt
from midialign.lab.confidence import ConfidenceStudy, score_name
from midialign.lab.corruptions import Corrupted
from midialign.lab.evaluation import Evaluation
from midialign.lab.methods import Estimate
from midialign.lab.metrics import CLIP_SECONDS, path_error, path_errors
from midialign.lab.runs import make_folder
from midialign.lab.truth import Truth
from midialign.notation.reading import as_score

_MIDI_AXIS = "time in the MIDI file (s)"
_SHOWN_DECIBELS = -35  # on the paper's scale, where music rarely falls lower


def plot_spectra(midi: Any, corrupted: Corrupted) -> Figure:
    """The constant-Q spectrum before and after corruption."""
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    sounds = {"Original": synthesize(as_score(midi), RATE), "Corrupted": corrupted.render().samples}
    for axes, (title, samples) in zip(figure.subplots(2, sharex=True), sounds.items(), strict=True):
        levels = decibels(cqt(samples)).T
        extent = (0, levels.shape[1] * FRAME_SECONDS, LOWEST_NOTE - 0.5, LOWEST_NOTE + len(levels) - 0.5)
        image = axes.imshow(
            levels, "magma", aspect="auto", origin="lower", extent=extent, vmin=_SHOWN_DECIBELS
        )
        axes.set(title=title, ylabel="pitch")
        axes.set_yticks(range(LOWEST_NOTE, LOWEST_NOTE + len(levels), 12), ["C2", "C3", "C4", "C5"])
    axes.set(xlabel="time (s)", xlim=(0, max(map(len, sounds.values())) / RATE))
    figure.colorbar(image, ax=figure.axes, label="10 log10 (magnitude / peak)", extend="min")
    return figure


def plot_warp(corrupted: Corrupted) -> Figure:
    """The offset that the corruption gave each moment, and the stretches that it removed or repeated."""
    figure, axes = _figure("The warp applied", _MIDI_AXIS, "recording time less MIDI time (s)")
    for segment in corrupted.segments:
        axes.plot(segment.midi_times, segment.audio_times - segment.midi_times, "C0", label="offset")
    for name in ("crop_start", "crop_middle", "crop_end", "cut", "repeat"):
        if corrupted.record[name]:
            colour, label = ("C2", "repeated") if name == "repeat" else ("0.4", "removed")
            axes.axvspan(*corrupted.record[name], color=colour, alpha=0.2, linewidth=0, label=label)
    _legend(axes)
    return figure


def plot_offsets(estimate: Estimate, truth: Truth, title: str = "Recovered and true offset") -> Figure:
    """The offset along an aligner's path, over that of the true onsets."""
    figure, axes = _figure(title, _MIDI_AXIS, "recording time less MIDI time (s)")
    written, played = truth.onsets.T
    axes.plot(written, played - written, ".", color="C1", markersize=7, label="true, at note onsets")
    midi_times, audio_times = estimate.path
    axes.plot(*_broken(midi_times, audio_times - midi_times), "C0", linewidth=1, label="recovered")
    _legend(axes)
    return figure


def plot_path_error(estimate: Estimate, truth: Truth, title: str = "Error along the path") -> Figure:
    """The paper's clipped error at each point of an aligner's path."""
    figure, axes = _figure(title, _MIDI_AXIS, f"error (ms), clipped at {1000 * CLIP_SECONDS:.0f}")
    axes.plot(*_broken(estimate.path[0], 1000 * path_errors(*estimate.path, truth)), "C0", linewidth=0.6)
    mean = 1000 * path_error(*estimate.path, truth)
    axes.axhline(mean, color="C1", label=f"mean, {mean:.1f} ms")
    axes.set_yscale("symlog", linthresh=25, linscale=0.7)
    axes.set_yticks(ticks := [0, 10, 25, 50, 100, 250, 500], map(str, ticks))
    axes.set_ylim(0, 600)
    _legend(axes)
    return figure


def plot_scores(results: Evaluation | ConfidenceStudy) -> Figure:
    """Each pair's score, or confidence, against its error on a log axis. Of a study, its winner's."""
    groups: dict[str, Any] = {}
    if isinstance(results, ConfidenceStudy):
        system, metric = results.winner, "path"
        name, ends = score_name(system.best_score), np.cumsum(list(results.pair_counts.values()))
        points = np.column_stack([system.scores[:, system.best_score], system.errors])
        groups = dict(zip(results.pair_counts, np.split(points, ends[:-1]), strict=True))
    else:
        metric, is_paper = results.method.metric, results.method.is_reproduction
        name = "paper's score" if is_paper else "confidence"
        for dataset, measurements in results.by_dataset():
            rated = [each for each in measurements if each.confidence is not None]
            groups[str(dataset.folder)] = [
                (each.paper_scores[-1] if is_paper else each.confidence, each.error(metric)) for each in rated
            ]
    where = "along the path" if metric == "path" else "at note onsets"
    figure, axes = _figure("Score against error, a dot for each pair", name, f"mean error {where} (ms)")
    size = 10 if sum(map(len, groups.values())) > 200 else 36
    for label, points in groups.items():
        scores, errors = np.reshape(points, (-1, 2)).T
        shown = scores < np.finfo(float).max  # a failure has no score
        axes.scatter(
            scores[shown],
            np.maximum(1000 * errors[shown], 0.5),
            size,
            alpha=0.5,
            linewidths=0,
            label=_plain(label),
        )
    if name == "paper's score":
        axes.axvline(MATCH_BELOW, color="0.3", linestyle="--", linewidth=1, label="a match lies to the left")
    axes.set_yscale("log", subs=[])
    axes.set_yticks(
        ticks := [each for each in (1, 2, 5, 10, 20, 50, 100, 200, 500) if 2 * each > axes.dataLim.y0],
        map(str, ticks),
    )
    _legend(axes)
    return figure


def plot_evaluation(evaluation: Evaluation) -> dict[str, Figure]:
    """By name: the scores, if there are any, and the offsets and errors of the median and worst pairs."""
    done = [
        (pair, each)
        for pair, each in zip(evaluation.pairs, evaluation.measurements, strict=True)
        if not each.failure
    ]
    done.sort(key=lambda both: both[1].error(evaluation.method.metric))
    figures = (
        {"scores": plot_scores(evaluation)} if any(each.confidence is not None for _, each in done) else {}
    )
    for which, (pair, _) in {"median": done[len(done) // 2], "worst": done[-1]}.items() if done else ():
        estimate = evaluation.estimate(pair)
        truth = pair.truth()
        name = f"the {which} pair, {_plain(pair.name)}"
        figures[f"{which}-offsets"] = plot_offsets(estimate, truth, f"Offsets of {name}")
        figures[f"{which}-error"] = plot_path_error(estimate, truth, f"Error along the path of {name}")
    return figures


def save_figures(folder: PathLike, figures: Mapping[str, Figure]) -> list[Path]:
    """Write each figure into a folder as NAME.png."""
    paths = [make_folder(Path(folder)) / f"{name}.png" for name in figures]
    for path, figure in zip(paths, figures.values(), strict=True):
        with atomic(path) as scratch:
            figure.savefig(scratch, dpi=110)
    return paths


def _figure(title: str, across: str, up: str) -> tuple[Figure, Any]:
    figure = Figure(figsize=(9, 4.5), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=across, ylabel=up)
    axes.grid(alpha=0.25)
    return figure, axes


def _legend(axes: Any) -> None:
    """One entry a label, below the plot, where it hides nothing."""
    handles, labels = axes.get_legend_handles_labels()
    entries = dict(zip(labels, handles, strict=True))
    axes.figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=4, frameon=False)


def _plain(text: str) -> str:
    """A name that matplotlib will not read as a formula, nor hide for its leading underscore."""
    return " " * text.startswith("_") + text.encode(errors="replace").decode().replace("$", r"\$")


def _broken(midi_times: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A line with gaps where the path jumps."""
    steps = np.diff(midi_times)
    jumps = np.flatnonzero((steps < 0) | (steps > 4 * np.median(np.r_[steps, FRAME_SECONDS]))) + 1
    return np.insert(midi_times, jumps, np.nan), np.insert(values, jumps, np.nan)
