"""One aligner over whole data sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from midialign import jobs
from midialign._storage.files import PathLike
from midialign._storage.tables import write_table
from midialign.lab.dataset import Dataset, Sources, open_datasets
from midialign.lab.measuring import Measurement, measure_all
from midialign.lab.methods import Aligner, Estimate, Method, Stored, as_method
from midialign.lab.metrics import TOLERANCES_MS, bootstrap_interval, rank_correlation
from midialign.lab.note_metrics import FIGURES
from midialign.lab.pairs import Pair
from midialign.lab.runs import Stages, silent


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What one aligner did on each pair."""

    method: Method
    settings: Any
    datasets: tuple[Dataset, ...]
    measurements: tuple[Measurement, ...]  # in the order of `pairs`

    @property
    def pairs(self) -> list[Pair]:
        return [pair for dataset in self.datasets for pair in dataset.pairs]

    def by_dataset(self) -> list[tuple[Dataset, Sequence[Measurement]]]:
        bounds = np.cumsum([0, *(len(dataset.pairs) for dataset in self.datasets)])
        return [
            (each, self.measurements[bounds[at] : bounds[at + 1]]) for at, each in enumerate(self.datasets)
        ]

    def summary(self) -> dict[str, Any]:
        """The figures of all pairs, which weigh the same, and under "datasets" those of each set."""
        return {
            "method": self.method.name,
            **_figures(self.measurements, self.method.metric),
            "datasets": [
                {"dataset": str(dataset.folder), **_figures(measurements, self.method.metric)}
                for dataset, measurements in self.by_dataset()
            ],
            "failures": [
                {"pair": str(pair.folder), "error": each.failure}
                for pair, each in zip(self.pairs, self.measurements, strict=True)
                if each.failure
            ],
        }

    def write_csv(self, path: PathLike) -> None:
        """A row for each pair."""
        columns = [
            "dataset",
            "pair",
            "mean_error_ms",
            "path_error_ms",
            *(f"within_{ms}_ms" for ms in TOLERANCES_MS),
        ]
        figures = [name for name in FIGURES if any(name in each.notes for each in self.measurements)]
        rows = (
            [dataset.folder, pair.name, round(1000 * each.onset_error, 2), round(1000 * each.path_error, 2)]
            + [round(share, 4) for share in each.within]
            + [each.confidence, each.paper_scores[-1] if each.paper_scores else None, each.failure]
            + [each.notes.get(name) for name in figures]
            for dataset, measurements in self.by_dataset()
            for pair, each in zip(dataset.pairs, measurements, strict=True)
        )
        write_table(path, [*columns, "confidence", "paper_score", "error", *figures], rows)

    def estimate(self, pair: Pair) -> Estimate:
        """Align one pair again, in this process, to look at its path."""
        systems = [self.settings]
        return next(self.method.estimates(pair, self.method.features(pair, systems), systems))[1]


def evaluate(
    datasets: Sources,
    method: str | Aligner = "default",
    *,
    settings: Any = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Stages = silent,
) -> Evaluation:
    """Measure an aligner on data sets, or on folders of real cases; or measure a finished batch.

    `method` is "default", "paper", or a function like `midialign.align`: given `(samples, rate)` and a MIDI
    file's path, it returns a Result or a list of (MIDI times, recording times). A pair on which it raises or
    crashes counts as 0.5 s.
    """
    chosen, opened = as_method(method), open_datasets(datasets)
    pairs = [pair for dataset in opened for pair in dataset.pairs]
    if method == "default" and settings is None and all(getattr(pair, "result_path", None) for pair in pairs):
        chosen = Stored()
    settings = chosen.settings(settings)
    with jobs.pool(workers=workers, scheduler=scheduler) as pool, progress("Aligning pairs") as report:
        (measurements,) = measure_all(pool, pairs, chosen, [settings], report)
    return Evaluation(chosen, settings, tuple(opened), tuple(measurements))


def _figures(measurements: Sequence[Measurement], metric: str) -> dict[str, Any]:
    figures: dict[str, Any] = {
        "pairs": len(measurements),
        "failed": sum(bool(each.failure) for each in measurements),
    }
    onset_ms = np.array([1000 * each.onset_error for each in measurements])
    path_ms = np.array([1000 * each.path_error for each in measurements])
    for name, errors in (("mean_error", onset_ms), ("path_error", path_ms)):
        figures[f"{name}_ms"] = round(float(errors.mean()), 2)
        figures[f"{name}_interval_ms"] = [round(end, 2) for end in bootstrap_interval(errors)]
    figures["median_pair_error_ms"] = round(float(np.median(onset_ms)), 2)
    for limit, shares in zip(TOLERANCES_MS, np.array([each.within for each in measurements]).T, strict=True):
        figures[f"within_{limit}_ms"] = round(float(shares.mean()), 4)
    figures["invented"] = round(float(np.mean([each.invented for each in measurements])), 4)
    notes = {name: [each.notes[name] for each in measurements if name in each.notes] for name in FIGURES}
    figures |= {name: round(float(np.mean(values)), 2) for name, values in notes.items() if values}
    rated = [(-each.confidence, each.error(metric)) for each in measurements if each.confidence is not None]
    correlation = rank_correlation(*np.array(rated).T) if len(rated) > 1 else None
    return figures | {"rank_correlation": None if correlation is None else round(correlation, 3)}
