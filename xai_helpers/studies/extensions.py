"""The experiments that go past the papers, as tidy tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from xai_helpers.data.synthetic import FACTORS, synthetic_source
from xai_helpers.data.table import Source
from xai_helpers.engine.runner import Runner
from xai_helpers.engine.unit import Unit, unit
from xai_helpers.parts import Part
from xai_helpers.scoring.metrics import f1_above_chance, kendall_tau, matched_overlap, set_scores, top_set
from xai_helpers.studies.fidelity import NOT_APPLICABLE, Grid, cell_means
from xai_helpers.studies.imitation import Labelled, scored


def synthetic_scores(grid: Grid, levels: Sequence[float], truths: Sequence[str]) -> pd.DataFrame:
    """Run `grid` on made-up tables in which one factor at a time rises from 0, with a new table per seed."""
    grids = {
        (factor, level, seed): grid.but(sources=[synthetic_source(seed, factor, level)], seeds=[seed])
        for factor, level, seed in product(FACTORS, levels, grid.seeds)
    }
    grid.runner.run([work for one in grids.values() for work in one.units(truths)], "Explaining made-up data")
    means = [cell_means(one.scores(truths)).assign(factor=f, level=level) for (f, level, _), one in grids.items()]
    return pd.concat(means, ignore_index=True)


def removal_curves(grid: Grid, black_boxes: Sequence[Part]) -> pd.DataFrame:
    """Deletion and insertion curves of the grid's explainers on black boxes, under its first protocol and seed."""
    units, skipped = [], []
    for source, black_box, explainer in product(grid.sources, black_boxes, grid.explainers):
        labels = {"dataset": source.name, "task": source.task, "black_box": black_box.name, "explainer": explainer.name}
        if explainer.classifiers_only and source.task != "classification":
            skipped.append(labels | {"status": NOT_APPLICABLE})
            continue
        protocol = grid.protocols[0].only("scaling", "one_hot", *explainer.switches)
        given = {"protocol": protocol, "seed": grid.seeds[0], "n_rows": grid.n_rows, "explainer": explainer}
        units.append((labels, unit("transfer:removal", table=source, black_box=black_box, **given)))
    return pd.concat(
        [grid.runner.table(units, "curves", "Explaining black boxes"), pd.DataFrame(skipped)], ignore_index=True
    )


@dataclass(frozen=True)
class Classroom:
    """Learners taught by true labels or by black boxes, on the same rows."""

    runner: Runner
    sources: Sequence[Source]
    black_boxes: Sequence[Part]
    learners: Sequence[Part]
    labels: Sequence[str]
    seeds: Sequence[int]
    most_rows: int

    def _teachers(self, **more: int) -> list[Labelled]:
        return [
            (
                {"dataset": source.name, "seed": seed, "black_box": box.name},
                unit("imitation:black_box", table=source, black_box=box, seed=seed, most_rows=self.most_rows, **more),
            )
            for source, seed, box in product(self.sources, self.seeds, self.black_boxes)
        ]

    def _students(self, teacher: Labelled) -> list[Labelled]:
        names, work = teacher

        def student(learner: Part, labels: str) -> Unit:
            given: dict[str, Any] = dict(work.arguments) | ({"black_box": None} if labels == "true" else {})
            return unit("distillation:student", **given, learner=learner, labels=labels)

        pairs = product(self.learners, self.labels)
        return [(names | {"learner": one.name, "labels": labels}, student(one, labels)) for one, labels in pairs]

    def scores(self) -> pd.DataFrame:
        """One line per data set, split, black box, learner, kind of labels and size."""
        students = [student for teacher in self._teachers() for student in self._students(teacher)]
        teachers = self.runner.table(self._teachers(), "summary", "Fitting black boxes")
        return scored(self.runner.table(students, "variants", "Teaching"), teachers, ["dataset", "seed", "black_box"])

    def yardstick(self) -> pd.DataFrame:
        """The same scores for each black box's twin, trained on the same rows with another seed."""
        twins = self.runner.table(self._teachers(draw=1), "summary", "Fitting twins").drop(
            columns="target", errors="ignore"
        )
        return scored(twins, self.runner.table(self._teachers(), "summary"), ["dataset", "seed", "black_box"])

    def reasons(self) -> pd.DataFrame:
        """`scores`, with study one's metrics for each student's reasons against a hidden glass box's."""
        scores, lines = self.scores().query("chosen"), []
        for teacher in self._teachers():
            for names, work in self._students(teacher):
                results = self.runner[teacher[1]], self.runner[work]
                sides = [np.stack(r["reasons"]["weights"].to_numpy()) for r in results if isinstance(r, dict)]
                lines.append(names | (reason_scores(*sides) if len(sides) == 2 else {}))
        keys = ["dataset", "seed", "black_box", "learner", "labels"]
        found = pd.DataFrame(lines, columns=[*keys, "f1", "f1_above_chance", "matched", "tau"])
        return scores.merge(found.astype(dict.fromkeys(found.columns.drop(keys), float)), on=keys)


def reason_scores(true: np.ndarray, found: np.ndarray) -> dict[str, float]:
    """Study one's scores for two tables of unsigned weights. A surrogate that uses no feature names none."""
    wanted, named = top_set(true), top_set(found) & (found > 0)
    return {
        "f1": set_scores(wanted, named)["f1"].mean(),
        "f1_above_chance": f1_above_chance(wanted, named).mean(),
        "matched": matched_overlap(wanted, found).mean(),
        "tau": kendall_tau(true, found).mean(),
    }
