"""`audit`: which explainer can I trust on this table, and do I need a black box at all?"""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xai_helpers.auditing.answers import Answer, need_black_box, which_explainer
from xai_helpers.data.catalogue import load_dataset
from xai_helpers.data.own.reading import Options, OwnData, prepare
from xai_helpers.data.table import Source
from xai_helpers.engine.runner import Runner
from xai_helpers.errors import check_count
from xai_helpers.explainers.registry import CONTROLS, EXPLAINER, PAPER_EXPLAINERS, Explainer
from xai_helpers.methods.protocol import PROTOCOLS
from xai_helpers.models.catalogue import BLACK_BOXES, GLASS_BOXES, PAPER_MODELS
from xai_helpers.scoring.metrics import SCORES
from xai_helpers.seeds import sample_rows
from xai_helpers.studies.design import Design
from xai_helpers.studies.fidelity import Grid, cell_means
from xai_helpers.studies.parameters import check_folder, check_jobs
from xai_helpers.studies.surrogates import SurrogateGrid

METHODS = ("ripper", "glocalx", "ga2m", "maple", "majority")
TRUTHS = ("paper", "contribution")
EXPLAINED_ROWS, QUICK_ROWS, REPEATS = 40, 6, 3
MOST_GLASS_BOX_ROWS = 4000
MOST_LEARNING_ROWS = 8000
LOCAL_RULES = 150
ALPHAS = (2, 5, 10, 25)
RULES_NEED_CLASSES = "not applicable: rules predict classes, and the target is a number"


def audit(
    data: pd.DataFrame | str | Path,
    target: str,
    *,
    out: str | Path | None = None,
    black_box: Any = None,
    explainers: Iterable[str | Callable[..., Any]] | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    **options: Any,
) -> "Audit":
    """Run both studies on one table.

    Parameters
    ----------
    data, target
        A DataFrame or the path of a file, and the column to predict.
    out
        A folder for `report.html` and `scores.csv`. Without it nothing is written; see `Audit.save`.
    black_box
        Any fitted object whose `predict` takes the table without its target. By default a random forest.
    explainers
        Names, `module:function` addresses or functions. By default the paper's four and the two controls.
    options
        `task, categorical, drop, missing, decimal, date_order, encoding, separator, sheet`.
    """
    chosen = EXPLAINER.captured([*PAPER_EXPLAINERS, *CONTROLS] if explainers is None else explainers)
    folder, runner = check_folder("out", out) if out else None, Runner(n_jobs=check_jobs("n_jobs", n_jobs))
    found = Audit(prepare(data, target, Options.of(options)), runner, chosen, check_count("seed", seed, 0), black_box)
    _ = found.black_box_answer, found.explainer_answer
    if folder:
        found.save(folder)
    return found


def audit_of(design: Design) -> "Audit":
    """Return the audit that a notebook's parameters describe; without a file, that of an example."""
    if design.file is None:
        heart = load_dataset("heart")
        data, target = heart.X.assign(disease=np.array(heart.classes)[heart.y]), "disease"
    else:
        data, target = Path(design.file).expanduser(), design.target
    own = prepare(data, target, Options.of(dict(design.options)))
    n_rows = design.n_rows or (EXPLAINED_ROWS if design.profile == "full" else QUICK_ROWS)
    return Audit(
        own, design.runner, design.explainers, design.seed, None, n_rows, design.given.get("n_repeats") or REPEATS
    )


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The results, each computed when first asked for."""

    data: OwnData
    runner: Runner
    explainers: list[Explainer]
    seed: int = 0
    black_box: Any = None
    n_rows: int = EXPLAINED_ROWS
    n_repeats: int = REPEATS

    def __repr__(self) -> str:
        answers = {"Which explainer?": self.explainer_answer, "A black box?": self.black_box_answer}
        return "\n".join(f"{question} {answer.headline}. {answer.detail}" for question, answer in answers.items())

    @cached_property
    def grid(self) -> Grid:
        table = self.data.table
        groups = pd.Series(table.y).groupby(table.y if table.classes else table.y * 0).indices.values()
        rows = [
            row for own in groups for row in own[sample_rows(len(own), MOST_GLASS_BOX_ROWS // len(groups), self.seed)]
        ]
        models, source = (
            [GLASS_BOXES[name] for name in PAPER_MODELS],
            Source.of(table.take(pd.Index(rows).sort_values())),
        )
        return Grid(
            self.runner,
            [source],
            models,
            self.explainers,
            [PROTOCOLS["revised"]],
            [self.seed],
            self.n_rows,
            self.n_repeats,
        )

    @cached_property
    def contest(self) -> SurrogateGrid:
        source, explained = Source.of(self.data.table), (LOCAL_RULES, LOCAL_RULES)
        contest = SurrogateGrid(
            self.runner, [source], BLACK_BOXES["forest"], [self.seed], explained, ALPHAS, True, MOST_LEARNING_ROWS
        )
        if self.black_box is None:
            return contest
        from xai_helpers.auditing.own_model import OwnBlackBox, OwnModel

        own = OwnBlackBox("own", "Your model", uuid.uuid4().hex, OwnModel(self.black_box, self.data))
        return replace(contest, black_box=own, runner=Runner(use_cache=False))  # the model may not survive pickling

    @property
    def methods(self) -> list[str]:
        return [name for name in METHODS if self.data.table.classes or name not in ("ripper", "glocalx")]

    @cached_property
    def warnings(self) -> list[str]:
        from xai_helpers.auditing.checks import table_warnings

        return [*self.data.warnings, *table_warnings(self.data.table)]

    @cached_property
    def row_scores(self) -> pd.DataFrame:
        return self.grid.scores(TRUTHS)

    @cached_property
    def explainer_answer(self) -> Answer:
        return which_explainer(self.row_scores)

    @cached_property
    def black_box_answer(self) -> Answer:
        variants = self.contest.table("variants", self.methods).query("status == 'ok' and chosen == True")
        teacher = self.contest.runner.result(self.contest.teacher(*self.contest.splits[0]))["summary"].iloc[0]
        predictions = {"teacher": teacher["predictions"]} | dict(
            zip(variants["method"], variants["predictions"], strict=True)
        )
        return need_black_box(teacher["target"], predictions, bool(self.data.table.classes))

    @cached_property
    def explainer_scores(self) -> pd.DataFrame:
        return cell_means(self.row_scores)[["model", "truth", "explainer", *SCORES, "status"]]

    @cached_property
    def imitator_scores(self) -> pd.DataFrame:
        scores = self.contest.scores(self.methods).query("chosen").set_index("method").reindex(list(METHODS))
        scores = scores.fillna({"status": RULES_NEED_CLASSES}).reset_index(names="method")
        return scores[["method", "accuracy", "fidelity", "kappa", "n_rules", "status"]].astype({"n_rules": "Int64"})

    @property
    def scores(self) -> pd.DataFrame:
        """What `scores.csv` holds: a line per glass box, truth and explainer, then one per imitator."""
        parts = self.explainer_scores.assign(question="explainer"), self.imitator_scores.assign(question="black_box")
        both = pd.concat(parts, ignore_index=True)
        names = ["question", "model", "truth", "explainer", "method"]
        return both[[*names, *both.columns.drop([*names, "status"]), "status"]]

    @property
    def left_out(self) -> pd.DataFrame:
        """The methods without a result, each with the reason."""
        lines = self.scores.query("status != 'ok'")
        return pd.DataFrame(
            {"method": lines["explainer"].fillna(lines["method"]), "reason": lines["status"]}
        ).drop_duplicates()

    def learned(self, table: str, method: str) -> pd.DataFrame:
        """A method's `rules`, `shapes` or `importance`; empty if it has no result."""
        if method not in self.methods:
            return pd.DataFrame()
        return (
            self.contest.table(table, [method])
            .query("status == 'ok'")
            .drop(columns=["dataset", "seed", "method", "status"])
        )

    @property
    def main_shapes(self) -> pd.DataFrame:
        """The shape functions of the GA²M's six most important features."""
        if (shapes := self.learned("shapes", "ga2m")).empty:
            return shapes
        main = self.learned("importance", "ga2m").nlargest(6, "importance")[["feature"]]
        return main.merge(shapes)

    def explained_row(self, row: int) -> pd.DataFrame:
        """A row's own contributions in the tree, and each explainer's weights, for its main features."""
        from xai_helpers.studies.examples import worked_example

        box = self.grid.boxes[0]
        weights = self.grid.weights(box, row, "contribution").query("source not in @CONTROLS")
        size = weights["weight"].abs() / weights["weight"].abs().groupby(weights["source"]).transform("max")
        values = worked_example(self.grid, box).row(row)
        weights["name"] = [f"{feature}: {values[feature]}" for feature in weights["feature"]]
        main = size.groupby(weights["feature"]).sum().nlargest(7).index
        return (
            pd.DataFrame({"feature": main})
            .merge(weights)
            .sort_values("source", key=lambda s: s != "truth", kind="stable")
        )

    @property
    def local_rules(self) -> list[str]:
        """LORE's rule and counterfactuals for a few of the black box's predictions."""
        if "glocalx" not in self.methods:
            return []
        return [text for text in self.contest.local_table().get("text", ()) if isinstance(text, str) and text]

    def save(self, folder: str | Path) -> Path:
        """Write `report.html` and `scores.csv`, and return the report's path."""
        from xai_helpers.auditing.report import write_report

        return write_report(self, check_folder("out", folder))
