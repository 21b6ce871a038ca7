"""The audit's two answers, each with its uncertainty."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xai_helpers.scoring.statistics import Interval, percentile_interval
from xai_helpers.seeds import stream
from xai_helpers.studies.naming import title

RESAMPLES = 1000
MARGIN = 0.02  # a smaller loss in balanced accuracy or R² is not worth a black box
DIRECT = ("ripper", "ga2m")


@dataclass(frozen=True, eq=False)
class Answer:
    headline: str
    detail: str
    table: pd.DataFrame  # a line per contestant, with `estimate, low, high`


def _listing(names: list[str]) -> str:
    titles = [title(name) for name in names]
    return " and ".join(filter(None, [", ".join(titles[:-1]), titles[-1]]))


class _Resampled:
    """Each contestant's score, and the same on resamples that all contestants share."""

    def __init__(self, scores: dict[str, np.ndarray], n_rows: int) -> None:
        self.scores, self.n_rows = scores, n_rows  # place 0 holds the score itself

    def interval(self, name: str, less: str | None = None, comparisons: int = 1) -> Interval:
        values = self.scores[name] - (self.scores[less] if less else 0)
        return percentile_interval(values[0], values[1:], self.n_rows, 1 - 0.05 / comparisons)

    def table(self, column: str) -> pd.DataFrame:
        lines = [(name, *self.interval(name)[:3]) for name in self.scores]
        return pd.DataFrame(lines, columns=[column, "estimate", "low", "high"])


def _resamples(n_rows: int, *names: object) -> np.ndarray:
    return np.vstack([np.arange(n_rows), stream("audit", *names).integers(n_rows, size=(RESAMPLES, n_rows))])


def which_explainer(scores: pd.DataFrame) -> Answer:
    """Rank by Kendall's tau, averaged over rows, truths and glass boxes. Rows are resampled within each box."""
    done = scores.groupby("explainer", sort=False)["status"].agg(lambda status: (status == "ok").all())
    names = done.index[done].tolist()
    rivals = [name for name in names if name not in ("random", "all_features")]
    if not rivals:
        empty = pd.DataFrame(columns=["explainer", "estimate", "low", "high"])
        return Answer("No answer", "No explainer ran on every glass box; the reasons are listed below.", empty)
    rows = scores.pivot_table(index=["model", "row"], columns="explainer", values="tau")[names]
    means = np.mean(
        [box.to_numpy()[_resamples(len(box), model)].mean(axis=1) for model, box in rows.groupby("model")], axis=0
    )
    found = _Resampled(dict(zip(names, means.T, strict=True)), len(rows))
    best = max(rivals, key=lambda name: found.scores[name][0])
    detail = (
        f"{title(best)} orders the features as the glass boxes do with a Kendall's τ of {found.interval(best)}, "
        "where 1 is perfect and 0 is chance."
    )
    # Against 0, the exact mean of a random order. The best was picked from several, so the intervals widen.
    if not found.interval(best, comparisons=len(rivals)).low > 0:
        return Answer("None beats chance", detail, found.table("explainer"))
    leads = {name: found.interval(best, name, max(len(rivals) - 1, 1)) for name in rivals if name != best}
    if leads:
        second = min(leads, key=lambda name: leads[name].estimate)
        detail += f" Its lead over {title(second)} is {leads[second]}."
    tied = [name for name, lead in leads.items() if not lead.low > 0]
    return Answer(f"A tie between {_listing([best, *tied])}" if tied else title(best), detail, found.table("explainer"))


def skill(target: np.ndarray, predictions: np.ndarray, rows: np.ndarray, classifies: bool) -> np.ndarray:
    """Balanced accuracy, or R², on each line of `rows`."""
    if not classifies:
        return 1 - ((predictions - target) ** 2)[rows].mean(axis=1) / np.maximum(target[rows].var(axis=1), 1e-12)
    right, labels = (predictions == target)[rows], target[rows]
    return np.mean([(right & (labels == c)).sum(axis=1) / (labels == c).sum(axis=1) for c in np.unique(target)], axis=0)


def need_black_box(target: np.ndarray, predictions: dict[str, np.ndarray], classifies: bool) -> Answer:
    """Compare the black box, named `teacher`, with the better directly learned model on the validation rows."""
    strata = [np.flatnonzero(target == c) for c in np.unique(target)] if classifies else [np.arange(len(target))]
    rows = np.hstack([stratum[_resamples(len(stratum), place)] for place, stratum in enumerate(strata)])
    found = _Resampled({name: skill(target, own, rows, classifies) for name, own in predictions.items()}, len(target))
    direct, measure = [name for name in DIRECT if name in predictions], "balanced accuracy" if classifies else "R²"
    if not direct or not {"teacher", "majority"} <= set(predictions):
        return Answer("No answer", "A model could not be fitted; the reasons are listed below.", found.table("method"))
    best = max(direct, key=lambda name: found.scores[name][0])
    gap = found.interval("teacher", best, len(direct))
    detail = (
        f"The black box has a {measure} of {found.interval('teacher'):.3f}, and {title(best)}, which can be read, "
        f"{found.interval(best):.3f}. The black box's lead is {gap:.3f}; one under {MARGIN} is taken not to matter."
    )
    if not any(found.interval(name, "majority", len(direct) + 1).low > 0 for name in ("teacher", *direct)):
        headline = "None beats chance"
    elif gap.high < MARGIN:
        headline = f"No: {title(best)} does as well"
    elif gap.low > 0 and gap.estimate >= MARGIN:
        headline = "Yes: the black box is ahead"
    else:
        headline = "A tie, as far as these rows can tell"
    return Answer(headline, detail, found.table("method"))
