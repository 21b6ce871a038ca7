"""Any fitted model, Pipeline, native booster or function, as a model of encoded rows."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xai_helpers.errors import UsageError
from xai_helpers.models.adapter import Adapter
from xai_helpers.models.ensembles import booster_classes, booster_prediction
from xai_helpers.models.pipelines import through, unwrap
from xai_helpers.models.problem import Inside

Ask = Callable[[Any], Any]


class Uniform:
    """One interface for every kind of model: `predict` and, for a classifier, `classes_` and `predict_proba`.

    `sample` is some rows as the model takes them. A function is a classifier if it returns labels, or a column
    per class.
    """

    def __init__(self, model: Any, sample: Any) -> None:
        self.labels: Ask | None = None
        self.probabilities: Ask | None = None
        if type(model).__name__ == "Booster" and not hasattr(model, "fit"):
            self._from_function(partial(booster_prediction, model), sample, booster_classes(model))
        elif hasattr(model, "classes_") and hasattr(model, "predict"):
            self.classes_, self.labels = np.asarray(model.classes_), model.predict
            self.probabilities = getattr(model, "predict_proba", None)
        elif hasattr(model, "predict") or callable(model):
            self._from_function(getattr(model, "predict", model), sample, n_classes=0)
        else:
            raise UsageError(
                f"A model needs a predict method or must be a function; {type(model).__name__} is neither."
            )

    def _from_function(self, function: Ask, sample: Any, n_classes: int) -> None:
        first = np.asarray(function(sample))
        if first.ndim not in (1, 2) or len(first) != sample.shape[0]:
            raise UsageError(f"The model returned shape {first.shape} for {sample.shape[0]} rows; it needs one a row.")
        if first.ndim == 2 and first.shape[1] > 1:
            if not (first.min() >= 0 and np.allclose(first.sum(axis=1), 1, atol=1e-4)):
                raise UsageError(
                    "The model predicts several targets, or scores that are not probabilities of classes. "
                    "Pass a function that returns one of them, or fit one model for each."
                )
            n_classes = first.shape[1]
        if n_classes:
            self.classes_, self.probabilities = np.arange(n_classes), function
            return
        self.labels = function
        if first.dtype.kind in "bOSU":
            self.classes_ = np.array([False, True]) if first.dtype == bool else np.unique(first)

    def predict(self, X: Any) -> np.ndarray:
        return np.ravel(self.labels(X)) if self.labels else self.classes_[self.predict_proba(X).argmax(axis=1)]

    def class_positions(self, X: Any) -> np.ndarray:
        labels = self.predict(X)
        if (positions := pd.Index(self.classes_).get_indexer(labels)).min() < 0:
            raise UsageError(
                f"The model predicts {labels[positions.argmin()]!r}, which it did not for any training row; "
                "pass a function that returns a probability for each class."
            )
        return positions

    def predict_proba(self, X: Any) -> np.ndarray:
        if self.probabilities is None:
            return np.eye(len(self.classes_))[self.class_positions(X)]
        found = np.asarray(self.probabilities(X), dtype=float).reshape(X.shape[0], -1)
        return np.hstack([1 - found, found]) if found.shape[1] == 1 else found


class OwnModel:
    """Takes the adapter's encoded rows, and asks the user's model about them in its own terms."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter, (self.steps, self.estimator) = adapter, unwrap(adapter.model)
        self.inside = Inside(self.estimator, self.transform, None)
        try:
            self.uniform = Uniform(adapter.model, adapter.handed_over(adapter.table))
            self.uniform.predict(adapter.handed_over(adapter.table.head(20)))
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"The model cannot predict the table's rows ({type(error).__name__}: {error}). "
                "Pass the rows as it was fitted on them, or the whole Pipeline."
            ) from error
        if hasattr(self.uniform, "classes_"):
            self.classes_ = self.uniform.classes_

    def _rows(self, X: np.ndarray) -> Any:
        return self.adapter.rows(self.adapter.encoder.space_.to_codes(X))

    def _ask(self, method: Ask, X: np.ndarray) -> Any:
        with warnings.catch_warnings():
            # LightGBM names an array's columns itself, and then warns that arrays have no names.
            warnings.filterwarnings("ignore", "X does not have valid feature names")
            return method(self._rows(X))

    def transform(self, X: np.ndarray) -> Any:
        return self._ask(partial(through, self.steps), X)

    def class_positions(self, X: np.ndarray) -> np.ndarray:
        return self._ask(self.uniform.class_positions, X)

    def predict(self, X: np.ndarray) -> np.ndarray:
        predicted = self._ask(self.uniform.predict, X)
        return predicted if hasattr(self, "classes_") else _finite(predicted.astype(float))

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return _finite(self._ask(self.uniform.predict_proba, X))


def _finite(outputs: np.ndarray) -> np.ndarray:
    if not np.isfinite(outputs).all():
        raise UsageError("The model returned NaN or an infinite value for some rows; it must answer for every row.")
    return outputs
