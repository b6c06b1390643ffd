"""A search as it is kept on disk: its recipe, and a file for each trial."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from midialign._storage.documents import expecting, read_document, write_document
from midialign._storage.files import PathLike
from midialign.alignment.settings_file import settings_from
from midialign.errors import MidialignError
from midialign.lab.methods import Method, as_method
from midialign.lab.metrics import bootstrap_interval
from midialign.lab.runs import claim_folder, make_folder

BEST = 20  # systems in the table
_KIND, _VERSION, _RECIPE = "study", 1, "study.json"


@dataclass(frozen=True)
class Trial:
    """One system. Errors are seconds, one a pair."""

    number: int
    origin: str  # "defaults", which is trial 0; "random"; or "guided"
    settings: Any
    errors: list[float]  # on the search's pairs, as far as it got
    error: float  # their mean or, if it was stopped early, an estimate of what that would have been
    unseen: dict[str, list[float]] = field(default_factory=dict)  # by metric, on the pairs held out
    failure: str | None = None  # the first thing that the aligner raised


@dataclass(eq=False)
class Study:
    folder: Path
    method: Method
    metric: str  # "path" or "onset"
    search_songs: list[str]  # see Pair.song; one for each pair that the trials run on
    trials: dict[int, Trial]

    def complete(self, trial: Trial) -> bool:
        return len(trial.errors) == len(self.search_songs)

    def ranking(self) -> list[Trial]:
        """Complete trials and then the others, best first. The pairs held out have no say."""
        return sorted(
            self.trials.values(), key=lambda each: (not self.complete(each), each.error, each.number)
        )

    def best(self, count: int = BEST) -> list[Trial]:
        """The best complete trials, and after them the defaults if those are not among them."""
        ranked = [trial for trial in self.ranking() if self.complete(trial)]
        return ranked[:count] + [trial for trial in ranked[count:] if not trial.number]

    def record(self, trial: Trial) -> None:
        path = make_folder(self.folder / "trials") / f"{trial.number:05d}.json"
        write_document(path, "trial", _VERSION, asdict(trial), indent=None)
        self.trials[trial.number] = trial

    def summary(self) -> dict[str, Any]:
        """The table of the best systems. Its differences are from the defaults, pair by pair."""
        rows, defaults = [], self.trials[0].unseen.get(self.metric)
        for trial in self.best():
            row = {"trial": trial.number, "origin": trial.origin, "search_error_ms": _ms(trial.errors)}
            if defaults and trial.unseen:
                differences = 1000 * (np.array(trial.unseen[self.metric]) - defaults)
                row |= {
                    "unseen_path_error_ms": _ms(trial.unseen["path"]),
                    "unseen_mean_error_ms": _ms(trial.unseen["onset"]),
                    "unseen_difference_ms": round(float(differences.mean()), 2),
                    "unseen_difference_interval_ms": [
                        round(end, 2) for end in bootstrap_interval(differences)
                    ],
                }
            rows.append(row | {"settings": asdict(trial.settings)})
        return {
            "method": self.method.name,
            "metric": self.metric,
            "trials": len(self.trials) - 1,
            "stopped_early": sum(not self.complete(trial) for trial in self.trials.values()),
            "alignments": sum(len(trial.errors) for trial in self.trials.values()),
            "search_pairs": len(self.search_songs),
            "unseen_pairs": len(defaults or ()),
            "best": rows,
        }


@contextmanager
def running_study(folder: PathLike, recipe: dict[str, Any]) -> Iterator[Study]:
    """Begin a study, or take up the one with this recipe, and keep other runs out of it."""
    with claim_folder(Path(folder), _RECIPE, _KIND, _VERSION, recipe):
        yield open_study(folder)


def open_study(folder: PathLike) -> Study:
    """Read a study, finished or not."""
    folder = Path(folder)
    if not (folder / _RECIPE).exists():
        raise MidialignError(f"{folder} {'is not a study' if folder.exists() else 'does not exist'}")
    recipe = read_document(folder / _RECIPE, _KIND, _VERSION)
    with expecting(folder / _RECIPE):
        songs = [song for _, song, _ in recipe["pairs"]["search"]]
        study = Study(folder, as_method(recipe["method"]), recipe["metric"], songs, {})
    for path in sorted(folder.glob("trials/[0-9]*.json")):
        fields = read_document(path, "trial", _VERSION)
        with expecting(path):
            trial = Trial(
                **fields | {"settings": settings_from(fields["settings"], study.method.settings_type)}
            )
        study.trials[trial.number] = trial
    return study


def _ms(errors: Sequence[float]) -> float:
    return round(1000 * float(np.mean(errors)), 2)
