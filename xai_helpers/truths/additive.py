"""The terms of models that add up: linear, logistic, naive Bayes and GA²M.

A classifier's terms add up on the scale of log-odds. With more than two classes they are those of the
predicted class against the mean of the others.
"""

import numpy as np

from xai_helpers.models.families import family
from xai_helpers.models.problem import Problem


def contrasts(problem: Problem, X: np.ndarray, n_scores: int) -> np.ndarray:
    """Return (rows, n_scores): how a model's per-class scores combine into the explained one."""
    if n_scores == 1:
        return np.ones((len(X), 1))
    return (np.eye(n_scores) * n_scores - 1)[problem.explained_output(X)] / (n_scores - 1)


def slopes(problem: Problem, X: np.ndarray) -> np.ndarray:
    """Return a linear model's coefficients for each row's explained output, shape (rows, columns)."""
    coefficients = np.atleast_2d(problem.model.coef_)
    return contrasts(problem, X, len(coefficients)) @ coefficients


def terms(problem: Problem, X: np.ndarray) -> np.ndarray:
    """Return each feature's term for each class, shape (rows, scores, features).

    Linear terms are measured from the training mean. A GA²M's pair is shared equally by its features.
    """
    model = problem.model
    if family(model) == "linear":
        per_column = (X - problem.X_train.mean(axis=0))[:, None, :] * np.atleast_2d(model.coef_)
    elif family(model) == "naive_bayes":
        per_column = -0.5 * (np.log(2 * np.pi * model.var_) + (X[:, None, :] - model.theta_) ** 2 / model.var_)
    else:
        shares = np.zeros((len(model.term_features_), X.shape[1]))
        for term, columns in enumerate(model.term_features_):
            shares[term, list(columns)] = 1 / len(columns)
        per_column = _ga2m_terms(problem, X) @ shares
    return problem.space.total(per_column)


def own_terms(problem: Problem, X: np.ndarray) -> np.ndarray:
    """Return each feature's term in each row's explained output, shape (rows, features)."""
    return _explained(problem, X, terms(problem, X))


def additive_shapley(problem: Problem, X: np.ndarray) -> np.ndarray:
    """Exact interventional Shapley values against all training rows: each term less its mean."""
    centred = terms(problem, X) - terms(problem, problem.X_train).mean(axis=0)
    for term, columns in enumerate(getattr(problem.model, "term_features_", ())):
        players = np.unique(problem.space.owner[list(columns)])
        if len(players) == 2:
            # In a game of two, each moves from an equal share by half the difference of their lone values.
            first, second = players
            lead = (_mean_term(problem, X, term, over=second) - _mean_term(problem, X, term, over=first)) / 2
            centred[:, :, first] += lead
            centred[:, :, second] -= lead
    return _explained(problem, X, centred)


def _explained(problem: Problem, X: np.ndarray, per_class: np.ndarray) -> np.ndarray:
    return np.einsum("rs,rsf->rf", contrasts(problem, X, per_class.shape[1]), per_class)


def _ga2m_terms(problem: Problem, X: np.ndarray) -> np.ndarray:
    """Return shape (rows, scores, terms)."""
    return np.atleast_3d(problem.model.eval_terms(X)).transpose(0, 2, 1)


def _mean_term(problem: Problem, X: np.ndarray, term: int, over: int) -> np.ndarray:
    """Return one term for each row, averaged over the training values of one feature."""
    values, shares = problem.marginal(over)
    means = []
    for row in problem.space.to_codes(X):
        varied = np.tile(row, (len(values), 1))
        varied[:, over] = values
        means.append(shares @ _ga2m_terms(problem, problem.space.from_codes(varied))[:, :, term])
    return np.array(means)
