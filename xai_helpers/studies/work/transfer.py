"""Deletion and insertion curves: judging an explainer on a black box, which has no known truth."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from xai_helpers.data.table import Table
from xai_helpers.engine.unit import Tables
from xai_helpers.models.problem import Problem
from xai_helpers.protocol import Protocol
from xai_helpers.seeds import derive, row_seeds, sample_rows
from xai_helpers.studies.work.glass import Case, unfitted_case

MOST_TRAINING_ROWS = 1000
DONORS = 20
SHARES = np.linspace(0, 1, 11)


@lru_cache(maxsize=2)
def _fit(table: Table, black_box: Any, protocol: Protocol, seed: int) -> Case:
    estimator = black_box(table.task, derive(table.name, black_box.name, seed))
    case = unfitted_case(table, estimator, protocol, seed, MOST_TRAINING_ROWS)
    case.model.fit(case.X_train, case.y_train)
    return case


def removal(table: Table, black_box: Any, protocol: Protocol, seed: int, n_rows: int, explainer: Any) -> Tables:
    request = _fit(table, black_box, protocol.only("scaling"), seed).request(
        protocol, n_rows, 1, black_box.name, explainer.name
    )
    deletion, insertion = removal_curves(request.problem, request.X, explainer(request).weights, seed)
    return {"curves": pd.DataFrame({"share": SHARES, "deletion": deletion, "insertion": insertion})}


def removal_curves(problem: Problem, X: np.ndarray, weights: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return how far the output moves when the top features are deleted, and how far it returns with them alone.

    A deleted feature takes its value from a training row. Both curves run from 0 to 1, and higher is better.
    """
    donors = problem.train_codes[sample_rows(len(problem.X_train), DONORS, "donors", seed)]
    width = len(problem.space)
    moved = np.zeros((2, width + 1))
    rows = zip(problem.space.to_codes(X), weights, problem.explained_output(X), row_seeds(X, seed), strict=True)
    for x, own_weights, output, row_seed in rows:
        order = np.lexsort((np.random.default_rng(row_seed).random(width), -np.abs(own_weights)))  # ties at random
        top = np.argsort(order) < np.arange(width + 1)[:, None]
        mixed = np.where(np.stack([top, ~top])[:, :, None, :], donors, x)
        outputs = problem.coded_outputs(mixed.reshape(-1, width))[:, output].reshape(2, width + 1, -1)
        moved += np.abs(outputs - outputs[0, 0, 0]).mean(axis=2)
    moved /= moved[0, -1] or 1
    steps = np.linspace(0, 1, width + 1)
    return np.interp(SHARES, steps, moved[0]), np.interp(SHARES, steps, 1 - moved[1])
