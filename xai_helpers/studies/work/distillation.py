"""One learner on the same rows, with true labels, a black box's labels, or those and synthetic queries."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from xai_helpers.data.encoding import Encoder
from xai_helpers.data.table import Table
from xai_helpers.engine.unit import Tables
from xai_helpers.models.problem import Problem
from xai_helpers.seeds import derive, stream
from xai_helpers.studies.work.feature_models import ga2m_variant
from xai_helpers.studies.work.imitation import Parts, as_reasons, fitted_black_box, parts_of, variant
from xai_helpers.studies.work.rule_models import rule_variant
from xai_helpers.truths.tree_paths import path_steps

QUERIES_PER_ROW = 2
SWAP = 0.25
TREE_LEAVES, CHOSEN_LEAVES = (2, 4, 8, 16, 32, 64, 128), 16

Learned = tuple[list[dict[str, Any]], np.ndarray]  # variants and reasons


def student(table: Table, black_box: Any, seed: int, most_rows: int, learner: Any, labels: str) -> Tables:
    """With true labels there is no black box, so one student serves every teacher."""
    parts = parts_of(table, seed, most_rows)
    X, y = parts.learning.X, parts.learning.y
    if labels != "true":
        if labels == "queries":
            X = pd.concat([X, synthetic_queries(X, stream("queries", table.name, seed))], ignore_index=True)
        y = fitted_black_box(table, black_box, seed, most_rows).predict(X)
    variants, reasons = learner(X, y, parts, derive(table.name, learner.name, seed) % 2**31)
    return {"variants": pd.DataFrame(variants), "reasons": as_reasons(reasons)}


def synthetic_queries(X: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Copy each row twice, and give each cell, with probability ¼, its value in a random row."""
    own = np.tile(np.arange(len(X)), QUERIES_PER_ROW)
    donors = {name: np.where(rng.random(len(own)) < SWAP, rng.integers(len(X), size=len(own)), own) for name in X}
    return pd.DataFrame({name: X[name].array[rows] for name, rows in donors.items()})


def learn_ripper(X: pd.DataFrame, y: np.ndarray, parts: Parts, seed: int) -> Learned:
    from xai_helpers.surrogates.ripper import Ripper

    rules = Ripper(random_state=seed).fit(X, y).rules_
    return [rule_variant(rules, parts)], 1.0 * rules.feature_use(parts.reasoned)


def learn_ga2m(X: pd.DataFrame, y: np.ndarray, parts: Parts, seed: int) -> Learned:
    from xai_helpers.surrogates.ga2m import GA2M

    model = GA2M(task="classification", light=True, random_state=seed).fit(X, y)
    return [ga2m_variant(model, parts)], model.contributions(parts.reasoned)[:, :, 0]


def learn_tree(X: pd.DataFrame, y: np.ndarray, parts: Parts, seed: int) -> Learned:
    encoder = Encoder().fit(X)
    train, test = encoder.transform(X), encoder.transform(parts.validation.X)
    trees = {n: DecisionTreeClassifier(max_leaf_nodes=n, random_state=seed).fit(train, y) for n in TREE_LEAVES}
    variants = [
        variant(t.predict(test), n == CHOSEN_LEAVES, setting=n, size=t.get_n_leaves() - 1) for n, t in trees.items()
    ]
    return variants, path_steps(Problem(trees[CHOSEN_LEAVES], train, encoder.space_), encoder.transform(parts.reasoned))
