"""The paper's confidence study: which system and score best tell that an alignment failed."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from midialign import jobs
from midialign._storage.files import PathLike
from midialign.errors import MidialignError
from midialign.lab.dataset import Sources, open_datasets
from midialign.lab.measuring import measure_all
from midialign.lab.methods import NORMALIZATIONS
from midialign.lab.metrics import paired_p_value, rank_correlation
from midialign.lab.runs import Stages, silent
from midialign.lab.study import Study, Trial, open_study

SIGNIFICANCE = 0.05
_FAILED_SCORES = (np.finfo(float).max,) * len(NORMALIZATIONS)


@dataclass(frozen=True, eq=False)
class SystemConfidence:
    """One system, over the pairs of all the data sets."""

    trial: Trial
    errors: np.ndarray  # the paper's metric on each pair, in seconds
    scores: np.ndarray  # shaped (pairs, NORMALIZATIONS)
    error: float  # the mean over the first data set
    p_value: float  # of those errors against the most accurate system's
    correlations: tuple[float | None, ...]  # of each score with the errors

    @property
    def best_score(self) -> int:
        """The index of the normalization that correlates best. On a tie, the fullest."""
        return max(
            reversed(range(len(NORMALIZATIONS))), key=lambda index: _or_worst(self.correlations[index])
        )


@dataclass(frozen=True, eq=False)
class ConfidenceStudy:
    systems: tuple[SystemConfidence, ...]  # best correlation first
    pair_counts: dict[str, int]  # by data set

    @property
    def winner(self) -> SystemConfidence:
        """The system with the best score among those not significantly worse than the most accurate."""
        return next(system for system in self.systems if system.p_value > SIGNIFICANCE)

    def summary(self) -> dict[str, Any]:
        rows = [
            {
                "trial": system.trial.number,
                "origin": system.trial.origin,
                "path_error_ms": round(1000 * system.error, 2),
                "p_value": float(f"{system.p_value:.3g}"),
                "significantly_worse": system.p_value <= SIGNIFICANCE,
                "best_score": system.best_score,
                "rank_correlations": [
                    None if each is None else round(each, 3) for each in system.correlations
                ],
                "settings": asdict(system.trial.settings),
            }
            for system in self.systems
        ]
        return {"pairs": self.pair_counts, "scores": NORMALIZATIONS, "systems": rows}


def study_confidence(
    study: Study | PathLike,
    datasets: Sources,
    *,
    top: int = 10,
    pairs: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Stages = silent,
) -> ConfidenceStudy:
    """Run the `top` systems of a study of the paper's method, and the golden standard, on some data sets.

    At most `pairs` pairs of each are used, and no song that the search saw. Accuracy is compared on the first
    data set, which in the paper is the easy one; correlations are taken over all.
    """
    study = study if isinstance(study, Study) else open_study(study)
    if not study.method.is_reproduction:
        raise MidialignError(
            f"{study.folder} tuned the {study.method.name} method; the eight scores are the paper's"
        )
    if top < 1 or (pairs is not None and pairs < 1):
        raise MidialignError("the confidence study needs at least one system and one pair")
    if not (trials := study.best(top)):
        raise MidialignError(f"{study.folder} has no finished trial")
    seen, chosen = set(study.search_songs), {}
    for dataset in open_datasets(datasets):
        chosen[str(dataset.folder)] = [pair for pair in dataset.pairs if pair.song() not in seen][:pairs]
        if not chosen[str(dataset.folder)]:
            raise MidialignError(
                f"the search saw every song of {dataset.folder}; tune with a holdout, or use other songs"
            )
    everything = [pair for each in chosen.values() for pair in each]
    with jobs.pool(workers=workers, scheduler=scheduler) as pool, progress("Aligning pairs") as report:
        table = measure_all(pool, everything, study.method, [trial.settings for trial in trials], report)

    errors = np.array([[each.path_error for each in row] for row in table])
    scores = np.array([[each.paper_scores or _FAILED_SCORES for each in row] for row in table])
    first = errors[:, : len(next(iter(chosen.values())))]
    most_accurate = first[first.mean(axis=1).argmin()]
    systems = [
        SystemConfidence(
            trial,
            errors[index],
            scores[index],
            float(first[index].mean()),
            paired_p_value(first[index], most_accurate),
            tuple(rank_correlation(each, errors[index]) for each in scores[index].T),
        )
        for index, trial in enumerate(trials)
    ]
    systems.sort(key=lambda system: -_or_worst(system.correlations[system.best_score]))
    return ConfidenceStudy(tuple(systems), {name: len(each) for name, each in chosen.items()})


def score_name(index: int) -> str:
    """One of the eight scores, as a formula."""
    used = NORMALIZATIONS[index]
    cost = "cost with penalties" if used["penalties"] else "cost without penalties"
    return cost + " / length" * used["per_step"] + " / box mean" * used["per_box"]


def _or_worst(correlation: float | None) -> float:
    return -2.0 if correlation is None else correlation
