"""What a decision tree uses for a row: its path, its steps in value, and its Shapley values."""

from collections.abc import Iterator

import numpy as np
from scipy.special import beta

from xai_helpers.errors import UsageError
from xai_helpers.models.problem import Problem

MOST_PATH_FEATURES = 64  # the bits of a mask


def paths(problem: Problem, X: np.ndarray) -> list[np.ndarray]:
    """Return each row's nodes, from the root to its leaf."""
    visited = problem.model.decision_path(X)
    return np.split(visited.indices, visited.indptr[1:-1])


def path_points(problem: Problem, X: np.ndarray) -> np.ndarray:
    """On a path of n splits the first earns its feature n points, the next n − 1, and so on."""
    points = np.zeros(X.shape)
    for row, nodes in enumerate(paths(problem, X)):
        np.add.at(points[row], problem.model.tree_.feature[nodes[:-1]], np.arange(len(nodes) - 1, 0, -1))
    return problem.space.total(points)


def path_steps(problem: Problem, X: np.ndarray) -> np.ndarray:
    """Credit each split's feature with the change in the node's value that the split brings."""
    tree, steps = problem.model.tree_, np.zeros(X.shape)
    for row, (nodes, output) in enumerate(zip(paths(problem, X), problem.explained_output(X), strict=True)):
        np.add.at(steps[row], tree.feature[nodes[:-1]], np.diff(tree.value[nodes, 0, output]))
    return problem.space.total(steps)


def tree_shapley(problem: Problem, X: np.ndarray) -> np.ndarray:
    """Exact interventional Shapley values against all training rows.

    A mix of x and a background row b reaches a leaf if it takes from x the features on which b misses
    the leaf, and from b those on which x misses it. The Shapley values of that game are beta functions.
    """
    values = problem.model.tree_.value[:, 0, problem.explained_output(X)]
    shapley = np.zeros((len(X), len(problem.space)))
    sizes = np.arange(MOST_PATH_FEATURES + 1)
    share = beta(np.maximum(sizes, 1)[:, None], sizes + 1)  # of each of [a] needed players, with [b] barred
    for leaf, features, misses in _leaves(problem, np.vstack([X, problem.X_train])):
        x_misses, x_kind = np.unique(misses[: len(X)], return_inverse=True)
        b_misses, counts = np.unique(misses[len(X) :], return_counts=True)
        weight = ((x_misses[:, None] & b_misses) == 0) * (counts / counts.sum())
        needed, barred = np.bitwise_count(b_misses)[None, :], np.bitwise_count(x_misses)[:, None]
        bits = np.uint64(1) << np.arange(len(features), dtype=np.uint64)
        gains = (weight * share[needed, barred]) @ ((b_misses[:, None] & bits) > 0)
        losses = (weight * share[barred, needed]).sum(axis=1, keepdims=True) * ((x_misses[:, None] & bits) > 0)
        shapley[:, features] += values[leaf, :, None] * (gains - losses)[x_kind]
    return shapley


def _leaves(problem: Problem, rows: np.ndarray) -> Iterator[tuple[int, list[int], np.ndarray]]:
    """Yield each leaf, its path's features, and per row a bit mask of the features that miss the leaf."""
    tree, owner = problem.model.tree_, problem.space.owner
    columns = np.ascontiguousarray(rows.T, dtype=np.float32)  # the precision at which the tree compares
    pending: list[tuple[int, list[int], np.ndarray]] = [(0, [], np.zeros(len(rows), dtype=np.uint64))]
    while pending:
        node, features, misses = pending.pop()
        if tree.children_left[node] < 0:
            yield node, features, misses
            continue
        feature = int(owner[tree.feature[node]])
        features = features if feature in features else [*features, feature]
        if len(features) > MOST_PATH_FEATURES:
            raise UsageError(f"The Shapley truth takes at most {MOST_PATH_FEATURES} features a path; limit max_depth.")
        bit = np.uint64(1 << features.index(feature))
        goes_left = columns[tree.feature[node]] <= tree.threshold[node]
        pending.append((tree.children_left[node], features, misses | (~goes_left * bit)))
        pending.append((tree.children_right[node], features, misses | (goes_left * bit)))
