"""Four answers to "which features did the model use for this row?"."""

import numpy as np

from xai_helpers.models.families import glass_box_family
from xai_helpers.models.problem import Attribution, Problem
from xai_helpers.truths.additive import additive_shapley, own_terms, slopes
from xai_helpers.truths.tree_paths import path_points, path_steps, tree_shapley

MOST_REPLACEMENTS = 100  # a feature with more distinct values is replaced by this many quantiles


def paper(problem: Problem, X: np.ndarray) -> Attribution:
    """Paper 1: place on the path, |coefficient|, or the gap between log densities. A GA²M gives |term|."""
    kind = glass_box_family(problem.model)
    if kind == "tree":
        points = path_points(problem, X)
        return Attribution(points[None], selected=points > 0)
    weights = problem.space.spread(slopes(problem, X), problem.X_train) if kind == "linear" else own_terms(problem, X)
    return Attribution(np.abs(weights)[None])


def contribution(problem: Problem, X: np.ndarray) -> Attribution:
    """What each feature adds in the model's own arithmetic for this row."""
    is_tree = glass_box_family(problem.model) == "tree"
    return _without_rounding_noise(path_steps(problem, X) if is_tree else own_terms(problem, X))


def shapley(problem: Problem, X: np.ndarray) -> Attribution:
    """Exact interventional Shapley values of a tree's output, or of another model's sum of terms."""
    is_tree = glass_box_family(problem.model) == "tree"
    return _without_rounding_noise(tree_shapley(problem, X) if is_tree else additive_shapley(problem, X))


def replacement(problem: Problem, X: np.ndarray) -> Attribution:
    """How far the output falls, on average, when one feature takes its value from a training row."""
    codes, output = problem.space.to_codes(X), problem.explained_output(X)
    own = problem.outputs(X)[np.arange(len(X)), output]
    effects = np.empty(codes.shape)
    for feature in range(codes.shape[1]):
        values, shares = problem.marginal(feature)
        if len(values) > MOST_REPLACEMENTS and not problem.space.categorical[feature]:
            shares = np.full(MOST_REPLACEMENTS, 1 / MOST_REPLACEMENTS)
            midpoints = shares.cumsum() - shares / 2
            values = np.quantile(problem.train_codes[:, feature], midpoints, method="inverted_cdf")
        varied = np.repeat(codes, len(values), axis=0)
        varied[:, feature] = np.tile(values, len(X))
        outputs = problem.coded_outputs(varied).reshape(len(X), len(values), -1)
        effects[:, feature] = (own[:, None] - outputs[np.arange(len(X)), :, output]) @ shares
    return _without_rounding_noise(effects)


def _without_rounding_noise(weights: np.ndarray) -> Attribution:
    """Features without effect must tie at 0, or Kendall's tau would rank their rounding errors."""
    negligible = np.abs(weights) < 1e-12 * np.abs(weights).max(axis=1, keepdims=True)
    return Attribution(np.where(negligible, 0.0, weights)[None])
