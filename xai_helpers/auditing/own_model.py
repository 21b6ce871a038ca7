"""A user's fitted model as the black box."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score

from xai_helpers.data.encoding import Encoder
from xai_helpers.data.own.files import key
from xai_helpers.data.own.reading import OwnData
from xai_helpers.errors import UsageError
from xai_helpers.parts import Part


class OwnModel:
    """Takes the audit's tidied rows, and gives the model rows as it knows them.

    A real row is handed over as it came. In a made-up row each cell is one that the table holds for that
    tidied value, and the columns that the audit left out keep their first row's values.
    """

    is_users_own = True

    def __init__(self, model: Any, data: OwnData) -> None:
        if not hasattr(model, "predict"):
            raise UsageError(f"The black box must have a predict method, and {type(model).__name__} has none.")
        self.model, self.table = model, data.table
        raw = data.raw.rename(columns=data.headers)
        targets = raw.pop(data.headers[data.table.target])
        wanted = list(getattr(model, "feature_names_in_", ()))
        self.raw, self.headers = raw[wanted] if wanted and set(wanted) <= set(raw) else raw, data.headers
        self.encoder = Encoder().fit(data.table.X)
        self.codes = self.encoder.codes(data.table.X)
        self.real_rows = pd.Series(np.arange(len(raw)), _hashes(data.table.X)).groupby(level=0).first()
        if data.table.classes:
            self.classes_ = np.arange(len(data.table.classes))
            self.positions = dict(zip(map(_label_key, targets), data.table.y.tolist(), strict=True))
        self._try()

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        predicted = np.ravel(self.model.predict(self._as_given(X)))
        return self._positions(predicted) if self.table.classes else predicted.astype(float)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        one_hot = np.eye(len(self.classes_))
        if not (hasattr(self.model, "predict_proba") and hasattr(self.model, "classes_")):
            return one_hot[self.predict(X)]
        return np.asarray(self.model.predict_proba(self._as_given(X))) @ one_hot[self._positions(self.model.classes_)]

    def score(self, X: pd.DataFrame, y: np.ndarray) -> float:
        return float((accuracy_score if self.table.classes else r2_score)(y, self.predict(X)))

    def _try(self) -> None:
        try:
            self.predict(self.table.X.head(20))
        except UsageError:
            raise
        except Exception as error:
            raise UsageError(
                f"The black box cannot predict the table's rows ({type(error).__name__}: {error}). "
                "Pass a fitted model that takes the table without its target, such as a Pipeline."
            ) from error

    def _positions(self, labels: Any) -> np.ndarray:
        which, distinct = pd.factorize(np.asarray(labels))
        if unknown := [label for label in distinct if _label_key(label) not in self.positions]:
            raise UsageError(
                f"The black box predicts {str(unknown[0])!r}, which is not among the target's classes "
                f"({', '.join(self.table.classes)}). Let it predict the target's own values, or pass task='regression'."
            )
        return np.array([self.positions[_label_key(label)] for label in distinct])[which]

    def _as_given(self, X: pd.DataFrame) -> pd.DataFrame:
        real = self.real_rows.reindex(_hashes(X)).to_numpy()
        donors = dict.fromkeys(self.raw, np.nan_to_num(real).astype(int))
        for name, wanted, held in zip(X, self.encoder.codes(X).T, self.codes.T, strict=True):
            order = np.argsort(held, kind="stable")
            nearest = order[np.searchsorted(held[order], wanted).clip(max=len(order) - 1)]
            donors[self.headers[name]] = np.where(np.isnan(real), nearest, real).astype(int)
        return pd.DataFrame({name: self.raw[name].iloc[donors[name]].reset_index(drop=True) for name in self.raw})


def _hashes(X: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(X, index=False).to_numpy()


def _label_key(label: object) -> str:
    return key(label).removesuffix(".0")


@dataclass(frozen=True)
class OwnBlackBox(Part):
    """Its `target` is new for every audit, so that no stored result is taken for another model's."""

    model: Any = field(default=None, compare=False)

    @property
    def identity(self) -> str:
        return self.target

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self.model
