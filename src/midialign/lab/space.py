"""The settings that a search may try, and how it picks the next ones."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtr
from scipy.stats import rankdata

from midialign.errors import import_extra

_REMEMBERED = 100  # the model sees the best this many trials, and as many of the others
_PARENTS = 10  # half of the candidates are variations of the best this many trials
_CANDIDATES = 2000
_APART = 0.08  # the least distance from an earlier trial, in ranges; twice that within a batch


class Space:
    """The fields of a settings class that declare a range or choices, each scaled to run from 0 to 1."""

    def __init__(self, settings_type: Any) -> None:
        self.type = settings_type
        self.fields = [each for each in fields(settings_type) if each.metadata.keys() & {"range", "choices"}]

    def describe(self) -> dict[str, Any]:
        return {each.name: each.metadata.get("choices") or each.metadata["range"] for each in self.fields}

    def settings_at(self, point: np.ndarray) -> Any:
        values = {}
        for each, share in zip(self.fields, point.tolist(), strict=True):
            if choices := each.metadata.get("choices"):
                values[each.name] = choices[min(int(share * len(choices)), len(choices) - 1)]
            else:
                low, high = each.metadata["range"]
                value = low + share * (high - low)
                value = round(value) if isinstance(each.default, int) else float(f"{value:.4g}")
                values[each.name] = min(max(value, low), high)
        return self.type(**values)

    def point_of(self, settings: Any) -> np.ndarray:
        point = []
        for each in self.fields:
            value = getattr(settings, each.name)
            if choices := each.metadata.get("choices"):
                point.append((choices.index(value) + 0.5) / len(choices))
            else:
                low, high = each.metadata["range"]
                point.append((value - low) / (high - low))
        return np.array(point)

    def random(self, rng: np.random.Generator) -> Any:
        return self.settings_at(rng.random(len(self.fields)))

    def suggest(
        self, tried: Sequence[Any], errors: np.ndarray, count: int, rng: np.random.Generator
    ) -> list[Any]:
        """The new settings from which a Gaussian process of the errors expects the most improvement."""
        ranked = np.argsort(errors, kind="stable")
        known = np.r_[ranked[:_REMEMBERED], rng.permutation(ranked[_REMEMBERED:])[:_REMEMBERED]]
        points = np.array([self.point_of(tried[index]) for index in known])
        inputs, firsts = np.unique(self._inputs(points), axis=0, return_index=True)
        if len(inputs) < 3 or not np.ptp(errors[known][firsts]):
            return [self.random(rng) for _ in range(count)]  # nothing to model yet
        # A few failures would outweigh every fine difference between good systems. Their ranks do not.
        targets = np.log(rankdata(errors[known][firsts]) + _PARENTS)
        candidates = self._candidates(points[:_PARENTS], rng)
        mean, spread = _predict(inputs, targets, self._inputs(candidates), int(rng.integers(1 << 31)))
        gain = (targets.min() - mean) / spread
        expected = spread * (gain * ndtr(gain) + np.exp(-(gain**2) / 2) / np.sqrt(2 * np.pi))
        # Near a good trial the model is sure of a tiny gain, and would spend every trial there.
        places = self._inputs(candidates)
        taken = self._inputs(np.array([self.point_of(each) for each in tried]))
        expected[cdist(places, taken).min(axis=1) < _APART] = -1
        chosen: list[Any] = []
        while len(chosen) < count and expected[best := int(expected.argmax())] >= 0:
            expected[np.linalg.norm(places - places[best], axis=1) < 2 * _APART] = -1
            if (settings := self.settings_at(candidates[best])) not in [*tried, *chosen]:
                chosen.append(settings)
        return chosen + [self.random(rng) for _ in range(count - len(chosen))]

    def _candidates(self, parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Points anywhere, and points that differ from a parent in a few fields."""
        shape = (_CANDIDATES // 2, len(self.fields))
        near = parents[rng.integers(len(parents), size=shape[0])]
        steps = rng.standard_normal(shape) * rng.choice([0.02, 0.07, 0.2], (shape[0], 1))
        has_choices = np.array(["choices" in each.metadata for each in self.fields])
        moved = np.where(has_choices, rng.random(shape), np.abs(1 - np.abs(1 - near - steps)))  # ends reflect
        near = np.where(rng.random(shape) < np.where(has_choices, 0.25, min(1, 6 / shape[1])), moved, near)
        return np.clip(np.vstack([near, rng.random(shape)]), 0, 1)

    def _inputs(self, points: np.ndarray) -> np.ndarray:
        """Points as the model sees them: each of several choices has a column, since they have no order."""
        columns = []
        for each, shares in zip(self.fields, points.T, strict=True):
            if count := len(each.metadata.get("choices", ())):
                chosen = np.minimum(shares * count, count - 1).astype(int)
                columns += [chosen == choice for choice in range(count == 2, count)]
            else:
                columns.append(shares)
        return np.column_stack(columns).astype(float)


def import_model() -> Any:
    return import_extra("egobox", "lab", "the guided search")


def _predict(
    inputs: np.ndarray, targets: np.ndarray, at: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """A Gaussian process's mean and standard deviation."""
    egobox = import_model()
    varied = np.ptp(inputs, axis=0) > 0  # egobox divides each column by its spread
    builder = egobox.Gpx.builder(corr_spec=egobox.CorrelationSpec.MATERN32, theta_n_start=1, seed=seed)
    model = builder.fit(np.ascontiguousarray(inputs[:, varied]), targets)
    at = np.ascontiguousarray(at[:, varied])
    return model.predict(at).ravel(), np.sqrt(np.maximum(model.predict_var(at).ravel(), 1e-12))
