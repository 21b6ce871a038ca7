"""A fitted model with its training data, and the one result type of truths and explainers."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from xai_helpers.data.features import FeatureSpace


@dataclass(frozen=True, eq=False)
class Problem:
    """What there is to explain. `X_train` is encoded, shape (rows, columns)."""

    model: Any
    X_train: np.ndarray
    space: FeatureSpace
    y_train: np.ndarray | None = None

    @property
    def is_classifier(self) -> bool:
        return hasattr(self.model, "classes_")

    @cached_property
    def train_codes(self) -> np.ndarray:
        return self.space.to_codes(self.X_train)

    def outputs(self, X: np.ndarray) -> np.ndarray:
        """Return class probabilities (rows, classes), or predictions (rows, 1)."""
        return self.model.predict_proba(X) if self.is_classifier else self.model.predict(X).reshape(-1, 1)

    def coded_outputs(self, codes: np.ndarray) -> np.ndarray:
        """Return `outputs` for rows given as (rows, features)."""
        return self.outputs(self.space.from_codes(codes))

    def decisions(self, X: np.ndarray) -> np.ndarray:
        """Return the position of the predicted class, or the predicted number."""
        outputs = self.outputs(X)
        return outputs.argmax(axis=1) if self.is_classifier else outputs[:, 0]

    def explained_output(self, X: np.ndarray) -> np.ndarray:
        """Return the column of `outputs` that signs refer to: of two classes the second, else the predicted."""
        outputs = self.outputs(X)
        return np.ones(len(X), dtype=int) if outputs.shape[1] == 2 else outputs.argmax(axis=1)

    def marginal(self, feature: int) -> tuple[np.ndarray, np.ndarray]:
        """Return a feature's distinct training codes, and the share of rows that has each."""
        values, counts = np.unique(self.train_codes[:, feature], return_counts=True)
        return values, counts / counts.sum()


@dataclass(frozen=True, eq=False)
class Attribution:
    """Signed weights of shape (repeats, rows, features); a method without randomness has one repeat.

    `selected`, shape (rows, features), is given by methods that name a set themselves.
    `diagnostics` holds further numbers, one per row.
    """

    repeats: np.ndarray
    selected: np.ndarray | None = None
    diagnostics: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def weights(self) -> np.ndarray:
        """The mean over repeats, shape (rows, features)."""
        return self.repeats.mean(axis=0)
