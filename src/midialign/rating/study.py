"""How well confidence foretells what listeners think."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from midialign._storage.files import PathLike, atomic
from midialign.errors import MidialignError
from midialign.rating.ratings import RATINGS, SCALE, Ratings, items_of

EDGES = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class RatingStudy:
    """A success is a pair rated `good` or higher. It is accepted if its confidence reaches `threshold`."""

    good: int
    successes: int
    failures: int
    roc_area: float  # the chance that a success has more confidence than a failure
    threshold: float  # the one that most sets the share of successes accepted above that of failures
    successes_accepted: int
    failures_accepted: int
    histogram: dict[int, list[int]]  # for each rating, the pairs in each tenth of confidence


def study_ratings(folder: PathLike, *, ratings: PathLike | None = None, good: int = 3) -> RatingStudy:
    """Compare a batch's confidences with the table `ratings`, by default the one that `rate` wrote."""
    items, path = items_of(folder), Path(ratings or Path(folder, RATINGS))
    if not path.exists():
        raise MidialignError(f"{path} does not exist; rate the batch with: midialign rate {folder}")
    rated = {item: rating for item, rating in Ratings(path, items).read().items() if rating.value}
    confidences = np.array([item.confidence for item in rated])
    values = np.array([rating.value for rating in rated.values()])
    successes, failures = np.sort(confidences[values >= good]), np.sort(confidences[values < good])
    if not len(successes) or not len(failures):
        raise MidialignError(
            f"{path} rates {len(successes)} pair(s) {good} or higher and {len(failures)} lower;"
            " the study needs some of each"
        )
    beaten = sum(np.searchsorted(failures, successes, side).sum() for side in ("left", "right")) / 2
    levels = np.unique(confidences)
    thresholds = np.concatenate([levels[:1], (levels[:-1] + levels[1:]) / 2])
    kept = len(successes) - np.searchsorted(successes, thresholds)
    passed = len(failures) - np.searchsorted(failures, thresholds)
    gains = kept * len(failures) - passed * len(successes)
    best = np.flatnonzero(gains == gains.max())[-1]  # of equals, the strictest
    tenths = np.minimum((confidences * 10).round(6).astype(int), 9)
    return RatingStudy(
        good=good,
        successes=len(successes),
        failures=len(failures),
        roc_area=float(beaten / len(successes) / len(failures)),
        threshold=round(float(thresholds[best]), 5),
        successes_accepted=int(kept[best]),
        failures_accepted=int(passed[best]),
        histogram={value: np.bincount(tenths[values == value], minlength=10).tolist() for value in SCALE},
    )


def write_histogram(study: RatingStudy, path: PathLike) -> None:
    """Save a picture of the confidences for each rating, as PNG, SVG or PDF by the name of `path`."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    if Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise MidialignError(f"{path} must end in .png, .svg or .pdf")
    figure = Figure(figsize=(6.4, 6), layout="constrained")
    panels = figure.subplots(len(SCALE), sharex=True, sharey=True)
    for panel, value in zip(panels, reversed(SCALE), strict=True):
        colour = "#17835a" if value >= study.good else "#c5322f"
        panel.bar(EDGES[:-1] + 0.05, study.histogram[value], 0.095, color=colour)
        panel.axvline(study.threshold, color="black", linestyle="--", linewidth=1)
        panel.set(ylabel=f"Rated {value}", xlim=(0, 1))
        panel.yaxis.set_major_locator(MaxNLocator(3, integer=True))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_title(f"ROC area {study.roc_area:.3f}; suggested threshold {study.threshold:.3g}")
    panels[-1].set_xlabel("Confidence")
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=150)
