"""LORE (Guidotti et al., 2018): a rule and its counterfactuals, from a tree on an evolved neighbourhood."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.tree import DecisionTreeClassifier

from xai_helpers.data.encoding import Encoder
from xai_helpers.data.features import FeatureSpace
from xai_helpers.seeds import row_seeds
from xai_helpers.surrogates.neighbourhood import Evolution, distinct_rows
from xai_helpers.surrogates.rules import Condition, Rule

CELLS_AT_ONCE = 2_000_000  # individuals × features that evolve side by side
LEAST_GAIN = 0.005  # bits per individual that a split must save


@dataclass(frozen=True)
class LocalRule:
    """A row's rule, and the rules for another label that the row comes closest to meeting."""

    rule: Rule
    counterfactuals: tuple[Rule, ...]
    neighbourhood_fidelity: float
    space: FeatureSpace = field(compare=False)
    classes: np.ndarray = field(compare=False)

    def __repr__(self) -> str:
        said = [f"if {r.describe(self.space)} then {self.classes[r.label]}" for r in (self.rule, *self.counterfactuals)]
        return "\nbut ".join(said)


class Lore(BaseEstimator):
    """Explain a fitted classifier row by row. `black_box.predict` must take tables like the one given to `fit`."""

    def __init__(self, black_box: Any, *, population: int = 500, generations: int = 10, random_state: int = 0) -> None:
        self.black_box, self.random_state = black_box, random_state
        self.population, self.generations = population, generations

    def fit(self, X: Any, y: object = None) -> Self:
        """Note the features and their values, from which mutations are drawn."""
        self.encoder_, self.takes_frames_ = Encoder().fit(X), isinstance(X, pd.DataFrame)
        self.codes_ = self.encoder_.codes(X)
        classes = getattr(self.black_box, "classes_", None)
        self.classes_ = np.unique(self.black_box.predict(X) if classes is None else classes)
        return self

    def explain(self, X: Any) -> list[LocalRule]:
        """Return one explanation per row. It depends on the row's values, not on its position."""
        rows, found = self.encoder_.codes(X), []
        evolution = Evolution(self.codes_, self.encoder_.space_.categorical, self._label)
        step = max(1, CELLS_AT_ONCE // (2 * self.population * len(self.encoder_.space_.columns)))
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            grown = evolution.run(batch, row_seeds(batch, self.random_state), self.population, self.generations)
            found += [self._read_tree(*neighbourhood) for neighbourhood in grown]
        return found

    def predict(self, X: Any) -> np.ndarray:
        """Return the label of each row's own rule."""
        return self.classes_[[local.rule.label for local in self.explain(X)]]

    def _label(self, codes: np.ndarray) -> np.ndarray:
        predicted = self.black_box.predict(self.encoder_.frame(codes) if self.takes_frames_ else codes)
        return np.searchsorted(self.classes_, predicted).clip(max=len(self.classes_) - 1)

    def _read_tree(self, people: np.ndarray, labels: np.ndarray) -> LocalRule:
        space = self.encoder_.space_
        first, copy_of = distinct_rows(people)
        x, encoded, copies = space.from_codes(people[:1]), space.from_codes(people[first]), np.bincount(copy_of)
        tree = DecisionTreeClassifier(criterion="entropy", min_impurity_decrease=LEAST_GAIN, random_state=0)
        rules = dict(leaf_rules(tree.fit(encoded, labels[first], sample_weight=copies), space))
        own = rules[tree.apply(x)[0]]
        broken = {
            rule: sum(not low < x[0, column] <= high for column, low, high in rule.conditions)
            for rule in rules.values()
            if rule.label != own.label
        }
        nearest = tuple(rule for rule, count in broken.items() if count == min(broken.values()))
        fidelity = float(np.average(tree.predict(encoded) == labels[first], weights=copies))
        return LocalRule(own, nearest, fidelity, space, self.classes_)


def leaf_rules(model: DecisionTreeClassifier, space: FeatureSpace) -> Iterator[tuple[int, Rule]]:
    """Yield each leaf and its rule. Where a rule names a category's level, it drops the levels it excluded."""
    tree, owner = model.tree_, space.owner
    is_category = space.categorical[owner]
    pending: list[tuple[int, list[Condition]]] = [(0, [])]
    while pending:
        node, path = pending.pop()
        column, threshold = tree.feature[node], tree.threshold[node]
        if tree.children_left[node] < 0:
            yield node, Rule.of(path, model.classes_[tree.value[node, 0].argmax()])
            continue
        still_needed = [c for c in path if not (is_category[column] and owner[c[0]] == owner[column])]
        pending.append((tree.children_right[node], [*still_needed, (column, threshold, inf)]))
        pending.append((tree.children_left[node], [*path, (column, -inf, threshold)]))
