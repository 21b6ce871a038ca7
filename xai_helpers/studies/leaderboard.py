"""Ranks of explainers over data sets, after Demšar (2006)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from xai_helpers.studies.black_boxes import QUESTIONS
from xai_helpers.studies.fidelity import COSTS

LEVEL = 0.05
TIE = 6  # scores that agree to so many decimals


def dataset_scores(cells: pd.DataFrame, question: str) -> pd.DataFrame:
    """Return (data sets, explainers): the mean over black boxes.

    Where an explainer failed or does not apply it gets the worst score, so that it gains nothing by that. A black box
    for which nobody has a score, because the truth is too uncertain, is left out for all.
    """
    scores = cells.pivot(index=["dataset", "model"], columns="explainer", values=question).dropna(how="all")
    worst = min(0, scores.min(axis=None)) if len(scores) else 0
    means = scores.fillna(worst).groupby("dataset", sort=False).mean()
    return means[[name for name in cells["explainer"].unique() if name != "perfect"]].round(TIE)


def critical_difference(n_explainers: int, n_datasets: int) -> float:
    """Nemenyi's test: two mean ranks that lie further apart than this differ at 5%, with all pairs compared."""
    if n_explainers < 2 or not n_datasets:
        return np.nan
    quantile = stats.studentized_range.ppf(1 - LEVEL, n_explainers, np.inf) / np.sqrt(2)
    return float(quantile * np.sqrt(n_explainers * (n_explainers + 1) / (6 * n_datasets)))


def ranks(cells: pd.DataFrame, questions: Sequence[str] = QUESTIONS) -> pd.DataFrame:
    """Return a line per question and explainer, the best first. `cells` are a black-box grid's means per model.

    `covered` is the share of black boxes on which the explainer ran. Costs are medians over those.
    """
    explainers, tables = cells.groupby("explainer", sort=False), []
    about = explainers[list(COSTS)].median().assign(covered=explainers["status"].agg(lambda own: (own == "ok").mean()))
    for question in questions:
        scores = dataset_scores(cells, question)
        table = pd.DataFrame({"mean_rank": scores.rank(axis=1, ascending=False).mean(), "score": scores.mean()})
        can_be_tested = scores.shape[1] > 2 and len(scores) > 1 and scores.nunique(axis=1).max() > 1
        tests = {
            "datasets": len(scores),
            "critical_difference": critical_difference(scores.shape[1], len(scores)),
            "p": stats.friedmanchisquare(*scores.to_numpy().T).pvalue if can_be_tested else np.nan,
        }
        table = table.join(about).assign(**tests).sort_values("mean_rank", kind="stable")
        tables.append(table.rename_axis("explainer").reset_index().assign(question=question))
    board = pd.concat(tables, ignore_index=True)
    return board[["question", *board.columns.drop("question")]]


def duels(cells: pd.DataFrame, explainer: str, questions: Sequence[str] = QUESTIONS) -> pd.DataFrame:
    """Count the data sets on which `explainer` wins, ties and loses against each rival."""
    lines = []
    for question in questions:
        scores = dataset_scores(cells, question)
        for rival in scores.columns.drop(explainer):
            lead = scores[explainer] - scores[rival]
            lines.append((question, rival, (lead > 0).sum(), (lead == 0).sum(), (lead < 0).sum()))
    return pd.DataFrame(lines, columns=["question", "explainer", "wins", "ties", "losses"])
