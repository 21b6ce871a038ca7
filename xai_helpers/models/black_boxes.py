"""The opaque models. Each function returns an unfitted estimator for an encoded matrix."""

from typing import Any

from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def forest(task: str, seed: int) -> Any:
    """Paper 2's black box: 100 fully grown trees."""
    kind = RandomForestClassifier if task == "classification" else RandomForestRegressor
    return kind(n_estimators=100, max_features="sqrt" if task == "classification" else 0.33, random_state=seed)


def shallow_forest(task: str, seed: int) -> Any:
    return forest(task, seed).set_params(max_depth=6)


def boosting(task: str, seed: int) -> Any:
    """Each split sees half of the columns, so that another seed gives another model."""
    kind = HistGradientBoostingClassifier if task == "classification" else HistGradientBoostingRegressor
    return kind(max_features=0.5, early_stopping=False, random_state=seed)


def network(task: str, seed: int) -> Any:
    kind = MLPClassifier if task == "classification" else MLPRegressor
    settings = {"alpha": 0.01, "batch_size": 64, "early_stopping": True, "random_state": seed}
    return make_pipeline(StandardScaler(), kind(hidden_layer_sizes=(64, 32), **settings))
