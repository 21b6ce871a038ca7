"""Study one as a grid: which units it needs, and their scores as tidy tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from xai_helpers.data.table import Source
from xai_helpers.engine.runner import Runner
from xai_helpers.engine.unit import Failure, Tables, Unit, unit
from xai_helpers.explainers.registry import Explainer
from xai_helpers.models.problem import Attribution
from xai_helpers.models.registry import TRUTHS, GlassBox
from xai_helpers.protocol import Protocol
from xai_helpers.scoring.metrics import CUT, MEASURES, feature_set, scores_at_cut, scores_of_weights

NOT_APPLICABLE = "not applicable: it explains classifiers only"
CELL = ["protocol", "dataset", "task", "model", "explainer", "seed"]
DIAGNOSTICS = ("stability", "confidence", "n_features", "one_class", "no_explanation", "surrogate_agreement")


@dataclass(frozen=True)
class Box:
    """One glass box on one split of one data set."""

    source: Source
    model: GlassBox
    protocol: Protocol
    seed: int
    n_rows: int

    @property
    def labels(self) -> dict[str, Any]:
        names = {"protocol": self.protocol.name, "dataset": self.source.name, "task": self.source.task}
        return names | {"model": self.model.name, "seed": self.seed}

    @property
    def tuned(self) -> Unit:
        return unit("glass:glass_box", **self._arguments())

    def truth(self, name: str = "paper") -> Unit:
        return self.then("glass:truths", n_rows=self.n_rows, truth=TRUTHS[name])

    def explained(self, explainer: Explainer, n_repeats: int) -> Unit:
        more = {"n_rows": self.n_rows, "explainer": explainer, "n_repeats": n_repeats}
        return self.then("glass:attributions", *explainer.switches, **more)

    def then(self, work: str, *switches: str, **more: Any) -> Unit:
        """Return work on the tuned model, keyed by the switches that can change it and by no others."""
        return unit(work, **self._arguments("one_hot", *switches), tuned=self.tuned, **more)

    def _arguments(self, *switches: str) -> dict[str, Any]:
        protocol = self.protocol.only("scaling", *self.model.switches, *switches)
        return {"table": self.source, "model": self.model, "protocol": protocol, "seed": self.seed}


@dataclass(frozen=True)
class Grid:
    """Every explainer on every glass box. Asking for a table runs whatever is not stored yet."""

    runner: Runner
    sources: Sequence[Source]
    models: Sequence[GlassBox]
    explainers: Sequence[Explainer]
    protocols: Sequence[Protocol]
    seeds: Sequence[int]
    n_rows: int
    n_repeats: int
    cut: float = CUT

    def but(self, **changes: Any) -> "Grid":
        return replace(self, **changes)

    @property
    def boxes(self) -> list[Box]:
        return [
            Box(source, model, protocol, seed, min(self.n_rows, source.most_explained_rows or self.n_rows))
            for protocol, seed, source, model in product(self.protocols, self.seeds, self.sources, self.models)
            if source.task in model.tasks
        ]

    def cells(self) -> Iterator[tuple[Box, Explainer, Unit | None]]:
        for box, explainer in product(self.boxes, self.explainers):
            applies = box.source.task == "classification" or not explainer.classifiers_only
            yield box, explainer, box.explained(explainer, self.n_repeats) if applies else None

    def units(self, truths: Iterable[str] = ("paper",)) -> list[Unit]:
        explained = [work for _, _, work in self.cells() if work]
        return [*explained, *(box.truth(name) for box in self.boxes for name in truths)]

    def scores(self, truths: Sequence[str] = ("paper",), cuts: Sequence[float] = ()) -> pd.DataFrame:
        """One line per row, cell, truth and cut. A cell without a result has one line, whose `status` says why."""
        self.runner.run(self.units(truths), "Explaining")
        blocks, cuts = [], cuts or [self.cut]
        for (box, explainer, work), truth in product(self.cells(), truths):
            labels = box.labels | {"explainer": explainer.name, "truth": truth}
            found, true = self.runner[work] if work else None, self.runner[box.truth(truth)]
            if not isinstance(found, dict) or not isinstance(true, dict):
                reasons = (f"failed: {result.reason}" for result in (true, found) if isinstance(result, Failure))
                status = next(reasons, NOT_APPLICABLE)
                blocks += [labels | {"cut": cut, "status": status, "row": [np.nan]} for cut in cuts]
                continue
            rows = {name: true["rows"][name].to_numpy() for name in ("row", "confidence")}
            rows |= dict(zip(found["diagnostics"]["name"], found["diagnostics"]["values"], strict=True))
            sides, signed = (as_attribution(true), as_attribution(found)), explainer.signed and truth != "paper"
            rows |= scores_of_weights(*sides, signed) | {"n_features": len(true["features"])}
            blocks += [labels | {"cut": cut, "status": "ok"} | rows | scores_at_cut(*sides, cut) for cut in cuts]
        return _stacked(blocks, [*CELL, "truth", "cut", "status", "row", *MEASURES, *DIAGNOSTICS])

    def summaries(self, work: str | None = None, table: str = "summary") -> pd.DataFrame:
        """One table of each box's tuning, or of further `work` on it."""
        units = [box.then(work) if work else box.tuned for box in self.boxes]
        return self.runner.table([(box.labels, one) for box, one in zip(self.boxes, units, strict=True)], table)

    def explained_rows(self) -> pd.DataFrame:
        """Each explained row's target, prediction and confidence."""
        return self.runner.table([(box.labels, box.truth()) for box in self.boxes], "rows").drop(
            columns=["weights", "selected"]
        )

    def telling_row(self, box: Box) -> int:
        """The first row for which most explainers give some weight, as the one to work through."""
        results = [self.runner[work] for other, _, work in self.cells() if other == box and work]
        speaks = [as_attribution(tables).weights.any(axis=1) for tables in results if isinstance(tables, dict)]
        return int(np.sum(speaks, axis=0).argmax())

    def weights(self, box: Box, row: int, truth: str = "paper") -> pd.DataFrame:
        """One row's truth and explanations, as `source, feature, weight, selected`."""
        units = {"truth": box.truth(truth)} | {e.name: work for other, e, work in self.cells() if other == box and work}
        self.runner.run(units.values(), "Explaining")
        names, lines = self.runner.result(units["truth"])["features"]["feature"], []
        for source, work in units.items():
            if isinstance(tables := self.runner[work], dict):
                found = as_attribution(tables)
                own = {"weight": found.weights[row], "selected": feature_set(found, self.cut)[row]}
                lines.append(pd.DataFrame({"source": source, "feature": names, **own}))
        return pd.concat(lines, ignore_index=True)


def as_attribution(tables: Tables) -> Attribution:
    selected = np.stack(tables["rows"]["selected"].to_numpy())
    return Attribution(np.stack(tables["rows"]["weights"].to_numpy())[None], selected if selected.size else None)


def _stacked(blocks: list[dict[str, Any]], first: list[str]) -> pd.DataFrame:
    """Faster than a frame per block. A block's single values are repeated, and its missing columns are NaN."""
    names = dict.fromkeys([*first, *(name for block in blocks for name in block)])
    sizes = [len(block["row"]) for block in blocks]

    def column(name: str) -> Any:
        if isinstance(blocks[0].get(name), str):
            return pd.array([block[name] for block in blocks], dtype="str").repeat(sizes)
        return np.concatenate([np.broadcast_to(b.get(name, np.nan), n) for b, n in zip(blocks, sizes, strict=True)])

    return pd.DataFrame({name: column(name) for name in names}, copy=False)


def cell_means(scores: pd.DataFrame) -> pd.DataFrame:
    """Average a grid's scores over rows."""
    cells = scores.groupby([*CELL, "truth", "cut", "status"], sort=False)
    return cells.mean().drop(columns="row").assign(rows=cells["row"].count()).reset_index()
