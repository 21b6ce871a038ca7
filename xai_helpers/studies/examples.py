"""One glass box of a grid, fitted here and now, for a reader to look inside."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xai_helpers.explainers.acv.weights import fit_surrogate
from xai_helpers.explainers.linda.network import local_networks
from xai_helpers.explainers.request import Request
from xai_helpers.studies.fidelity import Box, Grid
from xai_helpers.studies.glass_boxes import Case, fitted_case
from xai_helpers.surrogates.rules import Rule
from xai_helpers.truths.tree_paths import paths

SHOWN_DEPTH = 3  # away from the marked path


@dataclass(frozen=True, eq=False)
class Example:
    """The same model, rows and random streams as the grid's."""

    box: Box
    case: Case
    n_repeats: int

    def request(self, explainer: str) -> Request:
        sizes = {"n_rows": self.box.n_rows, "n_repeats": self.n_repeats}
        return self.case.request(self.box.protocol, names=(self.box.model.base, explainer), **sizes)

    @property
    def X(self) -> np.ndarray:
        """The explained rows, as the model takes them."""
        return self.case.X_test[self.case.chosen(self.box.n_rows)]

    @property
    def features(self) -> list[str]:
        return self.case.space.names

    def row(self, row: int) -> pd.Series:
        """Return an explained row as text, in the table's own units."""
        encoder = self.case.encoder
        values = encoder.frame(encoder.space_.to_codes(encoder.unscale(self.X[[row]]))).iloc[0]
        return values.map(lambda v: "(missing)" if pd.isna(v) else f"{v:.6g}" if isinstance(v, float) else str(v))

    def tree_outline(self, row: int) -> pd.DataFrame:
        """Return the top of the tree and the row's whole path, for `plots.tree`."""
        tree, encoder, lines = self.case.model.tree_, self.case.encoder, []
        path = paths(self.case, self.X[[row]])[0].tolist()

        def visit(node: int, parent: int, depth: int, branch: str) -> None:
            is_leaf = tree.children_left[node] < 0
            opened = not is_leaf and (depth < SHOWN_DEPTH or node in path)
            if opened:
                own_units = encoder.unscale(np.full((1, self.X.shape[1]), tree.threshold[node]))[0, tree.feature[node]]
                name = (
                    f"{Rule(((tree.feature[node], float(f'{own_units:.4g}'), np.inf),), 0).describe(encoder.space_)}?"
                )
            else:
                name = f"predict {self._outcome(tree.value[node, 0])}" if is_leaf else "further splits"
            lines.append((node, parent, depth, branch, f"{name} ({tree.n_node_samples[node]:,} rows)", node in path))
            if opened:
                visit(tree.children_right[node], node, depth + 1, "yes")
                visit(tree.children_left[node], node, depth + 1, "no")

        visit(0, -1, 0, "")
        return pd.DataFrame(lines, columns=["node", "parent", "depth", "branch", "name", "on_path"])

    def _outcome(self, value: np.ndarray) -> str:
        return self.case.table.classes[value.argmax()] if self.case.table.classes else f"{value[0]:.4g}"

    def networks(self) -> list[Any]:
        """Return LINDA-BN's first `LocalNetwork` for each explained row."""
        return [repeats[0] for repeats in local_networks(self.request("linda_bn"))]

    def acv(self) -> Any:
        """Return ACV, fitted to the model's decisions."""
        return fit_surrogate(self.request("acv"))


def worked_example(grid: Grid, box: Box) -> Example:
    case = fitted_case(box.source.load(), box.model, box.protocol, box.seed, grid.runner.result(box.tuned))
    return Example(box, case, grid.n_repeats)


def arcs(network: Any, marked: str) -> pd.DataFrame:
    """Return a pgmpy network's arcs for `plots.network`, with the node `marked` in it even if it has none."""
    lines = [("", marked), *network.edges]
    return pd.DataFrame(lines, columns=["tail", "head"]).assign(marked=lambda table: table["head"] == marked)
