"""The black-box grid and the leaderboard, against answers that are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from xai_helpers.data.catalogue import source
from xai_helpers.data.planted import SHORTCUT, TWIN, planted, strongest_feature, thinned
from xai_helpers.studies.black_boxes import QUESTIONS, model_means
from xai_helpers.studies.design import Design
from xai_helpers.studies.leaderboard import critical_difference, duels, ranks


def on_the_twin(model, X_train, X, features):
    return 1.0 * (np.array(features.names) == TWIN) * np.ones((len(X), 1))


def test_the_questions_have_their_ceiling_and_their_floor(cache):
    given = {"profile": "quick", "datasets": "diabetes", "n_jobs": 1, "top_k": 2}
    given["black_boxes"] = [{"base": "boosting", "max_iter": 10, "title": "Small"}, "network"]
    all_rows = {"base": "tree_shap", "background_rows": 1000, "title": "All rows"}
    grid = Design(given | {"explainers": [all_rows, "occlusion", on_the_twin, "perfect"]}).black_box_grid()
    cells = model_means(grid.scores(with_exact=True)).set_index(["model", "explainer"])
    assert cells.loc[("Small", "All rows"), ["drove", "not_ignored"]].tolist() == [1, 1]  # shap's, against our kernel
    assert cells.status["network", "All rows"].startswith("not applicable")
    for model in ("Small", "network"):
        assert cells.not_ignored[model, "occlusion"] == 1
        assert cells.loc[(model, "on_the_twin"), ["drove", "would_change", "not_ignored"]].tolist() == [0, 0, 0]
        assert (cells.loc[(model, "perfect"), list(QUESTIONS)] >= cells.loc[model][list(QUESTIONS)].max()).all()


def test_planted_columns_copy_what_they_say():
    table = planted(source("diabetes"), shortcut=True).load()
    assert (
        strongest_feature(source("diabetes").load())
        == table.X.drop(columns=[TWIN, SHORTCUT]).corrwith(pd.Series(table.y)).idxmax()
    )
    assert (table.X[TWIN] == table.X[strongest_feature(source("diabetes").load())]).mean() == pytest.approx(
        0.9, abs=0.03
    )
    assert (table.X[SHORTCUT].astype(int) == table.y).mean() == pytest.approx(0.77, abs=0.04)
    assert np.bincount(thinned(source("adult"), 100).load().y).tolist() == [76, 60]


def cells_of(**scores):
    lines = [(f"set {place}", "m", name, score) for name, own in scores.items() for place, score in enumerate(own)]
    cells = pd.DataFrame(lines, columns=["dataset", "model", "explainer", "drove"])
    return cells.assign(status=np.where(cells.drove.isna(), "failed", "ok"), seconds=1.0, model_calls=1.0)


def test_ranks_are_demsars():
    scores = {"a": [0.9, 0.8, 0.7, 0.5], "b": [0.5, 0.8, 0.9, 0.1], "c": [0.1, 0.2, 0.3, 0.4]}
    board = ranks(cells_of(**scores, perfect=[1] * 4), ["drove"])
    assert dict(zip(board.explainer, board.mean_rank, strict=True)) == {"a": 1.375, "b": 1.875, "c": 2.75}
    assert board.p[0] == pytest.approx(stats.friedmanchisquare(*scores.values()).pvalue)
    assert critical_difference(4, 14) == pytest.approx(1.25, abs=0.005)  # the example in Demšar's paper
    assert duels(cells_of(**scores), "a", ["drove"]).iloc[0, 1:].tolist() == ["b", 2, 1, 1]


def test_a_method_gains_nothing_by_failing():
    rng = np.random.default_rng(0)
    scores = {name: rng.random(8).round(1) for name in "abc"}
    before = ranks(cells_of(**scores), ["drove"]).set_index("explainer").loc["a"]
    for place in range(8):
        skipping = scores | {"a": np.where(np.arange(8) == place, np.nan, scores["a"])}
        after = ranks(cells_of(**skipping), ["drove"]).set_index("explainer").loc["a"]
        assert after.mean_rank >= before.mean_rank
        assert after.score <= before.score
        assert after.covered == 7 / 8
