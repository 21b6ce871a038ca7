"""What lies inside a user's model: its steps and its estimator, and what the steps make of each column."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from xai_helpers.seeds import sample_rows, stream

Step = Callable[[Any], Any]
PROBED_ROWS = 1000
PROBED_VALUES = 10
LIBRARIES = ("sklearn", "xgboost", "lightgbm", "interpret", "xai_helpers")


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Return the transformers and the final estimator, through Pipelines and tuned wrappers."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if type(model).__name__ == "FrozenEstimator":
        return unwrap(model.estimator)
    if isinstance(model, Pipeline):
        steps, estimator = unwrap(model.steps[-1][1])
        # This leaves out "passthrough", and samplers, which act only when fitting.
        return [*(step for _, step in model.steps[:-1] if hasattr(step, "transform")), *steps], estimator
    if hasattr(getattr(model, "model_", None), "term_scores_") and hasattr(model, "encoder_"):  # our own GA2M
        return [FunctionTransformer(model.encoder_.codes)], model.model_
    return [], model


def through(steps: list[Any], X: Any) -> Any:
    for step in steps:
        X = step.transform(X)
    return X


def takes_fractions(model: Any) -> bool:
    """Whether every part is a library's, and so treats 2 and 2.0 alike and has a meaning for 2.5."""
    parts = [model, *(model.get_params().values() if hasattr(model, "get_params") else ())]
    has_own_code = any(isinstance(part, FunctionTransformer) and part.func for part in parts)
    homes = {type(part).__module__.partition(".")[0] for part in parts if hasattr(part, "fit") or part is model}
    return not has_own_code and homes <= set(LIBRARIES)


def dense(X: Any) -> pd.DataFrame:
    return X if isinstance(X, pd.DataFrame) else pd.DataFrame(X.toarray() if sparse.issparse(X) else X).infer_objects()


def sources(transform: Step, table: pd.DataFrame) -> np.ndarray:
    """Return (columns of `table`, columns after `transform`): which are made from which.

    Each column in turn takes its values from other rows, and what moves depends on it.
    """
    rows = table.iloc[_varied_rows(table)].reset_index(drop=True)
    before, rng = dense(transform(rows)), stream("sources")
    found = np.zeros((table.shape[1], before.shape[1]), dtype=bool)
    for place, name in enumerate(table):
        for order in (np.roll(np.arange(len(rows)), 1), rng.permutation(len(rows))):
            varied = rows.copy(deep=False)
            varied[name] = rows[name].iloc[order].reset_index(drop=True)
            found[place] |= _moved(before, dense(transform(varied)), 1e-10).any(axis=0)
    return found


def _varied_rows(table: pd.DataFrame) -> np.ndarray:
    """A sample with every level, gap and extreme in it, so that each derived column can move."""
    rows = set(sample_rows(len(table), PROBED_ROWS, "probes").tolist())
    for _, column in table.items():
        ranks = pd.factorize(column, sort=types.is_numeric_dtype(column))[0]
        firsts = np.unique(ranks, return_index=True)[1]
        step = len(firsts) // PROBED_ROWS + 1 if types.is_numeric_dtype(column) else 1
        rows |= {*firsts[::step], *firsts[:2], firsts[-1]}
    return np.array(sorted(rows))


def _moved(before: pd.DataFrame, after: pd.DataFrame, tolerance: float) -> np.ndarray:
    """Return (rows, columns). The tolerance is a share of a column's range."""
    numeric = np.array([types.is_numeric_dtype(dtype) for dtype in before.dtypes])
    moved = np.zeros(before.shape, dtype=bool)
    old, new = (frame.iloc[:, numeric].to_numpy(dtype=float, na_value=np.nan) for frame in (before, after))
    span = np.nan_to_num(np.fmax.reduce(old) - np.fmin.reduce(old))
    moved[:, numeric] = (np.abs(old - new) > tolerance * span) | (np.isnan(old) != np.isnan(new))
    for place in np.flatnonzero(~numeric):
        old, new = (frame.iloc[:, place].astype("str").fillna("").to_numpy() for frame in (before, after))
        moved[:, place] = old != new
    return moved


def coded_categories(transform: Step, table: pd.DataFrame) -> list[Any]:
    """Return the columns of numbers that the steps take for categories.

    A nudge to such a value makes it unknown: the steps refuse it, or their output jumps on both sides of it.
    """
    found = []
    for name, column in table.select_dtypes("number").items():
        values = np.unique(column.dropna().to_numpy(dtype=float))
        if len(values) < 2:
            continue
        nudge = 1e-4 * np.diff(values).min()
        values = values[np.linspace(0, len(values) - 1, min(len(values), PROBED_VALUES)).astype(int)]
        rows = table.iloc[np.zeros(len(values), dtype=int)].reset_index(drop=True)

        def at(shift: float, rows: pd.DataFrame = rows, name: Any = name, values: Any = values) -> pd.DataFrame:
            rows[name] = values + shift * ((values + shift >= values[0]) | (len(values) == 2))
            return dense(transform(rows.copy()))

        try:
            own, above, below = at(0), at(nudge), at(-nudge)
        except (ValueError, TypeError, KeyError):
            found.append(name)
            continue
        if (_moved(own, above, 0.01).any(axis=1) & _moved(own, below, 0.01).any(axis=1))[1:].mean() >= 0.5:
            found.append(name)
    return found


def output_names(steps: list[Any], names: list[str], width: int) -> list[str]:
    """Return the names of the last step's columns, only to show them."""
    try:
        for step in steps:
            names = list(step.get_feature_names_out(names if hasattr(step, "feature_names_in_") else None))
    except (AttributeError, ValueError):  # a transformer that does not name its output
        names = []
    return list(map(str, names)) if len(names) == width else [f"x{column}" for column in range(width)]
