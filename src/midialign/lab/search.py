"""The search for an aligner's best settings: random trials, then trials that a Gaussian process guides."""

import hashlib
import logging
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from midialign import jobs
from midialign.alignment.settings_file import STUDY_SETTINGS, write_settings
from midialign.errors import MidialignError
from midialign.files import PathLike
from midialign.lab.dataset import Sources, open_datasets
from midialign.lab.folders import Stages, make_folder, silent
from midialign.lab.measuring import measure, measure_all
from midialign.lab.methods import Method, as_method
from midialign.lab.metrics import CLIP_SECONDS
from midialign.lab.pairs import Pair, save_arrays
from midialign.lab.space import Space, import_model
from midialign.lab.study import BEST, Study, Trial, start_study

_CACHE = "features"  # in the study's folder, until it finishes
_RANDOM_ROUND = 64  # trials that race the same leader
_FEWEST_PAIRS = 4  # before a trial may be stopped
_MARGIN = 1.1  # a trial goes on while it may be within this factor of the leader
_OUT_OF_REACH = 2.0  # a trial stops once its errors add up to this many times all of the leader's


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
    names = {"search": [(each.name, songs[each]) for each in seen], "holdout": [each.name for each in unseen]}
    recipe = {"method": method, "metric": metric, "seed": seed, "space": space.describe(), "pairs": names}
    study = start_study(folder, recipe | {"defaults": asdict(space.type())})

    with jobs.pool(workers=workers, scheduler=scheduler) as pool:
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
    def stored(self) -> list[tuple[Pair, Path]]:
        cache = self.study.folder.absolute() / _CACHE
        return [(pair, cache / f"{index}.npz") for index, pair in enumerate(self.pairs)]

    def prepare(self) -> None:
        """Compute each pair's features once, for all trials to read."""
        make_folder(self.study.folder / _CACHE)
        waiting = [each for each in self.stored if not each[1].exists()]
        with self.progress("Preparing pairs") as report:
            for outcome in self.pool.run(partial(_store, method=self.study.method), waiting, progress=report):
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
                known = [each for each in study.ranking() if each.number or study.method.name != "paper"]
                errors, rng = (
                    np.array([each.error for each in known]),
                    np.random.default_rng([self.seed, *numbers]),
                )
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
        race = partial(_race, method=study.method, metric=study.metric, stored=self.stored, leader=leader)
        for outcome in self.pool.run(race, trials):
            trial = trials[outcome.index]
            if isinstance(outcome.value, MidialignError):
                raise outcome.value
            if outcome.error:
                logging.getLogger("midialign").warning(f"Trial {trial.number} failed: {outcome.error}")
            study.record(
                outcome.value or replace(trial, errors=[CLIP_SECONDS] * len(self.pairs), error=CLIP_SECONDS)
            )
            after_each()


def _new_trials(numbers: list[int], origin: str, systems: list[Any]) -> list[Trial]:
    return [
        Trial(number, origin, settings, [], 0.0) for number, settings in zip(numbers, systems, strict=True)
    ]


def _store(item: tuple[Pair, Path], *, method: Method) -> None:
    pair, path = item
    pair.truth()  # a bad table is reported now, and not in the first trial
    save_arrays(path, method.features(pair, None))


def _race(
    trial: Trial, *, method: Method, metric: str, stored: list[tuple[Pair, Path]], leader: Trial | None
) -> Trial | MidialignError:
    """Run a trial on pair after pair, until it has done all or is hopeless beside the leader."""
    errors = list(trial.errors)
    for pair, path in stored[len(errors) :]:
        if leader and hopeless(errors, leader.errors):
            estimate = leader.error + np.mean(errors) - np.mean(leader.errors[: len(errors)])
            return replace(trial, errors=errors, error=float(estimate))
        try:
            errors.append(measure(pair, method, [trial.settings], path)[0].error(metric))
        except MidialignError as error:
            return error
    return replace(trial, errors=errors, error=float(np.mean(errors)))


def hopeless(errors: Sequence[float], leader: Sequence[float]) -> bool:
    """Whether a trial's first errors are too far behind the leader's on the same pairs to catch up."""
    if len(errors) < _FEWEST_PAIRS:
        return False
    gaps = np.array(errors) - _MARGIN * np.array(leader[: len(errors)])
    surely_behind = gaps.mean() > 2 * gaps.std(ddof=1) / np.sqrt(len(gaps))
    return bool(surely_behind or sum(errors) > _OUT_OF_REACH * sum(leader))


def _measure_unseen(study: Study, pairs: list[Pair], pool: jobs.Pool, progress: Stages) -> None:
    waiting = [trial for trial in study.best() if not trial.unseen]
    if not (pairs and waiting):
        return
    with progress("Measuring on unseen pairs") as report:
        table = measure_all(pool, pairs, study.method, [trial.settings for trial in waiting], report)
    for trial, measurements in zip(waiting, table, strict=True):
        unseen = {metric: [each.error(metric) for each in measurements] for metric in ("path", "onset")}
        study.record(replace(trial, unseen=unseen))
