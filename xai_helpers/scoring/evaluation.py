"""`evaluate`: score explainers on one fitted glass box."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from xai_helpers.data.encoding import as_frame
from xai_helpers.data.features import infer_space
from xai_helpers.errors import NotApplicableError, UsageError, check_count, check_name, check_share
from xai_helpers.explainers.custom import CustomExplainer, as_explainers
from xai_helpers.explainers.registry import CONTROLS, PAPER_EXPLAINERS
from xai_helpers.explainers.request import Request
from xai_helpers.models.families import glass_box_family
from xai_helpers.models.problem import Problem
from xai_helpers.models.registry import TRUTHS
from xai_helpers.protocol import Protocol, as_protocol
from xai_helpers.scoring.metrics import CUT, score, stability
from xai_helpers.seeds import derive

Categorical = Iterable[str | int] | Mapping[str, Sequence[str | int]]


def evaluate(
    model: Any,
    X_train: Any,
    X: Any,
    *,
    y_train: Any = None,
    explainers: Iterable[str | Callable[..., Any]] | None = None,
    categorical: Categorical = (),
    protocol: str | Mapping[str, str] | Protocol = "revised",
    seed: int = 0,
    truth: str = "paper",
    cut: float = CUT,
    n_repeats: int = 5,
) -> pd.DataFrame:
    """Score explainers against what a glass box truly uses, row by row.

    Parameters
    ----------
    model
        A fitted decision tree, linear or logistic regression, Gaussian naive Bayes or GA²M, or a
        Pipeline that ends in one.
    X_train, X : frames or arrays
        The training rows and the rows to explain, as the model takes them.
    y_train
        The training targets. Only ACV under the published protocol needs them.
    explainers
        Names, `module:function` addresses or functions. By default the paper's, where they apply, and
        the two controls.
    categorical
        The columns that are categories, by name or position; or a mapping from each category to its
        one-hot columns. After a Pipeline's transformers, 0/1 columns are categories unasked.
    protocol
        `published`, `revised`, or switches such as `{"base": "published", "one_hot": "grouped"}`.
    truth
        `paper`, `contribution`, `shapley` or `replacement`.
    cut
        The top share of the range of weights that makes the set of most important features.

    Returns
    -------
    One line per explainer and row of `X`, by position: `row, explainer, precision, recall, f1, tau`,
    further scores, and `failure`. If your own explainer raises, its scores are NaN and `failure` says why.
    """
    switches, find_truth = as_protocol(protocol), TRUTHS[check_name("truth", truth, TRUTHS)]
    chosen = as_explainers([*PAPER_EXPLAINERS, *CONTROLS] if explainers is None else explainers)
    check_share("cut", cut)
    check_count("n_repeats", n_repeats)
    check_count("seed", seed, least=0)
    problem, rows = as_problem(model, X_train, X, y_train, categorical, switches)
    for explainer in [e for e in chosen if e.classifiers_only and not problem.is_classifier]:
        if explainers is not None:
            raise NotApplicableError(f"{explainer.title} explains classifiers only, and this is a regression model.")
        chosen.remove(explainer)
    if y_train is None and switches.acv_targets == "labels" and any(e.name == "acv" for e in chosen):
        raise UsageError("ACV compares with the true labels under the published protocol: pass y_train.")
    true, results = find_truth(problem, rows), []
    for explainer in chosen:
        lines = {"row": np.arange(len(rows)), "explainer": explainer.name}
        try:
            with threadpool_limits(1):
                found = explainer(Request(problem, rows, switches, n_repeats, derive(explainer.name, seed)))
        except Exception as error:
            if not isinstance(explainer, CustomExplainer):
                raise
            failure = f"{type(error).__name__}: {error}"
            warnings.warn(f"The explainer {explainer.name} failed. {failure}", stacklevel=2)
            results.append(pd.DataFrame(lines | dict.fromkeys(score(true, true), np.nan) | {"failure": failure}))
        else:
            scores = score(true, found, cut, signed=explainer.signed and truth != "paper")
            results.append(
                pd.DataFrame(lines | scores | {"stability": stability(found), "failure": ""} | found.diagnostics)
            )
    return pd.concat(results, ignore_index=True)


def as_problem(
    model: Any, X_train: Any, X: Any, y_train: Any, categorical: Categorical, protocol: Protocol
) -> tuple[Problem, np.ndarray]:
    """Check a user's model and tables; return the problem and the encoded rows to explain."""
    steps = []
    while isinstance(model, Pipeline):
        steps += [model[:-1]] if len(model) > 1 else []
        model = model[-1]
    _check_glass_box(model)
    if isinstance(X_train, pd.DataFrame) and isinstance(X, pd.DataFrame):
        if missing := [str(name) for name in X_train if name not in X]:
            raise UsageError(f"X lacks columns that X_train has: {', '.join(missing)}.")
        order = list(getattr(steps[0] if steps else model, "feature_names_in_", ()))
        order = order if set(order) == set(X_train) else list(X_train)
        X_train, X = X_train[order], X[order]
    names = [str(name) for name in as_frame(X_train)]
    for step in steps:
        X_train, X = step.transform(X_train), step.transform(X)
        names = _names_after(step, X_train.shape[1])
    train, rows = _matrix("X_train", X_train, model), _matrix("X", X, model)
    if steps:
        categorical = _after_pipeline(categorical, names, train)
    space = infer_space(names, train, categorical)
    if glass_box_family(model) != "ga2m" and hasattr(model, "feature_names_in_"):
        model = copy(model)  # explainers pass arrays, about which a model fitted on a frame would warn
        del model.feature_names_in_
    space = space if protocol.one_hot == "grouped" else space.separated()
    return Problem(model, train, space, _targets(y_train, model, len(train))), rows


def _check_glass_box(model: Any) -> None:
    try:
        if isinstance(model, BaseEstimator):
            check_is_fitted(model)
    except NotFittedError as error:
        raise UsageError(f"The {type(model).__name__} is not fitted; call its fit method first.") from error
    kind = glass_box_family(model)
    several_linear = kind == "linear" and not hasattr(model, "classes_") and len(np.atleast_2d(model.coef_)) > 1
    if getattr(model, "n_outputs_", 1) > 1 or several_linear:
        raise UsageError("The model predicts several targets; fit one model for each.")
    if kind == "tree" and model.tree_.node_count == 1:
        raise UsageError("The tree has no split, so it uses no feature and there is nothing to score.")


def _matrix(name: str, table: Any, model: Any) -> np.ndarray:
    frame = as_frame(table.toarray() if sparse.issparse(table) else table)
    if frame.shape[1] != model.n_features_in_ or frame.empty:
        raise UsageError(
            f"{name} has shape {frame.shape}, but needs rows of the model's {model.n_features_in_} columns."
        )
    try:
        matrix = np.ascontiguousarray(frame.to_numpy(dtype=float, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} holds text. Encode it as the model expects, or pass the whole Pipeline.") from error
    if not np.isfinite(matrix).all():
        raise UsageError(f"{name} has gaps or infinite values; fill them first, for instance in a Pipeline.")
    return matrix


def _targets(y_train: Any, model: Any, n_rows: int) -> np.ndarray | None:
    if y_train is None:
        return None
    y = np.ravel(y_train)
    if len(y) != n_rows:
        raise UsageError(f"y_train has {len(y)} values, but X_train has {n_rows} rows.")
    if not hasattr(model, "classes_"):
        return y.astype(float)
    if not np.isin(y, model.classes_).all():
        raise UsageError(f"y_train holds values that are not among the model's classes, {list(model.classes_)}.")
    return np.searchsorted(model.classes_, y)


def _names_after(step: Pipeline, width: int) -> list[str]:
    try:
        return [str(name).split("__", 1)[-1] for name in step.get_feature_names_out()]
    except (AttributeError, ValueError):  # a transformer that does not name its output
        return [f"x{column}" for column in range(width)]


def _after_pipeline(categorical: Categorical, names: list[str], train: np.ndarray) -> Categorical:
    """Add the 0/1 columns. A listed name that a one-hot encoder has expanded is among them already."""
    if isinstance(categorical, Mapping):
        return categorical
    listed = [c for c in categorical if c in names or not any(name.startswith(f"{c}_") for name in names)]
    return [*listed, *np.flatnonzero(np.isin(train, (0, 1)).all(axis=0)).tolist()]
