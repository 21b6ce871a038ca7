"""Tell the author of an explainer about the usual faults before a study runs into them."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import joblib
import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from xai_helpers.errors import UsageError
from xai_helpers.explainers.custom import as_explainer, check_weights, import_function, optional_arguments
from xai_helpers.seeds import row_seeds, stream


def check_explainer(explainer: Callable[..., Any] | str, *, models: list[Any] | None = None) -> None:
    """Raise a `UsageError` that lists every fault found; return None if there is none.

    It looks for a wrong shape, NaNs, changed inputs, unseeded randomness and dependence on row order,
    on small made-up data. `models` are unfitted estimators; the default is one of each glass box.
    """
    function = import_function(explainer) if isinstance(explainer, str) else explainer
    name = as_explainer(function).name
    rng = stream("check_explainer")
    X = np.column_stack([rng.random((127, 4)), rng.integers(0, 2, 127)])
    signal = X @ [3, -2, 1, 0, 1]
    faults: dict[str, list[str]] = {}
    for model in models or [
        DecisionTreeClassifier(random_state=0),
        LogisticRegression(),
        GaussianNB(),
        LinearRegression(),
    ]:
        target = (signal > np.median(signal)).astype(int) if hasattr(model, "predict_proba") else signal
        if fault := _first_fault(name, function, deepcopy(model).fit(X[7:], target[7:]), X[7:], X[:7]):
            faults.setdefault(fault, []).append(type(model).__name__)
    if faults:
        raise UsageError("\n".join(f"{fault} (On {', '.join(where)}.)" for fault, where in faults.items()))


def _first_fault(name: str, function: Callable[..., Any], model: Any, X_train: np.ndarray, X: np.ndarray) -> str:
    def explain(rows: np.ndarray) -> np.ndarray:
        inputs = {"model": deepcopy(model), "X_train": X_train.copy(), "X": rows.copy()}
        before = {key: joblib.hash(value) for key, value in inputs.items()}
        extras = optional_arguments(
            function, seeds=row_seeds(rows), categorical=np.arange(5) == 4, feature_names=list("abcde")
        )
        weights = check_weights(name, function(*inputs.values(), **extras), rows.shape)
        if changed := [key for key, value in inputs.items() if joblib.hash(value) != before[key]]:
            raise UsageError(f"{name} changed its inputs ({', '.join(changed)}); work on a copy.")
        return weights

    try:
        weights = explain(X)
        if not np.allclose(weights, explain(X)):
            return f"{name} gives other weights on a second call; take `seeds` and seed each row from its own."
        if not np.allclose(weights, explain(X[::-1])[::-1]) or not np.allclose(weights[2:4], explain(X[2:4])):
            return f"{name} depends on row order or on the other rows; take `seeds` and treat each row alone."
    except UsageError as error:
        return str(error)
    except Exception as error:
        return f"{name} raised {type(error).__name__}: {error}."
    return ""
