"""ACV as a self-explaining model, and as an explainer of another model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import type_of_target

from xai_helpers.data.features import FeatureSpace, infer_space
from xai_helpers.errors import UsageError
from xai_helpers.explainers.acv.forest import fit_forest, flatten, tune_forest
from xai_helpers.explainers.acv.search import Trees, index_nodes, pack, subsets_in_order, sufficient_subsets
from xai_helpers.explainers.request import Request
from xai_helpers.models.problem import Attribution

MOST_CANDIDATES = 10
LEVEL = 0.8
MIN_ROWS = 5


@dataclass(frozen=True)
class SufficientSets:
    """All sufficient explanations of a row, as positions of features, each with its SDP."""

    sets: list[tuple[int, ...]]
    sdp: list[float]
    n_features: int

    @property
    def minimal(self) -> tuple[int, ...]:
        """The smallest set, ties going to the higher SDP; empty if none was found."""
        ranked = sorted(zip(self.sets, self.sdp, strict=True), key=lambda pair: (len(pair[0]), -pair[1]))
        return ranked[0][0] if ranked else ()

    @property
    def importance(self) -> np.ndarray:
        """Local explanatory importance: the share of the sets that hold each feature."""
        members = np.array([feature for found in self.sets for feature in found], dtype=int)
        return np.bincount(members, minlength=self.n_features) / max(len(self.sets), 1)


class Search:
    """The search over one forest, one table of training rows and one list of candidate features."""

    def __init__(self, trees: Trees, X_train: np.ndarray, owner: np.ndarray, candidates: Sequence[int]) -> None:
        self.trees, self.candidates, self.n_features = (
            trees,
            [int(c) for c in candidates],
            int(owner.max()) + 1,
        )
        bits = np.zeros(self.n_features, dtype=np.int64)
        bits[self.candidates] = 1 << np.arange(len(self.candidates))
        self.nodes = index_nodes(trees, X_train, bits[owner])

    def sdp(self, x: np.ndarray, agrees: np.ndarray) -> float:
        """The same-decision probability of all the candidates together."""
        everything = np.array([(1 << len(self.candidates)) - 1])
        return float(sufficient_subsets(self.trees, self.nodes, x.copy(), pack(agrees), everything, 0.0, MIN_ROWS)[0])

    def explain(self, rows: np.ndarray, agreement: Any, level: float = LEVEL) -> list[SufficientSets]:
        """`agreement` yields, for each row, which training rows share its decision."""
        subsets, found = subsets_in_order(len(self.candidates)), []
        for x, agrees in zip(rows, agreement, strict=True):
            sdp = sufficient_subsets(self.trees, self.nodes, x.copy(), pack(agrees), subsets, level, MIN_ROWS)
            sets = [
                tuple(feature for bit, feature in enumerate(self.candidates) if subset >> bit & 1)
                for subset in subsets[sdp >= 0].tolist()
            ]
            found.append(SufficientSets(sets, sdp[sdp >= 0].tolist(), self.n_features))
        return found


class ACV(BaseEstimator):
    """A random forest that explains its own predictions by sufficient sets of features.

    `X` is a numeric matrix. Whole-number or text targets are classes unless `task` says otherwise. In
    regression, two decisions are the same within a squared distance of the targets' variance.
    """

    def __init__(self, *, task: str | None = None, level: float = LEVEL, random_state: int = 0) -> None:
        self.task, self.level, self.random_state = task, level, random_state

    def fit(self, X: Any, y: Any, *, space: FeatureSpace | None = None, targets: Any = None) -> Self:
        """Tune and fit the forest on `y`. SDP counts agreement with `targets`, by default `y` too."""
        self.X_, y = np.asarray(X, dtype=float), np.asarray(y)
        self.targets_ = y if targets is None else np.asarray(targets)
        self.space_ = space or infer_space([str(column) for column in range(self.X_.shape[1])], self.X_, ())
        self.classifies_ = self.task == "classification" if self.task else type_of_target(y) != "continuous"
        size = tune_forest(self.X_, y, self.classifies_, self.random_state)
        self.forest_ = fit_forest(self.X_, y, self.classifies_, *size, self.random_state)
        importance = self.space_.total(self.forest_.feature_importances_)
        few = len(importance) <= MOST_CANDIDATES
        self.candidates_ = (
            np.arange(len(importance)) if few else np.argsort(-importance, kind="stable")[:MOST_CANDIDATES]
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.forest_.predict(np.asarray(X, dtype=float))

    def sdp(self, x: Any, features: Sequence[int], decision: Any = None) -> float:
        """The probability that the decision stays when only `features` of the row `x` are kept."""
        x = np.asarray(x, dtype=float)
        return self._search(features).sdp(x, self._agrees(self.predict([x])[0] if decision is None else decision))

    def explain(self, X: Any, decisions: Any = None) -> list[SufficientSets]:
        """Find each row's sufficient sets for `decisions`, by default the forest's own."""
        decisions = self.predict(X) if decisions is None else decisions
        search = self._search(self.candidates_.tolist())
        return search.explain(np.asarray(X, dtype=float), map(self._agrees, decisions), self.level)

    def _search(self, candidates: Sequence[int]) -> Search:
        return Search(flatten(self.forest_), self.X_, self.space_.owner, candidates)

    def _agrees(self, decision: Any) -> np.ndarray:
        if self.classifies_:
            return self.targets_ == decision
        return (self.targets_ - decision) ** 2 <= self.targets_.var()


def fit_surrogate(request: Request) -> ACV:
    """Fit ACV to a model's decisions on its training rows."""
    problem, targets = request.problem, None
    if request.protocol.acv_targets == "labels":
        if problem.y_train is None:
            raise UsageError("ACV needs y_train when acv_targets is 'labels', as in the published protocol.")
        targets = problem.y_train
    surrogate = ACV(task="classification" if problem.is_classifier else "regression", random_state=request.seed)
    return surrogate.fit(problem.X_train, problem.decisions(problem.X_train), space=problem.space, targets=targets)


def acv(request: Request) -> Attribution:
    surrogate, decisions = fit_surrogate(request), request.problem.decisions(request.X)
    found = surrogate.explain(request.X, decisions)
    selected = np.array([np.isin(np.arange(row.n_features), row.minimal) for row in found])
    copied = surrogate.predict(request.X)
    if surrogate.classifies_:
        agreement = (copied == decisions).astype(float)
    else:  # each row's share of R², against the variance of the model's training predictions
        agreement = 1 - (copied - decisions) ** 2 / (request.problem.decisions(surrogate.X_).var() or 1)
    diagnostics = {"no_explanation": 1.0 - selected.any(axis=1), "surrogate_agreement": agreement}
    return Attribution(np.array([[row.importance for row in found]]), selected, diagnostics)
