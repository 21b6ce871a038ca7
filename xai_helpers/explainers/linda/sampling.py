"""The neighbourhood of a row, and its discretisation."""

import random

import numpy as np

from xai_helpers.models.problem import Problem

SAMPLES = 300
RADIUS = 0.25
AUTHORS_SEED = 515


class Sampler:
    """Varies one feature at a time. Columns outside [0, 1] are measured on their training range."""

    def __init__(self, problem: Problem, whole_categories: bool) -> None:
        codes = problem.train_codes
        low, high = codes.min(axis=0), codes.max(axis=0)
        scaled = (low >= 0) & (high <= 1 + 1e-9)
        self.low = np.where(scaled, 0, low)
        self.span = np.where(scaled | (high == low), 1, high - low)
        self.as_levels = problem.space.categorical & whole_categories
        self.marginals = {feature: problem.marginal(feature) for feature in np.flatnonzero(self.as_levels).tolist()}
        self.per_feature = max(1, round(SAMPLES / len(problem.space)))
        authors_stream = random.Random(AUTHORS_SEED)
        self.authors_draws = np.array([[authors_stream.random() for _ in range(self.per_feature)] for _ in low])

    def drifting(self, x: np.ndarray) -> np.ndarray:
        """The authors' sample: one fixed stream, and each feature keeps its last draw."""
        return self._sample(x, self.authors_draws, drift=True)

    def around(self, x: np.ndarray, seed: int) -> np.ndarray:
        """Every row differs from x in one feature."""
        return self._sample(x, np.random.default_rng(seed).random(self.authors_draws.shape), drift=False)

    def _sample(self, x: np.ndarray, uniform: np.ndarray, drift: bool) -> np.ndarray:
        unit = (x - self.low) / self.span
        start, stop = np.clip(unit - RADIUS, 0, 1)[:, None], np.clip(unit + RADIUS, 0, 1)[:, None]
        draws = np.round(start + (stop - start) * uniform, 4) * self.span[:, None] + self.low[:, None]
        for feature, (levels, shares) in self.marginals.items():
            draws[feature] = levels[np.searchsorted(shares.cumsum()[:-1], uniform[feature], side="right")]
        varied = np.repeat(np.arange(len(x)), self.per_feature)
        rows = np.where((np.arange(len(x)) < varied[:, None]) & drift, draws[:, -1], x)
        rows[np.arange(len(rows)), varied] = draws.ravel()
        return np.vstack([x, rows])


def discretise(sample: np.ndarray, as_levels: np.ndarray) -> np.ndarray:
    """Cut each column at its quartiles, merging equal edges; columns marked `as_levels` keep their levels.

    Returns states 0, 1, ... of the same shape. Every state occurs.
    """
    edges = np.quantile(sample, [0, 0.25, 0.5, 0.75], axis=0)
    inner = np.where(edges[1:] > edges[0], edges[1:], np.inf)  # the lowest bin includes its lower edge
    bins = (sample > inner[:, None, :]).sum(axis=0)
    occurs = (bins == np.arange(4)[:, None, None]).any(axis=1)
    states = np.take_along_axis(occurs.cumsum(axis=0) - 1, bins, axis=0)
    for column in np.flatnonzero(as_levels):
        states[:, column] = np.unique(sample[:, column], return_inverse=True)[1]
    return states
