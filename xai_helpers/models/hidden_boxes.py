"""Glass boxes with fixed settings, to be hidden as black boxes whose reasons are known."""

from typing import Any

from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier


def tree(task: str, seed: int) -> Any:
    return DecisionTreeClassifier(max_depth=5, min_samples_leaf=5, random_state=seed)


def logistic(task: str, seed: int) -> Any:
    return LogisticRegression(max_iter=2000)


def naive_bayes(task: str, seed: int) -> Any:
    return GaussianNB(var_smoothing=0.1)
