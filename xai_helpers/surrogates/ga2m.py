"""GA²M (Lou et al., 2013), through the explainable boosting machine of `interpret-core`."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import type_of_target

from xai_helpers.data.encoding import Encoder

LIGHT = {
    "learning_rate": 0.1,
    "max_rounds": 300,
    "early_stopping_rounds": 10,
    "smoothing_rounds": 20,
    "interaction_smoothing_rounds": 0,
    "greedy_ratio": 0.0,
    "max_bins": 64,
    "max_interaction_bins": 16,
    "interactions": 10,
}


class GA2M(BaseEstimator):
    """A sum of shape functions and pairwise terms; `model_` is the fitted boosting machine.

    It uses the library's defaults with one bag; `light` trains in fewer, larger steps. Whole-number or text
    targets are classes unless `task` says otherwise. With more than two classes it has no pairs.
    """

    def __init__(self, *, task: str | None = None, light: bool = False, random_state: int = 0) -> None:
        self.task, self.light, self.random_state = task, light, random_state

    def fit(self, X: Any, y: Any) -> Self:
        self.encoder_ = Encoder().fit(X)
        classifies = self.task == "classification" if self.task else type_of_target(y) != "continuous"
        settings: dict[str, Any] = dict(LIGHT) if self.light else {}
        if classifies:
            self.classes_ = np.unique(y)
            settings |= {"interactions": 0} if len(self.classes_) > 2 else {}
        kinds = np.where(self.encoder_.space_.categorical, "nominal", "continuous").tolist()
        machine = ExplainableBoostingClassifier if classifies else ExplainableBoostingRegressor
        self.model_ = machine(feature_types=kinds, outer_bags=1, n_jobs=1, random_state=self.random_state, **settings)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Too few samples per class")  # it then validates on fewer rows
            self.model_.fit(self.encoder_.codes(X), np.asarray(y))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.model_.predict(self.encoder_.codes(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(self.encoder_.codes(X))

    def score(self, X: Any, y: Any) -> float:
        """Accuracy, or R² in regression."""
        return (ClassifierMixin if hasattr(self, "classes_") else RegressorMixin).score(self, X, y)

    def contributions(self, X: Any) -> np.ndarray:
        """Return (rows, features, scores): each feature's term, plus half of each pair that it is in."""
        terms = np.atleast_3d(self.model_.eval_terms(self.encoder_.codes(X)))
        shares = np.zeros((terms.shape[1], len(self.encoder_.space_)))
        for term, features in enumerate(self.model_.term_features_):
            shares[term, list(features)] = 1 / len(features)
        return np.einsum("rts,tf->rfs", terms, shares)

    def shapes(self, X: Any) -> pd.DataFrame:
        """Return each feature's own term at its levels, or at 60 quantiles of `X`.

        The columns are `feature, level, value, score, effect`; `score` names the class if there are over two.
        """
        codes, lines = self.encoder_.codes(X), []
        for position, (name, feature) in enumerate(
            zip(self.encoder_.dtypes_, self.encoder_.space_.features, strict=True)
        ):
            column = codes[:, position]
            grid = np.unique(
                column if feature.categorical else np.quantile(column, np.linspace(0, 1, 60), method="lower")
            )
            varied = np.tile(codes[0], (len(grid), 1))
            varied[:, position] = grid
            effects = np.atleast_3d(self.model_.eval_terms(varied))[:, self.model_.term_features_.index((position,))]
            levels = ["(missing)" if pd.isna(level) else str(level) for level in self.encoder_.frame(varied)[name]]
            for score, effect in enumerate(effects.T):
                of = str(self.classes_[score]) if effects.shape[1] > 1 else ""
                where = {"level": levels if feature.categorical else "", "value": grid}
                lines.append(pd.DataFrame({"feature": feature.name, **where, "score": of, "effect": effect}))
        return pd.concat(lines, ignore_index=True)
