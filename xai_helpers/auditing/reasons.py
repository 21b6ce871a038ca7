"""The explained rows: their true reasons, and where an explainer departs from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from xai_helpers.auditing.rows import Rows
from xai_helpers.errors import UsageError
from xai_helpers.explainers.registry import CONTROLS
from xai_helpers.scoring.reasons import support, top
from xai_helpers.studies.black_boxes import BlackBoxGrid

SHOWN_FEATURES, WORST_ROWS = 7, 3


@dataclass(frozen=True, eq=False)
class Reasons:
    """`labels` names each of the model's classes. Methods count the explained rows from 0."""

    grid: BlackBoxGrid
    rows: Rows
    labels: list[str]

    @cached_property
    def exact(self) -> pd.DataFrame:
        return self.grid.runner.result(self.grid.answers[0][1])["rows"]

    @cached_property
    def features(self) -> np.ndarray:
        return self.grid.table("features")["feature"].to_numpy(dtype=object)

    @cached_property
    def places(self) -> np.ndarray:
        return self.rows.places.validation[self.exact["place"].to_numpy()]

    @property
    def numbers(self) -> np.ndarray:
        """Each explained row's number in the audited table."""
        return self.rows.numbers[self.places]

    @cached_property
    def values(self) -> np.ndarray:
        """The cells as text, shape (rows, features)."""
        names = {str(header): name for name, header in self.rows.data.headers.items()}
        cells = self.rows.raw.iloc[self.places].reindex(columns=[names.get(one, one) for one in self.features])
        return cells.astype(object).map(_text).to_numpy()

    @cached_property
    def decisions(self) -> list[str]:
        found = self.exact["decision"]
        return [self.labels[int(one)] if self.labels else f"{one:.6g}" for one in found]

    @cached_property
    def weights(self) -> dict[str, np.ndarray]:
        """Of the exact answers and of each explainer, shape (rows, features)."""
        groups = self.grid.weights().groupby("source", sort=False)["weight"]
        return {str(name): own.to_numpy().reshape(len(self.exact), -1) for name, own in groups}

    def support(self, source: str) -> np.ndarray:
        is_signed = next((one.signed for one in self.grid.explainers if one.name == source), True)
        return support(self.weights[source], self.exact["toward"].to_numpy(), signed=is_signed)

    def table(self) -> pd.DataFrame:
        """A line per row and feature, from the strongest reason for the row's decision down."""
        true, width = self.support("exact_shapley"), len(self.features)
        each_row = {"row": self.numbers, "decision": self.decisions, "output": self.exact["output"]}
        columns = {name: np.repeat(np.asarray(values), width) for name, values in each_row.items()}
        columns |= {
            "rank": pd.DataFrame(true).rank(axis=1, method="min", ascending=False).to_numpy(dtype=int).ravel(),
            "feature": np.tile(self.features, len(true)),
            "value": self.values.ravel(),
            "shapley": self.weights["exact_shapley"].ravel(),
            "standard_error": np.concatenate(self.exact["errors"].to_numpy()),
            "replacement": self.weights["exact_replacement"].ravel(),
            "uncertain": np.repeat(self.exact["uncertain"].to_numpy(), width),
        }
        return pd.DataFrame(columns).sort_values(["row", "rank"], ignore_index=True)

    def worst(self, scores: pd.DataFrame, explainer: str | None) -> pd.DataFrame:
        """The rows on which an explainer shares fewest reasons with the truth, indexed by their count."""
        wrong = scores[(scores["explainer"] == explainer) & (scores["drove"] == 0)]
        rows = wrong.sort_values(["shared_reasons", "tau"])["row"].astype(int).head(WORST_ROWS).tolist()
        lines = [
            (self.numbers[row], self.decisions[row], self._listed("exact_shapley", row), self._listed(explainer, row))
            for row in rows
            if explainer
        ]
        return pd.DataFrame(lines, rows, ["row", "prediction", "true_reasons", "its_reasons"])

    def _listed(self, source: str, row: int) -> str:
        own = self.support(source)[row]
        named = [place for place in np.argsort(-own, kind="stable") if top(own, self.grid.top_k)[place]]
        words = [
            f"{self.features[one]} = {self.values[row, one]}" + (" (against)" if own[one] < 0 else "") for one in named
        ]
        return "; ".join(
            words if len(words) == self.grid.top_k else [*words, "the rest are tied" if words else "all are tied"]
        )

    def beside(self, row: int) -> pd.DataFrame:
        """A row's true Shapley values and each explainer's weights, for its main features."""
        if not 0 <= row < len(self.exact):
            raise UsageError(f"The explained rows are counted from 0 to {len(self.exact) - 1}; there is no {row}.")
        sources = [name for name in self.weights if name not in (*CONTROLS, "exact_replacement")]
        is_top = {name: top(self.support(name)[row], self.grid.top_k) for name in sources}
        size = np.abs(self.weights["exact_shapley"][row])
        chosen = np.lexsort((-size, -np.sum(list(is_top.values()), axis=0), ~is_top["exact_shapley"]))
        main = sorted(chosen[: max(SHOWN_FEATURES, self.grid.top_k)], key=lambda place: -size[place])
        lines = [
            {
                "feature": self.features[place],
                "name": f"{self.features[place]}: {self.values[row, place]}",
                "source": "truth" if name == "exact_shapley" else name,
                "weight": self.weights[name][row, place],
                "selected": is_top[name][place],
            }
            for name in sources
            for place in main
        ]
        return pd.DataFrame(lines)


def _text(cell: object) -> str:
    if pd.isna(cell):
        return "(missing)"
    return f"{cell:.10g}" if isinstance(cell, float) else str(cell)
