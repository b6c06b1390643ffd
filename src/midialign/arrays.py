"""Searches in sorted arrays."""

import numpy as np


def nearest_indices(rising: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each value, the index of the nearest in `rising`; of two that are as near, the first."""
    return np.searchsorted((rising[1:] + rising[:-1]) / 2, values)
