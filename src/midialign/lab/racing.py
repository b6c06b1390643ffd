"""What a worker does for a search: store a pair's features, and race a trial against the leader."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from midialign.errors import MidialignError
from midialign.lab.measuring import measure
from midialign.lab.methods import Method
from midialign.lab.pairs import Pair, save_arrays
from midialign.lab.study import Trial

_FEWEST_PAIRS = 4  # before a trial may be stopped
# A trial goes on while it may be within this factor of the leader. Random trials also map the space for
# the model; guided ones start near the leader, and are worth finishing only if they may beat it.
_MARGINS = {"random": 1.1, "guided": 1.0}
_OUT_OF_REACH = 2.0  # a trial stops once its errors add up to this many times all of the leader's

Stored = tuple[Pair, Path]  # a pair, and the file of its features


def store(item: Stored, *, method: Method) -> None:
    pair, path = item
    pair.truth()  # a bad table is reported now, and not in the first trial
    save_arrays(path, method.features(pair, None))


def race(
    trial: Trial, *, method: Method, metric: str, stored: list[Stored], leader: Trial | None
) -> Trial | MidialignError:
    """Run a trial on pair after pair, until it has done all or is hopeless. Bad input is returned."""
    errors, failure = list(trial.errors), trial.failure
    for pair, path in stored[len(errors) :]:
        if leader and hopeless(errors, leader.errors, _MARGINS[trial.origin]):
            estimate = leader.error + np.mean(errors) - np.mean(leader.errors[: len(errors)])
            return replace(trial, errors=errors, error=float(estimate), failure=failure)
        try:
            (measurement,) = measure(pair, method, [trial.settings], path)
        except MidialignError as error:
            return error
        errors.append(measurement.error(metric))
        failure = failure or (measurement.failure and f"{pair.name}: {measurement.failure}")
    return replace(trial, errors=errors, error=float(np.mean(errors)), failure=failure)


def hopeless(errors: Sequence[float], leader: Sequence[float], margin: float) -> bool:
    """Whether a trial's first errors are too far behind the leader's on the same pairs to catch up."""
    if len(errors) < _FEWEST_PAIRS:
        return False
    gaps = np.array(errors) - margin * np.array(leader[: len(errors)])
    surely_behind = gaps.mean() > 2 * gaps.std(ddof=1) / np.sqrt(len(gaps))
    return bool(surely_behind or sum(errors) > _OUT_OF_REACH * sum(leader))
