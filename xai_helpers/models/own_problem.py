"""From a user's model and tables to a problem whose features are the user's own columns."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from xai_helpers.data.features import Feature, FeatureSpace, infer_space
from xai_helpers.errors import UsageError, check_name
from xai_helpers.methods.protocol import PROTOCOLS, Protocol
from xai_helpers.models import pipelines
from xai_helpers.models.adapter import Adapter, as_table, fitted_names, own_columns
from xai_helpers.models.families import family, scales
from xai_helpers.models.own_model import OwnModel
from xai_helpers.models.problem import Problem

Categorical = Iterable[str | int] | Mapping[str, Sequence[str | int]]
MOST_ENCODED_CELLS = 200_000_000


@dataclass(frozen=True, eq=False)
class Posed:
    """A problem, the encoded rows to explain, and the way back to the user's names."""

    problem: Problem
    X: np.ndarray
    given: pd.DataFrame  # those rows as they came
    feature_of: dict[str, int]  # for each column of the user's
    inner_names: list[str]  # of the estimator's columns


def pose(
    model: Any,
    X_train: Any,
    X: Any,
    *,
    y_train: Any = None,
    categorical: Categorical = (),
    protocol: Protocol = PROTOCOLS["revised"],
    needs_terms: bool = False,
) -> Posed:
    """Check a model and its tables. With `needs_terms`, a glass box behind mixing steps keeps its own columns."""
    steps, estimator = pipelines.unwrap(model)
    _check_estimator(estimator)
    train, rows, given = _matched(model, X_train, X)
    both = _stacked(train, rows)
    if not isinstance(categorical, Mapping):
        categorical = [categorical] if isinstance(categorical, str | int) else list(categorical)
    if not steps and family(estimator) and _is_plain(both):
        problem = _plain_problem(estimator, both, len(train), _by_name(categorical, X_train, both), protocol)
        X_all, feature_of = (
            both.to_numpy(dtype=float),
            dict(zip(problem.space.columns, problem.space.owner, strict=True)),
        )
        return _posed(problem, X_all, y_train, given, feature_of, list(problem.space.columns))

    form = Adapter(model, both)
    form.takes_sparse = sparse.issparse(X_train)
    form.takes_frames &= isinstance(X_train, pd.DataFrame) or fitted_names(model) is not None
    OwnModel(form)  # it refuses a model that cannot predict these rows

    def transform(table: pd.DataFrame) -> Any:
        return pipelines.through(steps, form.handed_over(table))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the unknown values with which the steps are probed
        made_from = pipelines.sources(transform, both) if steps else np.equal.outer(*_places(both, form.columns))
        coded = pipelines.coded_categories(transform, both) if steps else []
    inner_names = pipelines.output_names(steps, list(map(str, form.columns)), made_from.shape[1])
    categorical = _by_name(categorical, X_train, both, inner_names if steps else [])
    is_mixed = made_from.sum(axis=0).max() > 1
    if steps and family(estimator) and (protocol.one_hot == "separate" or (is_mixed and needs_terms)):
        inner = pipelines.dense(transform(both)).set_axis(inner_names, axis=1)
        if is_mixed:
            warnings.warn(
                "A step of the Pipeline mixes columns, so the scores are in the features that it makes: "
                f"{', '.join(inner_names[:8])}. For your own columns, pass truth='shapley'.",
                stacklevel=3,
            )
        groups = _inner_categories(inner, made_from, list(both))
        bare, options = _without_names(estimator), {"y_train": y_train, "protocol": protocol}
        return pose(bare, inner[: len(train)], inner[len(train) :].set_axis(given.index), categorical=groups, **options)

    listed = [name for name in both if str(name) in _members(categorical)]
    flags = [name for name, column in both.items() if types.is_numeric_dtype(column) and column.isin((0, 1)).all()]
    levelled = [name for name in [*listed, *coded] if name not in flags]
    adapter = Adapter(model, both, categorical=levelled, takes_fractions=pipelines.takes_fractions(model))
    adapter.takes_sparse, adapter.takes_frames = form.takes_sparse, form.takes_frames
    _check_size(adapter)
    own, encoded = OwnModel(adapter), adapter.encoder.transform(adapter.plain(both))
    space = _with_groups(adapter.encoder.space_, encoded, categorical, list(map(str, flags)), protocol)
    features = space.owner[[feature.columns[0] for feature in adapter.encoder.space_.features]]
    owner = np.where(made_from.any(axis=0), features[made_from.argmax(axis=0)], -1)
    dropped = tuple(sorted(set(features) - set(features[made_from.any(axis=1)])))
    own.inside = own.inside._replace(owner=None if is_mixed else owner, dropped=dropped, names=tuple(inner_names))
    problem = Problem(own, encoded[: len(train)], space)
    return _posed(problem, encoded, y_train, given, dict(zip(map(str, both), features, strict=True)), inner_names)


def _posed(
    problem: Problem, encoded: np.ndarray, y_train: Any, given: pd.DataFrame, feature_of: dict, inner_names: list[str]
) -> Posed:
    problem.y_train = None if y_train is None else _targets(y_train, problem)
    return Posed(problem, np.ascontiguousarray(encoded[len(problem.X_train) :]), given, feature_of, inner_names)


def choose_output(problem: Problem, output: Any, *, as_in_study_one: bool = False) -> None:
    """Set what is explained from `output`: a scale, a class, a pair of both, or None for the model's usual."""
    possible, classes = scales(problem.model, problem.inside.estimator), list(getattr(problem.model, "classes_", ()))
    problem.scale = None if as_in_study_one else possible[0]
    for part in [] if output is None else output if isinstance(output, tuple | list) else [output]:
        if part in possible:
            problem.scale = part
        elif part in classes:
            problem.label = classes.index(part)
        else:
            choices = ", ".join([*map(repr, possible), *map(str, classes)])
            raise UsageError(f"This model has no output {part!r}. Choose from: {choices}.")


def _check_estimator(estimator: Any) -> None:
    try:
        if isinstance(estimator, BaseEstimator):
            check_is_fitted(estimator)
    except NotFittedError as error:
        raise UsageError(f"The {type(estimator).__name__} is not fitted; call its fit method first.") from error
    is_linear_regression = family(estimator) == "linear" and not hasattr(estimator, "classes_")
    if (getattr(estimator, "n_outputs_", 1) > 1 and hasattr(estimator, "criterion")) or (
        is_linear_regression and len(np.atleast_2d(estimator.coef_)) > 1
    ):
        raise UsageError("The model predicts several targets; fit one model for each.")
    if family(estimator) == "tree" and estimator.tree_.node_count == 1:
        raise UsageError("The tree has no split, so it uses no feature and there is nothing to score.")


def _matched(model: Any, X_train: Any, X: Any) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return both tables with the same columns, the model's first and in its order, and the second as it came."""
    headers = next((list(one) for one in (X_train, X) if isinstance(one, pd.DataFrame)), None)
    train, rows = (as_table(one, fitted_names(model) or headers) for one in (X_train, X))
    wanted = len(fitted_names(model) or ()) or getattr(model, "n_features_in_", train.shape[1])
    own = own_columns(model, train)
    for name, table in {"X_train": train[own], "X": rows}.items():
        if table.empty or (table.shape[1] != wanted and (name == "X_train" or headers is None)):
            raise UsageError(f"{name} has shape {table.shape}, but needs rows of the model's {wanted} columns.")
    if missing := [str(name) for name in own if name not in rows]:
        raise UsageError(f"X lacks columns that X_train has: {', '.join(missing)}.")
    return train[own], rows[own], rows


def _stacked(train: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Return all rows, in the training table's types."""
    both = pd.concat([train, rows], ignore_index=True)
    for name, column in train.items():
        if column.dtype == "category":
            unseen = pd.Index(rows[name].dropna().astype(object).unique()).difference(column.cat.categories)
            both[name] = both[name].astype(column.cat.add_categories(unseen).dtype if len(unseen) else column.dtype)
        elif types.is_numeric_dtype(column) != types.is_numeric_dtype(rows[name]) and rows[name].notna().any():
            raise UsageError(f"Column {name!r} is {column.dtype} in X_train, but {rows[name].dtype} in X.")
        elif both[name].dtype == "object":
            both[name] = both[name].infer_objects() if column.dtype != "object" else both[name]
        if types.is_float_dtype(both[name]) and np.isinf(both[name]).any():
            raise UsageError(f"Column {name!r} has infinite values; replace them, for instance by gaps.")
    return both


def _is_plain(table: pd.DataFrame) -> bool:
    return all(map(types.is_numeric_dtype, table.dtypes)) and not table.isna().any(axis=None)


def _places(table: pd.DataFrame, columns: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    return np.arange(table.shape[1]), table.columns.get_indexer(columns)


def _by_name(categorical: Any, X_train: Any, table: pd.DataFrame, inner_names: Sequence[str] = ()) -> Any:
    """Give each listed column by its name. One that a step makes is left out: it follows its source."""
    given = list(map(str, X_train if isinstance(X_train, pd.DataFrame) else table))
    inner = {spelling for name in inner_names for spelling in (name, name.split("__", 1)[-1])} - set(given)

    def named(columns: Iterable[Any]) -> list[str]:
        names = []
        for column in columns:
            is_position = isinstance(column, int | np.integer) and str(column) not in given
            if is_position and 0 <= column < len(given):
                names.append(given[column])
            elif str(column) not in inner and not (is_position and column < len(inner_names)):
                names.append(check_name("categorical column", str(column), given))
        return [name for name in names if name in map(str, table)]

    if isinstance(categorical, Mapping):
        return {name: own for name, members in categorical.items() if (own := named(members))}
    return named(categorical)


def _members(categorical: Any) -> list[str]:
    return [one for group in categorical.values() for one in group] if isinstance(categorical, Mapping) else categorical


def _without_names(estimator: Any) -> Any:
    """Explainers pass arrays, about which a model that was fitted on a frame would warn."""
    if family(estimator) != "ga2m" and hasattr(estimator, "feature_names_in_"):
        estimator = copy(estimator)
        del estimator.feature_names_in_
    return estimator


def _plain_problem(estimator: Any, both: pd.DataFrame, n_train: int, categorical: Any, protocol: Protocol) -> Problem:
    """A glass box on a table of numbers needs no adapter."""
    matrix = np.ascontiguousarray(both.to_numpy(dtype=float))
    space = infer_space(list(map(str, both)), matrix[:n_train], categorical)
    if protocol.one_hot == "grouped":
        space = _with_flags(space, [name for name, own in zip(space.columns, matrix.T, strict=True) if _is_flag(own)])
    else:
        space = space.separated()
    return Problem(_without_names(estimator), matrix[:n_train], space, is_scaled=protocol.scaling == "all_rows")


def _is_flag(values: Any) -> bool:
    return bool(np.isin(values, (0, 1)).all())


def _with_flags(space: FeatureSpace, flags: list[str]) -> FeatureSpace:
    features = (replace(one, categorical=True) if one.name in flags else one for one in space.features)
    return FeatureSpace(space.columns, tuple(features))


def _with_groups(
    space: FeatureSpace, encoded: np.ndarray, categorical: Any, flags: list[str], protocol: Protocol
) -> FeatureSpace:
    """Join those of the user's own 0/1 columns that `categorical` makes one category."""
    if isinstance(categorical, Mapping):
        listed: Any = {name: own for name, own in categorical.items() if len(own) > 1}
    else:
        listed = [name for name in categorical if name in flags]
    found = infer_space(space.columns, encoded, listed if protocol.one_hot == "grouped" else ()).features
    groups: list[Feature] = [one for one in found if len(one.columns) > 1]
    taken = {column for one in groups for column in one.columns}
    features = [*groups, *(one for one in _with_flags(space, flags).features if one.columns[0] not in taken)]
    return FeatureSpace(space.columns, tuple(sorted(features, key=lambda one: one.columns)))


def _inner_categories(inner: pd.DataFrame, made_from: np.ndarray, names: list[Any]) -> dict[str, list[str]]:
    """The one-hot columns that come from one column alone are a category, and other 0/1 columns each their own."""
    flags = [name for name, column in inner.items() if _is_flag(column)]
    groups = {name: [name] for name in flags}
    for name, own in zip(names, made_from & (made_from.sum(axis=0) == 1), strict=True):
        members = [column for column in inner.columns[own] if column in flags]
        if len(members) > 1 and inner[members].sum(axis=1).max() <= 1:
            groups = {key: one for key, one in groups.items() if key not in members} | {str(name): members}
    return groups


def _check_size(adapter: Adapter) -> None:
    space = adapter.encoder.space_
    if len(space.columns) * max(len(adapter.table), 50_000) > MOST_ENCODED_CELLS:
        widest = max(space.features, key=lambda feature: len(feature.columns))
        raise UsageError(
            f"The table has {len(adapter.table):,} rows and, with a column per level, {len(space.columns):,} columns, "
            f"of which {widest.name!r} has {len(widest.columns):,}. The limits are 4,000 such columns and "
            f"{MOST_ENCODED_CELLS:,} cells; pass a sample as X_train."
        )


def _targets(y_train: Any, problem: Problem) -> np.ndarray:
    y = np.ravel(y_train)
    if len(y) != len(problem.X_train):
        raise UsageError(f"y_train has {len(y)} values, but X_train has {len(problem.X_train)} rows.")
    if not problem.is_classifier:
        return y.astype(float)
    classes = problem.model.classes_
    if not np.isin(y, classes).all():
        raise UsageError(f"y_train holds values that are not among the model's classes, {list(classes)}.")
    return np.equal.outer(y.astype(object), np.asarray(classes, dtype=object)).argmax(axis=1)
