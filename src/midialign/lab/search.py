"""The search for an aligner's best settings: random trials, then trials that a Gaussian process guides."""

import hashlib
import logging
import shutil
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from midialign import jobs
from midialign._storage.files import PathLike
from midialign.alignment.settings_file import STUDY_SETTINGS, write_settings
from midialign.errors import MidialignError
from midialign.features.model import model_id
from midialign.lab.dataset import Sources, open_datasets
from midialign.lab.measuring import measure_all
from midialign.lab.methods import as_method
from midialign.lab.metrics import CLIP_SECONDS
from midialign.lab.pairs import Pair
from midialign.lab.racing import Stored, race, store
from midialign.lab.runs import Stages, make_folder, silent
from midialign.lab.space import Space, import_model
from midialign.lab.study import BEST, Study, Trial, running_study

_CACHE = "features"  # in the study's folder, until it finishes
_RANDOM_ROUND = 64  # trials that race the same leader


def tune(
    datasets: Sources,
    folder: PathLike,
    method: str = "default",
    *,
    random: int = 200,
    guided: int = 100,
    pairs: int = 60,
    holdout: float = 0.2,
    metric: str | None = None,
    batch: int = 4,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Stages = silent,
) -> Study:
    """Search a method's settings, and measure the best on songs that the search never saw.

    Args:
        datasets: Data sets, or folders of real cases.
        folder: The study. Called again with the same data, it resumes, or adds trials.
        method: "default" or "paper".
        random: Trials drawn evenly from the whole space.
        guided: Trials that a Gaussian process picks afterwards.
        pairs: The most pairs that a trial runs on.
        holdout: The share of the songs that is kept for the final table.
        metric: The error to lower: "path", the default for the paper's method, or "onset".
        batch: Guided trials picked at once, to run side by side.
    """
    chosen = as_method(method)
    metric = metric or chosen.metric
    if not chosen.features_type or metric not in ("path", "onset"):
        raise MidialignError(
            "a search takes the method 'default' or 'paper', and the metric 'path' or 'onset'"
        )
    if min(random, guided, seed, pairs - 1, batch - 1) < 0 or not 0 <= holdout < 1:
        raise MidialignError(
            "a search needs counts of 0 or more, a pair, a batch, and a holdout from 0 to under 1"
        )
    chosen.check(None)
    if guided:
        import_model()
    space = Space(chosen.settings_type)
    songs = {pair: pair.song() for dataset in open_datasets(datasets) for pair in dataset.pairs}
    seen, unseen = _split(songs, pairs, holdout, seed)
    names = {
        side: [(pair.name, songs[pair], pair.fingerprint()) for pair in members]
        for side, members in (("search", seen), ("holdout", unseen))
    }
    recipe = {"method": method, "metric": metric, "seed": seed, "space": space.describe(), "pairs": names}
    recipe["defaults"] = asdict(space.type())

    with running_study(folder, recipe) as study, jobs.pool(workers=workers, scheduler=scheduler) as pool:
        search = _Search(study, space, seen, pool, seed, progress)
        if _pending(study, "random", random) or _pending(study, "guided", guided) or not _finished(study):
            search.prepare()
            search.explore(random, guided, batch)
            search.complete_finalists()
        _measure_unseen(study, unseen, pool, progress)
        write_settings(study.folder / STUDY_SETTINGS, study.best()[0].settings)
        shutil.rmtree(study.folder / _CACHE, ignore_errors=True)
    return study


def _split(songs: dict[Pair, str], count: int, holdout: float, seed: int) -> tuple[list[Pair], list[Pair]]:
    """The search's pairs and those held out, in a shuffled order. No song is on both sides."""
    order = sorted(set(songs.values()), key=lambda song: hashlib.sha256(f"{seed}/{song}".encode()).digest())
    if holdout and len(order) < 2:
        raise MidialignError("one song cannot be both searched on and held out; give more, or a holdout of 0")
    kept = len(order) - min(max(round(holdout * len(order)), holdout > 0), len(order) - 1)
    places = {song: place for place, song in enumerate(order)}
    shuffled = sorted(songs, key=lambda pair: places[songs[pair]])
    seen = [pair for pair in shuffled if places[songs[pair]] < kept]
    return seen[:count], shuffled[len(seen) :]


def _pending(study: Study, origin: str, wanted: int) -> int:
    return max(0, wanted - Counter(trial.origin for trial in study.trials.values())[origin])


def _finished(study: Study) -> bool:
    return bool(study.trials) and all(map(study.complete, study.ranking()[:BEST]))


@dataclass(frozen=True)
class _Search:
    study: Study
    space: Space
    pairs: list[Pair]
    pool: jobs.Pool
    seed: int
    progress: Stages

    @property
    def stored(self) -> list[Stored]:
        cache = self.study.folder.absolute() / _CACHE
        return [(pair, cache / f"{index}-{model_id()}.npz") for index, pair in enumerate(self.pairs)]

    def prepare(self) -> None:
        """Compute each pair's features once, for all trials to read."""
        make_folder(self.study.folder / _CACHE)
        waiting = [each for each in self.stored if not each[1].exists()]
        with self.progress("Preparing pairs") as report:
            for outcome in self.pool.run(partial(store, method=self.study.method), waiting, progress=report):
                if outcome.error:
                    raise MidialignError(f"{waiting[outcome.index][0].name} cannot be used: {outcome.error}")

    def explore(self, random: int, guided: int, batch: int) -> None:
        study = self.study
        total = (
            len(study.trials.keys() | {0})
            + _pending(study, "random", random)
            + _pending(study, "guided", guided)
        )
        with self.progress("Running trials") as report:
            run = partial(self._run, lambda: report(len(study.trials), total))
            report(len(study.trials), total)
            if 0 not in study.trials:
                run([Trial(0, "defaults", self.space.type(), [], 0.0)], None)
            while numbers := self._free_numbers(min(_pending(study, "random", random), _RANDOM_ROUND)):
                drawn = [self.space.random(np.random.default_rng([self.seed, each])) for each in numbers]
                run(_new_trials(numbers, "random", drawn), study.ranking()[0])
            while numbers := self._free_numbers(min(_pending(study, "guided", guided), batch)):
                # The paper's search did not know its own answer, so a reproduction must not either.
                known = [each for each in study.ranking() if each.number or not study.method.is_reproduction]
                errors = np.array([each.error for each in known])
                rng = np.random.default_rng([self.seed, *numbers])
                drawn = self.space.suggest([each.settings for each in known], errors, len(numbers), rng)
                run(_new_trials(numbers, "guided", drawn), study.ranking()[0])

    def complete_finalists(self) -> None:
        """If too few trials ran to the end to fill the table, finish the most promising of the others."""
        waiting = [trial for trial in self.study.ranking()[:BEST] if not self.study.complete(trial)]
        with self.progress("Finishing the best trials") as report:
            report(0, len(waiting))
            done = iter(range(1, len(waiting) + 1))
            self._run(lambda: report(next(done), len(waiting)), waiting, None)

    def _free_numbers(self, count: int) -> list[int]:
        return [each for each in range(len(self.study.trials) + count) if each not in self.study.trials][
            :count
        ]

    def _run(self, after_each: Callable[[], None], trials: list[Trial], leader: Trial | None) -> None:
        study = self.study
        job = partial(race, method=study.method, metric=study.metric, stored=self.stored, leader=leader)
        for outcome in self.pool.run(job, trials):
            if isinstance(outcome.value, MidialignError):
                raise outcome.value
            lost = [CLIP_SECONDS] * len(self.pairs)
            trial = outcome.value or replace(
                trials[outcome.index], errors=lost, error=CLIP_SECONDS, failure=outcome.error
            )
            if trial.failure:
                logging.getLogger("midialign").warning(f"Trial {trial.number} failed: {trial.failure}")
            study.record(trial)
            after_each()


def _new_trials(numbers: list[int], origin: str, systems: list[Any]) -> list[Trial]:
    return [
        Trial(number, origin, settings, [], 0.0) for number, settings in zip(numbers, systems, strict=True)
    ]


def _measure_unseen(study: Study, pairs: list[Pair], pool: jobs.Pool, progress: Stages) -> None:
    waiting = [trial for trial in study.best() if not trial.unseen]
    if not (pairs and waiting):
        return
    with progress("Measuring on unseen pairs") as report:
        table = measure_all(pool, pairs, study.method, [trial.settings for trial in waiting], report)
    for trial, measurements in zip(waiting, table, strict=True):
        unseen = {metric: [each.error(metric) for each in measurements] for metric in ("path", "onset")}
        study.record(replace(trial, unseen=unseen))
