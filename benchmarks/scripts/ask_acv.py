"""Runs beside acv-exp: fit its forest, and give that forest and its sufficient sets."""

import time

import numpy as np
from acv_explainers import ACXplainer

given = np.load("question.npz")
X, y, rows, decisions = (given[name] for name in ("X", "y", "rows", "decisions"))
acv = ACXplainer(classifier=bool(given["classifies"]), n_estimators=10, max_depth=10)
acv.fit(X, y)
acv.check_is_explainer()
start = time.process_time()
sets, sdps = acv.sufficient_expl_rf(rows, decisions, X, y, t=y.var(), pi_level=0.8)[:2]
seconds = time.process_time() - start
kept = [
    (row, sum(1 << place for place, c in enumerate(candidates) if c in found), sdp)
    for candidates in [
        np.argsort(-np.array(acv.model.feature_importances_))[:10] if X.shape[1] > 10 else range(X.shape[1])
    ]
    for row in range(len(rows))
    for found, sdp in zip(sets[row], sdps[row])  # noqa: B905 - Python 3.8
    if list(found) != [-1]
]
trees = acv.ACXplainer
np.savez(
    "answer.npz",
    seconds=seconds,
    kept=np.array(kept, dtype=float).reshape(-1, 3),
    importance=acv.model.feature_importances_,
    **{name: getattr(trees, name) for name in ("features", "thresholds", "children_left", "children_right")},
)
