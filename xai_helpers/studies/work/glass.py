"""Study one: tune a glass box, read its truth, and explain its rows."""

import json
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from xai_helpers.data.encoding import Encoder
from xai_helpers.data.splits import balanced_split
from xai_helpers.data.table import Table
from xai_helpers.engine.unit import Tables
from xai_helpers.explainers.request import Request
from xai_helpers.models.glass_boxes import tune
from xai_helpers.models.problem import Attribution, Problem
from xai_helpers.protocol import Protocol
from xai_helpers.scoring.metrics import stability
from xai_helpers.seeds import derive, stream


@dataclass(frozen=True, eq=False)
class Case:
    """A fitted model with its encoded training and test rows."""

    table: Table
    encoder: Encoder
    model: Any
    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray
    seed: int

    def problem(self, protocol: Protocol) -> Problem:
        space = self.encoder.space_ if protocol.one_hot == "grouped" else self.encoder.space_.separated()
        return Problem(self.model, self.X_train, space, self.y_train)

    def chosen(self, n_rows: int) -> np.ndarray:
        """Return the test rows to explain. Predicted classes take turns, so fewer rows are the first of more."""
        order = stream("rows", self.table.name, self.seed).permutation(len(self.X_test))
        if self.table.classes:
            turn = pd.Series(order).groupby(self.model.predict(self.X_test[order])).cumcount()
            order = order[np.argsort(turn.to_numpy(), kind="stable")]
        return order[:n_rows]

    def request(self, protocol: Protocol, n_rows: int, n_repeats: int, *names: str) -> Request:
        rows = self.X_test[self.chosen(n_rows)]
        return Request(self.problem(protocol), rows, protocol, n_repeats, derive(self.table.name, *names, self.seed))


def unfitted_case(table: Table, estimator: Any, protocol: Protocol, seed: int, most_rows: int | None = None) -> Case:
    train, test = balanced_split(table, seed)
    seen = np.concatenate([train, test]) if protocol.scaling == "all_rows" else train
    encoder, train = Encoder(scale=True).fit(table.X.iloc[seen]), train[:most_rows]
    X_train, X_test = (np.ascontiguousarray(encoder.transform(table.X.iloc[rows])) for rows in (train, test))
    return Case(table, encoder, estimator, X_train, table.y[train], X_test, table.y[test], seed)


def fitted_case(table: Table, model: Any, protocol: Protocol, seed: int, tuned: Tables) -> Case:
    settings = tuned["summary"]["settings"].iloc[0]
    return _fit(table, model, protocol.only("scaling", *model.switches), seed, settings)


@lru_cache(maxsize=2)
def _fit(table: Table, model: Any, protocol: Protocol, seed: int, settings: str) -> Case:
    estimator, _ = model(table.task, protocol, derive(table.name, model.name, seed))
    case = unfitted_case(table, estimator.set_params(**json.loads(settings)), protocol, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # without a penalty, separable classes have no optimum
        case.model.fit(case.X_train, case.y_train)
    return case


def glass_box(table: Table, model: Any, protocol: Protocol, seed: int) -> Tables:
    own_seed = derive(table.name, model.name, seed)
    estimator, candidates = model(table.task, protocol, own_seed)
    case = unfitted_case(table, estimator, protocol, seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        settings = json.dumps(tune(estimator, candidates, case.X_train, case.y_train, own_seed))
    fitted = _fit(table, model, protocol, seed, settings).model
    summary = {
        "settings": settings,
        "test_score": fitted.score(case.X_test, case.y_test),
        "leaves": float(fitted.get_n_leaves()) if hasattr(fitted, "tree_") else np.nan,
        "largest_coefficient": np.abs(getattr(fitted, "coef_", np.nan)).max(),
    }
    return {"summary": pd.DataFrame([summary])}


def truths(table: Table, model: Any, protocol: Protocol, seed: int, tuned: Tables, n_rows: int, truth: Any) -> Tables:
    case = fitted_case(table, model, protocol, seed, tuned)
    problem, chosen = case.problem(protocol), case.chosen(n_rows)
    X = case.X_test[chosen]
    rows = as_rows(truth(problem, X)).assign(
        target=case.y_test[chosen].astype(float),
        prediction=problem.decisions(X).astype(float),
        confidence=problem.outputs(X).max(axis=1) if problem.is_classifier else np.nan,
    )
    features = pd.DataFrame({"feature": problem.space.names, "categorical": problem.space.categorical})
    return {"rows": rows, "features": features}


def attributions(
    table: Table, model: Any, protocol: Protocol, seed: int, tuned: Tables, n_rows: int, explainer: Any, n_repeats: int
) -> Tables:
    case = fitted_case(table, model, protocol, seed, tuned)
    found = explainer(case.request(protocol, n_rows, n_repeats, model.name, explainer.name))
    diagnostics = {"stability": stability(found)} | found.diagnostics
    listed = pd.DataFrame({"name": list(diagnostics), "values": [v.astype(float) for v in diagnostics.values()]})
    return {"rows": as_rows(found), "diagnostics": listed}


def as_rows(found: Attribution) -> pd.DataFrame:
    """One line per row. `selected` is empty for a method that names no set itself."""
    weights = found.weights
    selected = np.zeros((len(weights), 0), dtype=bool) if found.selected is None else found.selected
    return pd.DataFrame({"row": np.arange(len(weights)), "weights": list(weights), "selected": list(selected)})
