"""The tables that claims are tested on."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xai_helpers.data.catalogue import CATALOGUE
from xai_helpers.data.published import published
from xai_helpers.explainers.registry import CONTROLS  # noqa: F401 - a query names it
from xai_helpers.studies.fidelity import Grid, cell_means
from xai_helpers.studies.surrogates import SurrogateGrid

CUTS = tuple(np.arange(1, 11) / 20)


@dataclass(frozen=True)
class Evidence:
    """One view of the results. A table or column that it lacks gives no values, and so no verdict."""

    cells: pd.DataFrame = field(default_factory=pd.DataFrame)  # study one, per data set, model and explainer
    cuts: pd.DataFrame = field(default_factory=pd.DataFrame)  # whether the lowest is the best, where it matters
    imitators: pd.DataFrame = field(default_factory=pd.DataFrame)  # study two, per data set, split and method
    alphas: pd.DataFrame = field(default_factory=pd.DataFrame)
    ranks: pd.DataFrame = field(default_factory=pd.DataFrame)  # of features, by importance
    agreement: pd.DataFrame = field(default_factory=pd.DataFrame)

    def values(self, table: str, column: str, per: str | list[str] = "dataset", **conditions: Any) -> pd.Series:
        """Return the mean of `column` per data set, over the lines that meet the conditions."""
        keys = [per] if isinstance(per, str) else per
        lines = getattr(self, table).reindex(columns=list(dict.fromkeys([*keys, column, *conditions])))
        for name, wanted in conditions.items():
            lines = lines[lines[name].isin(wanted if isinstance(wanted, list) else [wanted])]
        return lines.astype({column: float}).groupby(keys)[column].mean().dropna()


def best_cuts(sweep: pd.DataFrame) -> pd.DataFrame:
    """Per experiment of a sweep: the cut with the highest mean F1, the lowest among equals, and whether it matters."""
    keys = ["protocol", "dataset", "model", "explainer"]
    wide = sweep[sweep["status"] == "ok"].pivot(index=keys, columns="cut", values="f1").round(9)
    found = {"best_cut": wide.idxmax(axis=1) if len(wide) else np.nan, "matters": wide.nunique(axis=1) > 1}
    return pd.DataFrame(found, index=wide.index).reset_index()


def gather(grid: Grid, rules: SurrogateGrid, features: SurrogateGrid, reading: dict[str, str]) -> dict[str, Evidence]:
    """Return the views `published`, `revised` and `authors`.

    Paper 2 has no protocol switches. As published, GA²M and MAPLE are reduced to Eq. 4's linear score;
    revised, they make their own predictions.
    """
    sweep, traits = cell_means(grid.scores(cuts=CUTS)), grid.responses().drop(columns="status")
    cells = sweep[sweep["cut"] == CUTS[0]].merge(traits).eval("share_selected = n_selected / n_features")
    cuts = best_cuts(sweep).query("matters and explainer not in @CONTROLS")
    cuts = cuts.assign(lowest_is_best=cuts["best_cut"] == CUTS[0])
    second = _study_two(rules, features, reading)
    views = {
        name: Evidence(cells[cells["protocol"] == name], cuts[cuts["protocol"] == name], **second[name])
        for name in ("published", "revised")
    }
    theirs = published("looking_glass_fidelity").assign(task=lambda t: [CATALOGUE[d].task for d in t["dataset"]])
    shares = traits[traits["protocol"] == "published"].reindex(columns=["dataset", "model", "categorical_share"])
    tables = {
        "imitators": published("post_hoc_scores").assign(seed=0),
        "alphas": published("post_hoc_alpha").assign(seed=0),
    }
    return views | {"authors": Evidence(theirs.merge(shares, how="left"), **tables)}


def _study_two(
    rules: SurrogateGrid, features: SurrogateGrid, reading: dict[str, str]
) -> dict[str, dict[str, pd.DataFrame]]:
    if not rules.sources:
        return {"published": {}, "revised": {}}
    sized, pair = rules.scores(["ripper", "glocalx"]).eval("rule_length = n_conditions / n_rules"), ["ga2m", "maple"]
    readings = features.table("readings", pair).dropna(subset="metric")
    readings = readings[(readings[list(reading)] == pd.Series(reading)).all(axis=1)]
    ranks = features.table("importance", pair)
    ranks["rank"] = ranks.groupby(["dataset", "seed", "method"])["importance"].rank(ascending=False)
    agreement = [
        rules.agreement("ripper", "glocalx").assign(of="rules"),
        features.agreement(*pair).assign(of="weights"),
    ]
    common = {"alphas": sized.rename(columns={"setting": "alpha"}), "ranks": ranks, "agreement": pd.concat(agreement)}
    scores = {"published": readings, "revised": features.scores(pair)}
    return {name: common | {"imitators": pd.concat([sized[sized["chosen"]], own])} for name, own in scores.items()}
