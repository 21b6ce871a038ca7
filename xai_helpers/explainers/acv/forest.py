"""ACV's surrogate forest."""

from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from xai_helpers.explainers.acv.search import Trees
from xai_helpers.seeds import stream

MOST_TREES = MOST_DEPTH = 20


def fit_forest(X: np.ndarray, y: np.ndarray, classifies: bool, n_trees: int, depth: int, seed: int) -> Any:
    """√d columns a split; nodes of up to 10 rows, or 5 in regression, are not split."""
    kind, unsplit = (RandomForestClassifier, 10) if classifies else (RandomForestRegressor, 5)
    return kind(
        n_trees, max_depth=depth, max_features="sqrt", min_samples_split=unsplit + 1, random_state=seed
    ).fit(X, y)


def tune_forest(X: np.ndarray, y: np.ndarray, classifies: bool, seed: int) -> tuple[int, int]:
    """Return the number of trees and the depth, each from 1 to 20, that do best on a held-out quarter.

    The first n trees of a forest, cut off at some depth, are a forest of that size, so one fit tries
    all 400. Classifiers are judged by the Brier score: an SDP is a probability, and accuracy would settle
    for stumps that vote correctly while most of them never see the deciding feature.
    """
    held_out, seen = np.split(stream("acv", seed).permutation(len(X)), [len(X) // 4])
    forest = fit_forest(X[seen], y[seen], classifies, MOST_TREES, MOST_DEPTH, seed)
    wanted = y[held_out, None] == forest.classes_ if classifies else y[held_out, None]
    votes, losses = np.zeros((MOST_DEPTH, *wanted.shape)), []
    for count, tree in enumerate(forest.estimators_, start=1):
        path = tree.decision_path(X[held_out])
        steps = np.minimum(path.indptr[:-1] + np.arange(1, MOST_DEPTH + 1)[:, None], path.indptr[1:] - 1)
        votes += tree.tree_.value[path.indices[steps], 0]
        losses.append(((votes / count - wanted) ** 2).mean(axis=(1, 2)))
    more_trees, deeper = divmod(int(np.argmin(losses)), MOST_DEPTH)
    return more_trees + 1, deeper + 1


def flatten(forest: Any) -> Trees:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])

    def children(side: str) -> np.ndarray:
        own = (getattr(tree, side) for tree in trees)
        return np.concatenate(
            [np.where(nodes < 0, -1, nodes + root) for nodes, root in zip(own, roots, strict=True)]
        )

    columns = np.concatenate([tree.feature for tree in trees])
    thresholds = np.concatenate([tree.threshold for tree in trees])
    return Trees(roots, children("children_left"), children("children_right"), columns, thresholds)
