"""A random forest's own predictions, sooner. LORE asks for thousands of them per row that it explains."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline

from xai_helpers.jit import kernel

SIDE_BY_SIDE = 16  # rows that walk down a tree together, so that the processor need not wait for any one
BLOCK = 2048  # rows that stay in its cache


def predictor(model: Any) -> Callable[[Any], np.ndarray]:
    """Return the model's `predict`, or a quicker equal if it is a plain forest or a Pipeline that ends in one."""
    steps, forest = (model[:-1], model[-1]) if type(model) is Pipeline and len(model) > 1 else (None, model)
    if type(forest) is not RandomForestClassifier or getattr(forest, "n_outputs_", None) != 1:
        return model.predict
    trees = [estimator.tree_ for estimator in forest.estimators_]
    roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]]).astype(np.uint32)
    children = np.vstack([_children(tree) + root for tree, root in zip(trees, roots, strict=True)]).astype(np.uint32)
    columns = np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.uint32)
    thresholds = np.concatenate([tree.threshold for tree in trees])
    shares = np.vstack([tree.value[:, 0] for tree in trees])

    def predict(X: Any) -> np.ndarray:
        X = X if steps is None else steps.transform(X)
        rows = None if sparse.issparse(X) else np.ascontiguousarray(X, dtype=np.float32)
        if rows is None or rows.shape[1] != forest.n_features_in_ or not np.isfinite(rows).all():
            return forest.predict(X)
        votes = np.zeros((len(rows), shares.shape[1]))
        for block in (slice(start, start + BLOCK) for start in range(0, len(rows), BLOCK)):
            _vote(rows[block], roots, children.ravel(), columns, thresholds, shares, votes[block])
        return forest.classes_[(votes / len(trees)).argmax(axis=1)]

    return predict


def _children(tree: Any) -> np.ndarray:
    """Return (nodes, 2). A leaf is its own child."""
    both = np.column_stack([tree.children_left, tree.children_right])
    return np.where(both < 0, np.arange(tree.node_count)[:, None], both)


@kernel
def _vote(
    rows: np.ndarray,
    roots: np.ndarray,
    children: np.ndarray,
    columns: np.ndarray,
    thresholds: np.ndarray,
    shares: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Add up the trees' votes. A row drops out once a class has more than half of all that will be cast."""
    undecided, n_undecided = np.arange(len(rows)).astype(np.uint32), len(rows)
    nodes, majority = np.empty(SIDE_BY_SIDE, dtype=np.uint32), len(roots) / 2 + 1e-6
    for root in roots:
        n_kept = 0
        for start in range(0, n_undecided, SIDE_BY_SIDE):
            group = undecided[start : min(start + SIDE_BY_SIDE, n_undecided)]
            nodes[:], moved = root, True
            while moved:
                moved = False
                for place in range(len(group)):
                    node = nodes[place]
                    goes_right = rows[group[place], columns[node]] > thresholds[node]
                    nodes[place] = child = children[np.uint32(2 * node + goes_right)]
                    moved |= child != node
            for place in range(len(group)):
                row, is_open = group[place], True
                for label in range(shares.shape[1]):
                    votes[row, label] += shares[nodes[place], label]
                    is_open &= votes[row, label] <= majority
                undecided[n_kept] = row
                n_kept += is_open
        n_undecided = n_kept
