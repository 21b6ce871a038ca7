"""Which kind of glass box a fitted estimator is."""

from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import BaseDecisionTree

from xai_helpers.errors import UsageError


def family(model: Any) -> str | None:
    """Return `tree`, `linear`, `naive_bayes` or `ga2m`, or None if the reasoning cannot be read off."""
    homes = {kind.__module__ for kind in type(model).__mro__}
    if isinstance(model, BaseDecisionTree):
        return "tree"
    if isinstance(model, GaussianNB):
        return "naive_bayes"
    if hasattr(model, "term_scores_"):
        return "ga2m"
    linear_regressor = (
        "sklearn.linear_model._base" in homes and hasattr(model, "coef_") and not hasattr(model, "classes_")
    )
    return "linear" if linear_regressor or isinstance(model, LogisticRegression) else None


def glass_box_family(model: Any) -> str:
    """Return `family(model)`, or refuse a model that has none."""
    if (found := family(model)) is None:
        raise UsageError(
            f"{type(model).__name__} has no known truth to score against; only decision trees, linear and logistic "
            "regression, Gaussian naive Bayes and GA²M do. Use xai_helpers.audit(table, target, black_box=model)."
        )
    return found
